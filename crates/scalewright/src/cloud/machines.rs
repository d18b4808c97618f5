//! The trait for clouds that sell single machines.

use std::{collections::BTreeSet, fmt, sync::Arc};

use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    CapacityType, Context, Error, ErrorKind, InstanceType, Leftover, Machine, Marks, Pacing,
    ProviderId, Result, Secret, State,
    join::{CloudRules, Joining, Subject},
    model::{labels::TopologyKeys, shape::NodeShape},
};

/// A cloud that sells single machines. The kit makes Cluster Autoscaler's node groups out of
/// them, and launches them for Karpenter's claims.
///
/// Write each method as a plain `async fn` that makes one honest attempt. Retries, timeouts,
/// counting and ownership checks are the kit's. No method is called while the autoscaler waits
/// for a read, so a slow cloud is fine.
// ANCHOR: machines
pub trait Machines: Send + Sync + Sized + 'static {
    /// The configuration's top-level `provider` block: how to reach the account.
    type Settings: DeserializeOwned + Send;
    /// How to launch machines: a node group's `provider` block, or a NodeClass's `parameters`.
    /// Use [`NoParameters`] if there is nothing to say.
    type Parameters: DeserializeOwned + Clone + Send + Sync;

    /// Other label keys for a Node's zone, such as the one by which a storage driver pins its
    /// volumes. Every template, offering and Node gets them.
    const ZONE_LABELS: &[&str] = &[];
    /// Likewise, for its region.
    const REGION_LABELS: &[&str] = &[];

    /// The most bytes of user data that the cloud takes, before any encoding.
    const MAX_USER_DATA: usize = usize::MAX;

    /// Set it along with [`reboot`](Self::reboot). Karpenter's node repair then restarts an unready
    /// machine before it replaces one.
    const CAN_REBOOT: bool = false;

    /// Makes a client for one account. It must not call the cloud, since Refresh may wait for it.
    fn connect(
        settings: Self::Settings,
        context: &Context,
    ) -> impl Future<Output = Result<Self>> + Send;

    /// Lists the types on sale. The configuration's `instanceTypes` add to them and correct them.
    fn catalog(&self) -> impl Future<Output = Result<Vec<InstanceType>>> + Send;

    /// Lists every machine that carries the cluster's marks. It may list other machines too: the
    /// kit ignores them. Leave nothing out, except through [`read_parts`](crate::read_parts).
    fn list(&self) -> impl Future<Output = Result<Vec<Machine>>> + Send;

    /// Reads one machine by its provider ID. `None` means that the cloud says it does not exist,
    /// and nothing else: the kit forgets the machine on that word.
    fn get(&self, id: &str) -> impl Future<Output = Result<Option<Machine>>> + Send;

    /// Makes one machine with the launch's name and marks, and returns once it has an ID.
    ///
    /// Never retry in here. If the machine may exist after all, fail with
    /// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown): the kit looks for the name before it
    /// tries again.
    fn create(
        &self,
        launch: &Launch<Self::Parameters>,
    ) -> impl Future<Output = Result<Machine>> + Send;

    /// Asks the cloud to delete a machine, and returns once it has agreed. The kit has just read
    /// the machine with [`get`](Self::get), and checked its name and marks.
    fn delete(&self, machine: &Machine) -> impl Future<Output = Result<()>> + Send;

    /// Asks the cloud to restart a machine in place, and returns once it has agreed. The machine
    /// may be hung, so prefer a hard reset. Only Karpenter asks, and only if
    /// [`CAN_REBOOT`](Self::CAN_REBOOT) is set.
    ///
    /// On `Invalid`, `Denied` or `NotFound`, Karpenter replaces the machine. On any other error it
    /// asks again.
    fn reboot(&self, machine: &Machine) -> impl Future<Output = Result<()>> + Send {
        let _ = machine;
        let problem = "the provider has no `reboot`";
        std::future::ready(Err(Error::new(ErrorKind::Invalid, problem)))
    }

    /// Makes the client that replaces this one when the configuration file changes. Override it
    /// to carry something over.
    fn reconnect(
        &self,
        settings: Self::Settings,
        context: &Context,
    ) -> impl Future<Output = Result<Self>> + Send {
        Self::connect(settings, context)
    }

    /// Names the cloud account: text that is not secret, and outlasts a change of token. The
    /// kit stops writing when the credentials reach another account than they did at first. A
    /// machine counts as gone only if it is missing from the account that it was last seen in, so
    /// put in whatever limits where [`get`](Self::get) looks, such as a regional endpoint.
    ///
    /// With `None`, every change to the credentials or to the settings is taken for another
    /// account until the machine has been seen there.
    fn account(&self) -> impl Future<Output = Result<Option<String>>> + Send {
        async { Ok(None) }
    }

    /// What a NodeClass's image can boot. Karpenter is offered nothing else for that class.
    fn constraints(
        &self,
        parameters: &Self::Parameters,
    ) -> impl Future<Output = Result<Constraints>> + Send {
        let _ = parameters;
        async { Ok(Constraints::default()) }
    }

    /// Corrects a type for the launches that have these parameters, as when they choose the size
    /// of the boot disk. The group's template and the class's offerings then show the result.
    fn adjust_type(parameters: &Self::Parameters, sold: &mut InstanceType) {
        let _ = (parameters, sold);
    }

    /// Lists the ports, disks or tags that were made for a machine, and are attached to nothing.
    /// The kit picks out this cluster's, and waits until it is sure that their machines are gone.
    fn leftovers(&self) -> impl Future<Output = Result<Vec<Leftover>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Deletes one of [`leftovers`](Self::leftovers). One that fails is tried at the next sweep.
    fn delete_leftover(&self, leftover: &Leftover) -> impl Future<Output = Result<()>> + Send {
        let _ = leftover;
        let problem = "the provider lists leftovers, but has no `delete_leftover`";
        std::future::ready(Err(Error::new(ErrorKind::Other, problem)))
    }

    /// An ID like those that `create` passes to [`Launch::user_data`], with which the kit tries
    /// each join template before any launch. Override it if a machine looks its ID up at boot.
    fn sample_provider_id() -> ProviderId {
        ProviderId::known("trial://1")
    }

    /// The timings that suit this cloud, where the configuration gives none.
    fn pacing() -> Pacing {
        Pacing::default()
    }
}
// ANCHOR_END: machines

