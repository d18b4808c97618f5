//! What happens with time: boots, deletions, and a group's launches, retries and repairs.

use std::time::Duration;

use serde_json::{Value, json};

use super::errors::Failure;
use super::group::{CREATING, DELETING, Member, NONE, RECREATING};
use super::instance::Instance;
use super::spec::Spec;
use super::switches::{LAUNCH_ERROR, QUEUED_MEMBERS, REPAIR_RENAMES, SPENT_QUOTA};
use super::{Gce, Key, catalog, quotas};
use crate::clock::{Time, rfc3339_pacific};
use crate::world::Context;
use crate::{Actor, State, faults};

/// How long after its operation is done a group begins the work.
const GROUP_DELAY: Duration = Duration::from_millis(100);
const RETRY_DELAY: Duration = Duration::from_secs(5);
const USUAL_DELETE_TIME: Duration = Duration::from_millis(500);
const ERRORS_KEPT: usize = 100;

/// Each carries the ID of its instance or member, and does nothing if that has been replaced.
pub enum Event {
    Status(Key, u64, &'static str),
    Vanish(Key, u64),
    Launch {
        group: String,
        name: String,
        id: u64,
    },
    Leave {
        group: String,
        name: String,
        id: u64,
    },
}

pub fn delete_time(context: &mut Context) -> Duration {
    context
        .switches
        .take_seconds(faults::DELETE_TIME)
        .unwrap_or(USUAL_DELETE_TIME)
}

impl Gce {
    pub(super) fn run_due_events(&mut self, context: &mut Context) {
        let now = context.now;
        while let Some(next) = self.events.first_entry().filter(|next| next.key().0 <= now) {
            // Each runs at its own time, so that what it plans falls due within the same jump.
            let ((at, _), event) = next.remove_entry();
            context.now = at;
            match event {
                Event::Status(key, id, status) => self.progress(&key, id, status),
                Event::Vanish(key, id) if self.instances.get(&key).is_some_and(|i| i.id == id) => {
                    self.lose(context, &key, Actor::Cloud)
                }
                Event::Vanish(..) => {}
                Event::Launch { group, name, id } => {
                    self.launch_member(context, group, name, id, now)
                }
                Event::Leave { group, name, id } => self.remove_member(&group, name, id, at),
            }
        }
        context.now = now;
    }

    pub(super) fn plan(&mut self, at: Time, event: Event) {
        let order = self.next_id();
        self.events.insert((at, order), event);
    }

    /// Why one more such instance cannot be launched now.
    pub(super) fn obstacle(
        &self,
        context: &mut Context,
        zone: &str,
        spec: &Spec,
    ) -> Option<Failure> {
        let switches = &mut context.switches;
        let existing = self
            .instances
            .values()
            .filter(|instance| !instance.doomed)
            .count();
        if let Some(limit) = faults::exceeded_quota(switches, existing + 1) {
            return Some(Failure::quota("INSTANCES", zone, limit));
        }
        let value = switches.peek(SPENT_QUOTA).and_then(Value::as_str);
        if let Some(quota) = value.and_then(|value| quotas::spent(value, zone, spec)) {
            let failure = Failure::quota(quota, zone, 0);
            switches.take(SPENT_QUOTA);
            return Some(failure);
        }
        let traits = [
            spec.machine_type.as_str(),
            zone,
            catalog::region_of(zone),
            if spec.is_spot() { "spot" } else { "on-demand" },
        ];
        if switches
            .take_if(faults::SOLD_OUT, |value| {
                faults::is_sold_out(value, &traits)
            })
            .is_some()
        {
            return Some(Failure::sold_out(zone, &spec.machine_type));
        }
        switches.take(LAUNCH_ERROR)?.as_str().map(Failure::other)
    }

