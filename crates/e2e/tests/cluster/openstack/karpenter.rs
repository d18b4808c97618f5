//! The lab, under real Karpenter.

use scalewright_e2e::{Process, assert_has, workspace};
use scalewright_lab::{NodeClass, Provider, Workload};
use serde_json::json;

use super::project::{Project, with_volume};
use crate::karpenter::objects::{deployment, pool};
use crate::support::api::KubeApi;
use crate::support::{control_plane, programs};

#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn the_sample_grows_and_shrinks() {
    control_plane::programs().await;
    let project = Project::new("karpenter").await;
    let (_provider, address) = project.serve_class(&with_volume()).await;
    let mut command = programs::lab_command(&address);
    command.args(["--scenario=grow-and-shrink", "--timeout=5m"]);
    command.arg(format!("--class-parameters={}", with_volume()));
    let mut lab = Process::start(command.arg("--karpenter").arg(workspace::bridge()));
    assert!(lab.ended().await.success());
    assert_has(&lab.log(), "The provider has no machines left.");
    project.until_empty().await;
}

#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn a_launch_that_finds_no_host_becomes_an_event_and_another_zone_is_tried() {
    let mut project = Project::new("no-host").await;
    project.config["karpenter"]["zones"] = json!(["az-a", "az-small"]);
    let parameters = project.group()["provider"].clone();
    let (_provider, address) = project.serve_class(&parameters).await;
    let class = NodeClass::parse(&parameters.to_string()).unwrap();
    let provider = Provider::new(&address, None).unwrap().for_karpenter(class);
    let lab = control_plane::lab_in(control_plane::start().await, provider).await;
    // The orphan collector would hide a bridge that does not watch its launches.
    let flags = ["--orphan-interval=1h".to_owned()];
    lab.start_karpenter(&workspace::bridge(), &flags)
        .await
        .unwrap();

    // The pod prefers the small zone, whose one host has too few CPUs for it.
    let mut pod = deployment("wide", "wide", json!({"cpu": 3}));
    let zone =
        json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["az-small"]});
    let wish = json!([{"weight": 1, "preference": {"matchExpressions": [zone]}}]);
    pod["spec"]["template"]["spec"]["affinity"] =
        json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": wish}});
    let pool = pool(
        "wide",
        "lab",
        &[("node.kubernetes.io/instance-type", "m1.medium")],
    );
    let workload = Workload::parse(&json!({"kind": "List", "items": [pool, pod]}).to_string());
    workload.unwrap().apply(lab.cluster()).await.unwrap();

    let api = KubeApi(lab.cluster().client());
    let running = "/api/v1/pods?fieldSelector=status.phase%3DRunning";
    let runs = async || !api.list(running).await.is_empty();
    control_plane::wait_in(&lab, "the pod to run", runs).await;
    assert_has(
        &json!(api.list("/api/v1/events").await).to_string(),
        "No valid host",
    );

    let left = lab.stop().await.leftovers.unwrap();
    assert_eq!(left.len(), 1, "{left:?}");
    let server = left[0].split(['/', ' ']).nth(3).unwrap();
    let (member, place) = (project.member().await, format!("compute /servers/{server}"));
    assert_eq!(
        member.get(&place, "server").await["OS-EXT-AZ:availability_zone"],
        "az-a"
    );
    member.call(&format!("DELETE {place}"), json!(null)).await;
    project.until_empty().await;
}
