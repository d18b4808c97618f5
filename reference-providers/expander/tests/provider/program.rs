//! The built program: its flags, its log, its metrics, and a file that changes under it.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, ChildStderr, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use scalewright::proto::tonic::transport::{Certificate, Channel, ClientTlsConfig};
use scalewright::{proto::expander::expander_client::ExpanderClient, testing::Offer};
use tempfile::TempDir;

fn program(folder: &TempDir, flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_expander-provider"));
    command.current_dir(folder).env_remove("RUST_LOG");
    command
        .args(["--config", "policy.yaml"])
        .args(flags.split_whitespace());
    command
}

struct Running {
    child: Child,
    log: BufReader<ChildStderr>,
}

impl Running {
    /// The rest of the next line of the log that has this text.
    fn after(&mut self, text: &str) -> String {
        let mut lines = (&mut self.log).lines().map(Result::unwrap);
        let rest = lines.find_map(|line| {
            assert!(!line.contains("pod-0"), "a pod is in the log: {line}");
            Some(line.split_once(text)?.1.to_owned())
        });
        rest.unwrap_or_else(|| panic!("the log ended without `{text}`"))
    }

    fn address_after(&mut self, text: &str) -> String {
        self.after(text).split(' ').next().unwrap().to_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

fn wait_for_metric(address: &str, sample: &str) {
    let start = Instant::now();
    loop {
        let (mut stream, mut page) = (TcpStream::connect(address).unwrap(), String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        if page.contains(sample) {
            return;
        }
        assert!(start.elapsed().as_secs() < 120, "no {sample} in {page}");
        sleep(Duration::from_millis(50));
    }
}

#[tokio::test]
async fn it_explains_each_option_and_keeps_the_last_good_file() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text: &str| {
        fs::write(folder.path().join("new"), text).unwrap();
        fs::rename(folder.path().join("new"), folder.path().join(name)).unwrap();
    };
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    write("crt", &made.cert.pem());
    write("key", &made.signing_key.serialize_pem());
    write("policy.yaml", "prices: {groups: {a: 1, b: 2}}");

    let flags = "--tls-cert crt --tls-key key --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0";
    let mut child = program(&folder, flags)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let log = BufReader::new(child.stderr.take().unwrap());
    let mut running = Running { child, log };
    let (address, metrics) = (
        running.address_after(" address="),
        running.address_after(" at="),
    );

    let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(made.cert.pem()));
    let endpoint = Channel::from_shared(format!("https://{address}")).unwrap();
    let mut client = ExpanderClient::new(endpoint.tls_config(tls).unwrap().connect_lazy());
    let mut ask = async || -> Vec<String> {
        let offers = ["a", "b"].map(|group| Offer::new(group, 1).pods(1, &[]));
        let response = client.best_options(Offer::request(&offers)).await.unwrap();
        let options = response.into_inner().options.into_iter();
        options.map(|option| option.node_group_id).collect()
    };

    assert_eq!(ask().await, ["a"]);
    assert!(
        running
            .after(r#"group="a""#)
            .contains(r#"reason="cheapest""#)
    );
    assert!(
        running
            .after(r#"group="b""#)
            .contains("cost per pod 2.0000")
    );
    wait_for_metric(
        &metrics,
        r#"{verdict="no-preference",reason="dearer",group="b"} 1"#,
    );

    write("policy.yaml", "prices: {groups: {a: 3, b: -2}}");
    wait_for_metric(&metrics, "scalewright_config_ok 0");
    assert!(
        running
            .after("keeping the last good")
            .contains("policy.yaml:1")
    );
    assert_eq!(ask().await, ["a"]);

    write("policy.yaml", "rules: [{groups: ['*'], veto: true}]");
    wait_for_metric(&metrics, "scalewright_config_ok 1");
    assert!(ask().await.is_empty());
    assert!(running.after("WARN").contains("vetoed every option"));
    wait_for_metric(&metrics, r#"{decision="veto"} 1"#);
}

#[test]
fn it_validates_without_tls_but_does_not_serve_without() {
    let folder = tempfile::tempdir().unwrap();
    let run = |config, flags| {
        fs::write(folder.path().join("policy.yaml"), config).unwrap();
        let output = program(&folder, flags).output().unwrap();
        (
            output.status.code(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    assert_eq!(run("rules: []", "--validate"), (Some(0), String::new()));
    for (config, flags, expected) in [
        ("ruels: []", "--validate", "did you mean `rules`?"),
        (
            "rules: []",
            "--listen 127.0.0.1:0",
            "give --tls-cert and --tls-key",
        ),
        (
            "rules: []",
            "--validate --tls-cert lost.crt --tls-key lost.key",
            "lost.",
        ),
    ] {
        let (code, error) = run(config, flags);
        assert!(
            code == Some(1) && error.contains(expected),
            "{code:?}: {error}"
        );
    }
}
