//! The first certificate to expire, of all that the connection rests on.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::{autoscaler::session::Session, rules::CLUSTER_3};

const NOTICE: Duration = Duration::from_secs(14 * 24 * 3600);

pub fn check(session: &mut Session) {
    let Some(tls) = session.target.tls() else {
        return session
            .findings
            .note(CLUSTER_3, "the connection is plaintext");
    };
    let sources = [
        ("the server's chain", session.peer.certificates.clone()),
        ("the client's chain", tls.chain()),
        ("the CA file", tls.roots()),
    ];
    let expiries = sources.iter().flat_map(|(source, certificates)| {
        certificates.iter().filter_map(move |der| {
            let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
            let expiry = SystemTime::from(certificate.validity().not_after.to_datetime());
            // humantime cannot print an earlier date.
            Some((
                expiry.max(UNIX_EPOCH),
                *source,
                certificate.subject().to_string(),
            ))
        })
    });
    let Some((expiry, source, subject)) = expiries.min() else {
        return session
            .findings
            .note(CLUSTER_3, "no certificate could be read");
    };
    let found = format!(
        "the first to expire is {subject:?} in {source}, at {}",
        humantime::format_rfc3339_seconds(expiry)
    );
    session.findings.tested(CLUSTER_3);
    if expiry < SystemTime::now() + NOTICE {
        session.findings.broken(CLUSTER_3, "a TLS handshake", found);
    } else {
        session.findings.note(CLUSTER_3, found);
    }
}
