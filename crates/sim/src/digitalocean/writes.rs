//! Deleting droplets.

use super::droplet::{Deletion, Droplet};
use super::switches::ARCHIVE;
use super::{Account, errors};
use crate::http::{Answer, Body, Reply};
use crate::world::{Call, Context};
use crate::{Actor, State, faults};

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
