//! A first connection, made by hand. A gRPC library reports nearly every mistake as "transport
//! error"; the bytes on the socket say which it is.

use std::{fmt, io, sync::Arc};

use rustls::{
    AlertDescription as Alert, CertificateError, ClientConfig,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    time::{Instant, timeout_at},
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::{Target, Tls, trust::Trust};

/// HTTP/2's opening line, and an empty SETTINGS frame.
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
const SETTINGS_FRAME: u8 = 4;

/// The server that answered.
pub struct Peer {
    /// Whether it is on this machine.
    pub on_loopback: bool,
    /// The chain that it showed, which is empty in plaintext.
    pub certificates: Vec<CertificateDer<'static>>,
}

/// Why no gRPC connection can be made. It may quote the server.
#[derive(Debug)]
pub enum ConnectError {
    /// Nothing accepted a TCP connection.
    Unreachable(String),
    /// The client spoke plaintext to a TLS server.
    ExpectsTls,
    /// The server's certificate is for other names.
    WrongName {
        /// The name that it had to be for.
        expected: String,
        /// rustls's words, which list the names that it is for.
        detail: String,
    },
    /// Something listens, but TLS or HTTP/2 failed in another way.
    Rejected(String),
}

impl fmt::Display for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable(cause) | Self::Rejected(cause) => f.write_str(cause),
            Self::ExpectsTls => f.write_str(
                "the server expects TLS, and the client spoke plaintext. Give it a client \
                certificate, its key and the CA",
            ),
            Self::WrongName { expected, detail } => write!(
                f,
                "the server's certificate is not for the name {expected:?} ({detail})"
            ),
        }
    }
}

/// Opens one connection as far as HTTP/2's settings, within the target's deadline, and closes it.
pub async fn handshake(target: &Target) -> Result<Peer, ConnectError> {
    let limit = target.call_deadline();
    let deadline = Instant::now() + limit;
    let no_answer =
        format!("no answer within {limit:?}: the server hangs, or a firewall drops the connection");
    let Ok(connected) = timeout_at(deadline, connect(target)).await else {
        return Err(ConnectError::Unreachable(no_answer));
    };
    let socket = connected?;
    let on_loopback = socket
        .peer_addr()
        .is_ok_and(|peer| peer.ip().to_canonical().is_loopback());
    let greeting = async {
        match target.tls() {
            None => greet_in_plaintext(target, socket)
                .await
                .map(|()| Vec::new()),
            Some(tls) => greet_over_tls(target, tls, socket).await,
        }
    };
    let Ok(certificates) = timeout_at(deadline, greeting).await else {
        return Err(ConnectError::Rejected(no_answer));
    };
    Ok(Peer {
        on_loopback,
        certificates: certificates?,
    })
}

async fn connect(target: &Target) -> Result<TcpStream, ConnectError> {
    TcpStream::connect(target.address()).await.map_err(|error| {
        ConnectError::Unreachable(match error.kind() {
            io::ErrorKind::ConnectionRefused => {
                "connection refused: nothing listens there. Is the server running?".to_owned()
            }
            _ => format!("cannot connect: {error}"),
        })
    })
}

async fn greet_in_plaintext(target: &Target, mut socket: TcpStream) -> Result<(), ConnectError> {
    let Err(problem) = expect_http2(&mut socket).await else {
        return Ok(());
    };
    // Some TLS servers hang up on plaintext without a word, so ask in their language.
    if speaks_tls(target).await {
        return Err(ConnectError::ExpectsTls);
    }
    Err(explain(&problem, target))
}

async fn speaks_tls(target: &Target) -> bool {
    let Ok(socket) = connect(target).await else {
        return false;
    };
    let error = start_tls(target, &Tls::default(), socket).await.err();
    matches!(
        error.as_ref().and_then(tls_error),
        Some(rustls::Error::InvalidCertificate(_) | rustls::Error::AlertReceived(_))
    )
}

async fn greet_over_tls(
    target: &Target,
    tls: &Tls,
    socket: TcpStream,
) -> Result<Vec<CertificateDer<'static>>, ConnectError> {
    let mut stream = match start_tls(target, tls, socket).await {
        Ok(stream) => stream,
        Err(_) if speaks_plaintext(target).await => {
            let mut cause = "the server speaks plaintext, and the client spoke TLS".to_owned();
            if !tls.is_anonymous() {
                cause += ". Leave the certificates out, or turn TLS on in the provider";
            }
            return Err(ConnectError::Rejected(cause));
        }
        Err(error) => return Err(explain(&error, target)),
    };
    if stream.get_ref().1.alpn_protocol() != Some(b"h2") {
        return Err(ConnectError::Rejected(
            "the server's TLS does not offer HTTP/2 (ALPN h2), which the autoscaler \
            requires from 1.33"
                .to_owned(),
        ));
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
            .with_client_auth_cert(tls.chain(), key)
            .map_err(io::Error::other)?,
        Err(_) => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".to_vec()];
    let name = ServerName::try_from(target.expected_name().to_owned()).map_err(io::Error::other)?;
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

fn explain(error: &io::Error, target: &Target) -> ConnectError {
    use CertificateError::*;
    use rustls::Error::{AlertReceived, InvalidCertificate};

    let is_anonymous = target.tls().is_some_and(Tls::is_anonymous);
    ConnectError::Rejected(match tls_error(error) {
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
        Some(InvalidCertificate(InvalidPurpose | InvalidPurposeContext { .. })) => {
            "the server's certificate is not for servers: its extended key usage lacks serverAuth"
                .to_owned()
        }
        Some(InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {
            return ConnectError::WrongName {
                expected: target.expected_name().to_owned(),
                detail: error.to_string(),
            };
        }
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
        Some(other) => format!("TLS failed: {other}"),
        None if error.kind() == io::ErrorKind::Other => error.to_string(),
        None => format!("the server hung up without speaking gRPC ({error})"),
    })
}
