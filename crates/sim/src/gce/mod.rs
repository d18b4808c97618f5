//! Compute Engine: managed groups, long-running operations, and idempotency by `requestId`.

mod actions;
mod auth;
mod catalog;
mod errors;
mod filter;
mod group;
mod group_calls;
mod images;
mod instance;
mod instance_calls;
mod lifecycle;
mod operation;
mod paging;
mod places;
mod quotas;
mod spec;
mod switches;
mod template;

use std::collections::BTreeMap;

use serde_json::Value;

pub(crate) use self::catalog::has_offering_with;
use self::group::ManagedGroup;
use self::instance::Instance;
use self::lifecycle::Event;
use self::operation::Operations;
pub(crate) use self::switches::SWITCHES;
use self::template::Template;
use crate::action::Action;
use crate::clock::Time;
use crate::http::Kind::{Create, Delete, Get, List, Update};
use crate::http::{Answer, Body, Reply, Request, Route};
use crate::world::{Api, Call, Context, FIRST_ACCOUNT, Refusal};
use crate::{Error, Inventory, Machine};

const PROJECT: &str = FIRST_ACCOUNT;
const USUAL_ZONE: &str = "us-central1-a";

macro_rules! in_project {
    ($name:literal, $kind:expr, $method:literal, $path:literal) => {
        Route::new(
            $name,
            $kind,
            $method,
            concat!("/compute/v1/projects/{}/", $path),
        )
    };
}

#[rustfmt::skip]
pub(crate) const ROUTES: &[Route] = &[
    in_project!("instanceGroupManagers.list", List, "GET", "zones/{}/instanceGroupManagers"),
    in_project!("instanceGroupManagers.get", Get, "GET", "zones/{}/instanceGroupManagers/{}"),
    in_project!("instanceGroupManagers.resize", Update, "POST", "zones/{}/instanceGroupManagers/{}/resize"),
    in_project!("instanceGroupManagers.createInstances", Create, "POST", "zones/{}/instanceGroupManagers/{}/createInstances"),
    in_project!("instanceGroupManagers.deleteInstances", Delete, "POST", "zones/{}/instanceGroupManagers/{}/deleteInstances"),
    in_project!("instanceGroupManagers.listManagedInstances", List, "POST", "zones/{}/instanceGroupManagers/{}/listManagedInstances"),
    in_project!("instanceGroupManagers.listErrors", List, "GET", "zones/{}/instanceGroupManagers/{}/listErrors"),
    in_project!("instances.insert", Create, "POST", "zones/{}/instances"),
    in_project!("instances.list", List, "GET", "zones/{}/instances"),
    in_project!("instances.aggregatedList", List, "GET", "aggregated/instances"),
    in_project!("instances.get", Get, "GET", "zones/{}/instances/{}"),
    in_project!("instances.delete", Delete, "DELETE", "zones/{}/instances/{}"),
    in_project!("instanceTemplates.get", Get, "GET", "global/instanceTemplates/{}"),
    in_project!("regionInstanceTemplates.get", Get, "GET", "regions/{}/instanceTemplates/{}"),
    in_project!("instanceTemplates.list", List, "GET", "global/instanceTemplates"),
    in_project!("regionInstanceTemplates.list", List, "GET", "regions/{}/instanceTemplates"),
    in_project!("images.get", Get, "GET", "global/images/{}"),
    in_project!("images.getFromFamily", Get, "GET", "global/images/family/{}"),
    in_project!("machineTypes.list", List, "GET", "zones/{}/machineTypes"),
    in_project!("machineTypes.get", Get, "GET", "zones/{}/machineTypes/{}"),
    in_project!("acceleratorTypes.list", List, "GET", "zones/{}/acceleratorTypes"),
    in_project!("zones.list", List, "GET", "zones"),
    in_project!("zones.get", Get, "GET", "zones/{}"),
    in_project!("regions.get", Get, "GET", "regions/{}"),
    in_project!("zoneOperations.list", List, "GET", "zones/{}/operations"),
    in_project!("zoneOperations.get", Get, "GET", "zones/{}/operations/{}"),
    in_project!("zoneOperations.wait", Get, "POST", "zones/{}/operations/{}/wait"),
    Route::new("token.metadata", Get, "GET", "/computeMetadata/v1/instance/service-accounts/default/token"),
    Route::new("token.exchange", Get, "POST", "/token"),
];

