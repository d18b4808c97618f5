//! `scalewright doctor`.

mod freshness;
mod recording;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use scalewright_e2e::certificates::{Authority, CLIENT, SERVER};
use scalewright_e2e::{Caller, Sandbox, nodes, process, workspace};
use serde_json::{Value, json};
use tonic::transport::ServerTlsConfig;

use self::recording::{Bare, RecordedApi};
use crate::support::api::{KubeApi, NODES};
use crate::support::control_plane::{self, wait_in};

#[tokio::test]
async fn a_healthy_cluster_passes_and_is_only_read() {
    let bare = Bare::start(None).await;
    let lab = control_plane::lab(&bare.address).await;
    let caller = Caller::to(lab.provider_address());
    caller.increase("web", 3).await.unwrap();
    caller.refresh().await;
    let api = KubeApi(lab.cluster().client());
    let all_joined = async || api.list(NODES).await.len() == 3;
    wait_in(&lab, "the Nodes", all_joined).await;

    // The lab makes calls of its own, so the doctor gets a port to itself.
    let (address, provider_calls) = bare.recorded_port(None).await;
    let api = RecordedApi::start(lab.cluster()).await;
    let (code, report) = doctor(&api, &["--address", &address, "--strict"]).await;
    assert_eq!(code, 0, "{report:#}");
    for rule in [
        "NODES-1",
        "TEMPLATE-4",
        "CLUSTER-1",
        "CLUSTER-2",
        "CLUSTER-5",
    ] {
        assert_eq!(outcome(&report, rule)["status"], "passed", "{report:#}");
    }
    assert_eq!(api.calls.distinct(), ["GET /api/v1/nodes"]);
    assert_eq!(
        provider_calls.distinct(),
        [
            "NodeGroupNodes",
            "NodeGroupTargetSize",
            "NodeGroupTemplateNodeInfo",
            "NodeGroups"
        ]
    );
}

#[tokio::test]
async fn each_disagreement_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let (tls, flags) = certificates(
        folder.path(),
        SystemTime::now() + Duration::from_secs(3 * 24 * 3600),
    );
    let bare = Bare::start(Some(tls)).await;
    let [joined, misspelt, absent] = &bare.add(3).await[..] else {
        panic!("three machines were asked for")
    };
    let cluster = control_plane::start().await;
    for (name, provider_id, ready) in [
        ("joined", joined.as_str(), "True"),
        ("misspelt", &misspelt.replace("://", ":///"), "True"),
        ("ghost", "bare://machine/gone", "False"),
        ("control-plane", "", "True"),
        ("foreign", "other://1", "False"),
    ] {
        let mut node = nodes::node(name, provider_id, ready);
        node["metadata"]["labels"] = json!({"example.com/tier": "batch"});
        node["spec"]["taints"] = json!([{"key": "dedicated", "effect": "NoSchedule"}]);
        node["status"]["allocatable"] =
            json!({"cpu": "1", "memory": "3584Mi", "ephemeral-storage": "40Gi", "pods": "110"});
        KubeApi(cluster.client()).post(NODES, node).await;
    }

    let api = RecordedApi::start(&cluster).await;
    let mut args = vec!["--address", &bare.address];
    args.extend(flags.iter().map(String::as_str));
    let (code, report) = doctor(&api, &args).await;
    assert_eq!(code, 1, "{report:#}");
    for (rule, expected) in [
        ("NODES-1", "Node misspelt"),
        ("CLUSTER-1", absent),
        ("CLUSTER-2", "ghost"),
        ("CLUSTER-3", "the server's chain"),
    ] {
        let evidence = outcome(&report, rule)["evidence"].as_array().unwrap();
        assert!(
            evidence.len() == 1 && evidence[0].to_string().contains(expected),
            "{rule}: {evidence:#?}"
        );
    }
    let template = outcome(&report, "TEMPLATE-4")["evidence"].to_string();
    for expected in [
        "example.com/tier=web",
        "no taint dedicated",
        "allocatable cpu",
    ] {
        assert!(template.contains(expected), "{template}");
    }
    assert!(!template.contains("allocatable memory"), "{template}");
    assert_eq!(api.calls.distinct(), ["GET /api/v1/nodes"]);
    let reads = [
        "NodeGroupForNode",
        "NodeGroupNodes",
        "NodeGroupTargetSize",
        "NodeGroupTemplateNodeInfo",
        "NodeGroups",
    ];
    assert_eq!(bare.calls.distinct(), reads);
}

