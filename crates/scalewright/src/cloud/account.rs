//! One connection to one cloud account. Every call to a provider's methods passes through here.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

use crate::{
    Context, Error, ErrorKind, Machines, NodeGroups, Pacing, Result,
    cluster::{Pin, Writer},
    metrics,
    model::credentials::Snapshot,
};

const SHORTEST_HOLD: Duration = Duration::from_secs(1);
/// A cloud's `retry-after` is obeyed up to here, so that one absurd value cannot stop us for good.
const LONGEST_HOLD: Duration = Duration::from_secs(5 * 60);

/// How long to send nothing after the cloud has asked for fewer requests.
pub(crate) fn hold_for(retry_after: Option<Duration>) -> Duration {
    retry_after
        .unwrap_or_default()
        .clamp(SHORTEST_HOLD, LONGEST_HOLD)
}

/// The client of the configuration's own credentials, which each reload replaces.
pub(crate) type OwnClient<C> = Arc<Mutex<Arc<Client<C>>>>;

/// Either trait's `account` method.
type AskName<C> = for<'a> fn(&'a C) -> BoxFuture<'a, Result<Option<String>>>;

/// A provider's value for one version of the configuration. Both autoscalers share it.
pub(crate) struct Client<C> {
    cloud: Arc<C>,
    pacing: Pacing,
    context: Context,
    ask_name: AskName<C>,
    held_until: Arc<Mutex<Instant>>,
    name: tokio::sync::Mutex<Option<Name>>,
}

/// The account that one set of credentials was found to reach.
struct Name {
    credentials: Snapshot,
    read_at: Instant,
    name: Option<Arc<str>>,
}

impl<M: Machines> Client<M> {
    /// Connects, through `previous` if there is one. A pause that the cloud has asked of
    /// `paused_with` holds the new client too.
    pub async fn of_machines(
        settings: M::Settings,
        pacing: Pacing,
        context: Context,
        previous: Option<&M>,
        paused_with: Option<&Self>,
    ) -> Result<Arc<Self>> {
        let cloud = unless_panic(async {
            match previous {
                Some(previous) => previous.reconnect(settings, &context).await,
                None => M::connect(settings, &context).await,
            }
        });
        let (cloud, ask_name): (_, AskName<M>) = (cloud.await?, |it| it.account().boxed());
        Ok(Self::new(cloud, pacing, context, ask_name, paused_with))
    }
}

impl<G: NodeGroups> Client<G> {
    /// Like `of_machines`.
    pub async fn of_node_groups(
        settings: G::Settings,
        pacing: Pacing,
        context: Context,
        previous: Option<&G>,
        paused_with: Option<&Self>,
    ) -> Result<Arc<Self>> {
        let cloud = unless_panic(async {
            match previous {
                Some(previous) => previous.reconnect(settings, &context).await,
                None => G::connect(settings, &context).await,
            }
        });
        let (cloud, ask_name): (_, AskName<G>) = (cloud.await?, |it| it.account().boxed());
        Ok(Self::new(cloud, pacing, context, ask_name, paused_with))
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
        previous: Option<&Self>,
    ) -> Arc<Self> {
        let held_until = previous.map(|previous| previous.held_until.clone());
        Arc::new(Self {
            cloud: Arc::new(cloud),
            pacing,
            context,
            ask_name,
            held_until: held_until.unwrap_or_else(|| Arc::new(Mutex::new(Instant::now()))),
            name: tokio::sync::Mutex::default(),
        })
    }

    pub fn cloud(&self) -> &Arc<C> {
        &self.cloud
    }

    pub fn pacing(&self) -> Pacing {
        self.pacing
    }

    fn held_until(&self) -> Instant {
        *self.held_until.lock()
    }

    /// Waits out any pause, and then reads the credentials that a call is to use throughout.
    async fn credentials(&self) -> Snapshot {
        while self.held_until() > Instant::now() {
            sleep_until(self.held_until()).await;
        }
        Snapshot::take(self.context.credentials()).await
    }

