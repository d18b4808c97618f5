//! A stand-in for Karpenter and its bridge.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use scalewright_proto::karpenter::{self as pb, provider_client::ProviderClient};
use tokio_util::task::AbortOnDropHandle;
use tonic::{Response, Status, service::Routes};

use super::{Cluster, process};
use crate::{
    Machines, Result,
    autoscaler::MachineGroups,
    cloud::version::Version,
    config::Source,
    karpenter::{claims::Claims, service::Karpenter as _},
    program::{Parts, Services},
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
    cluster: Option<Cluster>,
    process: Process<M>,
}

struct Process<M: Machines> {
    claims: Arc<Claims<M>>,
    /// It holds the provider's own client, and is never run.
    groups: Arc<MachineGroups<M>>,
    client: ProviderClient<Routes>,
    watch: AbortOnDropHandle<()>,
}

impl<M: Machines> Process<M> {
    async fn start(
        config: &Arc<Mutex<String>>,
        cluster: Option<&Cluster>,
        previous: Option<&M>,
    ) -> Result<Self> {
        let source = Source::Text(config.clone());
        let version = Version::first(&source).await?;
        let cluster = process::cluster_of(&version, cluster, false);
        let groups = Arc::new(MachineGroups::load(&version, &cluster, previous).await?);
        let claims = Arc::new(Claims::new(
            &version,
            &cluster,
            Some(groups.client.clone()),
        )?);
        let parts = Parts {
            backend: Some(groups.clone()),
            karpenter: Some(claims.clone()),
            is_meant_for_karpenter: true,
            ..Parts::default()
        };
        let reloader = Services::new(source, version, cluster.clone(), parts).reloader;
        let routes = claims.clone().add_to(Routes::default(), reloader);
        Ok(Self {
            claims,
            groups,
            client: ProviderClient::new(routes.prepare()),
            watch: process::attach(&cluster).await?,
        })
    }

    fn kill(&self) {
        self.claims.kill();
        self.watch.abort();
    }
}

impl<M: Machines> Drop for Process<M> {
    fn drop(&mut self) {
        self.kill();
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
        Self::start_in(config, parameters, None).await
    }

    #[doc(hidden)]
    pub async fn start_in(
        config: &str,
        parameters: &str,
        cluster: Option<&Cluster>,
    ) -> Result<Self> {
        let config = Arc::new(Mutex::new(config.to_owned()));
        Ok(Self {
            class: pb::Class {
                cluster_uid: cluster.map_or(CLUSTER_UID, Cluster::uid).to_owned(),
                name: "default".to_owned(),
                parameters: parameters.to_owned(),
                credentials: None,
            },
            process: Process::start(&config, cluster, None).await?,
            cluster: cluster.map(Cluster::connection),
            config,
        })
    }

    /// Starts a second process over the same cloud, from a copy of the configuration.
    #[doc(hidden)]
    pub async fn another_in(&self, cluster: &Cluster) -> Result<Self> {
        let config = Arc::new(Mutex::new(self.config.lock().clone()));
        Ok(Self {
            class: pb::Class {
                cluster_uid: cluster.uid().to_owned(),
                ..self.class.clone()
            },
            process: Process::start(&config, Some(cluster), Some(&*self.cloud())).await?,
            cluster: Some(cluster.connection()),
            config,
        })
    }

    /// The provider's value for its own account, to look at its cloud or change it.
    pub fn cloud(&self) -> Arc<M> {
        self.process.groups.account().cloud().clone()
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
        self.process.kill();
        let (cluster, cloud) = (self.cluster.as_ref(), self.cloud());
        self.process = Process::start(&self.config, cluster, Some(&*cloud)).await?;
        Ok(())
    }

    /// Asks whether the class is ready.
    pub async fn validate(&self) -> Result<(), pb::Error> {
        let class = Some(self.class.clone());
        let request = pb::ValidateClassRequest { class };
        let reply = unwrap(self.grpc().validate_class(request).await)?;
        reply.error.map_or(Ok(()), Err)
    }

    /// The whole catalog.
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

    /// Karpenter's machines in the class's account. It fails if a zone cannot be listed.
    pub async fn list(&self) -> Result<Vec<pb::Machine>, pb::Error> {
        let request = pb::ListRequest {
            class: Some(self.class.clone()),
            allow_gap: false,
        };
        let reply = unwrap(self.grpc().list(request).await)?;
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

    /// Calls Reboot once. Karpenter gives each repeat of one request the same `operation`.
    pub async fn reboot(&self, machine: &pb::Machine, operation: &str) -> Result<(), pb::Error> {
        let request = pb::RebootRequest {
            class: Some(self.class.clone()),
            provider_id: machine.provider_id.clone(),
            claim_uid: machine.claim_uid.clone(),
            operation_id: operation.to_owned(),
        };
        let reply = unwrap(self.grpc().reboot(request).await)?;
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
