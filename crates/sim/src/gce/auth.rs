//! What stands before every call: tokens, the API version, and the rate limit.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::switches::{
    LENGTH_REQUIRED, MINUTE_LIMIT, NOT_READY, TOKEN_LIFETIME, ZONE_DOWN, ZONE_HANGS,
};
use super::{errors, ok};
use crate::clock::Time;
use crate::http::{Answer, Body, Reply};
use crate::world::{Call, Context, Refusal};

const USUAL_LIFETIME: Duration = Duration::from_secs(3600);
/// Longer than any client waits.
const HANG: Duration = Duration::from_secs(600);
const PER_MINUTE: u64 = 1500;

#[derive(Default)]
pub struct Gate {
    expiry_by_token: BTreeMap<String, Time>,
    minute: u64,
    requests_this_minute: u64,
}

impl Gate {
    pub fn admit(&mut self, context: &mut Context, call: &Call) -> Result<(), Reply> {
        let request = call.request;
        let has_length = request
            .header("content-length")
            .or(request.header("transfer-encoding"))
            .is_some();
        if request.method == "POST" && !has_length && context.switches.take_flag(LENGTH_REQUIRED) {
            return Err(Reply::new(
                411,
                Body::Html("<html><title>Error 411 (Length Required)</title></html>"),
            ));
        }
        if !call.route.needs_token() {
            return if request.from_loopback {
                Ok(())
            } else {
                Err(errors::refuse(Refusal::Forbidden))
            };
        }
        let is_live = |token| {
            self.expiry_by_token
                .get(token)
                .is_some_and(|expiry| context.now < *expiry)
        };
        if !request
            .bearer()
            .is_some_and(|token| token == context.token || is_live(token))
        {
            return Err(errors::refuse(Refusal::Unauthorized));
        }
        if let Some(version) = request
            .header("x-goog-api-version")
            .or(request.param("$apiVersion"))
            && humantime::parse_rfc3339(&format!("{version}T00:00:00Z")).is_err()
        {
            return Err(errors::invalid(format!(
                "Invalid API version '{version}'. It must be a date."
            )));
        }
        self.count(context)?;
        let is_within_zone =
            |zone: &Value| *zone == call.segment(1) && call.route.name != "zones.get";
        if context
            .switches
            .take_if(ZONE_DOWN, is_within_zone)
            .is_some()
        {
            return Err(errors::refuse(Refusal::Unavailable));
        }
        if context
            .switches
            .take_if(ZONE_HANGS, is_within_zone)
            .is_some()
        {
            let refusal = errors::refuse(Refusal::Unavailable);
            return Err(Reply {
                delay: HANG,
                ..refusal
            });
        }
        if context
            .strikes(NOT_READY, call.route, call.route.kind.writes())
            .is_some()
        {
            return Err(errors::error(
                400,
                "resourceNotReady",
                "The resource is not ready",
            ));
        }
        Ok(())
    }

    pub fn metadata_token(&mut self, context: &mut Context, call: &Call) -> Answer {
        if call.request.header("metadata-flavor") != Some("Google") {
            return Err(Reply::new(
                403,
                Body::Html("Missing Metadata-Flavor:Google header."),
            ));
        }
        Ok(self.issue(context).with_header("metadata-flavor", "Google"))
    }

    /// Takes any assertion: the simulator knows no keys to check a signature with.
    pub fn exchange_token(&mut self, context: &mut Context, call: &Call) -> Answer {
        let form: BTreeMap<_, _> = form_urlencoded::parse(&call.request.body).collect();
        let is_jwt_grant = form
            .get("grant_type")
            .is_some_and(|grant| grant == "urn:ietf:params:oauth:grant-type:jwt-bearer");
        if !is_jwt_grant || !form.contains_key("assertion") {
            let why = "Send the jwt-bearer grant_type and an assertion.";
            return Err(Reply::json(
                400,
                json!({ "error": "invalid_grant", "error_description": why }),
            ));
        }
        Ok(self.issue(context))
    }

    pub fn revoke_tokens(&mut self) {
        self.expiry_by_token.clear();
    }

    fn issue(&mut self, context: &mut Context) -> Reply {
        let lifetime = context
            .switches
            .take_seconds(TOKEN_LIFETIME)
            .unwrap_or(USUAL_LIFETIME);
        let token = format!("ya29.{:032x}", fastrand::u128(..));
        self.expiry_by_token
            .retain(|_, expiry| context.now < *expiry);
        self.expiry_by_token
            .insert(token.clone(), context.now + lifetime);
        ok(
            json!({ "access_token": token, "expires_in": lifetime.as_secs(), "token_type": "Bearer" }),
        )
    }

    fn count(&mut self, context: &mut Context) -> Result<(), Reply> {
        let minute = context.now.as_secs() / 60;
        if minute != self.minute {
            (self.minute, self.requests_this_minute) = (minute, 0);
        }
        let limit = context
            .switches
            .peek(MINUTE_LIMIT)
            .and_then(Value::as_u64)
            .unwrap_or(PER_MINUTE);
        if self.requests_this_minute >= limit {
            context.switches.take(MINUTE_LIMIT);
            return Err(errors::refuse(Refusal::Throttled(Duration::ZERO)));
        }
        self.requests_this_minute += 1;
        Ok(())
    }
}
