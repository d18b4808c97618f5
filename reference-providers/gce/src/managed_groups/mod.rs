//! Managed instance groups, behind the kit's `NodeGroups` trait.
//!
//! | File | Holds |
//! |---|---|
//! | `mod.rs` | the trait, and which groups are safe to scale |
//! | `homes.rs` | the zone of each group |
//! | `members.rs`, `at_rest.rs` | the state of a member, and the members of many groups at once |
//! | `shapes.rs`, `kube_env.rs` | the Node that a group's template makes |
//! | `templates.rs` | the templates of many groups at once |
//! | `changes.rs` | how a change is sent, so that it acts once |
//! | `discovery.rs`, `ownership.rs` | which cluster a discovered group belongs to |
//! | `api.rs`, `model.rs` | the HTTP calls, and their JSON |

mod api;
mod at_rest;
mod changes;
mod discovery;
mod homes;
mod kube_env;
mod members;
mod model;
mod ownership;
mod shapes;
mod templates;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use scalewright::{
    CapacityType, Change, Context, Error, ErrorKind, NodeGroup, NodeGroups, Part, Result, State,
    Warnings, read_parts,
};
use serde_json::json;
use tokio::sync::Mutex;

use self::{
    discovery::Owners, homes::Homes, members::member, model::Group, shapes::Shape, templates::Reads,
};
use crate::{
    Settings,
    api::{Compute, Zone},
    catalog::ZONE_LABELS,
};

/// For more things than this, one list of them all costs less than a request for each.
const MOST_SINGLE_READS: usize = 20;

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
    homes: Mutex<Homes>,
    /// As of the last list that succeeded.
    owners: Mutex<Option<Owners>>,
    /// By the group's numeric ID. Templates never change, so each is read once.
    shapes: Mutex<HashMap<String, Arc<Shape>>>,
    warnings: Warnings,
}

/// A group that is safe to scale, with what its template makes.
struct Listed<'a> {
    zone: Zone<'a>,
    group: Group,
    shape: Arc<Shape>,
}

impl NodeGroups for ManagedGroups {
    type Settings = Settings;

    const ZONE_LABELS: &[&str] = ZONE_LABELS;

    async fn connect(settings: Settings, context: &Context) -> Result<Self> {
        Ok(Self {
            compute: Compute::new(settings, context)?,
            cluster: context.cluster().to_owned(),
            homes: Mutex::default(),
            owners: Mutex::default(),
            shapes: Mutex::default(),
            warnings: Warnings::default(),
        })
    }

    /// A reload during a zone's outage must not forget which groups are there.
    async fn reconnect(&self, settings: Settings, context: &Context) -> Result<Self> {
        let mut next = Self::connect(settings, context).await?;
        if next.compute.settings.project == self.compute.settings.project {
            next.homes = Mutex::new(self.homes.lock().await.clone());
        }
        Ok(next)
    }

