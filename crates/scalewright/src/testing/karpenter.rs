//! A stand-in for Karpenter and its bridge.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use scalewright_proto::karpenter::{self as pb, provider_client::ProviderClient};
use serde::de::IgnoredAny;
use tonic::{Response, Status, service::Routes};

use crate::{
    Context, Machines, Result,
    account::Account,
    claims::Claims,
    config,
    groups::{Source, checked_pacing},
    karpenter::Karpenter as _,
};

const CLUSTER_UID: &str = "00000000-0000-4000-8000-000000000001";

/// Runs a provider inside the test, and calls it as the Karpenter bridge would.
///
/// Calls go through the real gRPC service and encoding, but no socket. Each fails with the error
/// that the bridge would get.
pub struct Karpenter<M: Machines> {
    /// The NodeClass that every call names. Change it as an operator would.
    pub class: pb::Class,
    config: Arc<Mutex<String>>,
    process: Process<M>,
}

struct Process<M: Machines> {
    claims: Arc<Claims<M>>,
    own: Arc<Account<M>>,
    client: ProviderClient<Routes>,
}

impl<M: Machines> Process<M> {
    async fn start(config: &Arc<Mutex<String>>, previous: Option<&M>) -> Result<Self> {
        let source = Source::Text(config.clone());
        let bytes = source.read().await?;
        let (config, settings) = config::parse::<M::Settings, IgnoredAny>(source.path(), &bytes)?;
        let (pacing, context) = (checked_pacing(&config, M::pacing())?, Context::of(&config));
        let cloud = match previous {
            Some(previous) => previous.reconnect(settings, &context).await?,
            None => M::connect(settings, &context).await?,
        };
        let own = Arc::new(Account::new(cloud, pacing));
        let claims = Arc::new(Claims::load(source, bytes, Some(own.clone())).await?);
        let client = ProviderClient::new(claims.clone().add_to(Routes::default()).prepare());
        Ok(Self {
            claims,
            own,
            client,
        })
    }
}

impl<M: Machines> Drop for Process<M> {
    fn drop(&mut self) {
        self.claims.kill();
    }
}

impl<M: Machines> Karpenter<M> {
    /// Starts a provider from the text of a configuration file, with one class. `parameters` is
    /// that class's, in JSON or YAML.
    ///
    /// # Errors
    ///
    /// Fails when the configuration is wrong, or lacks the credentials to connect with.
    pub async fn start(config: &str, parameters: &str) -> Result<Self> {
        let config = Arc::new(Mutex::new(config.to_owned()));
        Ok(Self {
            class: pb::Class {
                cluster_uid: CLUSTER_UID.to_owned(),
                name: "default".to_owned(),
                parameters: parameters.to_owned(),
                credentials: None,
            },
            process: Process::start(&config, None).await?,
            config,
        })
    }

    /// The client that the provider started with, to look at its cloud or change it.
    pub fn cloud(&self) -> Arc<M> {
        self.process.own.cloud()
    }

    /// A plain gRPC client, for the calls and requests that have no method here.
    pub fn grpc(&self) -> ProviderClient<Routes> {
        self.process.client.clone()
    }

    /// Rewrites the configuration file. The provider looks at it once a second.
    pub fn set_config(&self, config: &str) {
        config.clone_into(&mut self.config.lock());
    }

    /// Kills the provider in the middle of whatever it is doing, and starts it again. The new
    /// client comes from the old one's `reconnect`.
    ///
    /// # Errors
    ///
    /// Fails when the configuration has gone wrong.
    pub async fn restart(&mut self) -> Result<()> {
        self.process.claims.kill();
        self.process = Process::start(&self.config, Some(&*self.cloud())).await?;
        Ok(())
    }

    /// Asks whether the class is ready.
    pub async fn validate(&self) -> Result<(), pb::Error> {
        let class = Some(self.class.clone());
        let request = pb::ValidateClassRequest { class };
        let reply = unwrap(self.grpc().validate_class(request).await)?;
        reply.error.map_or(Ok(()), Err)
    }

    /// The whole catalogue.
    pub async fn catalog(&self) -> Result<Vec<pb::InstanceType>, pb::Error> {
        let request = pb::GetCatalogRequest {
            class: Some(self.class.clone()),
            known_revision: String::new(),
        };
        let reply = unwrap(self.grpc().get_catalog(request).await)?;
        reply.error.map_or(Ok(reply.instance_types), Err)
    }

    /// Launches a machine for a claim, such as one from [`claim`].
    pub async fn create(&self, claim: &pb::Claim) -> Result<pb::Machine, pb::Error> {
        let request = pb::CreateRequest {
            class: Some(self.class.clone()),
            claim: Some(claim.clone()),
        };
        let reply = unwrap(self.grpc().create(request).await)?;
        reply
            .error
            .map_or(Ok(reply.machine.unwrap_or_default()), Err)
    }

    /// Reads a machine again.
    pub async fn get(&self, machine: &pb::Machine) -> Result<pb::Machine, pb::Error> {
        let request = pb::GetRequest {
            class: Some(self.class.clone()),
            provider_id: machine.provider_id.clone(),
            claim_uid: machine.claim_uid.clone(),
        };
        let reply = unwrap(self.grpc().get(request).await)?;
        reply
            .error
            .map_or(Ok(reply.machine.unwrap_or_default()), Err)
    }

    /// Karpenter's machines in the class's account.
    pub async fn list(&self) -> Result<Vec<pb::Machine>, pb::Error> {
        let class = Some(self.class.clone());
        let reply = unwrap(self.grpc().list(pb::ListRequest { class }).await)?;
        reply.error.map_or(Ok(reply.machines), Err)
    }

    /// Calls Delete once. Karpenter repeats it until it fails with the kind `NotFound`.
    pub async fn delete(&self, machine: &pb::Machine) -> Result<(), pb::Error> {
        let request = pb::DeleteRequest {
            class: Some(self.class.clone()),
            provider_id: machine.provider_id.clone(),
            claim_uid: machine.claim_uid.clone(),
        };
        let reply = unwrap(self.grpc().delete(request).await)?;
        reply.error.map_or(Ok(()), Err)
    }

    /// The reason why a machine has drifted from the class, if it has.
    pub async fn drift(&self, machine: &pb::Machine) -> Result<Option<String>, pb::Error> {
        let request = pb::CheckDriftRequest {
            class: Some(self.class.clone()),
            provider_id: machine.provider_id.clone(),
            fingerprint: machine.fingerprint.clone(),
        };
        let reply = unwrap(self.grpc().check_drift(request).await)?;
        let reason = Some(reply.reason).filter(|reason| !reason.is_empty());
        reply.error.map_or(Ok(reason), Err)
    }
}

/// A claim for [`Karpenter::create`], with these requests and no requirements. Its name is its
/// UID too, so use only lowercase letters, digits and dashes.
pub fn claim(name: &str, requests: &[(&str, &str)]) -> pb::Claim {
    let owned = |&(resource, amount): &(&str, &str)| (resource.to_owned(), amount.to_owned());
    pb::Claim {
        uid: name.to_owned(),
        name: name.to_owned(),
        requests: BTreeMap::from_iter(requests.iter().map(owned)),
        ..pb::Claim::default()
    }
}

/// The bridge gives no meaning to a gRPC status.
fn unwrap<T>(reply: Result<Response<T>, Status>) -> Result<T, pb::Error> {
    reply.map(Response::into_inner).map_err(|status| pb::Error {
        message: status.message().to_owned(),
        ..pb::Error::default()
    })
}
