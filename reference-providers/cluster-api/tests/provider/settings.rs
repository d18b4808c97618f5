//! The configuration, and the environment variables that stand in for its keys.

use std::{fs, process::Command};

use cluster_api_provider::{ClusterApi, Settings};
use scalewright::{
    NoParameters,
    testing::{Autoscaler, parse_config},
};
use serde_json::json;

use crate::fake_cloud::{FakeCloud, WEB};

#[test]
fn the_sample_configuration_parses() {
    parse_config::<Settings, NoParameters>(include_str!("../../config.yaml")).unwrap();
}

#[tokio::test]
async fn a_mistake_is_refused_with_its_cause() {
    let cloud = FakeCloud::start().await;
    let garbled = cloud.folder.path().join("garbled");
    fs::write(
        &garbled,
        "users: [{name: a, user: {token: hunter2}}\nclusters: 7",
    )
    .unwrap();
    let cases = [
        (
            "discover",
            json!(["namespace=default"]),
            "does not start with",
        ),
        (
            "discover",
            json!(["clusterapi:namespace"]),
            "is not KEY=VALUE",
        ),
        ("discover", json!(["clusterapi:a=b=c"]), "is not KEY=VALUE"),
        ("discover", json!(["clusterapi:clusterName="]), "is empty"),
        ("discover", json!(["clusterapi:a=b,a=c"]), "comes twice"),
        ("discover", json!([]), "an empty list"),
        ("management", json!({}), "either `kubeconfig` or"),
        ("management", json!({"kubeconfig": "nowhere"}), "nowhere"),
        (
            "management",
            json!({"kubeconfig": garbled}),
            "not a valid kubeconfig",
        ),
        (
            "apiGroup",
            json!("example.com"),
            "no API group `example.com`",
        ),
        ("apiVersion", json!("v9"), "as v1beta2, not `v9`"),
    ];
    for (key, value, expected) in cases {
        let mut config = cloud.config();
        config["provider"][key] = value;
        let started = Autoscaler::<ClusterApi>::node_groups(&config.to_string()).await;
        let message = started.err().expect(expected).to_string();
        assert!(
            message.contains(expected) && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[tokio::test]
async fn the_in_tree_providers_variables_are_read() {
    let cloud = FakeCloud::in_group("machines.example.com").await;
    let file = cloud.folder.path().join("config.yaml");
    fs::write(&file, cloud.config().to_string()).unwrap();
    let validate = async |version| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cluster-api-provider"));
        command.arg("--validate").arg("--config").arg(&file).envs([
            ("CAPI_GROUP", "machines.example.com"),
            ("CAPI_VERSION", version),
            ("CAPI_SCALE_ZERO_DEFAULT_ARCH", "arm64"),
        ]);
        let output = tokio::task::spawn_blocking(move || command.output());
        let output = output.await.unwrap().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let report = validate("v1beta2").await;
    assert!(
        report.contains(WEB) && report.contains("arch=arm64"),
        "{report}"
    );
    assert!(validate("v1beta1").await.contains("not `v1beta1`"));
}

#[tokio::test]
async fn validate_names_the_spec_that_would_find_a_group_which_it_misses() {
    let cloud = FakeCloud::start().await;
    let (file, mut config) = (cloud.folder.path().join("config.yaml"), cloud.config());
    config["provider"]["discover"] = json!(["clusterapi:namespace=default,clusterName=dmeo"]);
    fs::write(&file, config.to_string()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_cluster-api-provider"));
    command.arg("--validate").arg("--config").arg(&file);
    let output = tokio::task::spawn_blocking(move || command.output());
    let output = output.await.unwrap().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    for expected in [WEB, "`clusterapi:namespace=default,clusterName=demo`"] {
        assert!(said.contains(expected), "{said}");
    }
}
