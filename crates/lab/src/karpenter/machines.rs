//! Turns the provider's List into Nodes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::join_all;
use kube::{Client, ResourceExt};
use scalewright_client::text::printable;
use scalewright_proto::karpenter::machine::State as Phase;
use scalewright_proto::karpenter::{ListResponse, Machine};
use scalewright_proto::kubernetes::{Node, Quantity, Taint};
use serde_json::Value;
use tokio::time::sleep;

use super::Seen;
use super::objects::Kind;
use super::provider::require_whole;
use crate::Provider;
use crate::kubelets::Nodes;
use crate::state::{Shared, TICK};
use crate::timeline::{Event, MachineState};

/// Each List may cost a provider several requests to its cloud, whose rate limit the launches need.
const BUSY_PAUSE: Duration = Duration::from_secs(2);
const IDLE_PAUSE: Duration = Duration::from_secs(20);

/// Keeps one Node for each machine that the provider has listed as running and still lists.
pub async fn follow_provider(provider: Provider, client: Client, shared: Arc<Shared>) {
    let mut nodes = Nodes::new(client.clone(), shared.clone());
    let mut listed_at: Option<Instant> = None;
    loop {
        if listed_at.is_none_or(|at| at.elapsed() >= pause(&shared.state.lock().karpenter)) {
            let mut lists = Vec::new();
            for (class, list) in list_accounts(&provider, &shared).await {
                let outcome = list.and_then(|list| {
                    let is_whole = require_whole(&list);
                    lists.push(list);
                    is_whole
                });
                shared.report(&format!("list the machines of class {class}"), outcome);
            }
            listed_at = Some(Instant::now());
            let machines = take_in(lists, &shared);
            if halt_on_strangers(&shared) {
                return;
            }
            match_machines(&machines, &mut nodes, &client, &shared).await;
        }
        shared.report("renew the Nodes' leases", nodes.renew_leases().await);
        sleep(TICK).await;
    }
}

fn pause(seen: &Seen) -> Duration {
    let is_changing = |machine| {
        matches!(
            state_of(machine),
            MachineState::Creating | MachineState::Deleting
        )
    };
    let was_written = seen
        .written_at
        .is_some_and(|at| at.elapsed() < IDLE_PAUSE / 2);
    if was_written || !seen.is_settled() || seen.machines().any(is_changing) {
        BUSY_PAUSE
    } else {
        IDLE_PAUSE
    }
}

async fn match_machines(
    machines: &BTreeMap<String, Machine>,
    nodes: &mut Nodes,
    client: &Client,
    shared: &Shared,
) {
    let listed = machines.keys().collect();
    shared.report("remove a Node", nodes.remove_unlisted(&listed).await);
    for (id, machine) in machines {
        if state_of(machine) == MachineState::Running && nodes.owes(id) {
            let join = async { nodes.join(id, node(machine, client, shared).await?).await };
            shared.report(&format!("make a Node for {id}"), join.await);
        }
    }
}

/// A line for each machine that the provider has now.
pub async fn leftovers(provider: &Provider, shared: &Shared) -> Result<Vec<String>> {
    let lists = list_accounts(provider, shared).await;
    let lists = lists
        .into_iter()
        .map(|(class, list)| {
            let whole = list.and_then(|list| require_whole(&list).map(|()| list));
            whole.with_context(|| format!("class {class}"))
        })
        .collect::<Result<_>>()?;
    Ok(take_in(lists, shared).values().map(describe).collect())
}

pub fn describe(machine: &Machine) -> String {
    let state = format!("{:?}", state_of(machine)).to_lowercase();
    let (id, class) = (&machine.provider_id, &machine.class_name);
    printable(&format!("{id} of class {class} ({state})"))
}

pub fn state_of(machine: &Machine) -> MachineState {
    match machine.state() {
        Phase::Creating => MachineState::Creating,
        Phase::Stopped => MachineState::Stopped,
        Phase::Deleting => MachineState::Deleting,
        Phase::Failed => MachineState::Failed,
        _ => MachineState::Running,
    }
}

async fn list_accounts(
    provider: &Provider,
    shared: &Shared,
) -> Vec<(String, Result<ListResponse>)> {
    let classes = shared.state.lock().karpenter.accounts();
    let list = async |class| {
        let machines = provider.machines(&class).await;
        (class.name, machines)
    };
    join_all(classes.into_iter().map(list)).await
}

/// Records what has changed, and gives every machine that is thought to exist.
pub(super) fn take_in(lists: Vec<ListResponse>, shared: &Shared) -> BTreeMap<String, Machine> {
    let before = shared.state.lock().karpenter.machines.clone();
    let now = merge(&before, lists);
    let record = |machine: &Machine, state| {
        shared.recorder.record(Event::Machine {
            group: machine.class_name.clone(),
            id: machine.provider_id.clone(),
            state,
            error: (machine.failure.as_ref())
                .filter(|_| state == MachineState::Failed)
                .map(|it| format!("{}: {}", it.reason, it.message)),
        });
    };
    for (id, machine) in &before {
        if !now.contains_key(id) {
            record(machine, MachineState::Gone);
        }
    }
    for (id, machine) in &now {
        if before.get(id).map(state_of) != Some(state_of(machine)) {
            record(machine, state_of(machine));
        }
    }
    shared.state.lock().karpenter.machines.clone_from(&now);
    now
}

