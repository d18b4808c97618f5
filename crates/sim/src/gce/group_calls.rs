//! The `instanceGroupManagers` calls.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use super::group::{DELETING, ManagedGroup, Member};
use super::operation::Plan;
use super::paging::{self, Page};
use super::switches::PAGINATED;
use super::{Gce, errors, ok, spec};
use crate::Actor;
use crate::http::{Answer, Reply};
use crate::world::{Call, Context};

const MOST_PER_REQUEST: usize = 1000;

#[derive(Deserialize)]
struct CreateInstances {
    instances: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeleteInstances {
    instances: Vec<String>,
    #[serde(default)]
    skip_instances_on_validation_error: bool,
}

impl Gce {
    pub(super) fn get_group(&self, context: &Context, call: &Call, zone: &str) -> Answer {
        let group = self.group(call, zone)?;
        Ok(ok(group.json(is_paginated(context, group))))
    }

    pub(super) fn list_groups(&self, context: &mut Context, call: &Call, zone: &str) -> Answer {
        let all_paginated = context.switches.peek(PAGINATED).is_some();
        let entries = self
            .groups
            .values()
            .filter(|group| group.zone == zone)
            .map(|group| (group.name.clone(), group.id, group));
        Ok(
            paging::page(context, call, entries, |group| group.json(all_paginated))?
                .into_list("compute#instanceGroupManagerList"),
        )
    }

    pub(super) fn list_members(
        &self,
        context: &mut Context,
        call: &Call,
        zone: &'static str,
    ) -> Answer {
        let (group, now) = (self.group(call, zone)?, context.now);
        let listed = group
            .members
            .iter()
            .filter(|(_, member)| member.listed_from <= now);
        let render = |(name, member): &(&String, &Member)| {
            group.member_json(name, member, self.instances.get(&(zone, name.to_string())))
        };
        let page = if context.switches.take_flag(PAGINATED) || group.is_paginated() {
            paging::page(
                context,
                call,
                listed.map(|entry| (entry.0.clone(), entry.1.id, entry)),
                render,
            )?
        } else if context.fails_page(call, 1) {
            return Err(errors::refuse(crate::world::Refusal::Internal));
        } else {
            let filter = paging::filter(call)?;
            Page {
                items: listed
                    .map(|entry| render(&entry))
                    .filter(|item| filter.matches(item))
                    .collect(),
                next: None,
            }
        };
        Ok(page.into_reply(json!({}), "managedInstances"))
    }

    pub(super) fn list_errors(&self, context: &mut Context, call: &Call, zone: &str) -> Answer {
        let entries = self
            .group(call, zone)?
            .errors
            .iter()
            .map(|(id, entry)| (id.to_string(), *id, entry));
        Ok(
            paging::page(context, call, entries, |entry| (*entry).clone())?
                .into_reply(json!({}), "items"),
        )
    }

    pub(super) fn resize(&mut self, context: &mut Context, call: &Call, zone: &str) -> Answer {
        let group = self.group(call, zone)?;
        let size = call
            .request
            .param("size")
            .and_then(|size| size.parse().ok());
        let size = size.ok_or_else(|| {
            errors::invalid("The parameter 'size' must be a whole number from 0.")
        })?;
        check_size(context, group, size).map_err(errors::invalid)?;
        let (plan, done_at) = Plan::brief(context, call, group.path(), group.id);
        if plan.failure.is_none() {
            self.set_target(context, call.segment(2), size, Actor::Api, done_at);
        }
        Ok(self.operations.start(context, call, plan))
    }

    pub(super) fn create_members(
        &mut self,
        context: &mut Context,
        call: &Call,
        zone: &'static str,
    ) -> Answer {
        let group = self.group(call, zone)?;
        let CreateInstances { instances } = errors::parse_body(call)?;
        check_batch(instances.len())?;
        check_size(context, group, group.target() + instances.len()).map_err(errors::invalid)?;
        let mut seen = BTreeSet::new();
        for Named { name } in &instances {
            spec::check_name(name).map_err(errors::invalid)?;
            if self.is_taken(zone, name) || !seen.insert(name) {
                return Err(errors::already_exists(zone, name));
            }
        }
        let (plan, done_at) = Plan::brief(context, call, group.path(), group.id);
        if plan.failure.is_none() {
            for Named { name } in instances {
                self.add_member(context, call.segment(2), name, Actor::Api, done_at);
            }
        }
        Ok(self.operations.start(context, call, plan))
    }

    pub(super) fn delete_members(
        &mut self,
        context: &mut Context,
        call: &Call,
        zone: &str,
    ) -> Answer {
        let group = self.group(call, zone)?;
        let body: DeleteInstances = errors::parse_body(call)?;
        check_batch(body.instances.len())?;
        let by_url = body.instances.iter().any(|entry| entry.contains('/'));
        let mut names = Vec::new();
        for url in &body.instances {
            let name = if by_url {
                spec::name_in(url, zone, "instances").map_err(errors::invalid)?
            } else {
                url
            };
            let member = group.members.get(name);
            if member.is_some_and(|it| it.action != DELETING && !(by_url && it.is_queued)) {
                names.push(name.to_owned());
            } else if !body.skip_instances_on_validation_error {
                return Err(errors::invalid(format!(
                    "'{url}' is not a member of the group, or is already being deleted."
                )));
            }
        }
        let (plan, done_at) = Plan::brief(context, call, group.path(), group.id);
        if plan.failure.is_none() {
            for name in names {
                self.delete_member(context, call.segment(2), name, Actor::Api, done_at);
            }
        }
        Ok(self.operations.start(context, call, plan))
    }

    fn group(&self, call: &Call, zone: &str) -> Result<&ManagedGroup, Reply> {
        self.groups
            .get(call.segment(2))
            .filter(|group| group.zone == zone)
            .ok_or_else(|| errors::not_found(call))
    }
}

pub fn check_size(context: &Context, group: &ManagedGroup, size: usize) -> Result<(), String> {
    let most = if is_paginated(context, group) {
        2000
    } else {
        1000
    };
    if size > most {
        Err(format!(
            "The group '{}' holds at most {most} instances.",
            group.name
        ))
    } else {
        Ok(())
    }
}

fn is_paginated(context: &Context, group: &ManagedGroup) -> bool {
    group.is_paginated() || context.switches.peek(PAGINATED).is_some()
}

fn check_batch(count: usize) -> Result<(), Reply> {
    let fits = (1..=MOST_PER_REQUEST).contains(&count);
    fits.then_some(()).ok_or_else(|| {
        errors::invalid(format!(
            "'instances' must hold from 1 to {MOST_PER_REQUEST} entries."
        ))
    })
}
