//! One simulated cloud, and the path of a request through the faults that both clouds share.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::action::Action;
use crate::clock::{self, Clock, Time};
use crate::http::{Answer, Body, Kind, Reply, Request, Route};
use crate::switch::Switchboard;
use crate::{Cloud, Counters, Error, Inventory, Machine, Switch, Write, faults};

/// The account that a simulator starts with. On Compute Engine it is the only one.
pub(crate) const FIRST_ACCOUNT: &str = "demo";

/// What differs between the clouds.
pub(crate) trait Api: Send {
    /// Does all that has fallen due by `context.now`.
    fn catch_up(&mut self, _context: &mut Context) {}
    /// The account that a request is for, if that is known.
    fn account_of(&self, _request: &Request) -> Option<String> {
        Some(FIRST_ACCOUNT.into())
    }
    /// The account that a call means to change, even one that does not exist.
    fn target_of(&self, call: &Call) -> Option<String> {
        self.account_of(call.request)
    }
    /// Checks the token and the rate limits.
    fn admit(&mut self, context: &mut Context, call: &Call) -> Result<(), Reply>;
    fn serve(&mut self, context: &mut Context, call: &Call) -> Answer;
    /// Whether the call is a long poll that has no answer yet.
    fn blocks(&self, _context: &Context, _call: &Call) -> bool {
        false
    }
    /// Words a refusal in the cloud's own way.
    fn refuse(&self, refusal: Refusal) -> Reply;
    /// Puts on every reply what the cloud always does.
    fn finish(&mut self, context: &mut Context, request: &Request, reply: Reply) -> Reply;
    /// Returns the IDs of planted machines, or the token that was added.
    fn act(&mut self, context: &mut Context, action: Action) -> Result<Vec<String>, Error>;
    fn inventory(&self, now: Time) -> Inventory;
    fn existing(&self, now: Time) -> Vec<Machine>;
    fn describe(&self) -> Vec<String>;
}

pub(crate) enum Refusal {
    NoSuchRoute,
    Unauthorized,
    Forbidden,
    Throttled(Duration),
    Internal,
    Unavailable,
}

/// What a cloud needs besides its own resources.
pub(crate) struct Context {
    pub now: Time,
    pub switches: Switchboard,
    pub token: String,
}

/// A request that matched a route.
pub(crate) struct Call<'a> {
    pub route: &'static Route,
    pub request: &'a Request,
    captured: Vec<&'a str>,
}

impl Call<'_> {
    /// The path's nth variable segment.
    pub fn segment(&self, index: usize) -> &str {
        self.captured.get(index).copied().unwrap_or_default()
    }
}

impl Context {
    /// Whether `failed-page` strikes this page, counted from 1.
    pub fn fails_page(&mut self, call: &Call, page: usize) -> bool {
        self.switches.covers(faults::FAILED_PAGE, call.route, true)
            && self
                .switches
                .take_if(faults::FAILED_PAGE, |wanted| *wanted == page)
                .is_some()
    }

    /// The value of the switch, if it is on for this route. `by_default` decides when it names no route.
    pub fn strikes(&mut self, switch: &Switch, route: &Route, by_default: bool) -> Option<Value> {
        self.switches
            .covers(switch, route, by_default)
            .then(|| self.switches.take(switch))?
    }
}

pub(crate) struct World {
    pub cloud: Cloud,
    pub context: Context,
    counters: Counters,
    clock: Clock,
    api: Box<dyn Api>,
    rotations: u64,
}

impl World {
    pub fn new(cloud: Cloud) -> Self {
        let clock = Clock::start();
        let context = Context {
            now: clock.now(),
            switches: Switchboard::new(cloud),
            token: cloud.first_token().into(),
        };
        let api = cloud.api(context.now);
        let mut world = Self {
            cloud,
            context,
            counters: Counters::default(),
            clock,
            api,
            rotations: 0,
        };
        world.reset_counters();
        world
    }

    pub fn catch_up(&mut self) {
        self.context.now = self.clock.now();
        self.api.catch_up(&mut self.context);
    }

    pub fn advance(&mut self, by: Duration) -> Result<(), Error> {
        self.clock.advance(by)?;
        self.catch_up();
        Ok(())
    }

    pub fn counters(&self) -> Counters {
        Counters {
            by_switch: self.context.switches.struck.clone(),
            ..self.counters.clone()
        }
    }

    pub fn reset_counters(&mut self) {
        self.context.switches.struck.clear();
        let by_route = self
            .cloud
            .routes()
            .chain(["unknown"])
            .map(|name| (name, 0))
            .collect();
        self.counters = Counters {
            by_route,
            ..Counters::default()
        };
    }

    pub fn inventory(&self) -> Inventory {
        self.api.inventory(self.context.now)
    }

    pub fn existing(&self) -> Vec<Machine> {
        self.api.existing(self.context.now)
    }

