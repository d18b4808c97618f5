//! `scalewright check` and `scalewright completions`, run as a user would.

#[path = "../../../check/tests/check/karpenter/provider/mod.rs"]
#[allow(dead_code)]
mod karpenter;

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use bare_provider::{Cloud, Provider};
use scalewright_proto::externalgrpc::cloud_provider_client::CloudProviderClient;
use scalewright_proto::externalgrpc::{NodeGroupIncreaseSizeRequest, RefreshRequest};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::{
    net::TcpListener,
    process::{Child, Command},
};

const CONFIG: &str = "
bootTime: BOOT_TIME
instanceTypes:
  small: {capacity: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi, pods: 110}, pricePerHour: 0.03}
nodeGroups:
  - {id: web, instanceType: small, zone: a, minSize: 0, maxSize: 5}
";

async fn serve(boot_time: &str) -> (String, Cloud) {
    let provider = Provider::from_yaml(&CONFIG.replace("BOOT_TIME", boot_time)).unwrap();
    let cloud = provider.cloud();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(bare_provider::serve(
        provider,
        listener,
        None,
        std::future::pending(),
    ));
    (address, cloud)
}

fn scalewright(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_scalewright"));
    command.args(args.split_whitespace()).kill_on_drop(true);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

pub async fn expect(args: &str, code: i32, text: &str) {
    let output = scalewright(args).output().await.unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{args}\n{said}");
    assert!(
        said.contains(text) && !said.contains('\x1b'),
        "{args}\n{said}"
    );
}

#[tokio::test]
async fn each_format_and_exit_status() {
    let check = format!("check --address {}", serve("0s").await.0);
    for (flags, code, text) in [
        ("", 0, "Can serve Cluster Autoscaler 1.25 to 1.37."),
        (
            "--format json --autoscaler-version 1.36",
            0,
            r#""verdict": "holds""#,
        ),
        (
            "--format junit --skip wire-2,WIRE-4",
            0,
            r#"name="WIRE-4"><skipped"#,
        ),
        ("--mutate --yes --strict", 0, "may create up to 4 machines"),
        ("--mutate", 2, "pass --yes"),
        (
            "--mutate --yes --max-machines 0",
            2,
            "needs --max-machines of 2",
        ),
        ("--tls-ca ca.pem", 2, "needs all of --tls-cert"),
        ("--group web", 2, "--mutate"),
        ("--skip WIRE-99", 2, "no such rule"),
        ("--autoscaler-version 1.9", 2, "1.25 to 1.37"),
        ("--cloud-config no-such-file", 2, "cannot read no-such-file"),
    ] {
        expect(&format!("{check} {flags}"), code, text).await;
    }
}

/// A mutating check that is waiting for its three machines to boot.
async fn check_with_machines() -> (Child, Cloud) {
    let (address, cloud) = serve("1h").await;
    let child = scalewright(&format!("check --address {address} --mutate --yes"))
        .spawn()
        .unwrap();
    let created = async {
        while cloud.list().len() < 3 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), created)
        .await
        .unwrap();
    (child, cloud)
}

#[tokio::test]
async fn each_signal_deletes_the_machines_even_when_it_arrives_twice() {
    for signals in ["INT", "INT INT", "TERM TERM", "HUP HUP", "INT TERM"] {
        let (child, cloud) = check_with_machines().await;
        let id = child.id().unwrap();
        let script = format!("for signal in {signals}; do kill -$signal {id}; sleep 0.01; done");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).status().await.unwrap();

        let output = child.wait_with_output().await.unwrap();
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stdout).contains("Incomplete: interrupted"));
        assert!(cloud.list().is_empty(), "{signals}");
    }
}

#[tokio::test]
async fn a_reader_that_goes_away_stops_the_check_and_leaves_no_machine() {
    let (mut child, cloud) = check_with_machines().await;
    drop((child.stdout.take(), child.stderr.take()));
    let ended = tokio::time::timeout(Duration::from_secs(120), child.wait()).await;
    assert_eq!(ended.unwrap().unwrap().code(), Some(2));
    assert!(cloud.list().is_empty());
}

