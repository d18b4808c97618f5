//! Managed instance groups, behind the kit's `NodeGroups` trait.
//!
//! | File | Holds |
//! |---|---|
//! | `mod.rs` | the trait, and which groups are safe to scale |
//! | `members.rs` | the state of a member |
//! | `shapes.rs` | the Node that a group's template makes |
//! | `changes.rs` | how a change is sent, so that it acts once |
//! | `discovery.rs`, `ownership.rs` | which cluster a discovered group belongs to |
//! | `api.rs`, `model.rs` | the HTTP calls, and their JSON |

mod api;
mod changes;
mod discovery;
mod members;
mod model;
mod ownership;
mod shapes;

use std::collections::{BTreeMap, HashMap};

use scalewright::{
    CapacityType, Change, Context, Error, ErrorKind, NodeGroup, NodeGroups, Result, State, Warnings,
};
use serde_json::json;
use tokio::sync::Mutex;

use self::{members::member, model::Group, ownership::Owner, shapes::Shape};
use crate::{
    Settings,
    api::{Compute, Zone},
};

/// Persistent disks are tied to a zone by this label, which their CSI driver puts on Nodes.
const DISK_ZONE_LABEL: &str = "topology.gke.io/zone";

/// A project's zonal managed instance groups. A group's ID is its name.
///
/// Connecting checks the settings, and calls nothing:
///
/// ```
/// use gce_provider::ManagedGroups;
/// use scalewright::{Context, NodeGroups};
/// use serde_json::json;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let settings = json!({"project": "demo", "zones": ["us-central1-a"]});
/// let no_credentials = Context::new("demo");
/// let refusal = ManagedGroups::connect(serde_json::from_value(settings)?, &no_credentials).await;
///
/// // With no token, it does not go looking for other credentials.
/// assert!(refusal.is_err_and(|error| error.message().contains("`token` is missing")));
/// # Ok(())
/// # }
/// ```
pub struct ManagedGroups {
    compute: Compute,
    cluster: String,
    /// Whose each group was, at the last list that succeeded.
    owners: Mutex<Option<HashMap<String, Owner>>>,
    /// By the group's numeric ID. Templates never change, so each is read once.
    shapes: Mutex<HashMap<String, Shape>>,
    warnings: Warnings,
}

/// The groups of one name, by zone.
type Namesakes<'a> = BTreeMap<&'a str, (Zone<'a>, Group)>;

impl NodeGroups for ManagedGroups {
    type Settings = Settings;

    async fn connect(settings: Settings, context: &Context) -> Result<Self> {
        Ok(Self {
            compute: Compute::new(settings, context)?,
            cluster: context.cluster().to_owned(),
            owners: Mutex::default(),
            shapes: Mutex::default(),
            warnings: Warnings::default(),
        })
    }

    async fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.compute.settings.project.clone()))
    }

    fn discovers(&self) -> bool {
        !self.compute.settings.discover.is_empty()
    }

    // ANCHOR: list
    async fn list(&self, named: &[String]) -> Result<Vec<NodeGroup>> {
        let mut wanted = BTreeMap::<String, Namesakes>::new();
        for zone in self.compute.zones() {
            for group in self.compute.groups(zone).await? {
                if named.contains(&group.name) || self.rule(&group.name).is_some() {
                    let namesakes = wanted.entry(group.name.clone()).or_default();
                    namesakes.insert(zone.name, (zone, group));
                }
            }
        }
        let mut scalable = Vec::new();
        for namesakes in wanted.into_values() {
            scalable.extend(self.scalable(namesakes));
        }
        let mut groups = Vec::new();
        for (zone, group) in self.only_ours(scalable, named).await? {
            groups.push(self.describe(zone, &group).await?);
        }
        self.warnings.forget_resolved();
        Ok(groups)
    }
    // ANCHOR_END: list

    async fn get(&self, id: &str) -> Result<Option<NodeGroup>> {
        match self.find(id).await? {
            Some((zone, group)) => self.describe(zone, &group).await.map(Some),
            None => Ok(None),
        }
    }

    // ANCHOR: grow
    async fn grow(&self, change: &Change) -> Result<()> {
        let (zone, group) = self.find_for_change(change).await?;
        // A retry has the same token, and so the same names. They are cut to fit 63 characters.
        let stem = format!("{:.45}-{:.8}", group.base_instance_name, change.token);
        let named = |number| json!({ "name": format!("{stem}-{number}") });
        let instances: Vec<_> = (0..change.count).map(named).collect();
        self.send(zone, change, "createInstances", &instances, json!({}))
            .await
    }
    // ANCHOR_END: grow

    // ANCHOR: remove
    async fn remove(&self, change: &Change) -> Result<()> {
        let (zone, _) = self.find_for_change(change).await?;
        let mut links = Vec::new();
        for id in &change.members {
            let (home, name) = Zone::of_provider_id(id)?;
            if home != zone {
                return Err(Error::invalid(format!("{id} is not in the group's zone")));
            }
            links.push(json!(format!("zones/{}/instances/{name}", zone.name)));
        }
        // Without this, one member that has already gone fails the whole batch.
        let lenient = json!({ "skipInstancesOnValidationError": true });
        self.send(zone, change, "deleteInstances", &links, lenient)
            .await
    }
    // ANCHOR_END: remove

    // ANCHOR: cancel
    async fn cancel(&self, change: &Change) -> Result<()> {
        // A retry can come minutes after the kit chose the members, so look again.
        let members = self.get(&change.group).await?.map(|group| group.members);
        let has_started = members.iter().flatten().any(|member| {
            member.has_machine
                && member.state != State::Deleting
                && change.members.contains(&member.id)
        });
        // Only `resize` could drop members that have no name yet, and it picks its own victims.
        if has_started || change.members.len() < change.count as usize {
            let message = "too few of the group's members are known to have no machine";
            return Err(Error::new(ErrorKind::Refused, message));
        }
        self.remove(change).await
    }
    // ANCHOR_END: cancel
}