/// A machine is gone only when the account that it was last seen in is listed whole without it.
fn merge(
    before: &BTreeMap<String, Machine>,
    lists: Vec<ListResponse>,
) -> BTreeMap<String, Machine> {
    let mut now = before.clone();
    for whole in lists.iter().filter(|list| list.gap.is_empty()) {
        now.retain(|_, machine| machine.account != whole.account);
    }
    for list in lists {
        for mut machine in list.machines {
            machine.account.clone_from(&list.account);
            now.insert(machine.provider_id.clone(), machine);
        }
    }
    now
}

fn halt_on_strangers(shared: &Shared) -> bool {
    let mut state = shared.state.lock();
    let seen = &state.karpenter;
    let found = seen
        .machines()
        .find(|machine| !seen.has_launched(&machine.claim_uid));
    let Some(machine) = found.map(describe) else {
        return false;
    };
    state.halted = Some(foreign_machine_message(&machine));
    true
}

/// Why the lab stops at that machine.
pub fn foreign_machine_message(machine: &str) -> String {
    format!(
        "the provider lists {machine}, but its claim_uid is not that of any Create in this lab. \
         The lab has stopped, so that Karpenter does not delete it"
    )
}

/// What the machine's kubelet would register.
async fn node(machine: &Machine, client: &Client, shared: &Shared) -> Result<Node> {
    let mut node = Node::default();
    let (mut capacity, mut allocatable) = (machine.capacity.clone(), machine.allocatable.clone());
    // Only Create must give these, and Karpenter stores what it gave.
    if allocatable.is_empty() {
        let claims = Kind::NodeClaim.list(client).await?;
        let claim = claims
            .iter()
            .find(|claim| claim.uid().as_ref() == Some(&machine.claim_uid));
        let status = claim.map_or(&Value::Null, |claim| &claim.data["status"]);
        let read = |field: &str| serde_json::from_value(status[field].clone());
        (capacity, allocatable) = read("capacity")
            .ok()
            .zip(read("allocatable").ok())
            .context("neither List nor its claim gives its resources")?;
    }
    let amounts = |resources: BTreeMap<String, String>| {
        let amount = |(name, string)| (name, Quantity { string });
        resources.into_iter().map(amount).collect()
    };
    let status = node.status.get_or_insert_default();
    (status.capacity, status.allocatable) = (amounts(capacity), amounts(allocatable));

    let state = shared.state.lock();
    let claim = state.karpenter.launches.get(&machine.claim_uid);
    let asked = claim.into_iter().flat_map(|claim| &claim.taints);
    let asked = asked.map(|taint| (&*taint.key, &*taint.value, &*taint.effect));
    let taints = &mut node.spec.get_or_insert_default().taints;
    for (key, value, effect) in asked.chain([("karpenter.sh/unregistered", "", "NoExecute")]) {
        let [key, value, effect] = [key, value, effect].map(String::from);
        let taint = Taint { key, value, effect };
        if !taints.contains(&taint) {
            taints.push(taint);
        }
    }
    let asked = claim.into_iter().flat_map(|claim| claim.labels.clone());
    node.metadata.get_or_insert_default().labels = asked.chain(machine.labels.clone()).collect();
    Ok(node)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(account: &str, ids: &[&str]) -> ListResponse {
        let machine = |id: &&str| Machine {
            provider_id: id.to_string(),
            ..Default::default()
        };
        ListResponse {
            account: account.to_owned(),
            machines: ids.iter().map(machine).collect(),
            ..Default::default()
        }
    }

    #[test]
    fn the_provider_is_asked_often_only_while_something_changes() {
        let mut seen = Seen {
            machines: merge(&BTreeMap::new(), vec![list("a", &["1"])]),
            ..Default::default()
        };
        assert_eq!(pause(&seen), IDLE_PAUSE);
        seen.machines
            .get_mut("1")
            .unwrap()
            .set_state(Phase::Creating);
        assert_eq!(pause(&seen), BUSY_PAUSE);
    }

    #[test]
    fn a_list_with_a_gap_adds_machines_and_removes_none() {
        let before = merge(&BTreeMap::new(), vec![list("a", &["1"])]);
        let partial = ListResponse {
            gap: "zone-a is down".to_owned(),
            ..list("a", &["2"])
        };
        assert!(crate::karpenter::may_pass(
            &require_whole(&partial).unwrap_err()
        ));
        let now = merge(&before, vec![partial]);
        assert_eq!(now.into_keys().collect::<Vec<_>>(), ["1", "2"]);
    }

    #[test]
    fn only_its_own_account_can_say_that_a_machine_is_gone() {
        let both = merge(&BTreeMap::new(), vec![list("a", &["1"]), list("b", &["2"])]);
        let ids = |lists| merge(&both, lists).into_keys().collect::<Vec<_>>();
        assert_eq!(ids(vec![]), ["1", "2"]);
        assert_eq!(ids(vec![list("c", &[])]), ["1", "2"]);
        assert_eq!(ids(vec![list("a", &["1"]), list("a", &[])]), ["1", "2"]);
        assert_eq!(ids(vec![list("a", &[])]), ["2"]);

        let renamed = merge(&both, vec![list("c", &["1"])]);
        assert!(!merge(&renamed, vec![list("c", &[])]).contains_key("1"));
    }
}
