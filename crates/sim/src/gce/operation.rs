//! Long-running operations, and the replay of a known `requestId`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::errors::{self, Failure};
use super::switches::{EARLY_WAIT, FAILED_OPERATION, OPERATION_EXPIRY, OPERATION_TIME};
use super::{link, ok, paging};
use crate::clock::{Time, rfc3339_pacific};
use crate::http::{Answer, Reply};
use crate::world::{Call, Context};

const USUAL_TIME: Duration = Duration::from_millis(100);
const USUAL_EXPIRY: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Operations {
    by_name: BTreeMap<String, Operation>,
    names_by_request: BTreeMap<String, String>,
}

/// How an operation will end. It is settled when the request is accepted.
pub struct Plan {
    /// A path within the zone.
    pub target: String,
    pub target_id: u64,
    pub done_at: Option<Time>,
    pub failure: Option<Failure>,
}

struct Operation {
    id: u64,
    name: String,
    zone: String,
    method: &'static str,
    request_id: Option<String>,
    started_at: Time,
    expires_at: Option<Time>,
    plan: Plan,
}

impl Plan {
    /// An operation that only schedules work. With a `failure`, the caller must change nothing.
    pub fn brief(
        context: &mut Context,
        call: &Call,
        target: String,
        target_id: u64,
    ) -> (Self, Time) {
        let done_at = context.now
            + context
                .switches
                .take_seconds(OPERATION_TIME)
                .unwrap_or(USUAL_TIME);
        let failure = context
            .strikes(FAILED_OPERATION, call.route, true)
            .map(|_| Failure::other("INTERNAL_ERROR"));
        (
            Self {
                target,
                target_id,
                done_at: Some(done_at),
                failure,
            },
            done_at,
        )
    }
}

impl Operations {
    /// The original operation, if this write repeats a `requestId`.
    pub fn replay(&self, context: &Context, call: &Call) -> Result<Option<Reply>, Reply> {
        let Some(id) = call
            .request
            .param("requestId")
            .filter(|_| call.route.kind.writes())
        else {
            return Ok(None);
        };
        let is_uuid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && id.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
        if !is_uuid || id.chars().all(|c| c == '-' || c == '0') {
            return Err(errors::invalid(format!(
                "Invalid value for field 'requestId': '{id}'. It must be a non-zero UUID."
            )));
        }
        let original = self
            .names_by_request
            .get(&id.to_lowercase())
            .and_then(|name| self.by_name.get(name));
        Ok(original.map(|operation| ok(operation.json(context.now))))
    }

    pub fn start(&mut self, context: &mut Context, call: &Call, plan: Plan) -> Reply {
        let id = 8_200_000_000_000_000_000 + self.by_name.len() as u64;
        let expiry = context
            .switches
            .take_seconds(OPERATION_EXPIRY)
            .unwrap_or(USUAL_EXPIRY);
        let operation = Operation {
            id,
            name: format!("operation-{}-{id:x}", context.now.as_millis()),
            zone: call.segment(1).to_owned(),
            method: call.route.name,
            request_id: call.request.param("requestId").map(str::to_owned),
            started_at: context.now,
            expires_at: plan.done_at.map(|done_at| done_at + expiry),
            plan,
        };
        if let Some(request_id) = &operation.request_id {
            self.names_by_request
                .insert(request_id.to_lowercase(), operation.name.clone());
        }
        // However quick the work, a write's own reply is unfinished.
        let reply = ok(operation.unfinished("PENDING"));
        self.by_name.insert(operation.name.clone(), operation);
        reply
    }

    pub fn get(&self, context: &mut Context, call: &Call) -> Answer {
        let operation = self
            .find(context, call)
            .ok_or_else(|| errors::not_found(call))?;
        if call.route.name == "zoneOperations.wait" && operation.done_at(context.now).is_none() {
            context.switches.take(EARLY_WAIT);
        }
        Ok(ok(operation.json(context.now)))
    }

    pub fn blocks(&self, context: &Context, call: &Call) -> bool {
        context.switches.peek(EARLY_WAIT).is_none()
            && self
                .find(context, call)
                .is_some_and(|found| found.done_at(context.now).is_none())
    }

    pub fn list(&self, context: &mut Context, call: &Call, zone: &str) -> Answer {
        let now = context.now;
        let kept = self
            .by_name
            .values()
            .filter(|operation| operation.is_kept(zone, now));
        let entries = kept.map(|operation| (operation.name.clone(), operation.id, operation));
        Ok(
            paging::page(context, call, entries, |operation| operation.json(now))?
                .into_list("compute#operationList"),
        )
    }

    fn find(&self, context: &Context, call: &Call) -> Option<&Operation> {
        self.by_name
            .get(call.segment(2))
            .filter(|operation| operation.is_kept(call.segment(1), context.now))
    }
}

impl Operation {
    fn is_kept(&self, zone: &str, now: Time) -> bool {
        self.zone == zone && self.expires_at.is_none_or(|at| now < at)
    }

    fn done_at(&self, now: Time) -> Option<Time> {
        self.plan.done_at.filter(|at| *at <= now)
    }

    fn json(&self, now: Time) -> Value {
        let mut body = self.unfinished("RUNNING");
        let Some(done_at) = self.done_at(now) else {
            return body;
        };
        body["status"] = json!("DONE");
        body["progress"] = json!(100);
        body["endTime"] = json!(rfc3339_pacific(done_at));
        if let Some(failure) = &self.plan.failure {
            body["error"] = failure.json();
            body["httpErrorStatusCode"] = json!(failure.http_status);
        }
        body
    }

    fn unfinished(&self, status: &str) -> Value {
        let zone = link(format_args!("zones/{}", self.zone));
        let kind = self
            .method
            .strip_prefix("instances.")
            .map_or_else(|| format!("compute.{}", self.method), str::to_owned);
        let mut body = json!({
            "kind": "compute#operation",
            "id": self.id.to_string(),
            "name": self.name,
            "operationType": kind,
            "status": status,
            "progress": 0,
            "insertTime": rfc3339_pacific(self.started_at),
            "targetId": self.plan.target_id.to_string(),
            "targetLink": format!("{zone}/{}", self.plan.target),
            "selfLink": format!("{zone}/operations/{}", self.name),
            "zone": zone,
        });
        if let Some(request_id) = &self.request_id {
            body["clientOperationId"] = json!(request_id);
        }
        body
    }
}
