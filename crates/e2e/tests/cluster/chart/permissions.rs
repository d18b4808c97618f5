//! The provider's roles hold nothing that it can do without. The scaling tests show that they
//! hold enough.

use scalewright_e2e::workspace;
use serde_json::{Value, json};

use super::cluster::TestCluster;
use super::container::Container;
use super::helm::render;
use crate::support::objects::{items, text};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const ROLE: &str = "scalewright:demo-provider";

#[tokio::test]
async fn the_provider_needs_each_permission_that_it_is_granted() {
    let cluster = TestCluster::start().await;
    cluster.make_certificates("certs", &[]).await;
    cluster
        .install_simulated("-f cluster-autoscaler.yaml")
        .await;
    let provider = Container::of(&cluster, "demo-provider", "provider").await;
    let program = workspace::program("digitalocean-provider");

    let mut tried = 0;
    for (namespace, path) in [
        ("", format!("{RBAC}/clusterroles/{ROLE}")),
        (
            "kube-system",
            format!("{RBAC}/namespaces/kube-system/roles/{ROLE}"),
        ),
    ] {
        let all = one_by_one(&cluster.get(&path).await["rules"]);
        for withheld in &all {
            let rest: Vec<_> = all.iter().filter(|rule| *rule != withheld).collect();
            let change = json!({"rules": rest});
            cluster.patch(&path, change).await;
            until_allowed(&cluster, namespace, withheld, false).await;

            let complaint = provider.run(&program).await.unwrap_err();
            for key in ["verbs", "resources"] {
                let word = text(&withheld[key][0]);
                assert!(complaint.contains(word), "{withheld}: {complaint}");
            }

            let change = json!({"rules": all});
            cluster.patch(&path, change).await;
            until_allowed(&cluster, namespace, withheld, true).await;
            tried += 1;
        }
    }
    assert_eq!(tried, 13);
}

#[tokio::test]
async fn only_a_provider_that_makes_join_tokens_may_create_secrets() {
    let (minting, with_file) = (json!({"method": "kubeadm"}), json!({"tokenFile": "token"}));
    let tokenless = json!({"method": "custom", "templateFile": "own"});
    for (config, makes_tokens, reads_cluster_info) in [
        (json!({}), false, false),
        (json!({"join": with_file}), false, true),
        (json!({"join": tokenless}), false, true),
        (json!({"join": minting}), true, true),
        (
            json!({"join": with_file, "joins": {"other": minting}}),
            true,
            true,
        ),
        (
            json!({"nodeGroups": [{"join": "other"}, {"join": minting}]}),
            true,
            true,
        ),
    ] {
        let values = "--set provider.image=a:1,clusterAutoscaler.image=a:v1.36.1,provider.files.own=text,placement.nodeSelector.a=b";
        let mut text = config.clone();
        text["cluster"] = json!("demo");
        let as_text = json!(text.to_string());
        let objects = render(&format!("{values} --set-json provider.config={as_text}")).await;
        let roles = objects.iter().filter(|it| it["metadata"]["name"] == ROLE);
        let rules = Vec::from_iter(roles.flat_map(|role| items(&role["rules"])));
        let verbs_on = |resource: &str| {
            let rule = rules.iter().find(|rule| rule["resources"][0] == resource);
            rule.map(|rule| rule["verbs"].clone())
        };
        assert_eq!(
            verbs_on("secrets"),
            makes_tokens.then(|| json!(["create"])),
            "{config}"
        );
        assert_eq!(
            verbs_on("configmaps").is_some(),
            reads_cluster_info,
            "{config}"
        );
    }
}

/// The same permissions, with one verb, one resource and at most one name to a rule.
fn one_by_one(rules: &Value) -> Vec<Value> {
    let mut split: Vec<_> = items(rules).cloned().collect();
    for key in ["verbs", "resources", "resourceNames"] {
        for rule in std::mem::take(&mut split) {
            if rule[key].is_null() {
                split.push(rule);
                continue;
            }
            for item in items(&rule[key]) {
                let mut narrow = rule.clone();
                narrow[key] = json!([item]);
                split.push(narrow);
            }
        }
    }
    split
}

async fn until_allowed(cluster: &TestCluster, namespace: &str, rule: &Value, allowed: bool) {
    let [verb, resource, group, name] =
        ["verbs", "resources", "apiGroups", "resourceNames"].map(|key| text(&rule[key][0]));
    let what = format!("{verb} {resource}.{group} {namespace} {name}");
    let holds = async || cluster.may("demo-provider", &what).await == allowed;
    cluster
        .until(&format!("`{what}` to be {allowed}"), holds)
        .await;
}
