//! `scalewright certs`, and whom its certificates let in.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Secret;
use scalewright_proto::externalgrpc::RefreshRequest;
use scalewright_proto::externalgrpc::cloud_provider_client::CloudProviderClient;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity, Server, ServerTlsConfig};

const DEMO: &str = "--release demo --namespace infra";

fn certs(dir: &Path, flags: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_scalewright"));
    command.arg("certs").arg("--dir").arg(dir);
    let output = command.args(flags.split(' ')).output().unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        _ => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

fn read(dir: &Path, name: &str) -> Vec<u8> {
    fs::read(dir.join(name)).unwrap()
}

fn identity(dir: &Path, role: &str) -> Identity {
    let [cert, key] = ["crt", "key"].map(|end| read(dir, &format!("{role}.{end}")));
    Identity::from_pem(cert, key)
}

/// Whether a call gets through mutual TLS to a server that has no services.
async fn connects(dir: &Path, server: &str, host: &str, client: Identity) -> bool {
    let authority = Certificate::from_pem(read(dir, "ca.crt"));
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = format!("https://{}", incoming.local_addr().unwrap());
    let tls = ServerTlsConfig::new().identity(identity(dir, server));
    let builder = Server::builder().tls_config(tls.client_ca_root(authority.clone()));
    tokio::spawn((builder.unwrap()).serve_with_incoming(Routes::default(), incoming));

    let tls = ClientTlsConfig::new().ca_certificate(authority);
    let tls = tls.identity(client).domain_name(host);
    let endpoint = Channel::from_shared(address).unwrap().tls_config(tls);
    let mut client = CloudProviderClient::new(endpoint.unwrap().connect_lazy());
    let status = client.refresh(RefreshRequest {}).await.unwrap_err();
    status.code() == tonic::Code::Unimplemented
}

#[tokio::test]
async fn each_certificate_has_its_own_names_and_its_one_purpose() {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path();
    certs(dir, &format!("{DEMO} --provider-host scale.example.com")).unwrap();
    for (server, host, client, expected) in [
        ("provider", "demo-provider", "client", true),
        ("provider", "demo-provider.infra.svc", "client", true),
        ("provider", "scale.example.com", "client", true),
        ("provider", "localhost", "client", true),
        ("provider", "127.0.0.1", "client", true),
        ("expander", "demo-expander.infra.svc", "client", true),
        ("expander", "demo-provider.infra.svc", "client", false),
        ("provider", "localhost", "bridge", true),
        ("client", "localhost", "client", false),
        ("provider", "localhost", "expander", false),
        ("provider", "localhost", "provider", false),
    ] {
        let found = connects(dir, server, host, identity(dir, client)).await;
        assert_eq!(found, expected, "{client} calls {server} as {host}");
    }
}

#[test]
fn the_secrets_hold_the_files_and_only_their_owner_reads_a_key() {
    let folder = tempfile::tempdir().unwrap();
    let dir = &folder.path().join("new");
    certs(dir, "--release demo --namespace 123").unwrap();
    let manifests = String::from_utf8(read(dir, "secrets.yaml")).unwrap();
    let secrets: Vec<Secret> = serde_saphyr::from_multiple(&manifests).unwrap();
    let roles = ["provider", "client", "bridge", "expander"];
    assert_eq!(secrets.len(), roles.len());
    for (secret, role) in secrets.into_iter().zip(roles) {
        assert_eq!(secret.metadata.name.unwrap(), format!("demo-{role}-tls"));
        assert_eq!(secret.metadata.namespace.unwrap(), "123");
        assert_eq!(secret.type_.unwrap(), "kubernetes.io/tls");
        let data = secret.data.unwrap();
        assert_eq!(data["tls.crt"].0, read(dir, &format!("{role}.crt")));
        assert_eq!(data["tls.key"].0, read(dir, &format!("{role}.key")));
        assert_eq!(data["ca.crt"].0, read(dir, "ca.crt"));
    }
    assert!(!manifests.contains(&BASE64_STANDARD.encode(read(dir, "ca.key"))));
    for file in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let Some(is_public) = file.path().extension().map(|it| it == "crt") else {
            continue;
        };
        let mode = file.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if is_public { 0o644 } else { 0o600 }, "{file:?}");
    }
}

