//! A first connection, made by hand. A gRPC library reports nearly every mistake as "transport
//! error"; the bytes on the socket say which it is.

use std::{io, sync::Arc};

use rustls::{
    AlertDescription as Alert, CertificateError, ClientConfig,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::{
    target::{Target, Tls},
    trust::Trust,
};
use crate::Error;

/// HTTP/2's opening line, and an empty SETTINGS frame.
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
const SETTINGS_FRAME: u8 = 4;

/// The server that answered.
pub(crate) struct Peer {
    pub on_loopback: bool,
    #[cfg_attr(not(feature = "doctor"), expect(dead_code))]
    pub certificates: Vec<CertificateDer<'static>>,
}

pub(super) async fn greet(target: &Target) -> Result<Peer, Error> {
    target.validate()?;
    let Target {
        address, deadline, ..
    } = target;
    let greeting = async {
        let socket = connect(target).await?;
        let on_loopback = socket
            .peer_addr()
            .is_ok_and(|peer| peer.ip().to_canonical().is_loopback());
        let certificates = match &target.tls {
            None => greet_in_plaintext(target, socket)
                .await
                .map(|()| Vec::new())?,
            Some(tls) => greet_over_tls(target, tls, socket).await?,
        };
        Ok(Peer {
            on_loopback,
            certificates,
        })
    };
    let outcome = timeout(*deadline, greeting).await.unwrap_or_else(|_| {
        Err(format!(
            "no answer within {deadline:?}: the server hangs, or a firewall drops the connection"
        ))
    });
    outcome.map_err(|cause| Error::new(format!("cannot check {address}: {cause}")))
}

async fn connect(target: &Target) -> Result<TcpStream, String> {
    TcpStream::connect(&target.address)
        .await
        .map_err(|error| match error.kind() {
            io::ErrorKind::ConnectionRefused => {
                "connection refused: nothing listens there. Is the provider running?".to_owned()
            }
            _ => format!("cannot connect: {error}"),
        })
}

async fn greet_in_plaintext(target: &Target, mut socket: TcpStream) -> Result<(), String> {
    let Err(problem) = expect_http2(&mut socket).await else {
        return Ok(());
    };
    // Some TLS servers hang up on plaintext without a word, so ask in their language.
    if speaks_tls(target).await {
        return Err(
            "the server expects TLS, and the check spoke plaintext. Give it a client \
            certificate, its key and the CA. In a cloud config, only `cert` turns TLS on"
                .to_owned(),
        );
    }
    Err(explain(&problem, target))
}

async fn speaks_tls(target: &Target) -> bool {
    let nothing = Tls {
        cert: Vec::new(),
        key: Vec::new(),
        ca: Vec::new(),
    };
    let Ok(socket) = connect(target).await else {
        return false;
    };
    let error = start_tls(target, &nothing, socket).await.err();
    matches!(
        error.as_ref().and_then(tls_error),
        Some(rustls::Error::InvalidCertificate(_) | rustls::Error::AlertReceived(_))
    )
}

async fn greet_over_tls(
    target: &Target,
    tls: &Tls,
    socket: TcpStream,
) -> Result<Vec<CertificateDer<'static>>, String> {
    let mut stream = match start_tls(target, tls, socket).await {
        Ok(stream) => stream,
        Err(_) if tls.cert.is_empty() && speaks_plaintext(target).await => {
            return Err("the server speaks plaintext, and the check spoke TLS".to_owned());
        }
        Err(_) if speaks_plaintext(target).await => {
            return Err(
                "the server speaks plaintext, and the check spoke TLS. Leave the \
                certificates out, or turn TLS on in the provider"
                    .to_owned(),
            );
        }
        Err(error) => return Err(explain(&error, target)),
    };
    if stream.get_ref().1.alpn_protocol() != Some(b"h2") {
        return Err(
            "the server's TLS does not offer HTTP/2 (ALPN h2), which the autoscaler \
            requires from 1.33"
                .to_owned(),
        );
    }
    // In TLS 1.3, a refusal of the client's certificate arrives with the first read.
    expect_http2(&mut stream)
        .await
        .map_err(|error| explain(&error, target))?;
    Ok(stream
        .get_ref()
        .1
        .peer_certificates()
        .unwrap_or_default()
        .to_vec())
}

async fn speaks_plaintext(target: &Target) -> bool {
    match connect(target).await {
        Ok(mut socket) => expect_http2(&mut socket).await.is_ok(),
        Err(_) => false,
    }
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but tonic uses it too"
)]
async fn start_tls(
    target: &Target,
    tls: &Tls,
    socket: TcpStream,
) -> io::Result<TlsStream<TcpStream>> {
    let builder =
        ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Trust::new(tls));
    let mut config = match PrivateKeyDer::from_pem_slice(&tls.key) {
        Ok(key) => builder
            .with_client_auth_cert(Tls::certificates(&tls.cert), key)
            .map_err(io::Error::other)?,
        Err(_) => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".to_vec()];
    let name = ServerName::try_from(target.name().to_owned()).map_err(io::Error::other)?;
    TlsConnector::from(Arc::new(config))
        .connect(name, socket)
        .await
}

async fn expect_http2(stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> io::Result<()> {
    // A server that has hung up may have said why, so read even when the write fails.
    stream.write_all(PREFACE).await.ok();
    let mut first = [0; 5];
    stream.read_exact(&mut first).await?;
    match &first {
        [0, _, _, SETTINGS_FRAME, _] => Ok(()),
        b"HTTP/" => Err(io::Error::other(
            "the server speaks HTTP/1, not gRPC. Is this a metrics or health port?",
        )),
        other => Err(io::Error::other(format!(
            "the server does not speak gRPC: its answer starts \"{}\"",
            other.escape_ascii()
        ))),
    }
}

fn tls_error(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

fn explain(error: &io::Error, target: &Target) -> String {
    use CertificateError::*;
    use rustls::Error::{AlertReceived, InconsistentKeys, InvalidCertificate};

    let is_anonymous = target.tls.as_ref().is_some_and(|tls| tls.cert.is_empty());
    match tls_error(error) {
        Some(AlertReceived(Alert::CertificateRequired | Alert::BadCertificate)) if is_anonymous => {
            "the server demands a client certificate".to_owned()
        }
        Some(InvalidCertificate(Expired | ExpiredContext { .. })) => {
            "the server's certificate has expired".to_owned()
        }
        Some(InvalidCertificate(NotValidYet | NotValidYetContext { .. })) => {
            "the server's certificate is not valid yet. Is a clock wrong?".to_owned()
        }
        Some(InvalidCertificate(UnknownIssuer | BadSignature)) => {
            "the server's certificate was not signed by the given CA".to_owned()
        }
        Some(InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => format!(
            "the server's certificate is not for the name {:?}. Give the name that it is for with --server-name ({error})",
            target.name()
        ),
        Some(AlertReceived(Alert::CertificateExpired)) => {
            "the server refused the client certificate, which has expired".to_owned()
        }
        Some(AlertReceived(
            alert @ (Alert::UnknownCA
            | Alert::BadCertificate
            | Alert::CertificateRequired
            | Alert::DecryptError),
        )) => format!(
            "the server refused the client certificate ({alert:?}). Did the CA that it trusts sign it?"
        ),
        Some(InconsistentKeys(_)) => {
            "the client's key does not belong to its certificate".to_owned()
        }
        Some(other) => format!("TLS failed: {other}"),
        None if error.kind() == io::ErrorKind::Other => error.to_string(),
        None => format!("the server hung up without speaking gRPC ({error})"),
    }
}
