//! The chart's other values, as changes to one release.

use scalewright_e2e::workspace;
use serde_json::{Value, json};

use super::cluster::{TestCluster, core};
use super::container::{Container, selects};
use super::helm::NAMESPACE;
use super::kubelets::{self, FIXED_NODE};
use crate::support::objects::{items, text};

#[tokio::test]
async fn the_other_values_install_and_uninstall() {
    let cluster = TestCluster::start().await;
    pods_stay_off_scaled_nodes(&cluster).await;
    cluster_api_gets_its_role_in_one_namespace(&cluster).await;
    monitoring_selects_the_pods_and_carries_the_alerts(&cluster).await;
    a_provider_without_the_kit_runs_without_tls(&cluster).await;
    assert!(!cluster.may("demo-provider", "delete nodes").await);
}

async fn pods_stay_off_scaled_nodes(cluster: &TestCluster) {
    let room = json!({"cpu": "64", "memory": "256Gi", "pods": "110"});
    for (name, label) in [
        ("ours", "example.com/scaled"),
        ("theirs", "karpenter.sh/nodepool"),
    ] {
        let node = kubelets::node(name, "", json!({label: "x"}), json!([]), &room);
        cluster.post("/api/v1/nodes", node).await;
    }
    let are_open = async || {
        let nodes = cluster.list("/api/v1/nodes").await;
        let open = nodes.iter().filter(|node| node["spec"]["taints"].is_null());
        open.count() == 2
    };
    cluster
        .until("the scaled Nodes to take pods", are_open)
        .await;

    // With no toleration for the fixed Node, they wait.
    let values = "-f cluster-autoscaler.yaml -f expander.yaml";
    cluster
        .install(&format!("{values} --set-json placement.tolerations=[]"))
        .await;
    let all_wait = async || {
        let pods = cluster.list(&core("pods")).await;
        assert!(pods.iter().all(|pod| pod["spec"]["nodeName"].is_null()));
        let is_judged = |pod: &Value| pod["status"]["conditions"][0]["reason"] == "Unschedulable";
        pods.len() == 3 && pods.iter().all(is_judged)
    };
    cluster.until("the scheduler's verdict", all_wait).await;

    cluster.install(values).await;
    for name in ["demo-provider", "demo-autoscaler", "demo-expander"] {
        let pod = cluster.pod(name).await;
        assert_eq!(pod["spec"]["nodeName"], FIXED_NODE);
        assert_eq!(pod["spec"]["priority"], 2_000_000_000);
    }
}

async fn cluster_api_gets_its_role_in_one_namespace(cluster: &TestCluster) {
    cluster
        .apply(&workspace::read(
            "reference-providers/cluster-api/rbac.yaml",
        ))
        .await;
    let volume = json!({"name": "management", "secret": {"secretName": "management"}});
    let mount = json!({"name": "management", "mountPath": "/management"});
    let rule = json!({"apiGroups": [""], "resources": ["services"], "verbs": ["list"]});
    let more =
        json!({"provider": {"volumes": [volume], "volumeMounts": [mount], "clusterRules": [rule]}});
    cluster
        .install(&format!("-f cluster-api.yaml --set-json {more}"))
        .await;

    let may = async |what: &str| cluster.may("demo-provider", what).await;
    let resize = "patch machinedeployments.cluster.x-k8s.io";
    let is_bound = async || may(&format!("{resize} default")).await && may("list services").await;
    cluster.until("the provider's permissions", is_bound).await;
    assert!(!may(&format!("{resize} kube-system")).await);
    let has_both = async || {
        let container = &cluster.pod("demo-provider").await["spec"]["containers"][0];
        let mounts = items(&container["volumeMounts"]).map(|mount| text(&mount["mountPath"]));
        let wanted = |path: &&str| *path == "/management" || path.ends_with("/serviceaccount");
        mounts.filter(wanted).count() == 2
    };
    cluster.until("the volume and the token", has_both).await;

    // Wherever the management cluster is, the kit is attached to the cluster of the release.
    cluster
        .install("-f cluster-api.yaml -f cluster-api-remote.yaml")
        .await;
    let is_unbound = async || !may(&format!("{resize} default")).await;
    cluster.until("the binding to go", is_unbound).await;
    assert!(may("watch nodes").await && !may("delete nodes").await);
    let lease = "scalewright-production-cluster-autoscaler";
    assert!(
        may(&format!(
            "update leases.coordination.k8s.io kube-system {lease}"
        ))
        .await
    );
}

async fn monitoring_selects_the_pods_and_carries_the_alerts(cluster: &TestCluster) {
    let group = "monitoring.coreos.com";
    cluster
        .define(group, ["PodMonitor", "PrometheusRule"])
        .await;
    let rules = "--set-file monitoring.rules=../alerts.yaml";
    cluster
        .install(&format!("-f cluster-api.yaml -f monitoring.yaml {rules}"))
        .await;
    let path = |kind| format!("/apis/{group}/v1/namespaces/{NAMESPACE}/{kind}/demo-monitoring");

    let alerts: Value = serde_saphyr::from_str(&workspace::read("deploy/alerts.yaml")).unwrap();
    assert_eq!(cluster.get(&path("prometheusrules")).await["spec"], alerts);
    let monitor = cluster.get(&path("podmonitors")).await;
    assert_eq!(monitor["metadata"]["labels"]["release"], "prometheus");
    for name in ["demo-provider", "demo-autoscaler"] {
        let pod = cluster.pod(name).await;
        assert!(selects(&monitor["spec"]["selector"]["matchLabels"], &pod));
        cluster.port(&pod, &monitor["spec"]["podMetricsEndpoints"][0]["port"]);
    }
}

async fn a_provider_without_the_kit_runs_without_tls(cluster: &TestCluster) {
    cluster.helm("uninstall demo").await;
    let is_empty = async || cluster.list(&core("pods")).await.is_empty();
    cluster.until("the release's pods to go", is_empty).await;

    let config = "--set-file provider.config=../../reference-providers/bare/config.yaml";
    let images = "provider.image=example.com/bare:1,clusterAutoscaler.image=example.com/ca:1";
    let rest = "provider.kit=false,tls.source=none,placement.avoidLabels={example.com/scaled}";
    cluster
        .install(&format!("{config} --set {images},{rest}"))
        .await;
    let provider = Container::of(cluster, "demo-provider", "provider").await;
    provider
        .start(&workspace::program("bare-provider"), &[])
        .await;
    provider.until_passes("readiness").await;
    let autoscaler = Container::of(cluster, "demo-autoscaler", "cluster-autoscaler").await;
    assert_eq!(autoscaler.flag("--address"), "0.0.0.0:8085");
    assert!(autoscaler.pod["spec"]["initContainers"].is_null());
}
