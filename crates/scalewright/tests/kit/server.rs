//! The provider on a real socket: readiness, TLS, reflection, a mounted ConfigMap, and shutdown.

use std::{fs, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, date_time_ymd,
};
use rustls::{
    ClientConfig, RootCertStore, SupportedProtocolVersion,
    pki_types::PrivateKeyDer,
    sign::{CertifiedKey, SingleCertAndKey},
};
use scalewright::{
    Provider, Security,
    proto::externalgrpc::{self as pb, cloud_provider_client::CloudProviderClient},
};
use tempfile::{TempDir, tempdir};
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
    sync::oneshot,
    task::JoinHandle,
};
use tokio_rustls::TlsConnector;
use tonic::{
    Code,
    transport::{Certificate, Channel, ClientTlsConfig, Identity},
};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};

use crate::{
    clouds::{Farm, Pools},
    support::CONFIG,
};

struct Running {
    address: SocketAddr,
    stop: oneshot::Sender<()>,
    task: JoinHandle<scalewright::Result<()>>,
}

/// Writes `config.yaml` the way that the kubelet updates a mounted ConfigMap.
fn mount(folder: &Path, config: &str) {
    use std::os::unix::fs::symlink;
    let (old, new) = (
        fs::read_link(folder.join("..data")).ok(),
        format!("..{}", fastrand::u64(..)),
    );
    fs::create_dir(folder.join(&new)).unwrap();
    fs::write(folder.join(&new).join("config.yaml"), config).unwrap();
    symlink(new, folder.join("..data_tmp")).unwrap();
    fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
    match old {
        Some(old) => fs::remove_dir_all(folder.join(old)).unwrap(),
        None => symlink("..data/config.yaml", folder.join("config.yaml")).unwrap(),
    }
}

async fn start(provider: Provider, config: &str, security: Security) -> (Running, TempDir) {
    let folder = tempdir().unwrap();
    mount(folder.path(), config);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, (stop, stopped)) = (listener.local_addr().unwrap(), oneshot::channel());
    let shutdown = async { drop(stopped.await) };
    let task = tokio::spawn(provider.no_cluster().serve(
        folder.path().join("config.yaml"),
        listener,
        security,
        shutdown,
    ));
    (
        Running {
            address,
            stop,
            task,
        },
        folder,
    )
}

async fn start_farm(config: &str) -> (Running, TempDir) {
    start(Provider::machines::<Farm>(), config, Security::insecure()).await
}

impl Running {
    fn channel(&self, tls: Option<ClientTlsConfig>) -> Channel {
        let scheme = if tls.is_some() { "https" } else { "http" };
        let endpoint = Channel::from_shared(format!("{scheme}://{}", self.address)).unwrap();
        match tls {
            Some(tls) => endpoint.tls_config(tls).unwrap().connect_lazy(),
            None => endpoint.connect_lazy(),
        }
    }
}

async fn health(channel: &Channel) -> Result<ServingStatus, tonic::Status> {
    Ok(HealthClient::new(channel.clone())
        .check(HealthCheckRequest::default())
        .await?
        .into_inner()
        .status())
}

async fn until_ready(channel: &Channel) {
    let ready = async {
        while health(channel).await.unwrap() != ServingStatus::Serving {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), ready)
        .await
        .unwrap();
}

async fn max_sizes(channel: &Channel) -> Result<Vec<i32>, tonic::Status> {
    let answer = CloudProviderClient::new(channel.clone())
        .node_groups(pb::NodeGroupsRequest {})
        .await?;
    Ok(answer
        .into_inner()
        .node_groups
        .iter()
        .map(|group| group.max_size)
        .collect())
}

#[tokio::test]
async fn calls_fail_until_the_first_list_and_then_work_without_a_refresh() {
    let (server, folder) = start_farm(&format!("{CONFIG}provider: {{down: true}}")).await;
    let channel = server.channel(None);
    assert_eq!(health(&channel).await.unwrap(), ServingStatus::NotServing);
    assert_eq!(
        max_sizes(&channel).await.unwrap_err().code(),
        Code::Unavailable
    );
    let for_node = CloudProviderClient::new(channel.clone())
        .node_group_for_node(pb::NodeGroupForNodeRequest::default())
        .await;
    assert_eq!(for_node.unwrap_err().code(), Code::Unavailable);

    mount(folder.path(), CONFIG);
    until_ready(&channel).await;
    assert_eq!(max_sizes(&channel).await.unwrap(), [30, 30]);
}

#[tokio::test]
async fn a_swapped_config_map_loads_at_refresh_and_cleanup_stops_nothing() {
    let (server, folder) = start_farm(CONFIG).await;
    let channel = server.channel(None);
    until_ready(&channel).await;
    let mut client = CloudProviderClient::new(channel.clone());
    client.cleanup(pb::CleanupRequest {}).await.unwrap();

    mount(folder.path(), &CONFIG.replace("30", "31"));
    assert_eq!(max_sizes(&channel).await.unwrap(), [30, 30]);
    client.refresh(pb::RefreshRequest {}).await.unwrap();
    assert_eq!(max_sizes(&channel).await.unwrap(), [31, 31]);

    fs::remove_file(folder.path().join("..data")).unwrap();
    client.refresh(pb::RefreshRequest {}).await.unwrap();
    assert_eq!(max_sizes(&channel).await.unwrap(), [31, 31]);
}

