//! The `instances` calls.

use serde_json::{Map, Value, json};

use super::instance::Instance;
use super::lifecycle::{self, Event};
use super::operation::Plan;
use super::spec::{self, Spec};
use super::switches::{FAILED_INSERT_VISIBLE, ZONE_DOWN};
use super::{Gce, catalog, errors, images, link, ok, paging};
use crate::http::{Answer, Reply};
use crate::world::{Call, Context};
use crate::{Actor, faults};

impl Gce {
    pub(super) fn insert(
        &mut self,
        context: &mut Context,
        call: &Call,
        zone: &'static str,
    ) -> Answer {
        let body = self.merged_body(call, zone)?;
        let name = body["name"].as_str().unwrap_or_default();
        spec::check_name(name).map_err(errors::invalid)?;
        let spec = Spec::from_instance(zone, &body).map_err(errors::invalid)?;
        images::check_boots(&spec)?;
        if self.is_taken(zone, name) {
            return Err(errors::already_exists(zone, name));
        }
        let id = self.next_id();
        let (mut plan, _) = Plan::brief(context, call, format!("instances/{name}"), id);
        if plan.failure.is_none() {
            plan.failure = self.obstacle(context, zone, &spec);
            let instance = Instance {
                created_by: Actor::Api,
                ..Instance::running(id, (zone, name.into()), spec, context.now)
            };
            plan.done_at = match plan.failure {
                None => self.boot(context, instance),
                Some(_) => Some(self.fail_late(context, instance)),
            };
        }
        Ok(self.operations.start(context, call, plan))
    }

    pub(super) fn get_instance(
        &self,
        context: &Context,
        call: &Call,
        zone: &'static str,
    ) -> Answer {
        let instance = self
            .instances
            .get(&(zone, call.segment(2).into()))
            .filter(|i| i.readable_from <= context.now);
        Ok(ok(instance.ok_or_else(|| errors::not_found(call))?.json()))
    }

    pub(super) fn delete_instance(
        &mut self,
        context: &mut Context,
        call: &Call,
        zone: &'static str,
    ) -> Answer {
        let key = (zone, call.segment(2).to_owned());
        let instance = self
            .instances
            .get_mut(&key)
            .ok_or_else(|| errors::not_found(call))?;
        let (mut plan, _) = Plan::brief(context, call, format!("instances/{}", key.1), instance.id);
        if plan.failure.is_none() {
            instance.begin_deletion(Actor::Api, context.now);
            let gone_at = context.now + lifecycle::delete_time(context);
            plan.done_at = Some(gone_at);
            self.plan(gone_at, Event::Vanish(key, plan.target_id));
        }
        Ok(self.operations.start(context, call, plan))
    }

    pub(super) fn list_instances(&self, context: &mut Context, call: &Call, zone: &str) -> Answer {
        Ok(self
            .page_of_instances(context, call, &[zone])?
            .into_list("compute#instanceList"))
    }

    pub(super) fn aggregate_instances(&self, context: &mut Context, call: &Call) -> Answer {
        let down = context.switches.take(ZONE_DOWN).unwrap_or_default();
        let (unreachable, reachable): (Vec<&str>, Vec<&str>) =
            catalog::ZONES.iter().partition(|zone| down == **zone);
        let page = self.page_of_instances(context, call, &reachable)?;
        let scopes = reachable.iter().map(|zone| {
            let scope = format!("zones/{zone}");
            let zone_link = link(&scope);
            let instances: Vec<_> = page
                .items
                .iter()
                .filter(|item| item["zone"] == zone_link)
                .collect();
            let entry = if instances.is_empty() {
                let message = format!("There are no results for scope '{scope}' on this page.");
                json!({ "warning": { "code": "NO_RESULTS_ON_PAGE", "message": message } })
            } else {
                json!({ "instances": instances })
            };
            (scope, entry)
        });
        let body = json!({
            "kind": "compute#instanceAggregatedList",
            "items": scopes.collect::<Map<_, _>>(),
            "unreachables": unreachable.iter().map(|zone| format!("zones/{zone}")).collect::<Value>(),
        });
        Ok(paging::with_token(body, page.next))
    }

    fn page_of_instances(
        &self,
        context: &mut Context,
        call: &Call,
        zones: &[&str],
    ) -> Result<paging::Page, Reply> {
        let now = context.now;
        let listed = self
            .instances
            .values()
            .filter(|i| zones.contains(&i.zone) && i.listed_from <= now);
        let entries = listed.map(|instance| {
            (
                format!("{}/{}", instance.zone, instance.name),
                instance.id,
                instance,
            )
        });
        paging::page(context, call, entries, |instance| instance.json())
    }

    fn merged_body(&self, call: &Call, zone: &str) -> Result<Value, Reply> {
        let mut body = match call.request.param("sourceInstanceTemplate") {
            Some(url) => spec::in_zone(
                &self
                    .template_at(url)
                    .ok_or_else(|| errors::missing(url))?
                    .properties,
                zone,
            ),
            None => json!({}),
        };
        spec::merge(&mut body, &errors::parse_body(call)?);
        Ok(body)
    }

    /// Returns when the insert fails: as late as it would have succeeded.
    fn fail_late(&mut self, context: &mut Context, instance: Instance) -> crate::clock::Time {
        let fails_at = context.now + faults::boot_time(&mut context.switches);
        if context.switches.take_flag(FAILED_INSERT_VISIBLE) {
            self.plan(fails_at, Event::Vanish(instance.key(), instance.id));
            self.instances.insert(
                instance.key(),
                Instance {
                    doomed: true,
                    status: "PROVISIONING",
                    ..instance
                },
            );
        }
        fails_at
    }
}