    /// Returns when the instance will be running, if ever.
    pub(super) fn boot(&mut self, context: &mut Context, mut instance: Instance) -> Option<Time> {
        let (now, switches) = (context.now, &mut context.switches);
        let (key, id, boot_time) = (instance.key(), instance.id, faults::boot_time(switches));
        instance.status = "PROVISIONING";
        instance.listed_from += switches
            .take_seconds(faults::STALE_LIST)
            .unwrap_or_default();
        instance.readable_from += switches.take_seconds(faults::STALE_GET).unwrap_or_default();
        self.instances.insert(key.clone(), instance);
        self.plan(
            now + boot_time / 2,
            Event::Status(key.clone(), id, "STAGING"),
        );
        if switches.take_flag(faults::NEVER_BOOTS) {
            return None;
        }
        self.plan(now + boot_time, Event::Status(key, id, "RUNNING"));
        Some(now + boot_time)
    }

    /// Removes an instance. A group that still wants it makes another.
    pub(super) fn lose(&mut self, context: &mut Context, key: &Key, by: Actor) {
        let Some(name) = self
            .retire(key, by, context.now)
            .and_then(|instance| instance.group)
        else {
            return;
        };
        let Some(group) = self.groups.get_mut(&name) else {
            return;
        };
        let Some(member) = group
            .members
            .get_mut(&key.1)
            .filter(|member| member.action != DELETING)
        else {
            return;
        };
        if context.switches.take_flag(REPAIR_RENAMES) {
            group.members.remove(&key.1);
            let replacement = self.unused_name(key.0, &name);
            self.add_member(context, &name, replacement, Actor::Cloud, context.now);
        } else {
            (member.action, member.wanted_by) = (RECREATING, Actor::Cloud);
            member.wanted_at = context.now;
            let launch = Event::Launch {
                group: name,
                name: key.1.clone(),
                id: member.id,
            };
            self.plan(context.now + GROUP_DELAY, launch);
        }
    }

    pub(super) fn retire(&mut self, key: &Key, by: Actor, now: Time) -> Option<Instance> {
        let mut instance = self.instances.remove(key)?;
        instance.deletion.get_or_insert((by, now));
        if !instance.doomed {
            self.gone.push(crate::Machine {
                state: State::Gone,
                ..instance.record()
            });
        }
        Some(instance)
    }

    pub(super) fn add_member(
        &mut self,
        context: &mut Context,
        group: &str,
        name: String,
        by: Actor,
        from: Time,
    ) {
        let id = self.next_id();
        let Some(managed) = self.groups.get_mut(group) else {
            return;
        };
        // Only peeked at: the member's instance is what uses up one of the switch's times.
        let lag = context
            .switches
            .peek(faults::STALE_LIST)
            .and_then(|lag| crate::clock::from_seconds(lag.as_f64()?));
        let member = Member {
            id,
            action: CREATING,
            is_queued: context.switches.take_flag(QUEUED_MEMBERS),
            template_link: managed.template_link.clone(),
            listed_from: context.now + lag.unwrap_or_default(),
            last_failure: None,
            wanted_by: by,
            wanted_at: context.now,
        };
        managed.members.insert(name.clone(), member);
        self.plan(
            from + GROUP_DELAY,
            Event::Launch {
                group: group.into(),
                name,
                id,
            },
        );
    }

    pub(super) fn delete_member(
        &mut self,
        context: &mut Context,
        group: &str,
        name: String,
        by: Actor,
        from: Time,
    ) {
        let Some(managed) = self.groups.get_mut(group) else {
            return;
        };
        let Some(member) = managed
            .members
            .get_mut(&name)
            .filter(|member| member.action != DELETING)
        else {
            return;
        };
        member.action = DELETING;
        if let Some(instance) = self.instances.get_mut(&(managed.zone, name.clone())) {
            instance.begin_deletion(by, context.now);
        }
        let leave = Event::Leave {
            group: group.into(),
            name,
            id: member.id,
        };
        self.plan(from + delete_time(context), leave);
    }