#[tokio::test]
async fn shutdown_ends_the_server_also_while_it_waits_for_the_cloud() {
    for config in [
        CONFIG.to_owned(),
        format!("{CONFIG}provider: {{down: true}}"),
    ] {
        let (server, _folder) = start_farm(&config).await;
        health(&server.channel(None)).await.unwrap();
        server.stop.send(()).unwrap();
        server.task.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_file_that_does_not_fit_the_catalog_or_the_provider_ends_the_server() {
    let cases = [
        (
            CONFIG.replace("Type: small", "Type: smal"),
            "did you mean `small`?",
        ),
        (
            format!("{CONFIG}nativeGroups: true"),
            "nativeGroups: this provider has only the other kind of group",
        ),
    ];
    for (config, expected) in cases {
        let (server, _folder) = start_farm(&config).await;
        let error = server.task.await.unwrap().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_provider_with_both_traits_uses_the_one_that_the_file_asks_for() {
    // Only the cloud's own groups can be missing.
    let config = CONFIG.replace("id: batch", "id: extra");
    for (key, groups) in [
        ("", 1),
        ("nativeGroups: true", 1),
        ("nativeGroups: false", 2),
    ] {
        let (server, _folder) = start(
            Provider::both::<Pools, Farm>(),
            &format!("{config}{key}"),
            Security::insecure(),
        )
        .await;
        until_ready(&server.channel(None)).await;
        assert_eq!(
            max_sizes(&server.channel(None)).await.unwrap().len(),
            groups,
            "{key}"
        );
    }
}

#[tokio::test]
async fn reflection_lists_the_services() {
    let (server, _folder) = start_farm(CONFIG).await;
    let message_request = Some(MessageRequest::ListServices(String::new()));
    let requests = futures_util::stream::iter([ServerReflectionRequest {
        message_request,
        ..Default::default()
    }]);
    let mut answers = ServerReflectionClient::new(server.channel(None))
        .server_reflection_info(requests)
        .await
        .unwrap();
    let answer = answers
        .get_mut()
        .message()
        .await
        .unwrap()
        .unwrap()
        .message_response;
    let Some(MessageResponse::ListServicesResponse(list)) = answer else {
        panic!("{answer:?}")
    };
    assert!(
        list.service
            .iter()
            .any(|service| service.name.ends_with("externalgrpc.CloudProvider")),
        "{list:?}"
    );
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// A certificate and its key.
fn issue(authority: &CertifiedIssuer<KeyPair>) -> (String, String) {
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, authority)
        .unwrap();
    (certificate.pem(), key.serialize_pem())
}

#[tokio::test]
async fn mutual_tls_lets_in_only_the_named_authority() {
    let (ours, theirs, files) = (authority("ours"), authority("theirs"), tempdir().unwrap());
    let write = |name: &str, pem: &str| {
        fs::write(files.path().join(name), pem).unwrap();
        files.path().join(name)
    };
    let (cert, key) = issue(&ours);
    let (cert, key, ca) = (
        write("tls.crt", &cert),
        write("tls.key", &key),
        write("ca.crt", &ours.pem()),
    );
    let swapped = Security::mutual_tls(&key, &cert, &ca)
        .unwrap_err()
        .to_string();
    assert!(
        swapped.ends_with("tls.key: there is no PEM certificate in this file"),
        "{swapped}"
    );

    let (server, _folder) = start(
        Provider::machines::<Farm>(),
        CONFIG,
        Security::mutual_tls(cert, key, ca).unwrap(),
    )
    .await;
    let anonymous = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(ours.pem()));
    let signed_by = |authority| {
        let (cert, key) = issue(authority);
        Some(anonymous.clone().identity(Identity::from_pem(cert, key)))
    };
    for refused in [None, Some(anonymous.clone()), signed_by(&theirs)] {
        health(&server.channel(refused.clone())).await.unwrap_err();
        max_sizes(&server.channel(refused)).await.unwrap_err();
    }
    let channel = server.channel(signed_by(&ours));
    until_ready(&channel).await;
    assert_eq!(max_sizes(&channel).await.unwrap(), [30, 30]);
}

type SelfSigned = CertifiedIssuer<'static, KeyPair>;

/// A certificate that is marked as a CA, as `openssl req -x509` makes it, with one change.
fn self_signed(change: impl FnOnce(&mut CertificateParams)) -> SelfSigned {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    change(&mut params);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// A provider whose file of client authorities holds these certificates.
struct Trusting {
    server: Running,
    issuer: SelfSigned,
    _folders: [TempDir; 2],
}

impl Trusting {
    async fn start(clients: &[&SelfSigned]) -> Self {
        let (issuer, files) = (authority("servers"), tempdir().unwrap());
        let (cert, key) = issue(&issuer);
        let authorities: String = clients.iter().map(|client| client.pem()).collect();
        let [cert, key, ca] =
            [("cert", cert), ("key", key), ("ca", authorities)].map(|(name, pem)| {
                fs::write(files.path().join(name), pem).unwrap();
                files.path().join(name)
            });
        let security = Security::mutual_tls(cert, key, ca).unwrap();
        let (server, folder) = start(Provider::machines::<Farm>(), CONFIG, security).await;
        Self {
            server,
            issuer,
            _folders: [files, folder],
        }
    }

    fn channel(&self, client: &SelfSigned) -> Channel {
        let tls = ClientTlsConfig::new()
            .ca_certificate(Certificate::from_pem(self.issuer.pem()))
            .identity(Identity::from_pem(
                client.pem(),
                client.key().serialize_pem(),
            ));
        self.server.channel(Some(tls))
    }

    /// Whether the server speaks to a client that shows this certificate and signs with this key.
    /// tonic would not pair a certificate with another's key, so this uses rustls itself.
    #[allow(deprecated, reason = "the server uses ring too")]
    async fn greets(
        &self,
        shown: &SelfSigned,
        key: &KeyPair,
        version: &'static SupportedProtocolVersion,
    ) -> bool {
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
        let key = crypto.key_provider.load_private_key(key).unwrap();
        let identity = CertifiedKey::new(vec![shown.der().clone()], key);
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).unwrap();
        let config = ClientConfig::builder_with_provider(crypto)
            .with_protocol_versions(&[version])
            .unwrap()
            .with_root_certificates(roots)
            .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        let address = self.server.address;
        let socket = TcpStream::connect(address).await.unwrap();
        let connector = TlsConnector::from(Arc::new(config));
        match connector.connect(address.ip().into(), socket).await {
            // In TLS 1.3, a refusal arrives with the first read.
            Ok(mut stream) => stream.read_u8().await.is_ok(),
            Err(_) => false,
        }
    }
}

#[tokio::test]
async fn a_client_may_show_the_trusted_certificate_itself_if_that_is_valid_for_a_client() {
    use ExtendedKeyUsagePurpose::{Any, ClientAuth, ServerAuth};
    let only_for = |purpose| self_signed(|it| it.extended_key_usages = vec![purpose]);
    let mut unknown = CustomExtension::from_oid_content(&[1, 2, 3, 4], vec![5, 0]);
    unknown.set_criticality(true);
    let cases = [
        ("a CA", self_signed(|_| {}), true),
        ("no CA", self_signed(|it| it.is_ca = IsCa::NoCa), true),
        ("for clients", only_for(ClientAuth), true),
        ("for anything", only_for(Any), true),
        ("for servers", only_for(ServerAuth), false),
        (
            "expired",
            self_signed(|it| it.not_after = date_time_ymd(2001, 1, 1)),
            false,
        ),
        (
            "not valid yet",
            self_signed(|it| it.not_before = date_time_ymd(2999, 1, 1)),
            false,
        ),
        (
            "with an unknown critical extension",
            self_signed(|it| it.custom_extensions = vec![unknown]),
            false,
        ),
    ];
    let trusted = Vec::from_iter(cases.iter().map(|(_, client, _)| client));
    let provider = Trusting::start(&trusted).await;
    for (case, client, is_let_in) in &cases {
        for version in rustls::ALL_VERSIONS {
            let is_greeted = provider.greets(client, client.key(), version).await;
            assert_eq!(is_greeted, *is_let_in, "{case}, {version:?}");
        }
    }
    let look_alike = self_signed(|_| {});
    health(&provider.channel(&look_alike)).await.unwrap_err();
}

#[tokio::test]
async fn the_trusted_certificate_is_worth_nothing_without_its_key() {
    let (shared, other_key) = (self_signed(|_| {}), KeyPair::generate().unwrap());
    let provider = Trusting::start(&[&shared]).await;
    for version in rustls::ALL_VERSIONS {
        assert!(provider.greets(&shared, shared.key(), version).await);
        assert!(!provider.greets(&shared, &other_key, version).await);
    }
}

#[tokio::test]
async fn a_trusted_certificate_that_names_a_service_may_call_no_other() {
    let [autoscaler, karpenter] = ["cluster-autoscaler", "karpenter"].map(|service| {
        let name = format!("{service}.client.scalewright.dev");
        let names = CertificateParams::new([name]).unwrap().subject_alt_names;
        self_signed(|it| it.subject_alt_names = names)
    });
    let provider = Trusting::start(&[&autoscaler, &karpenter]).await;
    let channel = provider.channel(&autoscaler);
    until_ready(&channel).await;
    assert_eq!(max_sizes(&channel).await.unwrap(), [30, 30]);
    let refusal = max_sizes(&provider.channel(&karpenter)).await.unwrap_err();
    assert_eq!(refusal.code(), Code::PermissionDenied);
}