    async fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.compute.settings.project.clone()))
    }

    fn discovers(&self) -> bool {
        !self.compute.settings.discover.is_empty()
    }

    // ANCHOR: list
    async fn list(&self, named: &[String]) -> Result<Vec<NodeGroup>> {
        let zones = self.compute.zones();
        let zones = zones.map(|zone| (Part::zone(zone.name), self.wanted_in(zone, named)));
        let ours = self.sort_out(read_parts(zones).await?, named).await?;

        let groups = ours.iter();
        let groups = groups.map(|it| (Part::group(&it.group.name), self.describe(it)));
        let groups = read_parts(groups).await?;
        self.warnings.forget_resolved();
        Ok(groups)
    }
    // ANCHOR_END: list

    async fn get(&self, id: &str) -> Result<Option<NodeGroup>> {
        let Some((zone, group)) = self.find(id).await? else {
            return Ok(None);
        };
        let shape = self.shape(zone, &group, &Reads::new(&self.compute)).await?;
        self.describe(&Listed { zone, group, shape })
            .await
            .map(Some)
    }

    // ANCHOR: grow
    async fn grow(&self, change: &Change) -> Result<()> {
        let (zone, group) = self.find_for_change(change).await?;
        let shape = self.shape(zone, &group, &Reads::new(&self.compute)).await?;
        shape.check_leftovers(&group)?;
        // In a base name such as `web-###`, the hashes ask the group for numbers.
        let base = &group.base_instance_name;
        let base = base.split_once("-#").map_or(&**base, |(start, _)| start);
        // A retry has the same token, and so the same names. They are cut to fit 63 characters.
        let stem = format!("{base:.45}-{:.8}", change.token);
        let named = |number| json!({ "name": format!("{stem}-{number}") });
        let instances = (0..change.count).map(named).collect();
        self.send(zone, change, "createInstances", &[instances], json!({}))
            .await
    }
    // ANCHOR_END: grow

    // ANCHOR: remove
    async fn remove(&self, change: &Change) -> Result<()> {
        let (zone, _) = self.find_for_change(change).await?;
        let mut queued = self.compute.members(zone, &change.group).await?;
        queued.retain(|member| member.instance.is_empty());
        let (mut links, mut names) = (Vec::new(), Vec::new());
        for id in &change.members {
            let (home, name) = Zone::of_provider_id(id)?;
            if home != zone {
                return Err(Error::invalid(format!("{id} is not in the group's zone")));
            }
            if queued.iter().any(|member| member.name == name) {
                names.push(json!(name));
            } else {
                links.push(json!(format!("zones/{}/instances/{name}", zone.name)));
            }
        }
        // Without this, one member that has already gone fails the whole batch.
        let lenient = json!({ "skipInstancesOnValidationError": true });
        self.send(zone, change, "deleteInstances", &[links, names], lenient)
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
    async fn wanted_in<'a>(
        &self,
        zone: Zone<'a>,
        named: &[String],
    ) -> Result<(Zone<'a>, Vec<Group>)> {
        let mut groups = self.compute.groups(zone).await?;
        groups.retain(|group| named.contains(&group.name) || self.rule(&group.name).is_some());
        // Pages are not a snapshot, so two may hold the same group.
        groups.sort_by(|a, b| a.name.cmp(&b.name));
        groups.dedup_by(|a, b| a.name == b.name);
        self.add_resting_members(zone, &mut groups).await;
        Ok((zone, groups))
    }

    /// Keeps the groups that are safe to scale, and are this cluster's.
    async fn sort_out<'a>(
        &self,
        zones: Vec<(Zone<'a>, Vec<Group>)>,
        named: &[String],
    ) -> Result<Vec<Listed<'a>>> {
        let homes = {
            let mut homes = self.homes.lock().await;
            homes.update(&zones);
            homes.clone()
        };
        let homes_of = |name: &str| homes.of(name, self.compute.zones());
        let (mut answered, mut scalable) = (Vec::new(), Vec::new());
        for (zone, mut groups) in zones {
            groups.retain(|group| self.is_scalable(group, homes_of(&group.name).len()));
            scalable.extend(groups.into_iter().map(|group| (zone, group)));
            answered.push(zone);
        }
        let names = HashSet::<_>::from_iter(scalable.iter().map(|(_, it)| it.name.clone()));
        let may_exist = |name: &str| {
            names.contains(name) || homes_of(name).iter().any(|it| !answered.contains(it))
        };
        let groups = self.with_shapes(scalable).await?;
        self.only_ours(groups, named, may_exist).await
    }

    async fn with_shapes<'a>(&self, groups: Vec<(Zone<'a>, Group)>) -> Result<Vec<Listed<'a>>> {
        let (reads, mut unknown) = (&Reads::new(&self.compute), Vec::new());
        for (_, group) in &groups {
            if self.known_shape(group).await.is_none() {
                unknown.push(group.template());
            }
        }
        reads.prefetch(&unknown).await;
        read_parts(groups.into_iter().map(|(zone, group)| {
            (Part::group(&group.name), async move {
                let shape = self.shape(zone, &group, reads).await?;
                Ok(Listed { zone, group, shape })
            })
        }))
        .await
    }

    /// Asks only the group's own zone, unless no list has shown which that is.
    async fn find(&self, name: &str) -> Result<Option<(Zone<'_>, Group)>> {
        if self.is_left_alone(name).await {
            return Ok(None);
        }
        let mut zones = self.homes.lock().await.of(name, self.compute.zones());
        if zones.is_empty() {
            zones.extend(self.compute.zones());
        }
        let mut found = Vec::new();
        for zone in zones {
            let group = self.compute.group(zone, name).await?;
            found.extend(group.map(|group| (zone, group)));
        }
        let zones = found.len();
        Ok(found.pop().filter(|(_, it)| self.is_scalable(it, zones)))
    }

    async fn find_for_change(&self, change: &Change) -> Result<(Zone<'_>, Group)> {
        let message = format!("there is no group {} that can be scaled", change.group);
        let found = self.find(&change.group).await?;
        found.ok_or_else(|| Error::new(ErrorKind::NotFound, message))
    }

    /// `zones` is how many have a group of this name.
    fn is_scalable(&self, group: &Group, zones: usize) -> bool {
        let other_types = &group.instance_flexibility_policy.instance_selections;
        let problem = if zones > 1 {
            "another zone has a group of the same name"
        } else if group.status.autoscaler.is_some() {
            "Compute Engine's own autoscaler resizes it"
        } else if !other_types.is_empty() {
            "its flexibility policy makes machines of several types"
        } else if group.versions.len() > 1 {
            "it makes machines from several templates"
        } else {
            return true;
        };
        let message = format!("the group {} is left alone: {problem}", group.name);
        self.warnings.warn(message);
        false
    }

    async fn describe(&self, Listed { zone, group, shape }: &Listed<'_>) -> Result<NodeGroup> {
        let name = &group.name;
        let members = match &group.members {
            Some(known) => known,
            None => &self.compute.members(*zone, name).await?,
        };
        let members = members.iter().map(|each| member(*zone, each)).collect();
        let mut described = NodeGroup::new(name, group.target(), members);
        described.bounds = self.rule(name).map(|rule| (rule.min_size, rule.max_size));
        described.zone = Some(zone.name.to_owned());
        if shape.is_spot {
            described.capacity_type = CapacityType::Spot;
        }
        match shape.node.clone() {
            Ok(node) => {
                described.instance_type = Some(node.instance_type);
                (described.labels, described.taints) = (node.labels, node.taints);
            }
            Err(error) => {
                let message = format!("the group {name} cannot grow from zero: {error}");
                self.warnings.warn(message);
            }
        }
        if let Err(error) = shape.check_leftovers(group) {
            let message = format!("the group {name} cannot grow: {error}");
            self.warnings.warn(message);
        }
        Ok(described)
    }
}
