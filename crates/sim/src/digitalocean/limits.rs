//! What a token may do: its scopes, and its two sliding windows of requests.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;

use super::errors;
use super::switches::{HOUR_LIMIT, MINUTE_LIMIT, MISSING_SCOPE};
use crate::Switch;
use crate::clock::Time;
use crate::http::{Reply, Route};
use crate::world::{Context, Refusal};

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const PER_MINUTE: u64 = 250;
const PER_HOUR: u64 = 5000;

#[derive(Default)]
pub struct RateLimiter {
    /// When each request of the last hour was admitted, oldest first.
    admitted: VecDeque<Time>,
}

impl RateLimiter {
    pub fn admit(&mut self, context: &mut Context) -> Result<(), Reply> {
        let now = context.now;
        self.expire(now);
        if self.admitted.len() as u64 >= limit(context, HOUR_LIMIT, PER_HOUR) {
            context.switches.take(HOUR_LIMIT);
            return Err(errors::too_many_requests());
        }
        let earlier = self.admitted.partition_point(|at| *at + MINUTE <= now);
        if (self.admitted.len() - earlier) as u64 >= limit(context, MINUTE_LIMIT, PER_MINUTE) {
            context.switches.take(MINUTE_LIMIT);
            let wait = self
                .admitted
                .get(earlier)
                .map_or(MINUTE, |oldest| *oldest + MINUTE - now);
            return Err(errors::refuse(Refusal::Throttled(wait)));
        }
        self.admitted.push_back(now);
        Ok(())
    }

    pub fn add_headers(&mut self, context: &Context, reply: Reply) -> Reply {
        self.expire(context.now);
        let limit = limit(context, HOUR_LIMIT, PER_HOUR);
        let remaining = if reply.status == 429 {
            0
        } else {
            limit.saturating_sub(self.admitted.len() as u64)
        };
        let reset = *self.admitted.front().unwrap_or(&context.now) + HOUR;
        reply
            .with_header("ratelimit-limit", limit)
            .with_header("ratelimit-remaining", remaining)
            .with_header("ratelimit-reset", reset.as_secs_f64().ceil())
    }

    fn expire(&mut self, now: Time) {
        while self.admitted.front().is_some_and(|at| *at + HOUR <= now) {
            self.admitted.pop_front();
        }
    }
}

fn limit(context: &Context, switch: &Switch, usual: u64) -> u64 {
    context
        .switches
        .peek(switch)
        .and_then(Value::as_u64)
        .unwrap_or(usual)
}

pub fn check_scopes(context: &mut Context, route: &Route) -> Result<(), Reply> {
    let needed: &[&str] = match route.name {
        "droplets.create" => &["droplet:create"],
        "droplets.delete" | "droplets.deleteByTag" => &["droplet:delete"],
        "actions.get" | "actions.list" => &["actions:read"],
        "sizes.list" => &["sizes:read", "regions:read"],
        "regions.list" => &["regions:read"],
        "images.get" => &["image:read"],
        "vpcs.get" => &["vpc:read"],
        "account.get" => &["account:read"],
        "tags.create" => &["tag:create"],
        "tags.get" | "tags.list" => &["tag:read"],
        "tags.delete" => &["tag:delete"],
        "tags.assign" => &["tag:create", "droplet:update"],
        "tags.unassign" => &["tag:delete", "droplet:update"],
        _ => &["droplet:read"],
    };
    match context.switches.take_if(MISSING_SCOPE, |missing| {
        needed.iter().any(|scope| missing == scope)
    }) {
        Some(_) => Err(errors::refuse(Refusal::Forbidden)),
        None => Ok(()),
    }
}
