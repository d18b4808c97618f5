//! The writes. Each change to `spec.replicas` is conditional, and records itself.

use std::collections::HashSet;

use kube::ResourceExt;
use scalewright::{Change, Error, ErrorKind, Result, State};
use serde_json::json;
use tracing::warn;

use crate::{
    api::Management,
    keys::{self, Keys},
    members::Place,
    model::{Family, Kind, Object, is_deleting, uid},
};

/// Cluster API looks only for the delete annotation's presence. Its value tells our marks from
/// those that a person has made.
const OUR_MARK: &str = "scalewright:";

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Grow,
    Remove,
    Cancel,
}

/// A change, as judged by one read of the group.
pub struct Plan<'a> {
    replicas: u32,
    /// The Machines that those replicas no longer include, from this change or an earlier one.
    leaving: HashSet<&'a str>,
}

/// Checks the whole change, before anything is written. The kit's absolute target is not used:
/// somebody else may have scaled the group since the kit read it.
pub fn plan<'a>(
    action: Action,
    change: &Change,
    family: &'a Family,
    places: &[Place<'a>],
    max: Option<u32>,
) -> Result<Plan<'a>> {
    let refuse = |why: &str| {
        let message = format!("{} cannot be scaled: {why}", family.id);
        Err(Error::new(ErrorKind::Refused, message))
    };
    if let Some(obstacle) = family.obstacle()
        && (action != Action::Grow || family.cluster_is_paused())
    {
        return refuse(obstacle);
    }
    let Some(replicas) = family.replicas() else {
        return refuse("it has no `spec.replicas`");
    };
    let counted = family.counted();
    let uids = family.machines.iter().map(|machine| uid(machine));
    let mut leaving: HashSet<_> = uids.filter(|uid| counted.contains(uid)).collect();
    if action == Action::Grow {
        // With more replicas the pool would have no surplus, and would keep the drained Machine.
        if family.awaits_removal() {
            let message = format!("{} has yet to remove a drained Machine", family.id);
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        let replicas = replicas.saturating_add(change.count);
        return match max {
            Some(max) if replicas > max => {
                refuse(&format!("{replicas} would pass its maximum of {max}"))
            }
            _ => Ok(Plan { replicas, leaving }),
        };
    }

    let named: HashSet<_> = change.members.iter().collect();
    let (victims, others): (Vec<_>, Vec<_>) = (places.iter())
        .filter(|place| place.member.state != State::Deleting)
        .partition(|place| named.contains(&place.member.id));
    if victims.len() < named.len() {
        // The kit reads the group again, and decides anew.
        let message = format!("a Machine of {} has just changed its state", family.id);
        return Err(Error::new(ErrorKind::Unavailable, message));
    }
    for Place { member, machine } in &victims {
        let Some(machine) = machine else {
            return refuse(&format!(
                "{} has no Machine, so the cloud would choose the victim",
                member.id
            ));
        };
        if let Some(doubt) = family.doubt() {
            return refuse(&doubt);
        }
        if action == Action::Cancel && member.has_machine {
            return refuse(&format!("{} has got a machine in the meantime", member.id));
        }
        leaving.insert(uid(machine));
    }
    let replicas = replicas.saturating_sub(change.count);
    let with_machine = others.iter().filter(|place| place.member.has_machine);
    if action == Action::Cancel && with_machine.count() > replicas as usize {
        return refuse(&format!("it has more than {replicas} machines"));
    }
    Ok(Plan { replicas, leaving })
}

/// Carries out one change to one group.
pub struct Scaler<'a> {
    management: &'a Management,
    keys: &'a Keys,
    change: &'a Change,
    /// The Machines that this attempt has marked, and must unmark if it is refused.
    marked: Vec<Object>,
}

impl<'a> Scaler<'a> {
    pub fn new(management: &'a Management, keys: &'a Keys, change: &'a Change) -> Self {
        Self {
            management,
            keys,
            change,
            marked: Vec::new(),
        }
    }

    // ANCHOR: apply
    /// Returns false if the group has changed since it was read, and must be read again.
    pub async fn apply(&mut self, family: &Family, plan: &Plan<'_>) -> Result<bool> {
        // 1. Say which Machines are to go.
        self.mark(family, plan).await?;

        // 2. Lower the replicas, and in the same write record for which Machines.
        let mut counted = Vec::from_iter(plan.leaving.iter().copied());
        counted.sort_unstable();
        let patch = json!({
            "spec": {"replicas": plan.replicas},
            "metadata": {"annotations": {
                keys::COUNTED: (!counted.is_empty()).then(|| counted.join(",")),
                keys::LAST_CHANGE: self.change.token,
            }},
        });
        if !self.management.patch_unless_changed(family, patch).await? {
            return Ok(false);
        }

        // 3. See to it that they do go.
        self.delete(family, &plan.leaving).await?;
        Ok(true)
    }
    // ANCHOR_END: apply

    /// Marks the Machines that are leaving. It also clears the marks that a crash left on
    /// others, which would otherwise pick the next victim.
    async fn mark(&mut self, family: &Family, plan: &Plan<'_>) -> Result<()> {
        let key = &self.keys.delete_machine;
        let own_mark = format!("{OUR_MARK}{}", self.change.token);
        for machine in family
            .machines
            .iter()
            .filter(|machine| !is_deleting(machine))
        {
            let mark = machine.annotations().get(key);
            let is_ours = mark.is_some_and(|mark| mark.starts_with(OUR_MARK));
            if !plan.leaving.contains(uid(machine)) {
                if is_ours {
                    self.management.annotate(machine, key, None).await?;
                }
            // A mark with this change's token is an earlier attempt's, whose write may yet land.
            } else if mark.is_none() || (is_ours && mark != Some(&own_mark)) {
                if !family.counted().contains(uid(machine)) {
                    self.marked.push(machine.clone());
                }
                self.management
                    .annotate(machine, key, Some(&own_mark))
                    .await?;
            }
        }
        Ok(())
    }

    /// A MachineSet removes a marked Machine only while it has too many. If it is short of
    /// Machines, or grows again first, the drained Machine would stay for good.
    pub async fn delete(&self, family: &Family, uids: &HashSet<&str>) -> Result<()> {
        // A pool may have picked another Machine for the decrement, and would then lose two.
        if family.kind == Kind::Pool {
            return Ok(());
        }
        let is_due = |machine: &&Object| uids.contains(uid(machine)) && !is_deleting(machine);
        for machine in family.machines.iter().filter(is_due) {
            match self.management.delete(machine).await {
                Ok(_) => {}
                // The decrement is made. The kit repeats the change, which then only deletes.
                Err(error) if error.kind().is_retried() => {
                    return Err(error.with_kind(ErrorKind::OutcomeUnknown));
                }
                Err(error) => {
                    warn!(group = %family.id, "leaving a marked Machine to its controller: {error}")
                }
            }
        }
        Ok(())
    }

    /// Takes back this attempt's marks, once the decrement is known not to have been made.
    pub async fn unmark(&self) {
        for machine in &self.marked {
            let key = &self.keys.delete_machine;
            if let Err(error) = self.management.annotate(machine, key, None).await {
                warn!(group = %self.change.group, "a mark stays until the group's next change: {error}");
            }
        }
    }
}
