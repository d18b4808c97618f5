//! The calls that read the catalog.

use serde_json::{Value, json};

use super::switches::ZONE_DOWN;
use super::{catalog, errors, link, ok, paging};
use crate::faults;
use crate::http::{Answer, Reply};
use crate::world::{Call, Context};

pub fn zone(call: &Call) -> Result<&'static str, Reply> {
    catalog::find_zone(call.segment(1)).ok_or_else(|| errors::not_found(call))
}

pub fn zone_json(context: &Context, zone: &str) -> Value {
    let is_down = context
        .switches
        .peek(ZONE_DOWN)
        .is_some_and(|down| down == zone);
    json!({
        "kind": "compute#zone",
        "name": zone,
        "status": if is_down { "DOWN" } else { "UP" },
        "region": link(format_args!("regions/{}", catalog::region_of(zone))),
        "selfLink": link(format_args!("zones/{zone}")),
    })
}

pub fn list_zones(context: &mut Context, call: &Call) -> Answer {
    let zones = catalog::ZONES
        .iter()
        .map(|zone| zone_json(context, zone))
        .collect();
    list(context, call, "compute#zoneList", zones)
}

pub fn get_region(context: &Context, call: &Call, instances: usize) -> Answer {
    let region = call.segment(1);
    let zones = catalog::ZONES
        .iter()
        .filter(|zone| catalog::region_of(zone) == region);
    let zones: Vec<_> = zones
        .map(|zone| link(format_args!("zones/{zone}")))
        .collect();
    if zones.is_empty() {
        return Err(errors::not_found(call));
    }
    Ok(ok(json!({
        "kind": "compute#region",
        "name": region,
        "status": "UP",
        "zones": zones,
        "quotas": [{ "metric": "INSTANCES", "limit": faults::quota(&context.switches), "usage": instances }],
        "selfLink": link(format_args!("regions/{region}")),
    })))
}

pub fn get_machine_type(call: &Call, zone: &str) -> Answer {
    let name = call.segment(2);
    let shape = catalog::find_type(zone, name).ok_or_else(|| errors::not_found(call))?;
    Ok(ok(shape.json(zone, name)))
}

pub fn list_machine_types(context: &mut Context, call: &Call, zone: &str) -> Answer {
    let types = catalog::TYPES
        .iter()
        .filter_map(|(name, _)| Some(catalog::find_type(zone, name)?.json(zone, name)));
    list(context, call, "compute#machineTypeList", types.collect())
}

pub fn list_accelerators(context: &mut Context, call: &Call, zone: &str) -> Answer {
    let accelerators = catalog::accelerators(zone).iter().map(|name| {
        json!({
            "kind": "compute#acceleratorType",
            "name": name,
            "maximumCardsPerInstance": 4,
            "zone": link(format_args!("zones/{zone}")),
            "selfLink": link(format_args!("zones/{zone}/acceleratorTypes/{name}")),
        })
    });
    list(
        context,
        call,
        "compute#acceleratorTypeList",
        accelerators.collect(),
    )
}

fn list(context: &mut Context, call: &Call, kind: &str, items: Vec<Value>) -> Answer {
    let entries = items.iter().map(|item| {
        (
            item["name"].as_str().unwrap_or_default().to_owned(),
            0,
            item,
        )
    });
    Ok(paging::page(context, call, entries, |item| (*item).clone())?.into_list(kind))
}
