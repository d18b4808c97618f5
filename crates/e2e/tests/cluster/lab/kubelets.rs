//! The Nodes and pods that the lab plays.

use scalewright_e2e::{Caller, assert_has, workspace};
use scalewright_lab::Workload;

use crate::support::{
    api::{CSI_NODES, KubeApi, NODES},
    control_plane::{self, wait_in},
    objects::*,
    programs, timeline_text,
};

const PODS: &str = "/api/v1/namespaces/research/pods";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

/// With the default grace period, which only a kubelet can end.
const TRAINER: &str = "
apiVersion: v1
kind: Namespace
metadata: {name: research}
---
apiVersion: v1
kind: Pod
metadata: {name: trainer, namespace: research}
spec:
  tolerations: [{key: nvidia.com/gpu, operator: Exists}]
  containers: [{name: main, image: example.com/trainer, resources: {limits: {nvidia.com/gpu: 1}}}]
";

#[tokio::test]
async fn a_machine_joins_keeps_its_lease_runs_a_pod_and_leaves() {
    let lab = control_plane::lab(&programs::bare().await).await;
    let api = KubeApi(lab.cluster().client());
    let caller = Caller::to(lab.provider_address()).keep_refreshing();

    // The cloud has one of these, so the second fails and must never join.
    caller.increase("train", 2).await.unwrap();
    let trainer = Workload::parse(TRAINER).unwrap();
    trainer.apply(lab.cluster()).await.unwrap();
    let pod = async || api.get(&format!("{PODS}/trainer")).await;
    let runs = async || pod().await["status"]["phase"] == "Running";
    wait_in(&lab, "the pod", runs).await;

    let [node] = api.list(NODES).await.try_into().unwrap();
    assert_eq!(label(&node, "topology.kubernetes.io/zone"), "zone-a");
    assert_eq!(label(&node, "kubernetes.io/hostname"), name(&node));
    assert_eq!(node["spec"]["taints"][0]["key"], "nvidia.com/gpu");
    assert_eq!(node["status"]["allocatable"]["example.com/fpga"], "2");
    assert!(api.find(CSI_NODES, name(&node)).await.is_some());

    // These times have one length and zone, so they sort as text.
    let renewed = async || {
        let lease = api.find(LEASES, name(&node)).await?;
        lease["spec"]["renewTime"].as_str().map(str::to_owned)
    };
    wait_in(&lab, "a lease", async || renewed().await.is_some()).await;
    let first = renewed().await;
    wait_in(&lab, "a renewal", async || renewed().await > first).await;

    api.delete(PODS, "trainer").await;
    wait_in(&lab, "the pod to go", async || pod().await.is_null()).await;
    caller.delete_all("train").await;
    let has_no_node = async || api.list(NODES).await.is_empty();
    wait_in(&lab, "the Node to go", has_no_node).await;
    assert!(renewed().await.is_none());
    let has_no_csi_node = async || api.list(CSI_NODES).await.is_empty();
    wait_in(&lab, "the CSINode to go", has_no_csi_node).await;

    let misspelt =
        Workload::parse("{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {contaners: []}}")
            .unwrap();
    let error = misspelt.apply(lab.cluster()).await.unwrap_err().to_string();
    assert!(
        error.starts_with("cannot apply Pod a: ") && error.contains("contaners"),
        "{error}"
    );

    let ending = lab.stop().await;
    assert!(ending.leftovers.unwrap().is_empty());
    let timeline = timeline_text(&ending.timeline);
    assert_has(&timeline, "NodeGroupIncreaseSize(train, +2) -> Ok");
    let id = text(&node["spec"]["providerID"]);
    assert_has(&timeline, &format!("{} joined as {id}", name(&node)));
    assert_has(&timeline, " failed: ");
    assert_has(&timeline, "idle loop");
}

#[tokio::test]
async fn a_kept_node_stops_being_ready_and_waits_for_somebody_else() {
    let lab = control_plane::lab(&programs::bare().await).await;
    lab.keep_nodes();
    let caller = Caller::to(lab.provider_address()).keep_refreshing();
    let api = KubeApi(lab.cluster().client());
    let node = async || api.list(NODES).await.pop().unwrap_or_default();
    let is = async |status: &str| condition(&node().await, "Ready")["status"] == status;
    let has_left = async || lab.timeline().to_json().unwrap().contains(r#""left""#);

    caller.increase("web", 1).await.unwrap();
    wait_in(&lab, "a Node", async || is("True").await).await;
    caller.delete_all("web").await;
    wait_in(&lab, "its silence", async || is("Unknown").await).await;
    assert!(!has_left().await);

    api.delete(NODES, name(&node().await)).await;
    wait_in(&lab, "the lab to notice", has_left).await;
}

#[tokio::test]
async fn nodes_stay_when_the_provider_dies_and_its_last_machines_are_reported() {
    let config = workspace::path("reference-providers/bare/config.yaml");
    let (provider, address) = programs::provider("bare", &config).await;
    let lab = control_plane::lab(&address).await;
    let caller = Caller::to(lab.provider_address()).keep_refreshing();
    caller.increase("web", 1).await.unwrap();
    let api = KubeApi(lab.cluster().client());
    let has_node = async || api.list(NODES).await.len() == 1;
    wait_in(&lab, "a Node", has_node).await;

    drop(provider);
    let noticed = async || {
        let reasons = lab.explain().await.join("\n");
        reasons.contains("cannot list the provider's machines")
            && reasons.contains("a call fails: Refresh()")
    };
    wait_in(&lab, "the lab to notice", noticed).await;
    assert!(has_node().await);
    let error = lab.stop().await.leftovers.unwrap_err().to_string();
    assert_has(&error, "last listed: ");
    assert_has(&error, "in group web (running)");
}