    /// What a request is, if it asks for a change.
    pub fn as_write(&self, request: &Request) -> Option<Write> {
        let call = self.route(request)?;
        (call.route.kind.writes() && call.route.needs_token()).then(|| Write {
            at: self.context.now.as_secs_f64(),
            account: self.api.target_of(&call),
            route: call.route.name,
            path: request.path.clone(),
            body: String::from_utf8_lossy(&request.body).into_owned(),
        })
    }

    pub fn describe(&self) -> Vec<String> {
        self.api.describe()
    }

    pub fn act(&mut self, action: Action) -> Result<Vec<String>, Error> {
        if matches!(action, Action::RotateToken {}) {
            self.rotations += 1;
            self.context.token = format!("{}_{}", self.cloud.first_token(), self.rotations);
        }
        self.api.act(&mut self.context, action)
    }

    pub fn clock_json(&self) -> Value {
        json!({ "now": clock::rfc3339(self.context.now), "unix": self.context.now.as_secs_f64() })
    }

    fn route<'a>(&self, request: &'a Request) -> Option<Call<'a>> {
        self.cloud.route_table().iter().find_map(|route| {
            Some(Call {
                route,
                request,
                captured: route.capture(request)?,
            })
        })
    }

    /// Counts a request and lets it in, or refuses it. Also says how long to hold the reply.
    pub fn receive<'a>(&mut self, request: &'a Request) -> (Result<Call<'a>, Reply>, Duration) {
        let call = self.route(request);
        self.context.switches.caller = self.api.account_of(request);
        self.counters.total += 1;
        let name = call.as_ref().map_or("unknown", |call| call.route.name);
        *self.counters.by_route.entry(name).or_default() += 1;

        let Some(call) = call else {
            return (Err(self.api.refuse(Refusal::NoSuchRoute)), Duration::ZERO);
        };
        let delay = seconds(self.context.strikes(faults::SLOW, call.route, true));
        (self.admit(&call).map(|()| call), delay.unwrap_or_default())
    }

    pub fn blocks(&self, call: &Call) -> bool {
        self.api.blocks(&self.context, call)
    }

    pub fn serve(&mut self, call: &Call) -> Answer {
        self.context.switches.caller = self.api.account_of(call.request);
        let reply = self.api.serve(&mut self.context, call)?;
        let writes = call.route.kind.writes();
        if self
            .context
            .strikes(faults::LOST_REPLY, call.route, writes)
            .is_some()
        {
            return Err(Reply::hang_up());
        }
        if self
            .context
            .strikes(faults::ERROR_AFTER_COMMIT, call.route, writes)
            .is_some()
        {
            return Err(self.api.refuse(Refusal::Internal));
        }
        Ok(reply)
    }

    pub fn finish(&mut self, request: &Request, reply: Reply) -> Reply {
        self.context.switches.caller = self.api.account_of(request);
        let mut reply = self.api.finish(&mut self.context, request, reply);
        if let Body::Json(body) = &mut reply.body
            && self.context.switches.take_flag(faults::UNKNOWN_FIELDS)
        {
            faults::add_unknown_fields(body, true);
        }
        let status = if matches!(reply.body, Body::HangUp) {
            0
        } else {
            reply.status
        };
        *self.counters.by_status.entry(status).or_default() += 1;
        reply.with_header(
            "date",
            httpdate::fmt_http_date(UNIX_EPOCH + self.context.now),
        )
    }

    fn admit(&mut self, call: &Call) -> Result<(), Reply> {
        let (context, route) = (&mut self.context, call.route);
        match context.strikes(faults::OUTAGE, route, true) {
            Some(how) if how == "hang-up" => return Err(Reply::hang_up()),
            Some(_) => return Err(self.api.refuse(Refusal::Unavailable)),
            None => {}
        }
        if context.strikes(faults::HTML_ERROR, route, true).is_some() {
            return Err(Reply::new(
                502,
                Body::Html("<html><body><h1>502 Bad Gateway</h1></body></html>"),
            ));
        }
        self.api.admit(context, call)?;

        let refusal = if context
            .strikes(faults::REVOKED_TOKEN, route, route.needs_token())
            .is_some()
        {
            Refusal::Unauthorized
        } else if context
            .strikes(faults::FORBIDDEN, route, route.needs_token())
            .is_some()
        {
            Refusal::Forbidden
        } else if let Some(wait) =
            seconds(context.strikes(faults::THROTTLE, route, route.needs_token()))
        {
            Refusal::Throttled(wait)
        } else if context.strikes(faults::SERVER_ERROR, route, true).is_some()
            || context
                .strikes(faults::FAILED_DELETE, route, route.kind == Kind::Delete)
                .is_some()
        {
            Refusal::Internal
        } else {
            return Ok(());
        };
        Err(self.api.refuse(refusal))
    }
}

fn seconds(value: Option<Value>) -> Option<Duration> {
    value?.as_f64().and_then(clock::from_seconds)
}
