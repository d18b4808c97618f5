//! The Lease, the permissions and the check before a delete, as a real API server answers them.

use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use scalewright::proto::externalgrpc as pb;
use serde_json::{Value, json};

use crate::{
    FLAGS, cluster_for,
    support::{Site, marked, until},
};

const HELD: &str = r#"lease_held{owner="cluster-autoscaler"}"#;

#[tokio::test]
async fn a_standby_takes_over_after_a_kill_and_reads_outlast_the_api_server() {
    let site = Site::new().await;
    let (cluster, _) = cluster_for(&site).await;
    let first = site.start(FLAGS).await;
    let second = site.launch(FLAGS).await;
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
    let mut caller = second.caller();
    caller.until_running("web", 1).await;
    caller.increase("web", 1).await.unwrap();
    caller.until_running("web", 2).await;
    let system = Api::<Namespace>::all(cluster.client())
        .get("kube-system")
        .await;
    let tag = format!("scalewright-cluster-uid:{}", system.unwrap().uid().unwrap());
    let machines = site.sim.inventory().machines;
    assert_eq!(
        machines.iter().filter(|it| it.tags.contains(&tag)).count(),
        2
    );

    cluster.kill("kube-apiserver");
    second.until_metric(HELD, |held| held == 0.0).await;
    let refusal = caller.increase("web", 1).await.unwrap_err();
    assert!(refusal.message().contains("cannot renew"), "{refusal}");
    let request = pb::NodeGroupTargetSizeRequest { id: "web".into() };
    let target = caller.0.node_group_target_size(request).await.unwrap();
    assert_eq!(target.into_inner().target_size, 2);
}

#[tokio::test]
async fn a_missing_permission_is_named_even_in_a_trial() {
    let site = Site::new().await;
    let _cluster = cluster_for(&site).await;
    let kubeconfig = std::fs::read_to_string(site.path("kubeconfig")).unwrap();
    let mut kubeconfig: Value = serde_json::from_str(&kubeconfig).unwrap();
    kubeconfig["users"][0]["user"]["as"] = json!("nobody");
    site.write("kubeconfig", &kubeconfig.to_string());
    for flags in ["--listen 127.0.0.1:0", "--validate"] {
        let complaint = site.run(&format!("{FLAGS} {flags}")).await.unwrap_err();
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
    let site = Site::new().await;
    let (cluster, nodes) = cluster_for(&site).await;
    // The controller manager would collect the pod of a DaemonSet that does not exist.
    cluster.kill("kube-controller-manager");
    let pods = Api::<Pod>::default_namespaced(cluster.client());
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
    site.sim.plant(marked(cases.len())).unwrap();
    let mut machines = site.sim.inventory().machines;
    machines.retain(|it| it.tags.iter().any(|tag| tag == "scalewright-group:web"));
    let params = PatchParams::default();
    for ((name, metadata, phase, taint), machine) in cases.iter().zip(&machines) {
        nodes.add(name, &machine.provider_id).await;
        nodes.set_ready(name, "True").await;
        if !taint.is_empty() {
            let taints = json!({"spec": {"taints": [{"key": taint, "effect": "NoSchedule"}]}});
            nodes
                .0
                .patch(name, &params, &Patch::Merge(taints))
                .await
                .unwrap();
        }
        let spec = json!({"nodeName": name, "containers": [{"name": "c", "image": "none"}]});
        let mut pod = json!({"metadata": metadata, "spec": spec});
        pod["metadata"]["name"] = json!(name);
        let pod = serde_json::from_value(pod).unwrap();
        pods.create(&PostParams::default(), &pod).await.unwrap();
        let status = Patch::Merge(json!({"status": {"phase": phase}}));
        pods.patch_status(name, &params, &status).await.unwrap();
    }

    let program = site.start(FLAGS).await;
    let tainted = program.until_logged("a machine is listed although").await;
    assert!(
        machines[3..6]
            .iter()
            .any(|it| it.provider_id == tainted["id"])
    );
    let mut caller = program.caller();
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
