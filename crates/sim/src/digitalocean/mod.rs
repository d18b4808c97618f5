//! DigitalOcean: plain machines, tags, offset paging, and no idempotency key.

mod account;
mod actions;
mod catalog;
mod create;
mod droplet;
mod errors;
mod images;
mod limits;
mod paging;
mod reads;
mod switches;
mod tags;
mod writes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use self::account::Account;
pub(crate) use self::catalog::has_offering_with;
use self::limits::RateLimiter;
pub(crate) use self::switches::SWITCHES;
use crate::action::Action;
use crate::clock::Time;
use crate::http::Kind::{Create, Delete, Get, List, Update};
use crate::http::{Answer, Reply, Request, Route};
use crate::world::{Api, Call, Context, FIRST_ACCOUNT, Refusal};
use crate::{Cloud, Error, Inventory};

pub(crate) const ROUTES: &[Route] = &[
    Route::new("droplets.list", List, "GET", "/v2/droplets"),
    Route::new("droplets.create", Create, "POST", "/v2/droplets"),
    Route::new("droplets.get", Get, "GET", "/v2/droplets/{}"),
    Route::new("droplets.delete", Delete, "DELETE", "/v2/droplets/{}"),
    Route::new("droplets.deleteByTag", Delete, "DELETE", "/v2/droplets"),
    Route::new("droplets.actions", List, "GET", "/v2/droplets/{}/actions"),
    Route::new("actions.list", List, "GET", "/v2/actions"),
    Route::new("actions.get", Get, "GET", "/v2/actions/{}"),
    Route::new("sizes.list", List, "GET", "/v2/sizes"),
    Route::new("regions.list", List, "GET", "/v2/regions"),
    Route::new("images.get", Get, "GET", "/v2/images/{}"),
    Route::new("vpcs.get", Get, "GET", "/v2/vpcs/{}"),
    Route::new("account.get", Get, "GET", "/v2/account"),
    Route::new("tags.list", List, "GET", "/v2/tags"),
    Route::new("tags.create", Update, "POST", "/v2/tags"),
    Route::new("tags.get", Get, "GET", "/v2/tags/{}"),
    Route::new("tags.delete", Update, "DELETE", "/v2/tags/{}"),
    Route::new("tags.assign", Update, "POST", "/v2/tags/{}/resources"),
    Route::new("tags.unassign", Update, "DELETE", "/v2/tags/{}/resources"),
];

pub(crate) struct DigitalOcean {
    accounts: BTreeMap<String, Account>,
    /// The tokens that work.
    tokens: BTreeMap<String, Token>,
    tokens_issued: u64,
    droplets_made: Arc<AtomicU64>,
}

struct Token {
    account: String,
    limiter: RateLimiter,
}

impl DigitalOcean {
    pub fn new(now: Time) -> Self {
        let droplets_made = Arc::default();
        let mut first = Account::new(FIRST_ACCOUNT.into(), 1, Arc::clone(&droplets_made));
        first.plant_foreign_droplets(now);
        let mut cloud = Self {
            accounts: BTreeMap::from([(first.name.clone(), first)]),
            tokens: BTreeMap::new(),
            tokens_issued: 0,
            droplets_made,
        };
        cloud.accept(Cloud::DigitalOcean.first_token(), FIRST_ACCOUNT);
        cloud
    }

    fn accept(&mut self, token: &str, account: &str) {
        let (account, limiter) = (account.into(), RateLimiter::default());
        self.tokens.insert(token.into(), Token { account, limiter });
    }

    fn token_of(&mut self, request: &Request) -> Result<&mut Token, Reply> {
        let token = request.bearer().and_then(|text| self.tokens.get_mut(text));
        token.ok_or_else(|| errors::refuse(Refusal::Unauthorized))
    }
}

impl Api for DigitalOcean {
    fn account_of(&self, request: &Request) -> Option<String> {
        Some(self.tokens.get(request.bearer()?)?.account.clone())
    }

    fn admit(&mut self, context: &mut Context, call: &Call) -> Result<(), Reply> {
        self.token_of(call.request)?.limiter.admit(context)?;
        limits::check_scopes(context, call.route)
    }

    fn serve(&mut self, context: &mut Context, call: &Call) -> Answer {
        let name = self.token_of(call.request)?.account.clone();
        let account = self.accounts.get_mut(&name).ok_or_else(errors::not_found)?;
        account.serve(context, call)
    }

    fn refuse(&self, refusal: Refusal) -> Reply {
        errors::refuse(refusal)
    }

    fn finish(&mut self, context: &mut Context, request: &Request, reply: Reply) -> Reply {
        let reply = match self.token_of(request) {
            Ok(token) => token.limiter.add_headers(context, reply),
            Err(_) => reply,
        };
        reply.with_header("x-request-id", format!("{:032x}", fastrand::u128(..)))
    }

    fn act(&mut self, context: &mut Context, action: Action) -> Result<Vec<String>, Error> {
        self.act_outside(context, action)
    }

    fn existing(&self, now: Time) -> Vec<crate::Machine> {
        let accounts = self.accounts.values();
        accounts.flat_map(|each| each.existing(now)).collect()
    }

    fn inventory(&self, now: Time) -> Inventory {
        let all = self.accounts.values().flat_map(|each| each.records(now));
        let by_age: BTreeMap<_, _> = all.collect();
        let tags = self.accounts.values().flat_map(|each| each.tags.values());
        Inventory {
            tags: tags.cloned().collect(),
            ..Inventory::new(by_age.into_values().collect(), BTreeMap::new())
        }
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
            format!("Images: {}, or any numeric ID", images::SLUGS.join(", ")),
        ]
    }
}
