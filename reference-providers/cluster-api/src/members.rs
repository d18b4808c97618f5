//! The instance that each Machine is.

use std::collections::{BTreeMap, HashMap};

use kube::ResourceExt;
use scalewright::{Error, ErrorKind, Member, State};

use crate::{
    keys::Keys,
    model::{Family, Kind, Object, is_deleting, namespace, text, uid},
};

/// A member, and the Machine by which it can be removed.
pub struct Place<'a> {
    pub member: Member,
    pub machine: Option<&'a Object>,
}

/// The provider IDs of joined Machines that do not state theirs, by the Machine's UID.
pub type NodeIds = HashMap<String, String>;

pub fn provider_id(machine: &Object) -> Option<&str> {
    text(machine, "/spec/providerID")
}

pub fn node_name(machine: &Object) -> Option<&str> {
    text(machine, "/status/nodeRef/name")
}

pub fn places<'a>(family: &'a Family, node_ids: &NodeIds) -> Vec<Place<'a>> {
    let mut places = match family.kind {
        Kind::Pool => pool_places(family),
        _ => (family.machines.iter())
            .map(|machine| {
                let from_node = || node_ids.get(uid(machine)).map(String::as_str);
                Place {
                    member: member(machine, provider_id(machine).or_else(from_node)),
                    machine: Some(machine),
                }
            })
            .collect(),
    };
    // The replicas no longer include these, whether or not their deletion has begun.
    let mut counted = family.counted();
    for machine in family.passed_over() {
        counted.remove(uid(machine));
    }
    for Place { member, machine } in &mut places {
        if machine.is_some_and(|machine| is_deleting(machine) || counted.contains(uid(machine))) {
            member.state = State::Deleting;
        }
    }
    places
}

// ANCHOR: member
fn member(machine: &Object, provider_id: Option<&str>) -> Member {
    let [pending, failed, deleting] = ["pending", "failed", "deleting"]
        .map(|state| placeholder(state, namespace(machine), &machine.name_any()));
    let joined = node_name(machine).is_some();
    // Once a Node may have pods, a message alone is not enough: some of them pass.
    let failure = failure(machine).filter(|_| {
        !joined || is_deleting(machine) || text(machine, "/status/phase") == Some("Failed")
    });

    let (id, state) = match failure {
        Some(_) if is_deleting(machine) => (&*failed, State::Deleting),
        Some(_) if joined => (&*failed, State::Stopped),
        Some(error) => (&*failed, State::Failed(error)),
        None if is_deleting(machine) => (&*deleting, State::Deleting),
        None if !joined => (&*pending, State::Creating),
        // An empty ID is counted but not listed. A made-up one would get a healthy Node deleted.
        None => (provider_id.unwrap_or_default(), State::Running),
    };
    let mut member = if joined || provider_id.is_some() {
        Member::with_machine(id, state)
    } else {
        Member::without_machine(id, state)
    };
    member.aliases = vec![pending, failed, deleting];
    member.aliases.extend(provider_id.map(str::to_owned));
    member
}
// ANCHOR_END: member

/// v1beta2 has moved both fields. Infrastructure providers that follow v1beta1 still fill them in.
fn failure(machine: &Object) -> Option<Error> {
    let [reason, message] = ["failureReason", "failureMessage"].map(|field| {
        let mut places = ["/status", "/status/deprecated/v1beta1"].into_iter();
        places.find_map(|place| text(machine, &format!("{place}/{field}")))
    });
    let kind = match reason {
        Some("InsufficientResources") => ErrorKind::OutOfStock,
        Some("InvalidConfiguration") => ErrorKind::Invalid,
        _ => ErrorKind::Other,
    };
    let words = Vec::from_iter(reason.into_iter().chain(message));
    (!words.is_empty()).then(|| Error::new(kind, words.join(": ")))
}

fn pool_places(family: &Family) -> Vec<Place<'_>> {
    let machines: HashMap<_, _> = (family.machines.iter())
        .filter_map(|machine| Some((provider_id(machine)?, machine)))
        .collect();
    let ids = family.pool_ids().into_iter();
    ids.map(|id| {
        let machine = machines.get(id).copied();
        let mut member = Member::with_machine(id, State::Running);
        let alias =
            |machine: &Object| placeholder("pending", namespace(machine), &machine.name_any());
        member.aliases.extend(machine.map(alias));
        Place { member, machine }
    })
    .collect()
}

/// An alias of the Machine that Cluster API has named on a Node.
pub fn alias_on_node(annotations: &BTreeMap<String, String>, keys: &Keys) -> Option<String> {
    let namespace = annotations.get(&keys.node_namespace)?;
    Some(placeholder(
        "pending",
        namespace,
        annotations.get(&keys.node_machine)?,
    ))
}

fn placeholder(state: &str, namespace: &str, name: &str) -> String {
    format!("{state}-machine-{namespace}_{name}")
}