#[tokio::test]
async fn only_a_renewal_for_the_same_release_replaces_anything() {
    let (folder, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (dir, renew) = (folder.path(), format!("{DEMO} --renew"));
    assert!(certs(dir, &renew).unwrap_err().contains("--renew needs"));
    certs(dir, DEMO).unwrap();
    let files = || ["ca.crt", "ca.key", "client.key"].map(|name| read(dir, name));
    let (before, old_client) = (files(), identity(dir, "client"));
    for (flags, complaint) in [
        (DEMO, "ca.key exists: add --renew"),
        ("--release demo --namespace oops --renew", "another release"),
        ("--release Demo --namespace infra", "lowercase"),
        (&format!("{renew} --provider-host a:1"), "without a port"),
    ] {
        let said = certs(dir, flags).unwrap_err();
        assert!(said.contains(complaint), "{said}");
        assert_eq!(files(), before);
    }

    certs(dir, &renew).unwrap();
    assert_eq!(files()[..2], before[..2]);
    assert_ne!(files()[2], before[2]);
    for client in [old_client, identity(dir, "client")] {
        assert!(connects(dir, "provider", "localhost", client).await);
    }

    certs(other.path(), DEMO).unwrap();
    fs::copy(other.path().join("ca.key"), dir.join("ca.key")).unwrap();
    assert!(certs(dir, &renew).unwrap_err().contains("is not the key"));
}

fn dns_names(dir: &Path, role: &str) -> Vec<String> {
    let pem = read(dir, &format!("{role}.crt"));
    let (_, block) = x509_parser::pem::parse_x509_pem(&pem).unwrap();
    let certificate = block.parse_x509().unwrap();
    let names = certificate.subject_alternative_name().unwrap().unwrap();
    Vec::from_iter(names.value.general_names.iter().map(ToString::to_string))
}

#[test]
fn renewing_a_folder_with_one_client_gives_each_service_its_own_and_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let (dir, renew) = (folder.path(), format!("{DEMO} --renew"));
    certs(dir, DEMO).unwrap();
    for name in ["bridge.crt", "bridge.key", ".gitignore"] {
        fs::remove_file(dir.join(name)).unwrap();
    }
    assert!(certs(dir, &renew).unwrap().contains("demo-bridge-tls"));
    assert!(dir.join(".gitignore").exists());
    for (role, service) in [("client", "cluster-autoscaler"), ("bridge", "karpenter")] {
        let name = format!("DNSName({service}.client.scalewright.dev)");
        assert_eq!(dns_names(dir, role), [name]);
    }
    assert!(!certs(dir, &renew).unwrap().contains("demo-bridge-tls"));
}

#[test]
fn git_sees_no_key_and_still_sees_the_folders_other_files() {
    for rules in [None, Some("*.log"), Some("*.log\n/ca.key\n!*.key\n")] {
        let folder = tempfile::tempdir().unwrap();
        let dir = folder.path();
        let git = |args: &[&str]| {
            let mut command = Command::new("git");
            command.env_clear().current_dir(dir).args(args);
            String::from_utf8(command.output().unwrap().stdout).unwrap()
        };
        git(&["init"]);
        fs::write(dir.join("mine.key"), "").unwrap();
        if let Some(rules) = rules {
            fs::write(dir.join(".gitignore"), rules).unwrap();
            fs::write(dir.join("old.log"), "").unwrap();
        }
        certs(dir, DEMO).unwrap();
        let written = read(dir, ".gitignore");
        certs(dir, &format!("{DEMO} --renew")).unwrap();
        assert_eq!(read(dir, ".gitignore"), written);

        let seen = git(&["ls-files", "--others", "--exclude-standard"]);
        let seen = Vec::from_iter(seen.lines().filter(|name| !name.ends_with(".crt")));
        assert_eq!(seen, [".gitignore", "mine.key"], "{rules:?}");
    }
}
