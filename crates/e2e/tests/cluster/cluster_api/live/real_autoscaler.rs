//! The provider under real Cluster Autoscalers.

use std::sync::atomic::Ordering;

use scalewright_e2e::{LIMIT, workspace::autoscalers};
use scalewright_lab::{Lab, Provider, timeline::Entry};

use super::server::serve;
use crate::support::control_plane;

/// Leaves out the autoscaler's reads, and the placeholders that come and go.
fn print_unless_routine(entry: &Entry) {
    let line = entry.to_string();
    let has = |text| line.contains(text);
    let is_write = has("IncreaseSize(") || has("DeleteNodes(");
    if is_write || !(has(" call ") || has(" ... ") || has("scalewright://")) {
        println!("{line}");
    }
}

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS: the paths of Cluster Autoscaler programs, as in PATH"]
async fn a_deployment_goes_from_zero_to_three_and_back() {
    for program in autoscalers() {
        serve(&["web"], async |capi, address| {
            // The workload cluster is another control plane, which the provider cannot reach.
            let workload = control_plane::start().await;
            let provider = Provider::new(&address.to_string(), None).unwrap();
            let lab = Lab::start(workload, provider, print_unless_routine).await;
            let lab = lab.unwrap();
            lab.start_autoscaler(&program, &[]).await.unwrap();
            lab.grow_and_shrink(None, LIMIT).await.unwrap();
            assert_eq!(lab.stop().await.leftovers.unwrap(), [""; 0]);

            assert_eq!(capi.made.load(Ordering::Relaxed), 3);
            assert_eq!(capi.replicas("MachineDeployment", "web").await, 0);
            assert_eq!(capi.machine_names().await, [""; 0]);
        })
        .await;
    }
}