#[tokio::test]
async fn a_template_may_promise_a_little_less_than_each_node_has_and_never_more() {
    const PROMISED: u64 = 3584 << 20;
    let (bare, cluster) = (Bare::start(None).await, control_plane::start().await);
    let (kube, api) = (
        KubeApi(cluster.client()),
        RecordedApi::start(&cluster).await,
    );
    let names = ["first", "second"];
    for (name, provider_id) in names.into_iter().zip(bare.add(2).await) {
        kube.post(NODES, nodes::node(name, &provider_id, "True"))
            .await;
    }
    let cases = [
        ([PROMISED, PROMISED], None),
        ([PROMISED, PROMISED - 1], Some("Node second has only")),
        ([PROMISED / 20 * 21, PROMISED * 2], None),
        ([PROMISED / 5 * 6, PROMISED * 2], Some("every Node has")),
    ];
    for (memories, expected) in cases {
        for (name, memory) in names.into_iter().zip(memories) {
            let status = json!({"status": {"allocatable": {"memory": memory.to_string()}}});
            kube.patch(&format!("{NODES}/{name}/status"), status).await;
        }
        let (_, report) = doctor(&api, &["--address", &bare.address]).await;
        let found = evidence(&report, "TEMPLATE-4");
        let is_flagged = found.contains("of allocatable memory");
        assert_eq!(is_flagged, expected.is_some(), "{memories:?}: {found}");
        let finding = found.lines().find(|line| line.contains("memory"));
        assert!(
            finding
                .zip(expected)
                .is_none_or(|(line, it)| line.contains(it)),
            "{found}"
        );
    }
}

#[tokio::test]
async fn dead_nodes_are_found_when_every_group_is_empty() {
    let (bare, cluster) = (Bare::start(None).await, control_plane::start().await);
    for (name, provider_id, ready) in [
        ("ghost", "bare://machine/gone", "Unknown"),
        ("control-plane", "bare://machine/unmanaged", "True"),
        ("unnamed", "", "False"),
    ] {
        let node = nodes::node(name, provider_id, ready);
        KubeApi(cluster.client()).post(NODES, node).await;
    }
    let api = RecordedApi::start(&cluster).await;
    let (_, report) = doctor(&api, &["--address", &bare.address]).await;
    let found = evidence(&report, "CLUSTER-2");
    assert!(
        found.lines().count() == 1 && found.contains("ghost"),
        "{report:#}"
    );
}

#[tokio::test]
async fn a_group_that_cannot_grow_is_reported_with_its_cause() {
    let mut sandbox = Sandbox::for_program().await;
    let groups = sandbox.config["nodeGroups"].as_array_mut().unwrap();
    groups.push(Sandbox::group("legacy", "s-retired"));
    sandbox.save();
    let (program, cluster) = (
        sandbox.start("--insecure").await,
        control_plane::start().await,
    );
    let api = RecordedApi::start(&cluster).await;
    let (_, report) = doctor(&api, &["--address", &program.address]).await;
    let found = evidence(&report, "CLUSTER-5");
    assert_eq!(found.lines().count(), 1, "{report:#}");
    assert!(
        found.contains("legacy") && found.contains("`s-retired`"),
        "{found}"
    );
}

/// The server's settings, with a certificate that ends at `expiry`, and the client's flags.
fn certificates(folder: &Path, expiry: SystemTime) -> (ServerTlsConfig, Vec<String>) {
    let authority = Authority::new("ours");
    let client = authority.issue(CLIENT, 2100);
    let server = authority.issue_for(&["127.0.0.1"], &[SERVER], expiry);
    let files = [
        ("tls-cert", client.cert),
        ("tls-key", client.key),
        ("tls-ca", authority.pem()),
    ];
    let flags = files.map(|(flag, pem)| {
        fs::write(folder.join(flag), pem).unwrap();
        format!("--{flag}={}", folder.join(flag).display())
    });
    let tls = ServerTlsConfig::new()
        .identity(server.identity())
        .client_ca_root(authority.root());
    (tls, flags.to_vec())
}

async fn doctor(api: &RecordedApi, args: &[&str]) -> (i32, Value) {
    let mut command = Command::new(workspace::program("scalewright"));
    command
        .args(["doctor", "--format=json", "--kubeconfig"])
        .arg(api.kubeconfig.path());
    command.args(args);
    let output = process::output(command).await;
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code().unwrap(), report)
}

fn outcome<'a>(report: &'a Value, id: &str) -> &'a Value {
    let rules = report["rules"].as_array().unwrap();
    rules.iter().find(|rule| rule["id"] == id).unwrap()
}

/// One line for each finding against a rule.
fn evidence(report: &Value, id: &str) -> String {
    let findings = outcome(report, id)["evidence"].as_array().unwrap();
    findings.iter().map(|found| format!("{found}\n")).collect()
}