impl ManagedGroups {
    async fn find(&self, name: &str) -> Result<Option<(Zone<'_>, Group)>> {
        if self.is_left_alone(name).await {
            return Ok(None);
        }
        let mut namesakes = Namesakes::new();
        for zone in self.compute.zones() {
            if let Some(group) = self.compute.group(zone, name).await? {
                namesakes.insert(zone.name, (zone, group));
            }
        }
        Ok(self.scalable(namesakes))
    }

    async fn find_for_change(&self, change: &Change) -> Result<(Zone<'_>, Group)> {
        let message = format!("there is no group {} that can be scaled", change.group);
        let found = self.find(&change.group).await?;
        found.ok_or_else(|| Error::new(ErrorKind::NotFound, message))
    }

    /// Leaves out a group that is unsafe to scale. An error would stop all the others too.
    fn scalable<'a>(&self, mut namesakes: Namesakes<'a>) -> Option<(Zone<'a>, Group)> {
        let (_, (zone, group)) = namesakes.pop_first()?;
        let other_types = &group.instance_flexibility_policy.instance_selections;
        let problem = if !namesakes.is_empty() {
            "another zone has a group of the same name"
        } else if group.status.autoscaler.is_some() {
            "Compute Engine's own autoscaler resizes it"
        } else if !other_types.is_empty() {
            "its flexibility policy makes machines of several types"
        } else if group.versions.len() > 1 {
            "it makes machines from several templates"
        } else {
            return Some((zone, group));
        };
        let message = format!("the group {} is left alone: {problem}", group.name);
        self.warnings.warn(message);
        None
    }

    async fn describe(&self, zone: Zone<'_>, group: &Group) -> Result<NodeGroup> {
        let members = self.compute.members(zone, &group.name).await?;
        let members = members.iter().map(|each| member(zone, each)).collect();
        // The kit counts stopped members in the target. The cloud counts them apart.
        let target = (group.target_size)
            .saturating_add(group.target_stopped_size)
            .saturating_add(group.target_suspended_size);
        let mut described = NodeGroup::new(&group.name, target, members);
        described.bounds = self
            .rule(&group.name)
            .map(|rule| (rule.min_size, rule.max_size));
        described.zone = Some(zone.name.to_owned());
        described.labels = [(DISK_ZONE_LABEL.to_owned(), zone.name.to_owned())].into();
        match self.shape(zone, group).await {
            Ok(shape) => {
                described.instance_type = Some(shape.instance_type);
                if shape.is_spot {
                    described.capacity_type = CapacityType::Spot;
                }
            }
            Err(error) if error.kind().is_retried() => return Err(error),
            Err(error) => {
                let message = format!("the group {} cannot grow from zero: {error}", group.name);
                self.warnings.warn(message);
            }
        }
        Ok(described)
    }
}