    /// The cloud is asked when the credentials have changed, and otherwise only now and then.
    async fn name(&self, credentials: &Snapshot, afresh: bool) -> Result<Option<Arc<str>>> {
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
        let name = match (self.call("account", credentials, ask).await, &*known) {
            (Ok(name), _) => name.filter(|name| !name.is_empty()).map(Arc::from),
            (Err(_), Some(known)) if !afresh => known.name.clone(),
            (Err(error), _) => return Err(without_effect(error).during("naming the account")),
        };
        *known = Some(Name {
            credentials: credentials.clone(),
            read_at,
            name: name.clone(),
        });
        Ok(name)
    }

    /// Runs one of the provider's methods under the timeout, and notes a request for a pause.
    async fn call<T>(
        &self,
        operation: &str,
        credentials: &Snapshot,
        method: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (limit, began) = (self.pacing.cloud_timeout, Instant::now());
        let unknown = |message: String| Err(Error::new(ErrorKind::OutcomeUnknown, message));
        // A panic in a provider would otherwise end the worker that every group depends on.
        let method = AssertUnwindSafe(credentials.scope(method)).catch_unwind();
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
            let mut held_until = self.held_until.lock();
            *held_until = (*held_until).max(Instant::now() + hold_for(error.retry_after()));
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

/// A client, as one autoscaler may use it: in the pinned account, and for writes under the Lease.
pub(crate) struct Account<C> {
    pub client: Arc<Client<C>>,
    pub writer: Writer,
}

impl<C> Clone for Account<C> {
    fn clone(&self) -> Self {
        Self {
            client: self.client.clone(),
            writer: self.writer.clone(),
        }
    }
}

impl<C> Account<C> {
    pub fn cloud(&self) -> &Arc<C> {
        self.client.cloud()
    }

    pub fn pacing(&self) -> Pacing {
        self.client.pacing
    }

    pub fn is_of_secret(&self) -> bool {
        self.client.context.is_of_secret()
    }

    /// When calls may go on, after the cloud asked for fewer.
    pub fn held_until(&self) -> Instant {
        self.client.held_until()
    }

    /// A write that had to wait would act on a read that is old by then.
    pub fn check_not_held(&self) -> Result<()> {
        if self.held_until() <= Instant::now() {
            return Ok(());
        }
        let problem = "the cloud has asked for a pause";
        Err(Error::new(ErrorKind::RateLimited, problem))
    }

    /// The account's name now, if the provider can tell.
    pub async fn name(&self) -> Result<Option<Arc<str>>> {
        let credentials = self.client.credentials().await;
        let name = self.client.name(&credentials, true).await?;
        if !self.is_of_secret() {
            self.writer.admit(Pin::Configuration, name.as_deref())?;
        }
        Ok(name)
    }

    /// Holds a class's Secret to one account. The configuration's credentials are always held.
    pub async fn admit_class(&self, class: &str) -> Result<()> {
        if !self.is_of_secret() {
            return Ok(());
        }
        let credentials = self.client.credentials().await;
        let name = self.client.name(&credentials, false).await?;
        self.writer.admit(Pin::Class(class), name.as_deref())
    }

    async fn admitted_credentials(&self) -> Result<Snapshot> {
        let credentials = self.client.credentials().await;
        if !self.is_of_secret() {
            let name = self.client.name(&credentials, false).await?;
            self.writer.admit(Pin::Configuration, name.as_deref())?;
        }
        Ok(credentials)
    }

    /// Runs a method that needs no Lease.
    pub async fn read<T>(
        &self,
        operation: &str,
        method: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let credentials = self.admitted_credentials().await?;
        self.client.call(operation, &credentials, method).await
    }

    /// Runs a method that changes the cloud. It is dropped the moment that the Lease is in doubt,
    /// since the provider may be holding its request back for a rate limit.
    pub async fn write<T>(
        &self,
        operation: &str,
        method: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let term = self.writer.check()?;
        let mut was_begun = false;
        let write = async {
            let credentials = self.admitted_credentials().await?;
            self.writer.pins_written().await;
            was_begun = true;
            self.client.call(operation, &credentials, method).await
        };
        tokio::select! {
            biased;
            () = self.writer.lost(term) => {}
            result = write => return result,
        }
        let kind = if was_begun {
            ErrorKind::OutcomeUnknown
        } else {
            ErrorKind::Unavailable
        };
        Err(Error::new(kind, "the provider no longer holds its Lease"))
    }
}
