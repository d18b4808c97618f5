//! Each way of failing to reach a provider gets a message that names it.

use std::{convert::Infallible, fs, time::Duration};

use http_body_util::BodyExt;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    date_time_ymd,
};
use scalewright_check::{Check, CloudConfig, Status, Target};
use tempfile::TempDir;
use tokio::{io::AsyncWriteExt, net::TcpListener};
use tonic::{
    service::Routes,
    transport::{Certificate, Identity, Server, ServerTlsConfig, server::TcpIncoming},
};
use tower::service_fn;

use crate::provider::Provider;

pub struct Pki {
    ca: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

impl Pki {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let pki = Self {
            ca,
            folder: TempDir::new().unwrap(),
        };
        pki.write("ca", &pki.ca.pem());
        pki.write_client(pki.issue(false));
        pki
    }

    fn issue(&self, expired: bool) -> (String, String) {
        let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        if expired {
            params.not_after = date_time_ymd(2001, 1, 1);
        }
        let key = KeyPair::generate().unwrap();
        (
            params.signed_by(&key, &self.ca).unwrap().pem(),
            key.serialize_pem(),
        )
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn write_client(&self, (cert, key): (String, String)) {
        self.write("cert", &cert);
        self.write("key", &key);
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    pub fn server(&self, expired: bool) -> ServerTlsConfig {
        let (cert, key) = self.issue(expired);
        ServerTlsConfig::new()
            .identity(Identity::from_pem(cert, key))
            .client_ca_root(Certificate::from_pem(self.ca.pem()))
    }

    pub fn target(&self, address: &str) -> Target {
        Target::new(address)
            .mutual_tls(self.path("cert"), self.path("key"), self.path("ca"))
            .unwrap()
    }
}

async fn expect_cause(target: Target, cause: &str) {
    let error = Check::new(target).run().await.unwrap_err().to_string();
    assert!(error.contains(cause), "no {cause:?} in {error:?}");
}

/// A server that says `greeting` to every client, and then nothing.
async fn greeting_server(greeting: &'static [u8]) -> Target {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let target = Target::new(listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut open = Vec::new();
        while let Ok((mut socket, _)) = listener.accept().await {
            socket.write_all(greeting).await.ok();
            open.push(socket);
        }
    });
    target
}

async fn listen() -> (Target, TcpIncoming) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    (Target::new(listener.local_addr().unwrap()), listener.into())
}

#[tokio::test]
async fn what_is_not_a_provider_is_named() {
    // Bound and not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    expect_cause(
        Target::new(socket.local_addr().unwrap()),
        "nothing listens there",
    )
    .await;
    expect_cause(Target::new("http://127.0.0.1:1"), "is not HOST:PORT").await;
    expect_cause(
        greeting_server(b"HTTP/1.1 400 Bad Request\r\n\r\n").await,
        "speaks HTTP/1",
    )
    .await;
    expect_cause(greeting_server(b"SSH-2.0\r\n").await, "starts \"SSH-2\"").await;
    expect_cause(
        greeting_server(b"")
            .await
            .deadline(Duration::from_millis(300)),
        "no answer within 300ms",
    )
    .await;

    let (target, incoming) = listen().await;
    tokio::spawn(
        Server::builder()
            .add_routes(Routes::default())
            .serve_with_incoming(incoming),
    );
    expect_cause(target, "does not serve clusterautoscaler").await;

    for (body, cause) in [
        ("\0\0\0\0\x02\x0a\x7f", "not the expected message"),
        ("<html>", "not gRPC"),
    ] {
        let answer = move |_| async move {
            let ok = http::HeaderMap::from_iter([(tonic::Status::GRPC_STATUS, 0.into())]);
            let body = body.to_owned().with_trailers(async { Some(Ok(ok)) });
            Ok::<_, Infallible>(http::Response::new(tonic::body::Body::new(body)))
        };
        let (target, incoming) = listen().await;
        tokio::spawn(Server::builder().serve_with_incoming(service_fn(answer), incoming));
        expect_cause(target, cause).await;
    }
}

#[tokio::test]
async fn a_refusal_is_one_whatever_its_words() {
    for message in [
        "Unexpected EOF from the cloud",
        "protocol error in the cloud's answer",
        "the cloud said: decoded message length too large",
    ] {
        let refuse = move |_| async move {
            Ok::<_, Infallible>(tonic::Status::internal(message).into_http::<tonic::body::Body>())
        };
        let (target, incoming) = listen().await;
        tokio::spawn(Server::builder().serve_with_incoming(service_fn(refuse), incoming));
        expect_cause(target, &format!("got error Internal: {message}")).await;
    }
}

#[tokio::test]
async fn a_proxy_with_no_provider_behind_it_is_unavailable() {
    let proxy = |_| async {
        let response = http::Response::builder().status(503);
        response.body(tonic::body::Body::empty())
    };
    let (target, incoming) = listen().await;
    tokio::spawn(Server::builder().serve_with_incoming(service_fn(proxy), incoming));
    expect_cause(target, "got error Unavailable").await;
}