    /// Shrinking takes the oldest members first, so a running one goes before one that is starting.
    pub(super) fn set_target(
        &mut self,
        context: &mut Context,
        group: &str,
        size: usize,
        by: Actor,
        from: Time,
    ) {
        let Some(managed) = self.groups.get(group) else {
            return;
        };
        let staying = managed
            .members
            .iter()
            .filter(|(_, member)| member.action != DELETING);
        let mut staying: Vec<_> = staying
            .map(|(name, member)| (member.id, name.clone()))
            .collect();
        staying.sort();
        let (zone, target) = (managed.zone, staying.len());
        for _ in target..size {
            let name = self.unused_name(zone, group);
            self.add_member(context, group, name, by, from);
        }
        for (_, name) in staying.into_iter().take(target.saturating_sub(size)) {
            self.delete_member(context, group, name, by, from);
        }
    }

    pub(super) fn is_taken(&self, zone: &'static str, name: &str) -> bool {
        self.instances.contains_key(&(zone, name.to_owned()))
            || self
                .groups
                .values()
                .any(|group| group.zone == zone && group.members.contains_key(name))
    }

    pub(super) fn unused_name(&self, zone: &'static str, base: &str) -> String {
        loop {
            let suffix: String = (0..4).map(|_| fastrand::digit(36)).collect();
            let name = format!("{base}-{suffix}");
            if !self.is_taken(zone, &name) {
                return name;
            }
        }
    }

    fn progress(&mut self, key: &Key, id: u64, status: &'static str) {
        let is_starting =
            |i: &&mut Instance| i.id == id && matches!(i.status, "PROVISIONING" | "STAGING");
        let Some(instance) = self.instances.get_mut(key).filter(is_starting) else {
            return;
        };
        instance.status = status;
        let member = instance
            .group
            .as_ref()
            .and_then(|group| self.groups.get_mut(group)?.members.get_mut(&key.1));
        if let Some(member) = member.filter(|_| status == "RUNNING") {
            member.action = NONE;
        }
    }

    fn launch_member(
        &mut self,
        context: &mut Context,
        group: String,
        name: String,
        id: u64,
        jump_ends: Time,
    ) {
        let Some(managed) = self.groups.get(&group) else {
            return;
        };
        if !managed
            .members
            .get(&name)
            .is_some_and(|member| member.id == id && member.action != DELETING)
        {
            return;
        }
        let (zone, spec) = (managed.zone, managed.spec.clone());
        let failure = self.obstacle(context, zone, &spec);
        let new_id = self.next_id();
        let Some(managed) = self.groups.get_mut(&group) else {
            return;
        };
        let instance_link = managed.instance_link(&name);
        let Some(member) = managed.members.get_mut(&name) else {
            return;
        };
        member.template_link.clone_from(&managed.template_link);
        member.last_failure.clone_from(&failure);
        let Some(failure) = failure else {
            member.is_queued = false;
            let usual = Instance::running(new_id, (zone, name), spec, context.now);
            let instance = Instance {
                group: Some(group),
                created_by: member.wanted_by,
                ordered_at: member.wanted_at,
                ..usual
            };
            self.boot(context, instance);
            return;
        };
        let entry = json!({
            "error": { "code": failure.code, "message": failure.message },
            "instanceActionDetails": { "action": member.action, "instance": instance_link },
            "timestamp": rfc3339_pacific(context.now),
        });
        managed.errors.insert(new_id, entry);
        if managed.errors.len() > ERRORS_KEPT {
            managed.errors.pop_first();
        }
        // Retries thin out across a long jump of the clock, which would otherwise take as long to compute.
        let delay = RETRY_DELAY.max((jump_ends - context.now) / 2);
        self.plan(context.now + delay, Event::Launch { group, name, id });
    }

    fn remove_member(&mut self, group: &str, name: String, id: u64, now: Time) {
        let Some(managed) = self.groups.get_mut(group) else {
            return;
        };
        if managed
            .members
            .get(&name)
            .is_some_and(|member| member.id == id)
        {
            managed.members.remove(&name);
            let key = (managed.zone, name);
            self.retire(&key, Actor::Cloud, now);
        }
    }
}
