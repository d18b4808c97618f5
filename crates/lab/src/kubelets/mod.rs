//! Plays the kubelets, and the cloud controller manager that removes a dead machine's Node.

mod nodes;
pub mod pods;

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use tokio::time::sleep;

pub use self::nodes::Nodes;
use crate::provider::{Group, Machine};
use crate::state::{Shared, TICK};
use crate::timeline::{Event, MachineState};
use crate::{Provider, clean_up};

/// Keeps one Node for each machine that the provider has listed as running and still lists.
pub async fn follow_provider(provider: Provider, client: kube::Client, shared: Arc<Shared>) {
    let mut nodes = Nodes::new(client, shared.clone());
    let mut before = Vec::new();
    loop {
        // A provider that does not answer has lost no machine, so its Nodes stay as they are.
        if let Some(groups) = shared.report("list the provider's machines", provider.list().await) {
            for event in changes(&before, &groups) {
                shared.recorder.record(event);
            }
            clean_up::take_stock(&groups, &shared);
            if halt_on_strangers(&groups, &shared) {
                return;
            }
            shared.state.lock().groups.clone_from(&groups);
            match_machines(&groups, &mut nodes, &provider, &shared).await;
            before = groups;
        }
        shared.report("renew the Nodes' leases", nodes.renew_leases().await);
        sleep(TICK).await;
    }
}

async fn match_machines(groups: &[Group], nodes: &mut Nodes, provider: &Provider, shared: &Shared) {
    let machines = groups.iter().flat_map(|group| &group.machines);
    let listed = machines.map(|machine| &machine.id).collect();
    shared.report("remove a Node", nodes.remove_unlisted(&listed).await);
    for group in groups {
        let joined = add_running(group, nodes, provider).await;
        shared.report(&format!("make Nodes for group {}", group.id), joined);
    }
}

async fn add_running(group: &Group, nodes: &mut Nodes, provider: &Provider) -> anyhow::Result<()> {
    for machine in &group.machines {
        if machine.state == MachineState::Running && nodes.owes(&machine.id) {
            let template = provider.template(&group.id).await?;
            nodes.join(&machine.id, template).await?;
        }
    }
    Ok(())
}

/// A provider whose list was late, or that somebody else drives too, can turn out not to be empty.
fn halt_on_strangers(groups: &[Group], shared: &Shared) -> bool {
    let mut state = shared.state.lock();
    let unexplained = groups
        .iter()
        .find(|group| !group.is_empty() && !state.grown.contains_key(&group.id));
    if let Some(group) = unexplained {
        state.halted = Some(format!(
            "{}, but the lab never grew it. The lab has stopped, so that the autoscaler deletes nothing there",
            group.summary()
        ));
    }
    unexplained.is_some()
}

pub fn changes(before: &[Group], now: &[Group]) -> Vec<Event> {
    let mut events = Vec::new();
    let sizes = |group: &Group| (group.target, group.min, group.max);
    for group in now {
        if !before
            .iter()
            .any(|old| old.id == group.id && sizes(old) == sizes(group))
        {
            let (target, min, max) = sizes(group);
            events.push(Event::Group {
                group: group.id.clone(),
                target,
                min,
                max,
            });
        }
    }
    let (before, now) = (machines(before), machines(now));
    let event = |(group, id): (&str, &str), state, error| Event::Machine {
        group: group.to_owned(),
        id: id.to_owned(),
        state,
        error,
    };
    for key in before.keys().filter(|key| !now.contains_key(key)) {
        events.push(event(*key, MachineState::Gone, None));
    }
    for (key, machine) in now
        .iter()
        .filter(|(key, machine)| before.get(key) != Some(machine))
    {
        events.push(event(*key, machine.state, machine.error.clone()));
    }
    events
}

/// By group and instance ID.
fn machines(groups: &[Group]) -> BTreeMap<(&str, &str), &Machine> {
    let members = groups
        .iter()
        .flat_map(|group| group.machines.iter().map(move |machine| (group, machine)));
    members
        .map(|(group, machine)| ((&*group.id, &*machine.id), machine))
        .collect()
}

fn now() -> Time {
    Time(Timestamp::now())
}

/// Something that was deleted meanwhile needs no more care.
pub fn unless_gone<T>(outcome: kube::Result<T>) -> kube::Result<()> {
    match outcome {
        Err(kube::Error::Api(status)) if status.code == 404 || status.code == 409 => Ok(()),
        other => other.map(drop),
    }
}
