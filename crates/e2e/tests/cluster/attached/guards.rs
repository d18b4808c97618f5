//! The Lease, the permissions and the check before a delete, as a real API server answers them.

use scalewright_e2e::{Sandbox, sandbox::members, until};
use scalewright_proto::externalgrpc as pb;
use serde_json::json;

use super::{FLAGS, cluster_for};
use crate::support::{
    api::{NODES, read_json},
    control_plane,
    objects::text,
};

const PODS: &str = "/api/v1/namespaces/default/pods";
const HELD: &str = r#"lease_held{owner="cluster-autoscaler"}"#;

#[tokio::test]
async fn a_standby_takes_over_after_a_kill_and_reads_outlast_the_api_server() {
    let sandbox = Sandbox::for_program().await;
    let (cluster, api) = cluster_for(&sandbox).await;
    let first = sandbox.start(FLAGS).await;
    let second = sandbox.launch(FLAGS).await;
    second.until_logged("standing by").await;
    assert_eq!(second.get("/readyz").await.0, 503);
    assert_eq!(second.metric(HELD).await, Some(0.0));
    first.caller().increase("web", 1).await.unwrap();
    first.caller().until_running("web", 1).await;

    drop(first);
    until("the takeover", async || {
        second.get("/readyz").await.0 == 200
    })
    .await;
    let caller = second.caller();
    caller.until_running("web", 1).await;
    caller.increase("web", 1).await.unwrap();
    caller.until_running("web", 2).await;
    let system = api.get("/api/v1/namespaces/kube-system").await;
    let tag = format!(
        "scalewright-cluster-uid:{}",
        text(&system["metadata"]["uid"])
    );
    let machines = sandbox.sim.inventory().machines;
    assert_eq!(
        machines.iter().filter(|it| it.tags.contains(&tag)).count(),
        2
    );

    cluster.kill("kube-apiserver");
    second.until_metric(HELD, |held| held == 0.0).await;
    let refusal = caller.increase("web", 1).await.unwrap_err();
    assert!(refusal.message().contains("cannot renew"), "{refusal}");
    let request = pb::NodeGroupTargetSizeRequest { id: "web".into() };
    let target = caller.grpc().node_group_target_size(request).await.unwrap();
    assert_eq!(target.into_inner().target_size, 2);
}

#[tokio::test]
async fn a_missing_permission_is_named_even_in_a_trial() {
    let sandbox = Sandbox::for_program().await;
    let mut kubeconfig = read_json(&control_plane::shared().await);
    kubeconfig["users"][0]["user"]["as"] = json!("nobody");
    sandbox.write("kubeconfig", &kubeconfig.to_string());
    for flags in ["--listen 127.0.0.1:0", "--validate"] {
        let complaint = sandbox.run(&format!("{FLAGS} {flags}")).await.unwrap_err();
        for missing in [
            "`list` on pods",
            "`delete` on nodes",
            "`update` on leases.coordination.k8s.io/scalewright-demo-cluster-autoscaler in kube-system",
        ] {
            assert!(complaint.contains(missing), "{complaint}");
        }
    }
}

#[tokio::test]
async fn only_a_pod_that_a_drain_would_evict_stops_a_delete() {
    let sandbox = Sandbox::for_program().await;
    let (cluster, api) = cluster_for(&sandbox).await;
    // The controller manager would collect the pod of a DaemonSet that does not exist.
    cluster.kill("kube-controller-manager");
    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1", "controller": true});
    let cases = [
        ("daemon", json!({"ownerReferences": [owner]}), "Running", ""),
        (
            "static",
            json!({"annotations": {"kubernetes.io/config.mirror": "1"}}),
            "Running",
            "",
        ),
        ("finished", json!({}), "Succeeded", ""),
        (
            "drained",
            json!({}),
            "Running",
            "ToBeDeletedByClusterAutoscaler",
        ),
        ("disrupted", json!({}), "Running", "karpenter.sh/disrupted"),
        (
            "unregistered",
            json!({}),
            "Running",
            "karpenter.sh/unregistered",
        ),
        (
            "busy",
            json!({}),
            "Running",
            "DeletionCandidateOfClusterAutoscaler",
        ),
        ("busy-starting", json!({}), "Pending", ""),
    ];
    sandbox
        .sim
        .plant(members(cases.len(), "demo", "web"))
        .unwrap();
    let mut machines = sandbox.sim.inventory().machines;
    machines.retain(|it| it.tags.iter().any(|tag| tag == "scalewright-group:web"));
    for ((name, metadata, phase, taint), machine) in cases.iter().zip(&machines) {
        api.add_node(name, &machine.provider_id, "True").await;
        if !taint.is_empty() {
            let taints = json!({"spec": {"taints": [{"key": taint, "effect": "NoSchedule"}]}});
            api.patch(&format!("{NODES}/{name}"), taints).await;
        }
        let spec = json!({"nodeName": name, "containers": [{"name": "c", "image": "none"}]});
        let mut pod = json!({"metadata": metadata, "spec": spec});
        pod["metadata"]["name"] = json!(name);
        api.post(PODS, pod).await;
        let status = json!({"status": {"phase": phase}});
        api.patch(&format!("{PODS}/{name}/status"), status).await;
    }

    let program = sandbox.start(FLAGS).await;
    let tainted = program.until_logged("a machine is listed although").await;
    assert!(
        machines[3..6]
            .iter()
            .any(|it| it.provider_id == tainted["id"])
    );
    let caller = program.caller();
    caller.until_running("web", cases.len()).await;
    for ((name, ..), machine) in cases.iter().zip(&machines) {
        // On a busy machine the refusal may come after the call has been answered.
        let answer = caller
            .delete("web", std::slice::from_ref(&machine.provider_id))
            .await;
        assert!(
            answer.is_ok() || name.starts_with("busy"),
            "{name}: {answer:?}"
        );
    }
    let refused = r#"deletes_refused_total{reason="pods"}"#;
    program.until_metric(refused, |count| count == 2.0).await;
    let busy = Vec::from_iter(machines[6..].iter().map(|it| it.provider_id.clone()));
    assert_eq!(caller.until_running("web", 2).await, busy);
}
