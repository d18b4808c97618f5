//! A provider's value, with what the kit keeps beside it: the account's name, its rate budget and
//! its catalog.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

use super::{
    budget::{Budget, Budgets},
    catalog::Catalog,
    leftovers::RecentLaunches,
    version::Version,
};
use crate::{
    Context, Error, ErrorKind, Machines, NodeGroups, Pacing, Result, config::checked_pacing,
    metrics, model::credentials::Snapshot,
};

/// The client of the configuration's own credentials, which each reload replaces.
pub(crate) type OwnClient<C> = Arc<Mutex<Arc<Client<C>>>>;

/// Either trait's `account` method.
type AskName<C> = for<'a> fn(&'a C) -> BoxFuture<'a, Result<Option<String>>>;

/// A provider's value for one version of the configuration. Both autoscalers share it.
pub(crate) struct Client<C> {
    cloud: Arc<C>,
    pub(super) pacing: Pacing,
    pub(super) context: Context,
    pub catalog: Catalog,
    pub(super) launches: Arc<RecentLaunches>,
    ask_name: AskName<C>,
    budget: Mutex<Arc<Budget>>,
    budgets: Arc<Budgets>,
    name: tokio::sync::Mutex<Option<Name>>,
}

/// The account that one set of credentials was found to reach.
struct Name {
    credentials: Snapshot,
    read_at: Instant,
    name: Option<Arc<str>>,
}

/// What a new client follows.
pub(crate) enum Predecessor<'a, C> {
    None,
    /// The client of the last version of the file.
    Reloaded(&'a Client<C>),
    /// The provider's value in a process that a test has just "restarted".
    Restarted(&'a C),
}

impl<'a, C> Predecessor<'a, C> {
    pub fn restarted(cloud: Option<&'a C>) -> Self {
        cloud.map_or(Self::None, Self::Restarted)
    }

    fn cloud(&self) -> Option<&'a C> {
        match *self {
            Self::None => None,
            Self::Reloaded(client) => Some(&client.cloud),
            Self::Restarted(cloud) => Some(cloud),
        }
    }
}

impl<M: Machines> Client<M> {
    pub async fn of_machines(
        settings: M::Settings,
        version: &Version,
        context: Context,
        before: Predecessor<'_, M>,
    ) -> Result<Arc<Self>> {
        let pacing = checked_pacing(&version.config, M::pacing())?;
        let cloud = unless_panic(async {
            match before.cloud() {
                Some(previous) => previous.reconnect(settings, &context).await,
                None => M::connect(settings, &context).await,
            }
        });
        let (cloud, ask_name): (_, AskName<M>) = (cloud.await?, |it| it.account().boxed());
        Ok(Self::new(cloud, pacing, context, ask_name, version, before))
    }
}

impl<G: NodeGroups> Client<G> {
    pub async fn of_node_groups(
        settings: G::Settings,
        version: &Version,
        context: Context,
        before: Predecessor<'_, G>,
    ) -> Result<Arc<Self>> {
        let pacing = checked_pacing(&version.config, G::pacing())?;
        let cloud = unless_panic(async {
            match before.cloud() {
                Some(previous) => previous.reconnect(settings, &context).await,
                None => G::connect(settings, &context).await,
            }
        });
        let (cloud, ask_name): (_, AskName<G>) = (cloud.await?, |it| it.account().boxed());
        Ok(Self::new(cloud, pacing, context, ask_name, version, before))
    }
}

async fn unless_panic<C>(connecting: impl Future<Output = Result<C>>) -> Result<C> {
    let panicked = |_| {
        Err(Error::new(
            ErrorKind::Other,
            "the provider's `connect` panicked",
        ))
    };
    let connected = AssertUnwindSafe(connecting).catch_unwind().await;
    connected.unwrap_or_else(panicked)
}

