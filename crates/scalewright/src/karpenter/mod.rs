//! The gRPC service that the Karpenter bridge calls. Every failure goes in the reply.

mod replies;
mod report;
mod requests;

use std::sync::Arc;

use scalewright_proto::karpenter::{
    self as pb,
    provider_server::{Provider, ProviderServer},
};
use tonic::{Request, Response, Status, service::Routes};

use self::replies::{class_error, create_error, not_found, plain_error};
use crate::{
    Error, ErrorKind, Machines, Result,
    claims::{Claims, Deletion, Found},
};

const VERSION: u32 = 1;
/// Never raised: an old bridge keeps working with a new provider.
const OLDEST_VERSION: u32 = 1;
/// A Secret and a NodeClass of the greatest size that Kubernetes stores, and a claim.
const LARGEST_REQUEST: usize = 4 << 20;
const DRIFT_REASON: &str = "ParametersChanged";

/// The service, whatever the provider's type.
#[tonic::async_trait]
pub(crate) trait Karpenter: Send + Sync {
    fn add_to(self: Arc<Self>, routes: Routes) -> Routes;
    fn config_ok(&self) -> bool;
    /// For `--validate`: what is on offer, if the configuration is written for Karpenter.
    async fn report(&self) -> Result<String>;
    /// Sends no more creates, and waits for the writes under way.
    async fn finish(&self);
}

#[tonic::async_trait]
impl<M: Machines> Karpenter for Claims<M> {
    fn add_to(self: Arc<Self>, routes: Routes) -> Routes {
        routes.add_service(
            ProviderServer::new(Service(self)).max_decoding_message_size(LARGEST_REQUEST),
        )
    }

    async fn report(&self) -> Result<String> {
        let entry = self.entry();
        if entry.require_secret {
            return Ok(
                "Karpenter: each class brings its own account, so none was checked\n".into(),
            );
        }
        if !entry.is_asked_for() {
            return Ok(String::new());
        }
        Ok(report::offerings(&*self.own_catalog().await?))
    }

    fn config_ok(&self) -> bool {
        Claims::config_ok(self)
    }

    async fn finish(&self) {
        Claims::finish(self).await;
    }
}

struct Service<M: Machines>(Arc<Claims<M>>);

type Reply<T> = Result<Response<T>, Status>;

/// Runs a call, and turns its failure into a reply.
macro_rules! reply {
    ($reply:ident, $error:expr, $work:expr) => {{
        let result: Result<pb::$reply> = async { $work }.await;
        if let Err(error) = &result {
            let method = stringify!($reply).trim_end_matches("Response");
            crate::metrics::KARPENTER_ERRORS
                .with(&[method, error.kind().code()])
                .inc();
        }
        Ok(Response::new(result.unwrap_or_else(|error| pb::$reply {
            error: Some($error(&error)),
            ..Default::default()
        })))
    }};
}

#[tonic::async_trait]
impl<M: Machines> Provider for Service<M> {
    async fn handshake(
        &self,
        request: Request<pb::HandshakeRequest>,
    ) -> Reply<pb::HandshakeResponse> {
        reply!(HandshakeResponse, plain_error, {
            let version = request.get_ref().version.min(VERSION);
            if version < OLDEST_VERSION {
                let problem = format!("this provider speaks no version before {OLDEST_VERSION}");
                return Err(Error::new(ErrorKind::Invalid, problem));
            }
            let own_crate = std::any::type_name::<M>().split("::").next();
            Ok(pb::HandshakeResponse {
                error: None,
                version,
                name: own_crate.unwrap_or_default().replace('_', "-"),
                label_keys: self.0.label_keys().await?.into_iter().collect(),
            })
        })
    }

    async fn validate_class(
        &self,
        request: Request<pb::ValidateClassRequest>,
    ) -> Reply<pb::ValidateClassResponse> {
        reply!(ValidateClassResponse, class_error, {
            let class = requests::class(request.into_inner().class)?;
            Ok(pb::ValidateClassResponse {
                error: None,
                account: self.0.validate(&class).await?.to_string(),
            })
        })
    }

    async fn get_catalog(
        &self,
        request: Request<pb::GetCatalogRequest>,
    ) -> Reply<pb::GetCatalogResponse> {
        reply!(GetCatalogResponse, class_error, {
            let request = request.into_inner();
            let stock = self.0.stock(&requests::class(request.class)?).await?;
            Ok(replies::catalog(&stock, &request.known_revision))
        })
    }

    async fn create(&self, request: Request<pb::CreateRequest>) -> Reply<pb::CreateResponse> {
        reply!(CreateResponse, create_error, {
            let request = request.into_inner();
            let (class, claim) = (
                requests::class(request.class)?,
                requests::claim(request.claim)?,
            );
            Ok(pb::CreateResponse {
                error: None,
                machine: Some(replies::machine(&self.0.create(class, claim).await?)),
            })
        })
    }

    async fn get(&self, request: Request<pb::GetRequest>) -> Reply<pb::GetResponse> {
        reply!(GetResponse, plain_error, {
            let request = request.into_inner();
            let (class, id) = (requests::class(request.class)?, &request.provider_id);
            requests::check_machine(id, &request.claim_uid)?;
            let Found { account, report } = self.0.get(&class, &request.claim_uid, id).await?;
            Ok(pb::GetResponse {
                error: report.is_none().then(|| not_found(id)),
                machine: report.as_ref().map(replies::machine),
                account: account.to_string(),
            })
        })
    }

    async fn list(&self, request: Request<pb::ListRequest>) -> Reply<pb::ListResponse> {
        reply!(ListResponse, plain_error, {
            let class = requests::class(request.into_inner().class)?;
            let (account, reports) = self.0.list(&class).await?;
            Ok(pb::ListResponse {
                error: None,
                machines: reports.iter().map(replies::machine).collect(),
                account: account.to_string(),
            })
        })
    }

    async fn delete(&self, request: Request<pb::DeleteRequest>) -> Reply<pb::DeleteResponse> {
        reply!(DeleteResponse, plain_error, {
            let request = request.into_inner();
            let (class, id) = (requests::class(request.class)?, &request.provider_id);
            requests::check_machine(id, &request.claim_uid)?;
            let (error, account) = match self.0.delete(class, &request.claim_uid, id).await? {
                Deletion::Pending(account) => (None, account),
                Deletion::Gone(account) => (Some(not_found(id)), Some(account)),
            };
            let account = account.as_deref().unwrap_or_default().to_owned();
            Ok(pb::DeleteResponse { error, account })
        })
    }

    async fn check_drift(
        &self,
        request: Request<pb::CheckDriftRequest>,
    ) -> Reply<pb::CheckDriftResponse> {
        reply!(CheckDriftResponse, class_error, {
            let request = request.into_inner();
            let class = requests::class(request.class)?;
            let drifted = self.0.has_drifted(&class, &request.fingerprint)?;
            Ok(pb::CheckDriftResponse {
                error: None,
                reason: if drifted { DRIFT_REASON } else { "" }.to_owned(),
            })
        })
    }
}
