//! Managed instance groups, behind the kit's `NodeGroups` trait.

mod discovery;
mod ownership;

use std::collections::{BTreeMap, HashMap, HashSet};

use scalewright::{
    CapacityType, Change, Context, Error, ErrorKind, InstanceType, Member, NodeGroup, NodeGroups,
    Result, State,
};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use uuid::Uuid;

use crate::{
    Settings,
    api::{Compute, Zone},
    catalog::{instance_type, offerings},
    errors::{failure, invalid, outcome_unknown},
    instances::state_of,
    managed_groups::ownership::Owner,
    model::{Group, ManagedInstance},
};

const MOST_PER_REQUEST: usize = 1000;
/// Persistent disks are tied to a zone by this label, which their CSI driver puts on Nodes.
const DISK_ZONE_LABEL: &str = "topology.gke.io/zone";

/// A project's zonal managed instance groups. A group's ID is its name.
pub struct ManagedGroups {
    compute: Compute,
    cluster: String,
    /// Whose each group was, at the last list that succeeded.
    owners: Mutex<Option<HashMap<String, Owner>>>,
    /// By the group's numeric ID. Templates never change, so each is read once.
    shapes: Mutex<HashMap<String, Shape>>,
    /// Problems already logged, so that each is reported once and not at every list.
    reported: Mutex<HashSet<String>>,
}

/// What a group's template makes.
#[derive(Clone)]
struct Shape {
    template: String,
    instance_type: InstanceType,
    is_spot: bool,
    labels: BTreeMap<String, String>,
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
            reported: Mutex::default(),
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
            scalable.extend(self.scalable(namesakes).await);
        }
        let mut groups = Vec::new();
        for (zone, group) in self.only_ours(scalable, named).await? {
            groups.push(self.describe(zone, &group).await?);
        }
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
                return Err(invalid(format!("{id} is not in the group's zone")));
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
        Ok(self.scalable(namesakes).await)
    }

    async fn find_for_change(&self, change: &Change) -> Result<(Zone<'_>, Group)> {
        let message = format!("there is no group {} that can be scaled", change.group);
        let found = self.find(&change.group).await?;
        found.ok_or_else(|| Error::new(ErrorKind::NotFound, message))
    }

    /// Leaves out a group that is unsafe to scale. An error would stop all the others too.
    async fn scalable<'a>(&self, mut namesakes: Namesakes<'a>) -> Option<(Zone<'a>, Group)> {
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
        self.report(message).await;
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
                self.report(message).await;
            }
        }
        Ok(described)
    }

    async fn shape(&self, zone: Zone<'_>, group: &Group) -> Result<Shape> {
        let known = self.shapes.lock().await.get(&group.id).cloned();
        if let Some(shape) = known.filter(|shape| shape.template == group.template()) {
            return Ok(shape);
        }
        let template = self.compute.template(group.template()).await?;
        let machine = self.compute.machine_type(zone, &template.machine_type);
        let mut shape = Shape {
            template: group.template().to_owned(),
            instance_type: instance_type(&machine.await?, &template),
            is_spot: template.is_spot(),
            labels: template.labels,
        };
        shape.instance_type.offerings = offerings(zone.name).into();
        let mut shapes = self.shapes.lock().await;
        shapes.insert(group.id.clone(), shape.clone());
        Ok(shape)
    }

    /// Sends a change in batches, and waits until the group has scheduled each.
    async fn send(
        &self,
        zone: Zone<'_>,
        change: &Change,
        method: &str,
        instances: &[Value],
        mut body: Value,
    ) -> Result<()> {
        let token = Uuid::parse_str(&change.token).map_err(|error| invalid(error.to_string()))?;
        for (number, batch) in (0..).zip(instances.chunks(MOST_PER_REQUEST)) {
            body["instances"] = batch.into();
            let id = Uuid::from_u128(token.as_u128() ^ number);
            let sent = self
                .compute
                .change_group(zone, &change.group, method, &body, id);
            let error = match sent.await {
                Err(refusal) => refusal,
                Ok(accepted) => match self.compute.finish(accepted).await? {
                    None => continue,
                    // A retry has the same token, so it would only be shown this failure again.
                    Some(error) if error.kind().is_retried() => error.with_kind(ErrorKind::Other),
                    Some(error) => error,
                },
            };
            // A name is in use. If the cloud has forgotten the token, the members are our own.
            if error.kind() == ErrorKind::Refused {
                let members = self.compute.members(zone, &change.group).await;
                let is_ours = |member: &ManagedInstance| batch[0]["name"] == member.name;
                if members.map_err(outcome_unknown)?.iter().any(is_ours) {
                    continue;
                }
            }
            // Any other kind would say that the earlier batches had no effect.
            return Err(if number > 0 {
                outcome_unknown(error)
            } else {
                error
            });
        }
        Ok(())
    }

    async fn report(&self, problem: String) {
        if self.reported.lock().await.insert(problem.clone()) {
            tracing::warn!("{problem}");
        }
    }
}

// ANCHOR: member
fn member(zone: Zone, managed: &ManagedInstance) -> Member {
    let id = zone.provider_id(&managed.name);
    let status = managed.instance_status.as_str();
    match managed.current_action.as_str() {
        "DELETING" | "ABANDONING" => Member::with_machine(id, State::Deleting),
        // It has run, and pods may be bound to it. So it is never failed, and never cancelled.
        "RECREATING" => Member::with_machine(id, State::Creating),
        "CREATING" | "CREATING_WITHOUT_RETRIES" => {
            let state = match (status, failure(&managed.last_attempt.errors)) {
                ("" | "PROVISIONING" | "STAGING", Some(error)) => State::Failed(error),
                ("RUNNING", _) => State::Running,
                _ => State::Creating,
            };
            match status {
                "" => Member::without_machine(id, state),
                _ => Member::with_machine(id, state),
            }
        }
        _ => match state_of(status) {
            State::Stopped => Member::with_machine(id, State::Stopped),
            _ => Member::with_machine(id, State::Running),
        },
    }
}
// ANCHOR_END: member