/// A zone and a name.
type Key = (&'static str, String);

#[derive(Default)]
pub(crate) struct Gce {
    instances: BTreeMap<Key, Instance>,
    gone: Vec<Machine>,
    groups: BTreeMap<String, ManagedGroup>,
    templates: BTreeMap<String, Template>,
    operations: Operations,
    /// What will happen, by time and then in the order it was planned.
    events: BTreeMap<(Time, u64), Event>,
    gate: auth::Gate,
    last_id: u64,
}

impl Gce {
    pub fn new(now: Time) -> Self {
        // Above 2^53, as real IDs are: a client that reads them as floats loses digits.
        let mut cloud = Self {
            last_id: 7_100_000_000_000_000_000,
            ..Self::default()
        };
        cloud.furnish(now);
        cloud
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn serve_in_zone(&mut self, context: &mut Context, call: &Call) -> Answer {
        let zone = places::zone(call)?;
        if let Some(original) = self.operations.replay(context, call)? {
            return Ok(original);
        }
        match call.route.name {
            "instanceGroupManagers.list" => self.list_groups(context, call, zone),
            "instanceGroupManagers.get" => self.get_group(context, call, zone),
            "instanceGroupManagers.resize" => self.resize(context, call, zone),
            "instanceGroupManagers.createInstances" => self.create_members(context, call, zone),
            "instanceGroupManagers.deleteInstances" => self.delete_members(context, call, zone),
            "instanceGroupManagers.listManagedInstances" => self.list_members(context, call, zone),
            "instanceGroupManagers.listErrors" => self.list_errors(context, call, zone),
            "instances.insert" => self.insert(context, call, zone),
            "instances.list" => self.list_instances(context, call, zone),
            "instances.get" => self.get_instance(context, call, zone),
            "instances.delete" => self.delete_instance(context, call, zone),
            "machineTypes.list" => places::list_machine_types(context, call, zone),
            "machineTypes.get" => places::get_machine_type(call, zone),
            "acceleratorTypes.list" => places::list_accelerators(context, call, zone),
            "zones.get" => Ok(ok(places::zone_json(context, zone))),
            "zoneOperations.list" => self.operations.list(context, call, zone),
            "zoneOperations.get" | "zoneOperations.wait" => self.operations.get(context, call),
            _ => Err(errors::not_found(call)),
        }
    }
}

impl Api for Gce {
    fn catch_up(&mut self, context: &mut Context) {
        self.run_due_events(context);
    }

    fn admit(&mut self, context: &mut Context, call: &Call) -> Result<(), Reply> {
        self.gate.admit(context, call)
    }

    fn serve(&mut self, context: &mut Context, call: &Call) -> Answer {
        match call.route.name {
            "token.metadata" => self.gate.metadata_token(context, call),
            "token.exchange" => self.gate.exchange_token(context, call),
            "images.get" | "images.getFromFamily" => images::get(call),
            _ if call.segment(0) != PROJECT => Err(errors::not_found(call)),
            "instances.aggregatedList" => self.aggregate_instances(context, call),
            "instanceTemplates.get" | "regionInstanceTemplates.get" => self.get_template(call),
            "instanceTemplates.list" | "regionInstanceTemplates.list" => {
                self.list_templates(context, call)
            }
            "zones.list" => places::list_zones(context, call),
            "regions.get" => places::get_region(context, call, self.instances.len()),
            _ => self.serve_in_zone(context, call),
        }
    }

    fn blocks(&self, context: &Context, call: &Call) -> bool {
        call.route.name == "zoneOperations.wait" && self.operations.blocks(context, call)
    }

    fn refuse(&self, refusal: Refusal) -> Reply {
        errors::refuse(refusal)
    }

    fn finish(&mut self, context: &mut Context, _request: &Request, mut reply: Reply) -> Reply {
        if let Body::Json(body) = &mut reply.body {
            if !context.switches.take_flag(switches::EMPTY_LISTS) {
                omit_empty_lists(body);
            }
            if context.switches.take_flag(switches::OTHER_LINK_HOST) {
                move_links(body);
            }
        }
        reply
    }

    fn act(&mut self, context: &mut Context, action: Action) -> Result<Vec<String>, Error> {
        self.act_outside(context, action)
    }

    fn target_of(&self, call: &Call) -> Option<String> {
        Some(call.segment(0).to_owned())
    }

    fn existing(&self, _now: Time) -> Vec<crate::Machine> {
        let real = self.instances.values().filter(|instance| !instance.doomed);
        real.map(Instance::record).collect()
    }

    fn inventory(&self, _now: Time) -> Inventory {
        let real = self.instances.values().filter(|instance| !instance.doomed);
        let mut all: Vec<_> = real
            .map(Instance::record)
            .chain(self.gone.iter().cloned())
            .collect();
        all.sort_by(|a, b| a.id.cmp(&b.id));
        let targets = self
            .groups
            .values()
            .map(|group| (group.name.clone(), group.target()));
        Inventory::new(all, targets.collect())
    }

    fn describe(&self) -> Vec<String> {
        let groups: Vec<_> = self
            .groups
            .values()
            .map(|g| format!("{} ({})", g.name, g.target()))
            .collect();
        let templates: Vec<_> = self.templates.keys().map(String::as_str).collect();
        vec![
            format!("Project: {PROJECT}"),
            format!("Zones: {}", catalog::ZONES.join(", ")),
            format!(
                "Machine types: {}, such as e2-medium, t2a-standard-2 and g2-standard-4",
                catalog::TYPES.len()
            ),
            format!("Groups: {}", groups.join(", ")),
            format!("Templates: {}", templates.join(", ")),
        ]
    }
}

fn ok(body: Value) -> Reply {
    Reply::json(200, body)
}

const LINK_HOST: &str = "https://www.googleapis.com/compute/";

/// The full URL of a path within the project.
fn link(path: impl std::fmt::Display) -> String {
    format!("{LINK_HOST}v1/projects/{PROJECT}/{path}")
}

fn omit_empty_lists(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(omit_empty_lists),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.as_array().is_some_and(Vec::is_empty));
            fields.values_mut().for_each(omit_empty_lists);
        }
        _ => {}
    }
}

fn move_links(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(move_links),
        Value::Object(fields) => fields.values_mut().for_each(move_links),
        Value::String(text) => {
            if let Some(rest) = text.strip_prefix(LINK_HOST) {
                *text = format!("https://compute.googleapis.com/compute/{rest}");
            }
        }
        _ => {}
    }
}
