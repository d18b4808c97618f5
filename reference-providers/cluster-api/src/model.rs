//! A group's objects, tied together by their owners.
//!
//! Objects stay untyped. Nearly all fields that are read have the same paths in v1beta1 and
//! v1beta2, and one odd object cannot fail the list that it is in.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{
    ResourceExt,
    api::DynamicObject,
    core::{Selector, SelectorExt},
};
use serde::Deserialize;

use crate::keys::{self, Keys};

pub type Object = Arc<DynamicObject>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Deployment,
    Set,
    Pool,
    Machine,
    Cluster,
}

impl Kind {
    pub const ALL: [Self; 5] = [
        Self::Deployment,
        Self::Set,
        Self::Pool,
        Self::Machine,
        Self::Cluster,
    ];
    pub const SCALABLE: [Self; 3] = [Self::Deployment, Self::Set, Self::Pool];

    pub fn name(self) -> &'static str {
        match self {
            Self::Deployment => "MachineDeployment",
            Self::Set => "MachineSet",
            Self::Pool => "MachinePool",
            Self::Machine => "Machine",
            Self::Cluster => "Cluster",
        }
    }
}

/// A group's ID, as the in-tree provider writes it: `Kind/namespace/name`.
pub fn group_id(kind: Kind, object: &DynamicObject) -> String {
    format!(
        "{}/{}/{}",
        kind.name(),
        namespace(object),
        object.name_any()
    )
}

pub fn parse_group_id(id: &str) -> Option<(Kind, &str, &str)> {
    let [kind, namespace, name] = id.split('/').collect::<Vec<_>>()[..] else {
        return None;
    };
    let kind = Kind::SCALABLE
        .into_iter()
        .find(|known| known.name() == kind)?;
    Some((kind, namespace, name))
}

pub fn namespace(object: &DynamicObject) -> &str {
    object.metadata.namespace.as_deref().unwrap_or_default()
}

/// The text at a JSON pointer, unless it is missing or empty.
pub fn text<'a>(object: &'a DynamicObject, pointer: &str) -> Option<&'a str> {
    let text = object.data.pointer(pointer)?.as_str()?;
    (!text.is_empty()).then_some(text)
}

fn count(object: &DynamicObject, pointer: &str) -> Option<u32> {
    object.data.pointer(pointer)?.as_u64()?.try_into().ok()
}

pub fn is_deleting(object: &DynamicObject) -> bool {
    object.metadata.deletion_timestamp.is_some()
}

pub fn cluster_name<'a>(object: &'a DynamicObject, keys: &Keys) -> &'a str {
    let label = || object.labels().get(&keys.cluster_name).map(String::as_str);
    text(object, "/spec/clusterName")
        .or_else(label)
        .unwrap_or_default()
}

/// The labels that a group's Machines have. A MachinePool has no selector.
pub fn selector(object: &DynamicObject) -> Option<Selector> {
    let written = LabelSelector::deserialize(object.data.pointer("/spec/selector")?);
    written.ok()?.try_into().ok()
}

/// Whether an object is a group of its own, and not paused or on its way out.
pub fn is_scalable(kind: Kind, object: &DynamicObject) -> bool {
    // A MachineDeployment copies its annotations to its MachineSets, the bounds among them.
    let mut owners = object.owner_references().iter();
    let is_owned = kind == Kind::Set && owners.any(|owner| owner.kind == Kind::Deployment.name());
    !is_owned && !is_deleting(object) && !object.annotations().contains_key(keys::PAUSED)
}

/// What groups own and belong to, indexed.
pub struct Relatives {
    /// By the owner's ID.
    sets: HashMap<String, Vec<Object>>,
    machines: HashMap<String, Vec<Object>>,
    /// By ID.
    clusters: HashMap<String, Object>,
}

impl Relatives {
    pub fn new(sets: Vec<Object>, machines: Vec<Object>, clusters: Vec<Object>) -> Self {
        let by_id = |cluster: Object| (group_id(Kind::Cluster, &cluster), cluster);
        Self {
            sets: by_owner(sets),
            machines: by_owner(machines),
            clusters: clusters.into_iter().map(by_id).collect(),
        }
    }

    pub fn family(&self, kind: Kind, object: Object, keys: &Keys) -> Family {
        let id = group_id(kind, &object);
        let sets = self.sets.get(&id).cloned().unwrap_or_default();
        let owners = sets.iter().map(|set| group_id(Kind::Set, set));
        let selector = selector(&object).unwrap_or_default();
        let mut machines: Vec<_> = (owners.chain([id.clone()]))
            .flat_map(|owner| self.machines.get(&owner).into_iter().flatten())
            .filter(|machine| selector.matches(machine.labels()))
            .cloned()
            .collect();
        machines.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
        let cluster = format!(
            "Cluster/{}/{}",
            namespace(&object),
            cluster_name(&object, keys)
        );
        Family {
            id,
            kind,
            object,
            sets,
            machines,
            cluster: self.clusters.get(&cluster).cloned(),
        }
    }
}

fn by_owner(objects: Vec<Object>) -> HashMap<String, Vec<Object>> {
    let mut owned = HashMap::<_, Vec<_>>::new();
    for object in objects {
        for owner in object.owner_references() {
            let id = format!("{}/{}/{}", owner.kind, namespace(&object), owner.name);
            owned.entry(id).or_default().push(object.clone());
        }
    }
    owned
}

/// One group, with every object that bears on it.
pub struct Family {
    pub id: String,
    pub kind: Kind,
    pub object: Object,
    pub machines: Vec<Object>,
    sets: Vec<Object>,
    cluster: Option<Object>,
}

impl Family {
    pub fn replicas(&self) -> Option<u32> {
        count(&self.object, "/spec/replicas")
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object.annotations().get(key).map(String::as_str)
    }

    /// The UIDs of the Machines for which the replicas have been lowered.
    pub fn counted(&self) -> HashSet<&str> {
        let uids = self.annotation(keys::COUNTED).unwrap_or_default();
        uids.split_terminator(',').collect()
    }

    pub fn cluster_is_paused(&self) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| {
            cluster.data["spec"]["paused"] == true
                || cluster.annotations().contains_key(keys::PAUSED)
        })
    }

    /// Whether a MachineSet other than the newest still has or wants Machines.
    pub fn is_rolling_out(&self) -> bool {
        let revision = |set: &Object| set.annotations().get(keys::REVISION)?.parse::<u64>().ok();
        let newest = self.sets.iter().filter_map(revision).max();
        let mut older = self.sets.iter().filter(|set| revision(set) < newest);
        older.any(|set| {
            count(set, "/spec/replicas") > Some(0) || count(set, "/status/replicas") > Some(0)
        })
    }

    /// Why a decrement would not take the Machine that it is meant for.
    pub fn obstacle(&self) -> Option<&'static str> {
        if self.cluster_is_paused() {
            return Some("its Cluster is paused");
        }
        self.is_rolling_out().then_some("it is being rolled out")
    }
}

pub fn uid(object: &DynamicObject) -> &str {
    object.metadata.uid.as_deref().unwrap_or_default()
}
