//! The chart's other values, as changes to one release.

use serde_json::{Value, json};

use crate::container::{Container, selects};
use crate::helm::{self, NAMESPACE, built, items, text};
use crate::kubelets::{self, FIXED_NODE};
use crate::site::{Site, core};

#[tokio::test]
async fn the_other_values_install_and_uninstall() {
    let site = Site::start().await;
    pods_stay_off_scaled_nodes(&site).await;
    cluster_api_gets_its_role_in_one_namespace(&site).await;
    monitoring_selects_the_pods_and_carries_the_alerts(&site).await;
    a_provider_without_the_kit_runs_without_tls(&site).await;
    assert!(!site.may("demo-provider", "delete nodes").await);
}

async fn pods_stay_off_scaled_nodes(site: &Site) {
    let room = json!({"cpu": "64", "memory": "256Gi", "pods": "110"});
    for (name, label) in [
        ("ours", "example.com/scaled"),
        ("theirs", "karpenter.sh/nodepool"),
    ] {
        let node = kubelets::node(name, "", json!({label: "x"}), json!([]), &room);
        site.post("/api/v1/nodes", node).await;
    }
    let are_open = async || {
        let nodes = site.list("/api/v1/nodes").await;
        let open = nodes.iter().filter(|node| node["spec"]["taints"].is_null());
        open.count() == 2
    };
    site.until("the scaled Nodes to take pods", are_open).await;

    // With no toleration for the fixed Node, they wait.
    let values = "-f cluster-autoscaler.yaml -f expander.yaml";
    site.install(&format!("{values} --set-json placement.tolerations=[]"))
        .await;
    let all_wait = async || {
        let pods = site.list(&core("pods")).await;
        assert!(pods.iter().all(|pod| pod["spec"]["nodeName"].is_null()));
        let is_judged = |pod: &Value| pod["status"]["conditions"][0]["reason"] == "Unschedulable";
        pods.len() == 3 && pods.iter().all(is_judged)
    };
    site.until("the scheduler's verdict", all_wait).await;

    site.install(values).await;
    for name in ["demo-provider", "demo-autoscaler", "demo-expander"] {
        let pod = site.pod(name).await;
        assert_eq!(pod["spec"]["nodeName"], FIXED_NODE);
        assert_eq!(pod["spec"]["priority"], 2_000_000_000);
    }
}

async fn cluster_api_gets_its_role_in_one_namespace(site: &Site) {
    site.apply(&helm::read("reference-providers/cluster-api/rbac.yaml"))
        .await;
    let volume = json!({"name": "management", "secret": {"secretName": "management"}});
    let mount = json!({"name": "management", "mountPath": "/management"});
    let rule = json!({"apiGroups": [""], "resources": ["services"], "verbs": ["list"]});
    let more =
        json!({"provider": {"volumes": [volume], "volumeMounts": [mount], "clusterRules": [rule]}});
    site.install(&format!("-f cluster-api.yaml --set-json {more}"))
        .await;

    let may = async |what: &str| site.may("demo-provider", what).await;
    let resize = "patch machinedeployments.cluster.x-k8s.io";
    let is_bound = async || may(&format!("{resize} default")).await && may("list services").await;
    site.until("the provider's rights", is_bound).await;
    assert!(!may(&format!("{resize} kube-system")).await);
    let has_both = async || {
        let container = &site.pod("demo-provider").await["spec"]["containers"][0];
        let mounts = items(&container["volumeMounts"]).map(|mount| text(&mount["mountPath"]));
        let wanted = |path: &&str| *path == "/management" || path.ends_with("/serviceaccount");
        mounts.filter(wanted).count() == 2
    };
    site.until("the volume and the token", has_both).await;

    // Wherever the management cluster is, the kit is attached to the cluster of the release.
    site.install("-f cluster-api.yaml -f cluster-api-remote.yaml")
        .await;
    let is_unbound = async || !may(&format!("{resize} default")).await;
    site.until("the binding to go", is_unbound).await;
    assert!(may("watch nodes").await && !may("delete nodes").await);
    let lease = "scalewright-production-cluster-autoscaler";
    assert!(
        may(&format!(
            "update leases.coordination.k8s.io kube-system {lease}"
        ))
        .await
    );
}

async fn monitoring_selects_the_pods_and_carries_the_alerts(site: &Site) {
    let group = "monitoring.coreos.com";
    site.define(group, &["PodMonitor", "PrometheusRule"]).await;
    let rules = "--set-file monitoring.rules=../alerts.yaml";
    site.install(&format!("-f cluster-api.yaml -f monitoring.yaml {rules}"))
        .await;
    let path = |kind| format!("/apis/{group}/v1/namespaces/{NAMESPACE}/{kind}/demo-monitoring");

    let alerts: Value = serde_saphyr::from_str(&helm::read("deploy/alerts.yaml")).unwrap();
    assert_eq!(site.get(&path("prometheusrules")).await["spec"], alerts);
    let monitor = site.get(&path("podmonitors")).await;
    assert_eq!(monitor["metadata"]["labels"]["release"], "prometheus");
    for name in ["demo-provider", "demo-autoscaler"] {
        let pod = site.pod(name).await;
        assert!(selects(&monitor["spec"]["selector"]["matchLabels"], &pod));
        site.port(&pod, &monitor["spec"]["podMetricsEndpoints"][0]["port"]);
    }
}

async fn a_provider_without_the_kit_runs_without_tls(site: &Site) {
    site.helm("uninstall demo").await;
    let is_empty = async || site.list(&core("pods")).await.is_empty();
    site.until("the release's pods to go", is_empty).await;

    let config = "--set-file provider.config=../../reference-providers/bare/config.yaml";
    let images = "provider.image=example.com/bare:1,clusterAutoscaler.image=example.com/ca:1";
    let rest = "provider.kit=false,tls.source=none,placement.avoidLabels={example.com/scaled}";
    site.install(&format!("{config} --set {images},{rest}"))
        .await;
    let provider = Container::of(site, "demo-provider", "provider").await;
    provider.start(&built("bare-provider"), &[]).await;
    provider.until_passes("readiness").await;
    let autoscaler = Container::of(site, "demo-autoscaler", "cluster-autoscaler").await;
    assert_eq!(autoscaler.flag("--address"), "0.0.0.0:8085");
    assert!(autoscaler.pod["spec"]["initContainers"].is_null());
}
