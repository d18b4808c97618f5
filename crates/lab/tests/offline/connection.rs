//! The lab trusts what the real callers trust, and says why a connection fails.

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use scalewright_lab::{MutualTls, Provider};
use tokio::net::{TcpListener, TcpSocket};
use tonic::transport::{Certificate, Identity, ServerTlsConfig};

use crate::assert_fails;

/// A certificate that signs itself, and trusts only itself.
fn self_signed(host: &str, is_ca: IsCa) -> MutualTls {
    let mut params = CertificateParams::new([host.to_owned()]).unwrap();
    params.is_ca = is_ca;
    let key = KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap().pem();
    MutualTls::new(&*certificate, key.serialize_pem(), &*certificate)
}

async fn serve(tls: Option<&MutualTls>) -> String {
    let tls = tls.map(|tls| {
        ServerTlsConfig::new()
            .identity(Identity::from_pem(&tls.certificate, &tls.key))
            .client_ca_root(Certificate::from_pem(&tls.ca))
    });
    let config = include_str!("../../../../reference-providers/bare/config.yaml");
    let bare = bare_provider::Provider::from_yaml(config).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let forever = std::future::pending();
    tokio::spawn(bare_provider::serve(bare, listener, tls, forever));
    address
}

async fn call(address: &str, tls: Option<&MutualTls>) -> anyhow::Result<()> {
    Provider::new(address, tls)?.ensure_empty().await
}

#[tokio::test]
async fn a_provider_behind_mutual_tls_needs_the_certificate() {
    let tls = self_signed("127.0.0.1", IsCa::NoCa);
    let address = serve(Some(&tls)).await;
    call(&address, Some(&tls)).await.unwrap();
    assert_fails(call(&address, None).await, "the server expects TLS");
}

/// `openssl req -x509` makes such a certificate, and Go accepts it.
#[tokio::test]
async fn a_server_may_show_the_ca_certificate_itself() {
    let server = self_signed("127.0.0.1", IsCa::Ca(BasicConstraints::Unconstrained));
    let client = self_signed("client", IsCa::NoCa);
    let trusting = |own: &MutualTls, other: &MutualTls| {
        MutualTls::new(&*own.certificate, &*own.key, &*other.certificate)
    };
    let address = serve(Some(&trusting(&server, &client))).await;
    let tls = trusting(&client, &server);
    call(&address, Some(&tls)).await.unwrap();
}

#[tokio::test]
async fn each_mistake_is_named() {
    let tls = self_signed("elsewhere.invalid", IsCa::NoCa);
    let (plain, secure) = (serve(None).await, serve(Some(&tls)).await);
    // Bound and not listening, so that no other test can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = socket.local_addr().unwrap().to_string();

    let (plain, secure, closed) = tokio::join!(
        call(&plain, Some(&tls)),
        call(&secure, Some(&tls)),
        call(&closed, None),
    );
    assert_fails(plain, "the server speaks plaintext");
    assert_fails(secure, r#"not for the name "127.0.0.1""#);
    assert_fails(closed, "nothing listens there");
}
