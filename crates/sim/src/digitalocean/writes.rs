//! Deleting droplets, and changing tags.

use serde::Deserialize;
use serde_json::json;

use super::droplet::{Deletion, Droplet};
use super::switches::ARCHIVE;
use super::{Account, create, errors};
use crate::http::{Answer, Body, Reply};
use crate::world::{Call, Context};
use crate::{Actor, State, faults};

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

impl Account {
    pub(super) fn delete(&mut self, context: &mut Context, call: &Call) -> Answer {
        let droplet = call
            .segment(0)
            .parse()
            .ok()
            .and_then(|id| self.droplets.get_mut(&id));
        let droplet = droplet
            .filter(|droplet| droplet.exists(context.now))
            .ok_or_else(errors::not_found)?;
        if droplet.is_locked(context.now) {
            return Err(errors::unprocessable(
                "Droplet already has a pending event.",
            ));
        }
        begin_deletion(context, droplet);
        Ok(Reply::new(204, Body::Empty))
    }

    /// Served because the real API does: a client that leaves the ID out must see the damage.
    pub(super) fn delete_by_tag(&mut self, context: &mut Context, call: &Call) -> Answer {
        let tag = call
            .request
            .param("tag_name")
            .ok_or_else(|| errors::invalid(context, "tag_name is required"))?;
        let now = context.now;
        for droplet in self
            .droplets
            .values_mut()
            .filter(|droplet| droplet.exists(now) && droplet.has_tag(tag))
        {
            begin_deletion(context, droplet);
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
        Ok(Reply::json(201, self.tag_json(context, &name)))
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
}

fn begin_deletion(context: &mut Context, droplet: &mut Droplet) {
    droplet.writes += 1;
    if droplet.state(context.now) != State::Deleting {
        let gone_at = context.now
            + context
                .switches
                .take_seconds(faults::DELETE_TIME)
                .unwrap_or_default();
        let archived_until = gone_at + context.switches.take_seconds(ARCHIVE).unwrap_or_default();
        droplet.deletion = Some(Deletion {
            by: Actor::Api,
            from: context.now,
            gone_at,
            archived_until,
        });
    }
}
