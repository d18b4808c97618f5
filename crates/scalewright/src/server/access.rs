//! Which services a client may call, by the names in its certificate.

use std::sync::Arc;

use rustls_pki_types::CertificateDer;
use scalewright_proto::{externalgrpc::cloud_provider_server, karpenter::provider_server};
use tonic::Status;
use webpki::EndEntityCert;

/// A DNS name with this ending names a service, even one that this release does not know.
const SUFFIX: &str = ".client.scalewright.dev";
const OPEN_PACKAGES: [&str; 2] = ["grpc.health.", "grpc.reflection."];

struct Guarded {
    service: &'static str,
    name: &'static str,
    /// The certificate that `scalewright certs` makes for it.
    file: &'static str,
}

const GUARDED: [Guarded; 2] = [
    Guarded {
        service: cloud_provider_server::SERVICE_NAME,
        name: "cluster-autoscaler.client.scalewright.dev",
        file: "client.crt",
    },
    Guarded {
        service: provider_server::SERVICE_NAME,
        name: "karpenter.client.scalewright.dev",
        file: "bridge.crt",
    },
];

/// The services that a connection's certificate names. With none, it may call them all.
#[derive(Clone)]
pub(super) struct Access(Arc<[String]>);

impl Access {
    /// `None` if the client's certificate cannot be read.
    pub fn of(chain: &[CertificateDer]) -> Option<Self> {
        let Some(client) = chain.first() else {
            return Some(Self(Arc::default()));
        };
        let client = EndEntityCert::try_from(client).ok()?;
        let names = client.valid_dns_names().map(str::to_ascii_lowercase);
        Some(Self(names.filter(|name| name.ends_with(SUFFIX)).collect()))
    }

    pub fn check(&self, path: &str) -> Result<(), Status> {
        let service = path.split('/').nth(1).unwrap_or_default();
        if self.0.is_empty() || OPEN_PACKAGES.iter().any(|open| service.starts_with(open)) {
            return Ok(());
        }
        let needed = match GUARDED.iter().find(|guarded| guarded.service == service) {
            Some(guarded) if self.0.iter().any(|name| name == guarded.name) => return Ok(()),
            Some(Guarded { name, file, .. }) => format!(
                "this service needs one with the DNS name {name}, such as {file} from `scalewright certs`"
            ),
            None => "it may call no other service".to_owned(),
        };
        Err(Status::permission_denied(format!(
            "the client certificate is for {}, and {needed}",
            self.0.join(" and ")
        )))
    }
}
