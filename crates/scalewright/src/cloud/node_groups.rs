//! The trait for clouds that own their groups.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use crate::{
    CapacityType, Context, Error, GroupOptions, InstanceType, Pacing, Result, State, Taint,
};

/// A cloud that keeps groups of machines at a target size by itself.
///
/// The cloud owns the target, and membership is ownership. The kit sends one write at a time to
/// a group, reads the group just before, and repeats a write of unknown outcome with the same
/// [`Change`]. So each write must be idempotent: send the change's token, or set its absolute
/// target. So that the target is never a stale one, writes wait until `listLag` after a start.
pub trait NodeGroups: Send + Sync + Sized + 'static {
    /// The configuration's top-level `provider` block.
    type Settings: DeserializeOwned + Send;

    /// Other label keys for a Node's zone, such as the one by which a storage driver pins its
    /// volumes. Every template gets them.
    const ZONE_LABELS: &[&str] = &[];
    /// Likewise, for its region.
    const REGION_LABELS: &[&str] = &[];

    /// Makes a client for one account. It must not call the cloud, since Refresh may wait for it.
    fn connect(
        settings: Self::Settings,
        context: &Context,
    ) -> impl Future<Output = Result<Self>> + Send;

    /// Lists the groups that the configuration names, and any that the provider discovers. A
    /// named group that does not exist is left out. For a zone or a group that may fail by itself,
    /// use [`read_parts`](crate::read_parts).
    fn list(&self, named: &[String]) -> impl Future<Output = Result<Vec<NodeGroup>>> + Send;

    /// Reads one group. `None` means that the cloud says it does not exist, or that it has become
    /// unsafe to scale. Never say it for a failure: the kit stops serving the group on that word.
    fn get(&self, id: &str) -> impl Future<Output = Result<Option<NodeGroup>>> + Send;

    /// Raises the target by [`Change::count`], and returns once the cloud has agreed.
    fn grow(&self, change: &Change) -> impl Future<Output = Result<()>> + Send;

    /// Removes exactly [`Change::members`], and lowers the target once for each.
    fn remove(&self, change: &Change) -> impl Future<Output = Result<()>> + Send;

    /// Lowers the target by [`Change::count`] without removing a machine.
    ///
    /// [`Change::members`] names members that have no machine. It is shorter than the count when
    /// part of the target has no members at all.
    fn cancel(&self, change: &Change) -> impl Future<Output = Result<()>> + Send;

    /// The [alias](Member::aliases) that a Node's annotations name, if the cloud writes any. It is
    /// asked only about a Node whose provider ID is unknown, and must not call the cloud.
    ///
    /// The answer is ignored when the Node has a provider ID and the member runs under another.
    fn alias_of(&self, annotations: &BTreeMap<String, String>) -> Option<String> {
        let _ = annotations;
        None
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

    /// Names the cloud account, as [`Machines::account`](crate::Machines::account) does.
    fn account(&self) -> impl Future<Output = Result<Option<String>>> + Send {
        async { Ok(None) }
    }

    /// Whether [`list`](Self::list) may return groups that the configuration does not name. If it
    /// cannot, a configuration that names none is taken to be for Karpenter.
    fn discovers(&self) -> bool {
        true
    }

    /// The timings that suit this cloud, where the configuration gives none.
    fn pacing() -> Pacing {
        Pacing::default()
    }
}

/// A group, as its cloud reports it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeGroup {
    /// Unique and permanent. An entry of the configuration's `nodeGroups` has the same ID.
    pub id: String,
    /// How many machines the cloud is trying to have.
    pub target: u32,
    /// The members that the cloud can name. The kit makes up the rest of the target with
    /// placeholders.
    pub members: Vec<Member>,
    /// Why the members that the cloud cannot name are not coming, if it says.
    pub failure: Option<Error>,
    /// The least and most size of a discovered group. The configuration's entry overrides them,
    /// and a group with neither is not served.
    pub bounds: Option<(u32, u32)>,
    /// What a new member would be. Without it the group cannot grow from zero. Leave its name
    /// empty if the cloud gives none: the template then has no instance-type label.
    pub instance_type: Option<InstanceType>,
    /// Where a new member would be.
    pub zone: Option<String>,
    /// The terms on which members are bought.
    pub capacity_type: CapacityType,
    /// Labels that a new member's Node would have, besides the well-known ones.
    pub labels: BTreeMap<String, String>,
    /// Taints that a new member's Node would have.
    pub taints: Vec<Taint>,
    /// Options that the cloud keeps with the group. The configuration's entry overrides them
    /// one by one.
    pub options: GroupOptions,
    /// Why no running member may be removed at present, such as a rolling update. The minimum is
    /// then reported as the target, so that the autoscaler drains nothing. The group may grow.
    pub hold: Option<String>,
}

impl NodeGroup {
    /// The largest maximum size that the kit serves. Lower a cloud's "no limit" to this in
    /// [`bounds`](Self::bounds).
    pub const MAX_SIZE: u32 = crate::config::MAX_GROUP_SIZE;

    /// A group of which only the size is known.
    pub fn new(id: impl Into<String>, target: u32, members: Vec<Member>) -> Self {
        Self {
            id: id.into(),
            target,
            members,
            failure: None,
            bounds: None,
            instance_type: None,
            zone: None,
            capacity_type: CapacityType::OnDemand,
            labels: BTreeMap::new(),
            taints: Vec::new(),
            options: GroupOptions::default(),
            hold: None,
        }
    }
}

/// One place in a group, with or without a machine in it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Member {
    /// The provider ID. It must equal the Node's `spec.providerID` byte for byte.
    pub id: String,
    /// Where the member is in its life.
    pub state: State,
    /// Whether a machine exists. Only a member without one may be cancelled.
    pub has_machine: bool,
    /// The IDs that the member has in its other states, where its ID changes. The autoscaler's
    /// caches outlive an ID, so each alias still leads to the group. Deleting an alias of a
    /// running member removes nothing.
    pub aliases: Vec<String>,
}

impl Member {
    /// A member whose machine exists.
    pub fn with_machine(id: impl Into<String>, state: State) -> Self {
        Self {
            id: id.into(),
            state,
            has_machine: true,
            aliases: Vec::new(),
        }
    }

    /// A member that the cloud has named but not made.
    pub fn without_machine(id: impl Into<String>, state: State) -> Self {
        Self {
            id: id.into(),
            state,
            has_machine: false,
            aliases: Vec::new(),
        }
    }
}

/// One write to one group. A retry after an unknown outcome brings the same value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The group's ID.
    pub group: String,
    /// A random UUID, for the cloud's idempotency key.
    pub token: String,
    /// How far the target moves.
    pub count: u32,
    /// The target afterwards.
    pub target: u32,
    /// The provider IDs of the members concerned. Empty when growing.
    pub members: Vec<String>,
}

impl Change {
    /// A change with a fresh token. The kit makes these; tests that call a provider directly may.
    pub fn new(group: impl Into<String>, count: u32, target: u32, members: Vec<String>) -> Self {
        let token = uuid::Builder::from_random_bytes(fastrand::u128(..).to_be_bytes()).into_uuid();
        Self {
            group: group.into(),
            token: token.to_string(),
            count,
            target,
            members,
        }
    }
}
