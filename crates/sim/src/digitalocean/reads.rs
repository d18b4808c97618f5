//! The calls that change nothing.

use serde_json::json;

use super::catalog::{REGIONS, Region, SIZES, Size};
use super::droplet::{ACTION_OFFSET, Droplet};
use super::switches::{CATALOG_SHOWS_STOCK, GPUS_UNTAGGED, OLDEST_ACTIONS_FIRST};
use super::{Account, errors, paging};
use crate::faults;
use crate::http::{Answer, Reply};
use crate::world::{Call, Context};

impl Account {
    pub(super) fn list(&self, context: &mut Context, call: &Call) -> Answer {
        let [tag, name, kind] = ["tag_name", "name", "type"].map(|key| call.request.param(key));
        if tag.is_some() && (name.is_some() || kind.is_some()) {
            return Err(errors::invalid(
                context,
                "tag_name cannot be combined with name or type",
            ));
        }
        let (with_plain, with_gpus) = match kind {
            Some("gpus") => (false, true),
            Some("droplets") => (true, false),
            Some(_) => return Err(errors::invalid(context, "type must be droplets or gpus")),
            None => (
                true,
                tag.or(name).is_some() && !context.switches.take_flag(GPUS_UNTAGGED),
            ),
        };
        let now = context.now;
        let droplets: Vec<_> = self
            .droplets
            .values()
            .filter(|droplet| droplet.is_known(now) && droplet.in_lists_from <= now)
            .filter(|droplet| {
                if droplet.size.gpus.is_some() {
                    with_gpus
                } else {
                    with_plain
                }
            })
            .filter(|droplet| {
                tag.is_none_or(|tag| droplet.has_tag(tag) && droplet.in_tag_lists_from <= now)
            })
            .filter(|droplet| name.is_none_or(|name| droplet.name.eq_ignore_ascii_case(name)))
            .collect();
        paging::page(context, call, "droplets", &droplets, |droplet, context| {
            droplet.json(context)
        })
    }

    pub(super) fn get(&self, context: &Context, call: &Call) -> Answer {
        Ok(Reply::json(
            200,
            json!({ "droplet": self.readable(context, call)?.json(context) }),
        ))
    }

    pub(super) fn list_actions(&self, context: &mut Context, call: &Call) -> Answer {
        let action = self.readable(context, call)?.create_action(context.now);
        paging::page(context, call, "actions", &[action], |action, _| {
            action.clone()
        })
    }

    /// Newest first, as users report. Only creates are recorded.
    pub(super) fn list_all_actions(&self, context: &mut Context, call: &Call) -> Answer {
        let mut droplets = Vec::from_iter(self.droplets.values().chain(self.forgotten.values()));
        droplets.sort_by_key(|droplet| droplet.id);
        if !context.switches.take_flag(OLDEST_ACTIONS_FIRST) {
            droplets.reverse();
        }
        paging::page(context, call, "actions", &droplets, |droplet, context| {
            droplet.create_action(context.now)
        })
    }

    pub(super) fn get_action(&self, context: &Context, call: &Call) -> Answer {
        let id = call
            .segment(0)
            .parse::<u64>()
            .ok()
            .and_then(|id| id.checked_sub(ACTION_OFFSET));
        let droplet = id
            .and_then(|id| self.droplets.get(&id).or(self.forgotten.get(&id)))
            .ok_or_else(errors::not_found)?;
        Ok(Reply::json(
            200,
            json!({ "action": droplet.create_action(context.now) }),
        ))
    }

    fn readable(&self, context: &Context, call: &Call) -> Result<&Droplet, Reply> {
        let droplet = call
            .segment(0)
            .parse()
            .ok()
            .and_then(|id| self.droplets.get(&id));
        droplet
            .filter(|d| d.is_known(context.now) && d.readable_from <= context.now)
            .ok_or_else(errors::not_found)
    }
}

pub fn sizes(context: &mut Context, call: &Call) -> Answer {
    let offered = offered(context);
    paging::page(context, call, "sizes", SIZES, |size, _| size.json(&offered))
}

pub fn regions(context: &mut Context, call: &Call) -> Answer {
    let offered = offered(context);
    paging::page(context, call, "regions", REGIONS, |region, _| {
        region.json(&offered)
    })
}

fn offered(context: &mut Context) -> impl Fn(&Size, &Region) -> bool + use<> {
    let shows_stock = context.switches.take_flag(CATALOG_SHOWS_STOCK);
    let sold_out = context
        .switches
        .peek(faults::SOLD_OUT)
        .filter(|_| shows_stock)
        .cloned()
        .unwrap_or_default();
    move |size, region| {
        size.is_sold_in(region) && !faults::is_sold_out(&sold_out, &[size.slug, region.slug])
    }
}