pub(crate) fn cloud_rules<M: Machines>() -> CloudRules {
    CloudRules {
        most_bytes: M::MAX_USER_DATA,
        sample_id: M::sample_provider_id(),
    }
}

pub(crate) fn topology_keys<M: Machines>() -> TopologyKeys {
    TopologyKeys {
        zone: M::ZONE_LABELS,
        region: M::REGION_LABELS,
    }
}

/// What an image needs of a machine. The default allows any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Constraints {
    /// The only value of `kubernetes.io/arch` that it runs on.
    pub architecture: Option<String>,
    /// The smallest boot disk that holds it. A type with no fixed disk passes.
    pub disk_gibibytes: u32,
    /// The only zones in which it can be launched.
    pub zones: Option<BTreeSet<String>>,
}

impl fmt::Display for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a disk of {} GiB", self.disk_gibibytes)?;
        if let Some(architecture) = &self.architecture {
            write!(f, " and the architecture {architecture}")?;
        }
        match &self.zones {
            Some(zones) => write!(f, ", in one of the zones {zones:?}"),
            None => Ok(()),
        }
    }
}

/// A `provider` block that must be empty or absent.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NoParameters {}

/// Everything about one machine to be made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch<P> {
    /// Unique to this launch: at most 63 lowercase letters, digits and dashes, a letter first.
    pub name: String,
    /// To be stored in the same request that makes the machine, or it can be left unowned.
    pub marks: Marks,
    /// The name of the instance type.
    pub instance_type: String,
    /// The zone.
    pub zone: String,
    /// The terms of sale.
    pub capacity_type: CapacityType,
    /// The node group's `provider` block, or the NodeClass's `parameters`.
    pub parameters: P,
    pub(crate) shape: Arc<NodeShape>,
    pub(crate) join: Option<Joining>,
}

impl<P> Launch<P> {
    /// An on-demand launch with no marks, for tests that call a provider directly.
    pub fn new(
        name: impl Into<String>,
        instance_type: impl Into<String>,
        zone: impl Into<String>,
        parameters: P,
    ) -> Self {
        Self {
            name: name.into(),
            marks: Marks::default(),
            instance_type: instance_type.into(),
            zone: zone.into(),
            capacity_type: CapacityType::OnDemand,
            parameters,
            shape: Arc::default(),
            join: None,
        }
    }

    /// The machine that this launch has become, now that the cloud has given it a provider ID.
    ///
    /// ```
    /// use scalewright::{Launch, Machine, Marks, State};
    ///
    /// let mut launch = Launch::new("web-1", "small", "zone-a", ());
    /// launch.marks = Marks::of_cluster("demo");
    /// let expected = Machine::new("acme://7", "web-1", State::Creating, Marks::of_cluster("demo"));
    /// assert_eq!(launch.machine("acme://7"), expected);
    /// ```
    pub fn machine(&self, id: impl Into<String>) -> Machine {
        Machine::new(id, &self.name, State::Creating, self.marks.clone())
    }

    /// The script that joins this machine to the cluster, to be sent as its user data. `None`
    /// when the configuration has no `join` block.
    ///
    /// It holds the join token, which each call makes anew or reads afresh from its file.
    ///
    /// ```
    /// use scalewright::{Launch, ProviderId};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> scalewright::Result<()> {
    /// let launch = Launch::new("web-1", "small", "zone-a", ());
    /// let id = ProviderId::known(format!("acme://{}", launch.name));
    /// assert!(launch.user_data(id).await?.is_none());
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// Fails with [`Denied`](crate::ErrorKind::Denied) when the token cannot be made or read, and with
    /// [`Invalid`](crate::ErrorKind::Invalid) when no machine could join with this token or ID.
    pub fn user_data(
        &self,
        provider_id: ProviderId,
    ) -> impl Future<Output = Result<Option<Secret>>> + Send {
        // Borrowed one by one, so that the future is `Send` whatever `P` is.
        let Self {
            join,
            name,
            instance_type,
            zone,
            shape,
            ..
        } = self;
        let capacity_type = self.capacity_type;
        async move {
            let Some(join) = join else {
                return Ok(None);
            };
            let parameters = &join.parameters;
            let subject = Subject {
                name,
                instance_type,
                zone,
                capacity_type,
                shape,
                parameters,
            };
            join.user_data(subject, &provider_id).await.map(Some)
        }
    }
}

/// A name that is valid as a host name, a Node name and a label value, on every cloud we know.
pub(crate) fn machine_name(cluster: &str, purpose: &str, unique: &str) -> String {
    const LONGEST: usize = 63;

    let lead = if cluster.starts_with(|first: char| first.is_ascii_lowercase()) {
        ""
    } else {
        "k"
    };
    let stem: String = format!("{lead}{cluster}-{purpose}")
        .chars()
        .take(LONGEST - unique.len() - 1)
        .collect();
    format!("{}-{unique}", stem.trim_end_matches('-'))
}