impl<C> Client<C> {
    fn new(
        cloud: C,
        pacing: Pacing,
        context: Context,
        ask_name: AskName<C>,
        version: &Version,
        before: Predecessor<'_, C>,
    ) -> Arc<Self> {
        let launches = match before {
            Predecessor::Reloaded(old) => old.launches.clone(),
            _ => Arc::default(),
        };
        let (budget, catalog) = match before {
            Predecessor::Reloaded(old) => (old.budget(), old.catalog.successor()),
            _ if context.is_of_secret() => Default::default(),
            _ => (version.budgets.own.clone(), Catalog::default()),
        };
        Arc::new(Self {
            cloud: Arc::new(cloud),
            pacing,
            context,
            catalog,
            launches,
            ask_name,
            budget: Mutex::new(budget),
            budgets: version.budgets.clone(),
            name: tokio::sync::Mutex::default(),
        })
    }

    pub fn cloud(&self) -> &Arc<C> {
        &self.cloud
    }

    pub fn pacing(&self) -> Pacing {
        self.pacing
    }

    fn budget(&self) -> Arc<Budget> {
        self.budget.lock().clone()
    }

    /// The soonest that the account can afford another list, after one that began at `last`.
    pub fn next_list_at(&self, last: Instant) -> Instant {
        self.budget().next_list_at(last, &self.pacing)
    }

    pub(super) fn held_until(&self) -> Instant {
        self.budget().held_until()
    }

    /// Waits out any pause, and then reads the credentials that a call is to use throughout.
    pub(super) async fn credentials(&self) -> Snapshot {
        while self.held_until() > Instant::now() {
            sleep_until(self.held_until()).await;
        }
        Snapshot::take(self.context.credentials()).await
    }

    /// The cloud is asked when the credentials have changed, and otherwise only now and then.
    pub(super) async fn name(
        &self,
        credentials: &Snapshot,
        afresh: bool,
    ) -> Result<Option<Arc<str>>> {
        let mut known = self.name.lock().await;
        known.take_if(|known| known.credentials != *credentials);
        // Credentials that the provider finds by itself can change unseen.
        let lifetime = if self.context.has_credentials() {
            self.pacing.list_interval
        } else {
            self.pacing.shortest_pause()
        };
        if let Some(known) = &*known
            && !afresh
            && known.read_at.elapsed() < lifetime
        {
            return Ok(known.name.clone());
        }
        let (read_at, ask) = (Instant::now(), (self.ask_name)(&self.cloud));
        let name: Option<Arc<str>> = match (self.call("account", credentials, ask).await, &*known) {
            (Ok(name), _) => name.filter(|name| !name.is_empty()).map(Arc::from),
            (Err(_), Some(known)) if !afresh => known.name.clone(),
            (Err(error), _) => return Err(without_effect(error).during("naming the account")),
        };
        if let Some(name) = &name {
            let mut budget = self.budget.lock();
            *budget = self.budgets.of_account(name, &budget);
        }
        *known = Some(Name {
            credentials: credentials.clone(),
            read_at,
            name: name.clone(),
        });
        Ok(name)
    }

    /// Runs one of the provider's methods under the timeout, and notes a request for a pause.
    pub(super) async fn call<T>(
        &self,
        operation: &str,
        credentials: &Snapshot,
        method: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (limit, began) = (self.pacing.cloud_timeout, Instant::now());
        let unknown = |message: String| Err(Error::new(ErrorKind::OutcomeUnknown, message));
        let budget = self.budget();
        // A panic in a provider would otherwise end the worker that every group depends on.
        let method = AssertUnwindSafe(budget.scope(credentials.scope(method))).catch_unwind();
        let result = match timeout(limit, method).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => unknown("the provider panicked".to_owned()),
            Err(_) => unknown(format!(
                "no answer within {}",
                humantime::format_duration(limit)
            )),
        };
        let outcome = result.as_ref().map_or_else(|it| it.kind().code(), |_| "OK");
        metrics::CLOUD_CALLS.with(&[operation, outcome]).inc();
        let seconds = began.elapsed().as_secs_f64();
        (metrics::CLOUD_CALL_DURATION.with(&[operation])).observe(seconds);
        if let Err(error) = &result
            && error.kind() == ErrorKind::RateLimited
        {
            budget.hold(error.retry_after());
        }
        result
    }
}

/// The failure of a read that came before a write says nothing about that write, or about stock.
fn without_effect(error: Error) -> Error {
    if error.kind() == ErrorKind::OutcomeUnknown || error.kind().is_lack_of_capacity() {
        return error.with_kind(ErrorKind::Unavailable);
    }
    error
}
