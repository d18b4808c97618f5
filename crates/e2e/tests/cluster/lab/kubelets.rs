use std::path::Path;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{Api, ResourceExt};
use scalewright_lab::Workload;

use crate::support::*;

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
    let lab = lab(&bare().await).await;
    let client = lab.cluster().client();
    let nodes = Api::<Node>::all(client.clone());
    let node_list = || async { nodes.list(&Default::default()).await.unwrap().items };
    let caller = Caller::to(lab.provider_address()).await;
    tokio::spawn(caller.clone().keep_refreshing());

    // The cloud has one of these, so the second fails and must never join.
    caller.increase("train", 2).await;
    Workload::parse(TRAINER)
        .unwrap()
        .apply(lab.cluster())
        .await
        .unwrap();
    let pods = Api::<Pod>::namespaced(client.clone(), "research");
    let phase = || async { pods.get_opt("trainer").await.unwrap()?.status?.phase };
    lab.wait_until("the pod", LIMIT, || async {
        phase().await.as_deref() == Some("Running")
    })
    .await
    .unwrap();

    let [node] = node_list().await.try_into().unwrap();
    let spec = node.spec.clone().unwrap();
    assert_eq!(node.labels()["topology.kubernetes.io/zone"], "zone-a");
    assert_eq!(node.labels()["kubernetes.io/hostname"], node.name_any());
    assert_eq!(spec.taints.unwrap()[0].key, "nvidia.com/gpu");
    assert_eq!(
        node.status.clone().unwrap().allocatable.unwrap()["example.com/fpga"].0,
        "2"
    );

    let leases = Api::<Lease>::namespaced(client, "kube-node-lease");
    let renewed = || async {
        leases
            .get_opt(&node.name_any())
            .await
            .unwrap()?
            .spec?
            .renew_time
    };
    lab.wait_until("a lease", LIMIT, || async { renewed().await.is_some() })
        .await
        .unwrap();
    let first = renewed().await;
    lab.wait_until("a renewal", LIMIT, || async { renewed().await > first })
        .await
        .unwrap();

    pods.delete("trainer", &Default::default()).await.unwrap();
    lab.wait_until("the pod to go", LIMIT, || async { phase().await.is_none() })
        .await
        .unwrap();
    caller.delete_all("train").await;
    lab.wait_until("the Node to go", LIMIT, || async {
        node_list().await.is_empty()
    })
    .await
    .unwrap();
    assert!(renewed().await.is_none());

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
    let story: String = ending
        .timeline
        .entries
        .iter()
        .map(|entry| format!("{entry}\n"))
        .collect();
    assert_has(&story, "NodeGroupIncreaseSize(train, +2) -> Ok");
    assert_has(
        &story,
        &format!(
            "{} joined as {}",
            node.name_any(),
            spec.provider_id.unwrap()
        ),
    );
    assert_has(&story, " failed: ");
    assert_has(&story, "idle loop");
}

#[tokio::test]
async fn a_kept_node_stops_being_ready_and_waits_for_somebody_else() {
    let lab = lab(&bare().await).await;
    lab.keep_nodes();
    let caller = Caller::to(lab.provider_address()).await;
    tokio::spawn(caller.clone().keep_refreshing());
    let nodes = Api::<Node>::all(lab.cluster().client());
    let node = || async { nodes.list(&Default::default()).await.unwrap().items.pop() };
    let readiness = || async { Some(node().await?.status?.conditions?.remove(0).status) };
    let is = async |status: &str| readiness().await.as_deref() == Some(status);
    let has_left = || async { lab.timeline().to_json().unwrap().contains(r#""left""#) };

    caller.increase("web", 1).await;
    lab.wait_until("a Node", LIMIT, || is("True"))
        .await
        .unwrap();
    caller.delete_all("web").await;
    lab.wait_until("its silence", LIMIT, || is("Unknown"))
        .await
        .unwrap();
    assert!(!has_left().await);

    let name = node().await.unwrap().name_any();
    nodes.delete(&name, &Default::default()).await.unwrap();
    lab.wait_until("the lab to notice", LIMIT, has_left)
        .await
        .unwrap();
}

#[tokio::test]
async fn nodes_stay_when_the_provider_dies_and_its_last_machines_are_reported() {
    let config =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../reference-providers/bare/config.yaml");
    let (provider, address) = Running::provider("bare", &config).await;
    let lab = lab(&address).await;
    let caller = Caller::to(lab.provider_address()).await;
    tokio::spawn(caller.clone().keep_refreshing());
    caller.increase("web", 1).await;
    let nodes = Api::<Node>::all(lab.cluster().client());
    let has_node = || async { nodes.list(&Default::default()).await.unwrap().items.len() == 1 };
    lab.wait_until("a Node", LIMIT, has_node).await.unwrap();

    drop(provider);
    let noticed = || async {
        let reasons = lab.explain().await.join("\n");
        reasons.contains("cannot list the provider's machines")
            && reasons.contains("a call fails: Refresh()")
    };
    lab.wait_until("the lab to notice", LIMIT, noticed)
        .await
        .unwrap();
    assert!(has_node().await);
    let error = lab.stop().await.leftovers.unwrap_err().to_string();
    assert_has(&error, "last listed: ");
    assert_has(&error, "in group web (running)");
}
