//! One team's droplets and tags. No other team sees them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;

use super::droplet::Droplet;
use super::{errors, images, reads};
use crate::clock::Time;
use crate::http::{Answer, Reply};
use crate::world::{Call, Context};
use crate::{Machine, faults};

const FIRST_ID: u64 = 500_000_001;

pub struct Account {
    pub name: String,
    /// Counted from 1.
    number: usize,
    /// The droplets that the API knows, by ID.
    pub droplets: BTreeMap<u64, Droplet>,
    /// The others that there have been, kept apart so that they do not slow a long run.
    pub forgotten: BTreeMap<u64, Droplet>,
    /// Each tag's first spelling, by its lowercase form.
    pub tags: BTreeMap<String, String>,
    /// How many droplets all accounts have had.
    made: Arc<AtomicU64>,
}

impl Account {
    pub fn new(name: String, number: usize, made: Arc<AtomicU64>) -> Self {
        Self {
            name,
            number,
            droplets: BTreeMap::new(),
            forgotten: BTreeMap::new(),
            tags: BTreeMap::new(),
            made,
        }
    }

    pub fn serve(&mut self, context: &mut Context, call: &Call) -> Answer {
        let is_past = |_: &u64, droplet: &mut Droplet| !droplet.is_known(context.now);
        self.forgotten.extend(self.droplets.extract_if(.., is_past));
        match call.route.name {
            "droplets.list" => self.list(context, call),
            "droplets.create" => self.create(context, call),
            "droplets.get" => self.get(context, call),
            "droplets.delete" => self.delete(context, call),
            "droplets.deleteByTag" => self.delete_by_tag(context, call),
            "droplets.actions" => self.list_actions(context, call),
            "actions.list" => self.list_all_actions(context, call),
            "actions.get" => self.get_action(context, call),
            "sizes.list" => reads::sizes(context, call),
            "regions.list" => reads::regions(context, call),
            "images.get" => images::get_image(call),
            "vpcs.get" => Ok(images::get_network(call)),
            "account.get" => Ok(self.describe(context)),
            "tags.list" => self.list_tags(context, call),
            "tags.create" => self.create_tag(context, call),
            "tags.get" => self.get_tag(context, call),
            "tags.delete" => self.delete_tag(context, call),
            "tags.assign" => self.retag(context, call, true),
            "tags.unassign" => self.retag(context, call, false),
            _ => Err(errors::not_found()),
        }
    }

    pub fn records(&self, now: Time) -> impl Iterator<Item = (u64, Machine)> {
        let all = self.droplets.iter().chain(&self.forgotten);
        all.map(move |(id, droplet)| (*id, droplet.record(&self.name, now)))
    }

    pub fn existing(&self, now: Time) -> impl Iterator<Item = Machine> {
        let all = self.droplets.values();
        let records = all.map(move |droplet| droplet.record(&self.name, now));
        records.filter(|machine| machine.state != crate::State::Gone)
    }

    pub fn next_id(&self) -> u64 {
        FIRST_ID + self.made.fetch_add(1, Ordering::Relaxed)
    }

    /// Creates the tags that are new, and returns all in their first spelling.
    pub fn register_tags(&mut self, tags: &[String]) -> Vec<String> {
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

    /// `uuid` is the token's user. One user belongs to every team here, so it tells no two apart.
    fn describe(&self, context: &Context) -> Reply {
        let account = json!({
            "droplet_limit": faults::quota(&context.switches),
            "floating_ip_limit": 3,
            "email": "simulator@example.com",
            "email_verified": true,
            "uuid": "b6fa89db-f6d9-456c-ace5-f3c78dc9851d",
            "status": "active",
            "status_message": "",
            "team": {
                "uuid": format!("7ea30000-0000-4000-8000-{:012x}", self.number),
                "name": self.name,
            },
        });
        Reply::json(200, json!({ "account": account }))
    }
}