#[tokio::test]
async fn karpenter_takes_its_class_from_flags_and_files() {
    let provider = karpenter::Provider::start(&[]).await;
    let (class, token) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
    fs::write(&class, karpenter::PARAMETERS).unwrap();
    fs::write(&token, karpenter::TOKEN).unwrap();
    let (class, token) = (class.path().display(), token.path().display());
    let good = format!("--class-parameters @{class} --class-secret token={token}");
    let thorough =
        r#"--mutate --yes --strict --sold-out zone-c --changed-parameters {"image":"x"}"#;
    for (flags, code, text) in [
        (
            format!("{good} --format json"),
            0,
            r#""suite": "karpenter""#,
        ),
        (
            format!("{good} {thorough}"),
            0,
            "PASS: 28 passed, 5 not checked",
        ),
        (
            format!("{good} --invalid-parameters @{class}"),
            1,
            "FAIL KARP-CLASS-1",
        ),
        (format!("{good} --mutate"), 2, "pass --yes"),
        (format!("{good} --sold-out zone-c"), 2, "--mutate"),
        (format!("{good} --class-secret token={token}"), 2, "twice"),
        (format!("--class-secret a/b={token}"), 2, "a Secret's key"),
        (format!("--class-parameters {class}"), 2, "write @"),
        ("--class-parameters [1]".into(), 2, "not a mapping"),
        ("--class-parameters {".into(), 2, "not YAML or JSON"),
        ("--refresh".into(), 2, "cannot be used with"),
        (String::new(), 2, "there is no image"),
    ] {
        let check = format!("check --karpenter --address {} {flags}", provider.address);
        expect(&check, code, text).await;
    }
    assert!(provider.cloud().live.is_empty());

    for mistake in ["token=s3cret", "s3cret", "s3cret=="] {
        let check = format!(
            "check --karpenter --address {} --class-secret {mistake}",
            provider.address
        );
        let output = scalewright(&check).output().await.unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            said.contains("--class-secret") && !said.contains("s3cret"),
            "{said}"
        );
    }
}

#[tokio::test]
async fn an_expander_is_called_only_as_the_autoscaler_would() {
    let address = serve("0s").await.0;
    let root = NamedTempFile::new().unwrap();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(&root, made.cert.pem()).unwrap();
    let tls = format!("--expander --tls-ca {}", root.path().display());
    for (flags, code, text) in [
        ("--expander".to_owned(), 2, "only over TLS"),
        (format!("{tls} --group web"), 1, "FAIL EXP-1"),
        (format!("{tls} --tls-cert mine"), 2, "cannot be used with"),
        (format!("{tls} --mutate"), 2, "cannot be used with"),
        (
            format!("{tls} --class-secret a=b"),
            2,
            "cannot be used with",
        ),
        ("--class-parameters {}".to_owned(), 2, "--karpenter"),
    ] {
        expect(&format!("check --address {address} {flags}"), code, text).await;
    }
}

#[tokio::test]
async fn doctor_names_a_missing_kubeconfig() {
    let doctor = format!(
        "doctor --address {} --kubeconfig no-such-file",
        serve("0s").await.0
    );
    expect(&doctor, 2, "the kubeconfig no-such-file: ").await;
}

/// The kubeconfig of an API server that lists one Ready Node, `worker`.
async fn cluster_with(provider_id: &str) -> NamedTempFile {
    let node = json!({
        "metadata": {"name": "worker"},
        "spec": {"providerID": provider_id},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    });
    let list = json!({"apiVersion": "v1", "kind": "NodeList", "metadata": {}, "items": [node]})
        .to_string();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let api = axum::Router::new().route("/api/v1/nodes", axum::routing::get(|| async { list }));
    tokio::spawn(async { axum::serve(listener, api).await });
    let config = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": server}}],
    });
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, config.to_string()).unwrap();
    file
}

#[tokio::test]
async fn doctor_does_not_pass_when_no_node_matches() {
    let (address, _cloud) = serve("0s").await;
    let mut caller = CloudProviderClient::connect(format!("http://{address}"))
        .await
        .unwrap();
    let increase = NodeGroupIncreaseSizeRequest {
        id: "web".into(),
        delta: 1,
    };
    caller.node_group_increase_size(increase).await.unwrap();
    caller.refresh(RefreshRequest {}).await.unwrap();
    for (provider_id, flags, text) in [
        ("", "--format json", "Node worker has no provider ID"),
        (
            "bare://worker",
            "--format json",
            r#"Node worker has \"bare://worker\""#,
        ),
        ("other://worker", "", "no Node has the id of any"),
        (
            "",
            "--context prod",
            r#"no context "prod"; it has ["test"]"#,
        ),
    ] {
        let kubeconfig = cluster_with(provider_id).await;
        let path = kubeconfig.path().display();
        expect(
            &format!("doctor --address {address} --kubeconfig {path} {flags}"),
            2,
            text,
        )
        .await;
    }
}

#[tokio::test]
async fn flags_override_the_cloud_config_and_unknown_keys_draw_a_warning() {
    let file = NamedTempFile::new().unwrap();
    let check = format!("check --cloud-config {}", file.path().display());
    let address = serve("0s").await.0;
    fs::write(&file, format!("address: '{address}'\ntimeout: 9s")).unwrap();
    expect(&check, 0, r#"ignores the key "timeout""#).await;
    expect(&format!("{check} --tls-ca mine"), 2, "TLS is off").await;
    fs::write(
        &file,
        format!("address: '{address}'\ncert: a\nkey: b\ncacert: c"),
    )
    .unwrap();
    expect(&format!("{check} --tls-cert mine"), 2, "cannot read mine").await;
}

#[tokio::test]
async fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        expect(&format!("completions {shell}"), 0, "max-machines").await;
    }
}
