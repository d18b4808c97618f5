//! DigitalOcean: plain machines, tags, offset paging, and no idempotency key.

mod actions;
mod catalog;
mod create;
mod droplet;
mod errors;
mod limits;
mod paging;
mod reads;
mod switches;
mod writes;

use std::collections::BTreeMap;

pub(crate) use self::catalog::has_offering_with;
use self::droplet::Droplet;
use self::limits::RateLimiter;
pub(crate) use self::switches::SWITCHES;
use crate::action::Action;
use crate::clock::Time;
use crate::http::Kind::{Create, Delete, Get, List, Update};
use crate::http::{Answer, Reply, Route};
use crate::world::{Api, Call, Context, Refusal};
use crate::{Error, Inventory};

pub(crate) const ROUTES: &[Route] = &[
    Route::new("droplets.list", List, "GET", "/v2/droplets"),
    Route::new("droplets.create", Create, "POST", "/v2/droplets"),
    Route::new("droplets.get", Get, "GET", "/v2/droplets/{}"),
    Route::new("droplets.delete", Delete, "DELETE", "/v2/droplets/{}"),
    Route::new("droplets.deleteByTag", Delete, "DELETE", "/v2/droplets"),
    Route::new("droplets.actions", List, "GET", "/v2/droplets/{}/actions"),
    Route::new("actions.get", Get, "GET", "/v2/actions/{}"),
    Route::new("sizes.list", List, "GET", "/v2/sizes"),
    Route::new("regions.list", List, "GET", "/v2/regions"),
    Route::new("account.get", Get, "GET", "/v2/account"),
    Route::new("tags.create", Update, "POST", "/v2/tags"),
    Route::new("tags.get", Get, "GET", "/v2/tags/{}"),
    Route::new("tags.assign", Update, "POST", "/v2/tags/{}/resources"),
    Route::new("tags.unassign", Update, "DELETE", "/v2/tags/{}/resources"),
];

pub(crate) struct DigitalOcean {
    /// Every droplet there has been, by id.
    droplets: BTreeMap<u64, Droplet>,
    /// Each tag's first spelling, by its lowercase form.
    tags: BTreeMap<String, String>,
    limiter: RateLimiter,
}

impl DigitalOcean {
    pub fn new(now: Time) -> Self {
        let mut cloud = Self {
            droplets: BTreeMap::new(),
            tags: BTreeMap::new(),
            limiter: RateLimiter::default(),
        };
        cloud.plant_foreign_droplets(now);
        cloud
    }

    fn next_id(&self) -> u64 {
        self.droplets
            .last_key_value()
            .map_or(500_000_001, |(id, _)| id + 1)
    }

    /// Creates the tags that are new, and returns all in their first spelling.
    fn register_tags(&mut self, tags: &[String]) -> Vec<String> {
        let mut spelt = Vec::new();
        for tag in tags {
            let first = self
                .tags
                .entry(tag.to_lowercase())
                .or_insert_with(|| tag.clone());
            if !spelt.contains(first) {
                spelt.push(first.clone());
            }
        }
        spelt
    }
}

impl Api for DigitalOcean {
    fn admit(&mut self, context: &mut Context, call: &Call) -> Result<(), Reply> {
        if call.request.bearer() != Some(&context.token) {
            return Err(errors::refuse(Refusal::Unauthorized));
        }
        self.limiter.admit(context)?;
        limits::check_scopes(context, call.route)
    }

    fn serve(&mut self, context: &mut Context, call: &Call) -> Answer {
        match call.route.name {
            "droplets.list" => self.list(context, call),
            "droplets.create" => self.create(context, call),
            "droplets.get" => self.get(context, call),
            "droplets.delete" => self.delete(context, call),
            "droplets.deleteByTag" => self.delete_by_tag(context, call),
            "droplets.actions" => self.list_actions(context, call),
            "actions.get" => self.get_action(context, call),
            "sizes.list" => reads::sizes(context, call),
            "regions.list" => reads::regions(context, call),
            "account.get" => Ok(reads::account(context)),
            "tags.create" => self.create_tag(context, call),
            "tags.get" => self.get_tag(context, call),
            "tags.assign" => self.retag(context, call, true),
            "tags.unassign" => self.retag(context, call, false),
            _ => Err(errors::not_found()),
        }
    }

    fn refuse(&self, refusal: Refusal) -> Reply {
        errors::refuse(refusal)
    }

    fn finish(&mut self, context: &mut Context, reply: Reply) -> Reply {
        self.limiter
            .add_headers(context, reply)
            .with_header("x-request-id", format!("{:032x}", fastrand::u128(..)))
    }

    fn act(&mut self, context: &mut Context, action: Action) -> Result<Vec<String>, Error> {
        self.act_outside(context.now, action)
    }

    fn inventory(&self, now: Time) -> Inventory {
        let all = self.droplets.values().map(|droplet| droplet.record(now));
        Inventory::new(all.collect(), BTreeMap::new())
    }

    fn describe(&self) -> Vec<String> {
        let regions: Vec<_> = catalog::REGIONS
            .iter()
            .filter(|r| r.available)
            .map(|r| r.slug)
            .collect();
        vec![
            format!("Regions: {}", regions.join(", ")),
            format!(
                "Sizes: {}, such as s-2vcpu-4gb, s-8vcpu-16gb and gpu-h100x1-80gb",
                catalog::SIZES.len()
            ),
            format!("Images: {}, or any numeric id", catalog::IMAGES.join(", ")),
        ]
    }
}
