//! Tags, which exist apart from the droplets that carry them.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::switches::MISSING_SCOPE;
use super::{Account, create, errors, paging};
use crate::http::{Answer, Body, Reply};
use crate::world::{Call, Context};

#[derive(Deserialize)]
struct NewTag {
    name: String,
}

#[derive(Deserialize)]
struct Resources {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    resource_id: String,
    resource_type: String,
}

/// How many droplets carry each tag.
type Counts<'a> = HashMap<&'a str, usize>;

impl Account {
    pub(super) fn list_tags(&self, context: &mut Context, call: &Call) -> Answer {
        let (tags, counts) = (Vec::from_iter(self.tags.values()), self.counts(context));
        paging::page(context, call, "tags", &tags, |tag, _| {
            tag_json(tag, &counts)
        })
    }

    pub(super) fn get_tag(&self, context: &Context, call: &Call) -> Answer {
        let tag = tag_json(&self.known_tag(call)?, &self.counts(context));
        Ok(Reply::json(200, json!({ "tag": tag })))
    }

    pub(super) fn delete_tag(&mut self, context: &Context, call: &Call) -> Answer {
        let tag = self.known_tag(call)?;
        self.tags.remove(&tag.to_lowercase());
        for droplet in self.droplets.values_mut() {
            if droplet.exists(context.now) && droplet.has_tag(&tag) {
                droplet.writes += 1;
                droplet.tags.retain(|own| *own != tag);
            }
        }
        Ok(Reply::new(204, Body::Empty))
    }

    pub(super) fn create_tag(&mut self, context: &Context, call: &Call) -> Answer {
        // This one call has an error body of its own.
        let refuse = |error: String| {
            Reply::json(
                400,
                json!({ "error": error, "messages": null, "root_causes": [] }),
            )
        };
        let NewTag { name } = serde_json::from_slice(&call.request.body)
            .map_err(|error| refuse(error.to_string()))?;
        create::check_tag(&name).map_err(refuse)?;
        let name = self.register_tags(&[name]).concat();
        let tag = tag_json(&name, &self.counts(context));
        Ok(Reply::json(201, json!({ "tag": tag })))
    }

    pub(super) fn retag(&mut self, context: &Context, call: &Call, assign: bool) -> Answer {
        let tag = self.known_tag(call)?;
        let Resources { resources } = errors::parse_body(call)?;
        let find = |resource: &Resource| {
            let droplet = self.droplets.get(&resource.resource_id.parse().ok()?)?;
            (resource.resource_type == "droplet" && droplet.exists(context.now))
                .then_some(droplet.id)
        };
        let ids: Vec<u64> = resources
            .iter()
            .map(find)
            .collect::<Option<_>>()
            .ok_or_else(errors::not_found)?;
        for droplet in self
            .droplets
            .values_mut()
            .filter(|droplet| ids.contains(&droplet.id))
        {
            droplet.writes += 1;
            droplet.tags.retain(|own| *own != tag);
            if assign {
                droplet.tags.push(tag.clone());
            }
        }
        Ok(Reply::new(204, Body::Empty))
    }

    fn known_tag(&self, call: &Call) -> Result<String, Reply> {
        let tag = self.tags.get(&call.segment(0).to_lowercase());
        tag.cloned().ok_or_else(errors::not_found)
    }

    /// Only what the token may read is counted.
    fn counts(&self, context: &Context) -> Counts<'_> {
        let mut counts = Counts::new();
        if (context.switches.peek(MISSING_SCOPE)).is_some_and(|scope| scope == "droplet:read") {
            return counts;
        }
        let droplets = self.droplets.values().filter(|it| it.exists(context.now));
        for tag in droplets.flat_map(|droplet| &droplet.tags) {
            *counts.entry(tag).or_default() += 1;
        }
        counts
    }
}

fn tag_json(tag: &str, counts: &Counts) -> Value {
    let count = counts.get(tag).copied().unwrap_or_default();
    json!({ "name": tag, "resources": { "count": count, "droplets": { "count": count } } })
}
