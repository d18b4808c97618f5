//! go-externalgrpc, as `scalewright check` sees it.

use std::fs;
use std::path::Path;
use std::process::Command;

use scalewright_e2e::certificates::{Authority, CLIENT, SERVER};
use scalewright_e2e::process::{Signal, run};
use scalewright_e2e::{Process, assert_has, workspace};

use super::{file, program};

async fn serve(folder: &Path, flags: &str) -> (Process, String) {
    let mut command = Command::new(program("go-externalgrpc"));
    command.args(["--listen=127.0.0.1:0", "--list-interval=200ms"]);
    command.arg("--config");
    command.arg(file("go-externalgrpc/config.yaml"));
    let mut process = Process::start(command.args(flags.split(' ')).current_dir(folder));
    let address = process.address_after("listening").await.unwrap();
    (process, address)
}

/// Writes `ROLE.crt` and `ROLE.key` for a server and a client, and their `ca.crt`.
fn write_certificates(folder: &Path) {
    let authority = Authority::new("go");
    fs::write(folder.join("ca.crt"), authority.pem()).unwrap();
    for (role, purpose) in [("server", SERVER), ("client", CLIENT)] {
        let pair = authority.issue(purpose, 2100);
        fs::write(folder.join(format!("{role}.crt")), pair.cert).unwrap();
        fs::write(folder.join(format!("{role}.key")), pair.key).unwrap();
    }
}

async fn check(address: &str, folder: &Path, flags: &str) -> Result<String, String> {
    let mut command = Command::new(workspace::program("scalewright"));
    command.args(["check", "--address", address, "--strict"]);
    command.args(["--tls-cert=client.crt", "--tls-key=client.key"]);
    command
        .arg("--tls-ca=ca.crt")
        .args(flags.split_whitespace());
    command.current_dir(folder);
    run(command).await
}

#[tokio::test]
async fn it_passes_the_strict_check_for_both_wire_generations_over_mutual_tls() {
    let (folder, stranger) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (folder, stranger) = (folder.path(), stranger.path());
    write_certificates(folder);
    let tls = "--tls-cert=server.crt --tls-key=server.key --tls-client-ca=ca.crt";
    let (mut provider, address) = serve(folder, tls).await;
    for release in ["1.30", "1.36"] {
        let flags = format!("--mutate --yes --autoscaler-version {release}");
        let report = check(&address, folder, &flags).await.unwrap();
        println!("{report}");
    }
    assert_has(&provider.log(), "INFO delete");

    // This client trusts the server, but another authority has signed its own certificate.
    write_certificates(stranger);
    fs::copy(folder.join("ca.crt"), stranger.join("ca.crt")).unwrap();
    let refusal = check(&address, stranger, "").await.unwrap_err();
    assert_has(&refusal, "certificate");

    // New files take effect without a restart.
    write_certificates(folder);
    check(&address, folder, "").await.unwrap();

    provider.signal(Signal::TERM);
    assert!(provider.ended().await.success(), "{}", provider.log());
}

/// `book --check` must work without Go, so this test keeps the page's transcript true.
#[tokio::test]
async fn the_books_transcript_is_what_the_check_prints() {
    let (_provider, address) = serve(&file(""), "--insecure").await;
    let transcript = workspace::read("book/recorded/go-check.txt");
    let (line, expected) = transcript.split_once('\n').unwrap();
    let line = line.replace("127.0.0.1:8086", &address);
    let mut command = Command::new(workspace::program("scalewright"));
    command.args(line.strip_prefix("$ scalewright ").unwrap().split(' '));
    let report = run(command).await.unwrap();
    assert_eq!(report, expected, "update book/recorded/go-check.txt");
}

mod real_autoscaler {
    use super::*;
    use crate::support::programs::lab_command_with;

    #[tokio::test]
    #[ignore = "needs a real Cluster Autoscaler"]
    async fn it_grows_and_shrinks() {
        for autoscaler in workspace::autoscalers() {
            let (_provider, address) = serve(&file(""), "--insecure").await;
            let mut lab = lab_command_with(&address, &autoscaler);
            lab.args(["--scenario", "grow-and-shrink"]);
            let output = run(lab).await.unwrap();
            assert_has(&output, "passed.\nThe provider has no machines left.");
        }
    }
}
