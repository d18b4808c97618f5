//! What the chart reads from provider.config and adds to it, with no cluster.

use scalewright_e2e::workspace::tools;
use serde_json::{Value, json};

use super::helm::{args, named, offline, render};
use crate::support::objects::{items, text};

const AUTOSCALER: &str = "-f cluster-autoscaler.yaml";
const KARPENTER: &str = "-f karpenter.yaml";
const CLUSTER_API: &str = "-f cluster-api.yaml";
const NO_KIT: &str = "--set provider.kit=false,clusterAutoscaler.sidecarImage=a:1";

/// Values that give the configuration as text, in a file of this name.
fn as_text(name: &str, config: &str) -> String {
    std::fs::create_dir_all(tools()).unwrap();
    let file = tools().join(format!("chart-{name}.yaml"));
    std::fs::write(&file, config).unwrap();
    let values = json!({"provider": {"config": ""}});
    format!(
        "--set-json {values} --set-file provider.config={}",
        file.display()
    )
}

fn file_in(objects: &[Value]) -> &str {
    text(&named(objects, "ConfigMap", "demo-provider")["data"]["config.yaml"])
}

fn provider_rules(objects: &[Value]) -> impl Iterator<Item = &Value> {
    let is_its = |object: &&Value| object["metadata"]["name"] == "scalewright:demo-provider";
    let own = objects.iter().filter(is_its);
    own.flat_map(|role| items(&role["rules"]))
}

#[tokio::test]
async fn the_leases_are_named_for_the_cluster_in_either_form() {
    for (values, cluster) in [
        (String::new(), "production"),
        (as_text("block", "cluster: east # ours\n"), "east"),
        (as_text("json", r#"{"cluster": "007"}"#), "007"),
    ] {
        let objects = render(&format!("{AUTOSCALER} {values}")).await;
        let role = named(&objects, "Role", "scalewright:demo-provider");
        assert_eq!(role["metadata"]["namespace"], "kube-system");
        let leases = ["cluster-autoscaler", "karpenter"]
            .map(|owner| format!("scalewright-{cluster}-{owner}"));
        assert_eq!(role["rules"][1]["resourceNames"], json!(leases));
    }
}

#[tokio::test]
async fn only_a_provider_that_removes_dead_nodes_may_change_nodes() {
    let keep = Some("--keep-dead-nodes");
    #[rustfmt::skip]
    let cases = [
        (AUTOSCALER, "", None),
        (AUTOSCALER, "-f external.yaml", None),
        (AUTOSCALER, "--set provider.removeDeadNodes=true", Some("--remove-dead-nodes")),
        (AUTOSCALER, "--set provider.removeDeadNodes=false", keep),
        (AUTOSCALER, "--set provider.config.nativeGroups=true", keep),
        (CLUSTER_API, "", keep),
        (KARPENTER, "--set provider.config.nodeGroups[0].id=web", keep),
    ];
    for (base, change, flag) in cases {
        let objects = render(&format!("{base} {change}")).await;
        let mut flags = args(named(&objects, "StatefulSet", "demo-provider"));
        let passed = flags.find(|arg| arg.ends_with("-dead-nodes"));
        assert_eq!(passed, flag, "{base} {change}");
        let mut verbs = provider_rules(&objects).flat_map(|rule| items(&rule["verbs"]));
        let may_change = verbs.any(|verb| verb == "delete" || verb == "patch");
        assert_eq!(may_change, flag != keep, "{base} {change}");
    }
}

#[tokio::test]
async fn a_provider_that_is_not_attached_here_gets_no_token_and_no_role() {
    let elsewhere = "--set provider.kubeconfig=/var/run/secrets/workload/value";
    for (values, flags) in [
        (NO_KIT, &[][..]),
        (elsewhere, &["--kubeconfig=/var/run/secrets/workload/value"]),
    ] {
        let objects = render(&format!("{AUTOSCALER} {values}")).await;
        assert_eq!(provider_rules(&objects).count(), 0);
        let provider = named(&objects, "StatefulSet", "demo-provider");
        let pod = &provider["spec"]["template"]["spec"];
        assert_eq!(pod["automountServiceAccountToken"], false);
        let is_about_cluster = |arg: &&str| arg.contains("kubeconfig") || arg.contains("dead");
        let passed: Vec<_> = args(provider).filter(is_about_cluster).collect();
        assert_eq!(passed, flags);
    }
}

#[tokio::test]
async fn the_mode_decides_on_karpenters_service_unless_the_file_does() {
    let (on, off) = (json!({"enabled": true}), json!({"enabled": false}));
    let old_file = as_text("old", "cluster: a\nnodeGroups: [{id: web}]\n");
    let written = "--set provider.config.karpenter.soldOutFor=1m";
    for (base, change, section) in [
        (KARPENTER, &*old_file, on),
        (CLUSTER_API, "", off.clone()),
        (CLUSTER_API, "-f external.yaml", off),
        (CLUSTER_API, NO_KIT, Value::Null),
        (AUTOSCALER, "", Value::Null),
        (CLUSTER_API, written, json!({"soldOutFor": "1m"})),
    ] {
        let objects = render(&format!("{base} {change}")).await;
        let config: Value = serde_saphyr::from_str(file_in(&objects)).unwrap();
        assert_eq!(config["karpenter"], section, "{base} {change}");
    }
}

#[tokio::test]
async fn the_section_is_added_without_rewriting_the_text() {
    let entry = r#""karpenter": {"enabled":true}"#;
    let block = "# ours\ncluster: a\nprovider: {version: 1.10, country: no}";
    let fields = r#""cluster": "a", "provider": {"version": 1.10}}"#;
    for (original, edited) in [
        (block.to_owned(), format!("{block}\n{entry}\n")),
        (format!("{block}\n"), format!("{block}\n{entry}\n")),
        (format!("{{{fields}"), format!("{{{entry}, {fields}")),
    ] {
        let objects = render(&format!("{KARPENTER} {}", as_text("kept", &original))).await;
        assert_eq!(file_in(&objects), edited);
    }

    let ended = as_text("ended", "cluster: a\n...\n");
    let rendered = offline(&format!("template demo ../chart {KARPENTER} {ended}")).await;
    let step = "add `karpenter: {enabled: true}` to provider.config";
    assert!(rendered.unwrap_err().contains(step));
}