#[tokio::test]
async fn each_tls_mistake_is_named() {
    let (pki, other) = (Pki::new(), Pki::new());
    let plain = Provider::start(&[]).await.address;
    let secure = Provider::start_with_tls(&[], Some(pki.server(false)))
        .await
        .address;
    let expired = Provider::start_with_tls(&[], Some(pki.server(true)))
        .await
        .address;

    expect_cause(Target::new(&secure), "the server expects TLS").await;
    expect_cause(pki.target(&plain), "the server speaks plaintext").await;
    expect_cause(pki.target(&expired), "the server's certificate has expired").await;
    expect_cause(other.target(&secure), "not signed by the given CA").await;
    expect_cause(
        pki.target(&secure).server_name("elsewhere"),
        "\"elsewhere\". Give the name that it is for with --server-name",
    )
    .await;
    pki.write_client(pki.issue(true));
    expect_cause(pki.target(&secure), "client certificate, which has expired").await;
    pki.write_client(other.issue(false));
    expect_cause(pki.target(&secure), "refused the client certificate").await;
    pki.write("key", &pki.issue(false).1);
    expect_cause(pki.target(&secure), "key does not belong").await;
}

/// A server whose certificate is marked as a CA, and a client that trusts only that certificate.
async fn self_signed_server(change: fn(&mut CertificateParams)) -> Target {
    let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    change(&mut params);
    let (pki, key) = (Pki::new(), KeyPair::generate().unwrap());
    let cert = params.self_signed(&key).unwrap().pem();
    pki.write("ca", &cert);
    pki.write_client((cert.clone(), key.serialize_pem()));
    let tls = ServerTlsConfig::new().identity(Identity::from_pem(cert, key.serialize_pem()));
    pki.target(&Provider::start_with_tls(&[], Some(tls)).await.address)
}

#[tokio::test]
async fn a_server_may_show_the_trusted_certificate_itself_if_that_is_valid_for_it() {
    use ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
    let target = self_signed_server(|_| {}).await;
    Check::new(target.clone()).run().await.unwrap();
    let for_servers = self_signed_server(|it| it.extended_key_usages = vec![ServerAuth]).await;
    Check::new(for_servers.clone()).run().await.unwrap();

    expect_cause(target.clone().server_name("elsewhere"), "not for the name").await;
    expect_cause(target.via(for_servers.address()), "TLS failed").await;
    let expired = self_signed_server(|it| it.not_after = date_time_ymd(2001, 1, 1));
    expect_cause(expired.await, "has expired").await;
    let early = self_signed_server(|it| it.not_before = date_time_ymd(2999, 1, 1));
    expect_cause(early.await, "not valid yet").await;
    let for_clients = self_signed_server(|it| it.extended_key_usages = vec![ClientAuth]);
    expect_cause(for_clients.await, "lacks serverAuth").await;
}

#[tokio::test]
async fn the_autoscalers_own_file_is_read_as_it_reads_it() {
    let pki = Pki::new();
    let address = Provider::start_with_tls(&[], Some(pki.server(false)))
        .await
        .address;
    let [cert, key, ca] = ["cert", "key", "ca"].map(|name| pki.path(name));
    let load = |text: String| {
        pki.write("config", &text);
        CloudConfig::read(pki.path("config"))?.target()
    };

    let whole = format!(
        "address: '{address}'\ncert: {cert}\nkey: {key}\ncacert: {ca}\ngrpc_timeout: 1m30s\nother: 1"
    );
    let report = Check::new(load(whole).unwrap()).run().await.unwrap();
    assert_eq!(report.outcome("WIRE-5").unwrap().status, Status::Passed);
    expect_cause(
        load(format!("address: '{address}'\ncacert: {ca}")).unwrap(),
        "only `cert` turns TLS on",
    )
    .await;

    pki.write(
        "config",
        &format!("address: '{address}'\ncert: /pod/crt\nkey: /pod/key\ncaCert: {ca}\ntimeout: 9s"),
    );
    let config = CloudConfig::read(pki.path("config"))
        .unwrap()
        .cert(&cert)
        .key(&key);
    let warnings = config.warnings();
    assert!(
        warnings.len() == 1 && warnings[0].contains(r#"ignores the key "timeout""#),
        "{warnings:?}"
    );
    let report = Check::new(config.target().unwrap()).run().await.unwrap();
    assert_eq!(report.outcome("WIRE-5").unwrap().status, Status::Passed);

    for (text, cause) in [
        (String::new(), "no `address`"),
        ("adress: a:1".to_owned(), "no `address`"),
        ("address: a:1\ngrpc_timeout: soon".to_owned(), "not a time"),
        (format!("address: a:1\ncert: {cert}"), "needs `key`"),
        (
            format!("address: a:1\ncert: {key}\nkey: {key}\ncacert: {ca}"),
            "holds no PEM certificate",
        ),
    ] {
        let error = load(text).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
