//! The real binary, over real sockets.

use std::{fs, path::Path, process::Stdio, time::Duration};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use scalewright_proto::externalgrpc::{RefreshRequest, cloud_provider_client::CloudProviderClient};
use scalewright_proto::tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::support::SAMPLE;

const PATIENCE: Duration = Duration::from_secs(120);
const TLS_FLAGS: &str = "--tls-cert cert.pem --tls-key key.pem --tls-client-ca ca.pem";

fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("config.yaml"), SAMPLE).unwrap();
    folder
}

fn command(folder: &Path, flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bare-provider"));
    command.args(["--config", "config.yaml", "--listen", "127.0.0.1:0"]);
    command.args(flags.split_whitespace()).current_dir(folder);
    command.stderr(Stdio::piped()).kill_on_drop(true);
    command
}

/// Returns the running program and its address.
async fn start(folder: &Path, flags: &str) -> (Child, String) {
    let mut child = command(folder, flags).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    let line = timeout(PATIENCE, log.next_line())
        .await
        .unwrap()
        .unwrap()
        .unwrap();
    let (_, address) = line.split_once("listening on ").expect(&line);
    (child, address.to_owned())
}

async fn refresh(url: String, tls: Option<ClientTlsConfig>) -> anyhow::Result<()> {
    let mut endpoint = Endpoint::from_shared(url)?;
    if let Some(tls) = tls {
        endpoint = endpoint.tls_config(tls)?;
    }
    let mut client = CloudProviderClient::new(endpoint.connect().await?);
    client.refresh(RefreshRequest::default()).await?;
    Ok(())
}

/// A new authority, and a certificate and key for 127.0.0.1 that it signed, as PEM.
fn certificates() -> [String; 3] {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let subject = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let cert = subject.signed_by(&key, &authority).unwrap();
    [authority.pem(), cert.pem(), key.serialize_pem()]
}

#[tokio::test]
async fn serves_until_sigterm_even_with_a_silent_client() {
    let folder = folder();
    let (mut child, address) = start(folder.path(), "--insecure").await;
    let _silent = tokio::net::TcpStream::connect(&address).await.unwrap();
    refresh(format!("http://{address}"), None).await.unwrap();

    let kill = format!("kill -TERM {}", child.id().unwrap());
    Command::new("sh")
        .args(["-c", &kill])
        .status()
        .await
        .unwrap();
    assert!(
        timeout(PATIENCE, child.wait())
            .await
            .unwrap()
            .unwrap()
            .success()
    );
}

#[tokio::test]
async fn mutual_tls_admits_only_clients_that_the_authority_signed() {
    let folder = folder();
    let [ca, cert, key] = certificates();
    for (name, pem) in [("ca.pem", &ca), ("cert.pem", &cert), ("key.pem", &key)] {
        fs::write(folder.path().join(name), pem).unwrap();
    }
    let (_child, address) = start(folder.path(), TLS_FLAGS).await;
    let call = |tls| refresh(format!("https://{address}"), Some(tls));

    let anonymous = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(ca));
    let [_, other_cert, other_key] = certificates();
    let stranger = anonymous
        .clone()
        .identity(Identity::from_pem(other_cert, other_key));
    assert!(refresh(format!("http://{address}"), None).await.is_err());
    assert!(call(anonymous.clone()).await.is_err());
    assert!(call(stranger).await.is_err());
    call(anonymous.identity(Identity::from_pem(cert, key)))
        .await
        .unwrap();
}

#[tokio::test]
async fn refuses_to_start_and_says_why() {
    let folder = folder();
    let refusal = async |flags, expected| {
        let output = timeout(PATIENCE, command(folder.path(), flags).output())
            .await
            .unwrap()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && message.contains(expected),
            "{flags}: {message}"
        );
    };
    refusal("", "or --insecure").await;
    refusal("--tls-cert cert.pem --tls-key key.pem", "--tls-client-ca").await;
    refusal("--insecure --tls-cert cert.pem", "cannot be used with").await;
    refusal(TLS_FLAGS, "cannot read cert.pem").await;

    for name in ["ca.pem", "cert.pem", "key.pem", "config.yaml"] {
        fs::write(folder.path().join(name), "nonsense: 1").unwrap();
    }
    refusal("--insecure", "config.yaml: ").await;
    fs::write(folder.path().join("config.yaml"), SAMPLE).unwrap();
    refusal(TLS_FLAGS, "cannot use the TLS certificate").await;
}
