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
use super::claims::{Claims, Class, Deletion, Found, Listing, Reboot, Setup};
use crate::{
    Error, ErrorKind, Machines, Result, cloud::version::Version, cluster::Call, config::Reloader,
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
    fn add_to(self: Arc<Self>, routes: Routes, reloader: Arc<Reloader>) -> Routes;
    /// Checks a new version of the file, and changes nothing.
    fn prepare(&self, version: &Arc<Version>) -> Result<Setup>;
    fn adopt(&self, setup: Setup);
    fn set_on(&self, is_on: bool);
    fn is_on(&self) -> bool;
    /// For `--validate`: what is on offer, if the service is on.
    async fn report(&self) -> Result<String>;
    /// Sends no more creates, and waits for the writes under way.
    async fn finish(&self);
}

#[tonic::async_trait]
impl<M: Machines> Karpenter for Claims<M> {
    fn add_to(self: Arc<Self>, routes: Routes, reloader: Arc<Reloader>) -> Routes {
        let server = ProviderServer::new(Service(self, reloader));
        routes.add_service(server.max_decoding_message_size(LARGEST_REQUEST))
    }

    fn prepare(&self, version: &Arc<Version>) -> Result<Setup> {
        Claims::prepare(self, version)
    }

    fn adopt(&self, setup: Setup) {
        Claims::adopt(self, setup);
    }

    fn set_on(&self, is_on: bool) {
        self.writer.set_wanted(is_on);
    }

    fn is_on(&self) -> bool {
        self.writer.is_wanted()
    }

    async fn report(&self) -> Result<String> {
        if !self.is_on() {
            return Ok(String::new());
        }
        if self.entry().require_secret {
            return Ok(
                "Karpenter: each class brings its own account, so none was checked\n".into(),
            );
        }
        let catalog = self.own_catalog().await?;
        Ok(report::offerings(&catalog) + &self.report_idle_patterns(&catalog))
    }

    async fn finish(&self) {
        Claims::finish(self).await;
    }
}

struct Service<M: Machines>(Arc<Claims<M>>, Arc<Reloader>);

impl<M: Machines> Service<M> {
    /// Karpenter has no Refresh, so its calls look for a changed file themselves.
    async fn check_is_on(&self) -> Result<(), Status> {
        self.1.check_if_due().await;
        if self.0.is_on() {
            return Ok(());
        }
        Err(Status::unimplemented(
            "this provider's service for Karpenter is off: write `karpenter: {enabled: true}` \
             in its configuration",
        ))
    }

    /// For the calls that only a bridge which leads makes.
    async fn begin(&self) -> Result<Call<'_>, Status> {
        self.check_is_on().await?;
        Ok(self.0.writer.begin_call())
    }

    /// A standby's knowledge is not the writer's, so it answers for no class.
    fn class(&self, class: Option<pb::Class>) -> Result<Class> {
        self.0.writer.check_lease()?;
        requests::class(class)
    }
}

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
        self.check_is_on().await?;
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
                zone_label_keys: M::ZONE_LABELS.iter().map(ToString::to_string).collect(),
                region_label_keys: M::REGION_LABELS.iter().map(ToString::to_string).collect(),
                can_reboot: M::CAN_REBOOT,
            })
        })
    }

    async fn validate_class(
        &self,
        request: Request<pb::ValidateClassRequest>,
    ) -> Reply<pb::ValidateClassResponse> {
        let _call = self.begin().await?;
        reply!(ValidateClassResponse, class_error, {
            let class = self.class(request.into_inner().class)?;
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
        let _call = self.begin().await?;
        reply!(GetCatalogResponse, class_error, {
            let request = request.into_inner();
            let stock = self.0.stock(&self.class(request.class)?).await?;
            Ok(replies::catalog(&stock, &request.known_revision))
        })
    }

    async fn create(&self, request: Request<pb::CreateRequest>) -> Reply<pb::CreateResponse> {
        let _call = self.begin().await?;
        reply!(CreateResponse, create_error, {
            let request = request.into_inner();
            let (class, claim) = (self.class(request.class)?, requests::claim(request.claim)?);
            Ok(pb::CreateResponse {
                error: None,
                machine: Some(replies::machine(&self.0.create(class, claim).await?)),
            })
        })
    }

    async fn get(&self, request: Request<pb::GetRequest>) -> Reply<pb::GetResponse> {
        let _call = self.begin().await?;
        reply!(GetResponse, plain_error, {
            let request = request.into_inner();
            let (class, id) = (self.class(request.class)?, &request.provider_id);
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
        let _call = self.begin().await?;
        reply!(ListResponse, plain_error, {
            let pb::ListRequest { class, allow_gap } = request.into_inner();
            let Listing {
                account,
                reports,
                gap,
            } = self.0.list(&self.class(class)?).await?;
            let gap = match gap {
                Some(gap) if !allow_gap => return Err(gap),
                gap => gap.map(|gap| gap.to_string()).unwrap_or_default(),
            };
            Ok(pb::ListResponse {
                error: None,
                machines: reports.iter().map(replies::machine).collect(),
                account: account.to_string(),
                gap,
            })
        })
    }

    async fn delete(&self, request: Request<pb::DeleteRequest>) -> Reply<pb::DeleteResponse> {
        let _call = self.begin().await?;
        reply!(DeleteResponse, plain_error, {
            let request = request.into_inner();
            let (class, id) = (self.class(request.class)?, &request.provider_id);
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
        let _call = self.begin().await?;
        reply!(CheckDriftResponse, class_error, {
            let request = request.into_inner();
            let class = self.class(request.class)?;
            let drifted = self.0.has_drifted(&class, &request.fingerprint)?;
            Ok(pb::CheckDriftResponse {
                error: None,
                reason: if drifted { DRIFT_REASON } else { "" }.to_owned(),
            })
        })
    }

    async fn reboot(&self, request: Request<pb::RebootRequest>) -> Reply<pb::RebootResponse> {
        let _call = self.begin().await?;
        reply!(RebootResponse, class_error, {
            let request = request.into_inner();
            let (class, id) = (self.class(request.class)?, &request.provider_id);
            requests::check_machine(id, &request.claim_uid)?;
            let operation = requests::operation(request.operation_id)?;
            let reboot = self.0.reboot(class, &request.claim_uid, id, operation);
            let (error, account) = match reboot.await? {
                Reboot::Accepted(account) => (None, account),
                Reboot::Gone(account) => (Some(not_found(id)), account),
            };
            let account = account.to_string();
            Ok(pb::RebootResponse { error, account })
        })
    }
}
