//! Cluster Autoscaler's side of the clean-up.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use scalewright_proto::externalgrpc::ExternalGrpcNode;

use super::Round;
use crate::provider::{Group, Machine};
use crate::state::Shared;
use crate::timeline::MachineState;
use crate::{Lab, kubelets};

/// Which of a group's instances came from the lab's increases. The protocol does not say, so an
/// instance counts only if it was listed while those increases explained the whole group.
#[derive(Clone, Default)]
pub struct Growth {
    asked: usize,
    /// Every machine that has run. A placeholder's ID may yet change, so those are not kept.
    ran: BTreeSet<String>,
    own: BTreeSet<String>,
}

impl Growth {
    pub fn ask(&mut self, delta: i32) {
        self.asked = self.asked.saturating_add(delta.try_into().unwrap_or(0));
    }

    fn observe(&mut self, group: &Group) {
        let running = group.live().filter(|it| it.state == MachineState::Running);
        self.ran.extend(running.map(|it| it.id.clone()));
        if self.explains(group) {
            let ids = group.machines.iter().map(|it| it.id.clone());
            self.own.extend(ids);
        }
    }

    fn explains(&self, group: &Group) -> bool {
        let coming = group.live().filter(|it| !self.ran.contains(&it.id));
        self.ran.len() + coming.count() + group.unfulfilled() <= self.asked
    }
}

pub fn take_stock(groups: &[Group], shared: &Shared) {
    let mut state = shared.state.lock();
    for group in groups {
        if let Some(growth) = state.grown.get_mut(&group.id) {
            growth.observe(group);
        }
    }
}

impl Lab {
    /// Undoes what it can of the lab's increases. `accepted` has the deletions that were taken:
    /// a repeat could cost a faulty provider some other machine.
    pub(super) async fn shrink_groups(
        &self,
        nodes: &[Node],
        accepted: &mut BTreeSet<String>,
    ) -> Round {
        let mut round = Round::default();
        // The list is worth having even if it cannot be made fresh.
        self.provider.refresh().await.ok();
        let Some(groups) = round.note(self.provider.list().await) else {
            return round;
        };
        take_stock(&groups, &self.shared);
        let before = std::mem::replace(&mut self.shared.state.lock().groups, groups.clone());
        for event in kubelets::changes(&before, &groups) {
            self.shared.recorder.record(event);
        }
        let grown = self.shared.state.lock().grown.clone();
        for group in &groups {
            let Some(growth) = grown.get(&group.id) else {
                continue;
            };
            let mut outcomes = Vec::new();
            if growth.explains(group) && group.unfulfilled() > 0 {
                outcomes.push(self.provider.cancel(&group.id, group.unfulfilled()).await);
            }
            for machine in group
                .machines
                .iter()
                .filter(|it| growth.own.contains(&it.id))
            {
                if machine.state == MachineState::Deleting || accepted.contains(&machine.id) {
                    round.has_machines = true;
                    continue;
                }
                let outcome = self.delete_instance(group, machine, nodes).await;
                accepted.extend(outcome.is_ok().then(|| machine.id.clone()));
                outcomes.push(outcome);
            }
            // A provider may keep a group at its minimum, and asking again would not change that.
            outcomes.retain(|outcome| outcome.is_ok() || group.target > group.min);
            for outcome in outcomes {
                round.has_machines = true;
                round.note(outcome);
            }
        }
        round
    }

    /// Names it as a scale-down does, and failing that as the autoscaler names an instance with no
    /// Node. That comes second because a provider may count it as a failure to join.
    async fn delete_instance(
        &self,
        group: &Group,
        machine: &Machine,
        nodes: &[Node],
    ) -> Result<()> {
        let mut named = ExternalGrpcNode {
            provider_id: machine.id.clone(),
            name: machine.id.clone(),
            ..Default::default()
        };
        let mut stand_in = named.clone();
        let is_its = |node: &&Node| {
            let id = node.spec.as_ref().and_then(|it| it.provider_id.as_ref());
            id == Some(&machine.id)
        };
        if let Some(node) = nodes.iter().find(is_its) {
            (named.name, named.labels) = (node.name_any(), node.labels().clone());
        }
        let reason = match machine.state {
            MachineState::Failed => "create-error",
            _ if self.provider.delete(&group.id, named).await.is_ok() => return Ok(()),
            _ => "unregistered",
        };
        let annotation = "k8s.io/cluster-autoscaler/fake-node-reason";
        stand_in
            .annotations
            .insert(annotation.into(), reason.into());
        self.provider.delete(&group.id, stand_in).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lower case is a placeholder, and upper case a running machine.
    fn group(ids: &str) -> Group {
        let machine = |id: char| Machine {
            id: id.into(),
            state: match id {
                'a'..='z' => MachineState::Creating,
                _ => MachineState::Running,
            },
            error: None,
        };
        Group {
            id: "web".into(),
            min: 0,
            max: 9,
            target: ids.len().try_into().unwrap(),
            machines: ids.chars().map(machine).collect(),
        }
    }

    #[test]
    fn an_instance_is_the_labs_only_if_its_increases_explain_it() {
        for (looks, own) in [
            ("ab Ab AB", "ABab"),
            ("AB ABc ABC", "AB"),
            ("AB A Ac AC", "AB"),
            ("ab abc ABC", "ab"),
        ] {
            let mut growth = Growth::default();
            growth.ask(2);
            looks.split(' ').for_each(|ids| growth.observe(&group(ids)));
            assert_eq!(String::from_iter(growth.own), own, "{looks}");
        }
    }
}
