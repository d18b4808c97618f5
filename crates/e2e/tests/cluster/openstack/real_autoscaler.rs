//! The lab, under real Cluster Autoscalers.

use scalewright_e2e::{Process, assert_has, workspace};

use super::project::Project;
use crate::support::programs::lab_command_with;

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS: the paths of Cluster Autoscaler programs, as in PATH"]
async fn the_sample_grows_and_shrinks() {
    let project = Project::new("autoscaler").await;
    for autoscaler in workspace::autoscalers() {
        let (_provider, address) = project.serve().await;
        let mut command = lab_command_with(&address, &autoscaler);
        let mut lab = Process::start(command.args(["--scenario", "grow-and-shrink"]));
        assert!(lab.ended().await.success());
        for expected in [" joined as ", "NodeGroupDeleteNodes(", "no machines left"] {
            assert_has(&lab.log(), expected);
        }
        println!("{}", lab.log());
        project.until_empty().await;
    }
}
