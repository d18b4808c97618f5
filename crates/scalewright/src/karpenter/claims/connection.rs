//! One account's client, with what has been read through it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};
use tracing::warn;

use super::{
    Entry, PriceList,
    account_name::FallbackName,
    digest,
    ledger::{ClaimKey, Ledger},
    setup::Setup,
    tasks::{Latest, Task, Tasks},
};
use crate::{
    Error, ErrorKind, Machine, Machines, Result, State,
    cloud::{account::Account, catalog::KnownTypes},
    cluster::Term,
    model::marks::ClaimMarks,
};

/// Karpenter chooses among all types, so it needs to know what is on sale.
const CATALOG_MAX_AGE: Duration = Duration::from_secs(5 * 60);

/// What all connections have in common.
#[derive(Clone)]
pub(super) struct Shared {
    pub ledger: Arc<Mutex<Ledger>>,
    pub tasks: Tasks,
}

pub(super) struct Connection<M> {
    pub account: Account<M>,
    pub setup: Arc<Setup>,
    pub creates: Semaphore,
    pub deletes: Semaphore,
    fallback_name: FallbackName,
    shared: Shared,
    memory: Arc<Mutex<Memory>>,
    /// With the types that it was made from.
    price_list: Mutex<Option<(Arc<KnownTypes>, Arc<PriceList>)>>,
    name_read: Latest<Arc<str>>,
    list_read: Latest<Listed>,
    types_read: Latest<Arc<KnownTypes>>,
}

/// What outlasts a change to the configuration.
#[derive(Default)]
struct Memory {
    /// The last term in which the account was listed twice over.
    listed_twice_in: Option<Term>,
    /// By offering.
    sold_out_until: HashMap<String, Instant>,
    /// By the fingerprint of the parameters.
    refused_until: HashMap<String, (Instant, Error)>,
}

/// A list's machines go to the ledger. This is what is left.
#[derive(Clone)]
pub(super) struct Listed {
    pub began: Instant,
    pub account: Arc<str>,
    /// Each machine's claim UID, by provider ID. Two accounts may use one ID.
    claims: Arc<HashMap<String, String>>,
}

impl Listed {
    pub fn shows(&self, entry: &Entry) -> bool {
        self.claims.get(&entry.id) == Some(&entry.marks.claim_uid)
    }
}

/// The catalogue, and the offerings in it that have lately failed.
pub(crate) struct Stock {
    pub catalog: Arc<PriceList>,
    pub sold_out: BTreeSet<String>,
}

impl Stock {
    pub fn revision(&self) -> String {
        digest([&self.catalog.revision].into_iter().chain(&self.sold_out))
    }
}

impl<M: Machines> Connection<M> {
    pub fn new(
        account: Account<M>,
        setup: Arc<Setup>,
        fallback_name: FallbackName,
        shared: &Shared,
        previous: Option<&Self>,
    ) -> Self {
        let memory = previous.map(|old| old.memory.clone()).unwrap_or_default();
        Self {
            creates: Semaphore::new(setup.pacing.max_concurrency),
            deletes: Semaphore::new(setup.pacing.max_concurrency),
            account,
            setup,
            fallback_name,
            shared: shared.clone(),
            memory,
            price_list: Mutex::default(),
            name_read: Latest::default(),
            list_read: Latest::default(),
            types_read: Latest::default(),
        }
    }

    pub async fn get(&self, id: &str) -> Result<Option<Machine>> {
        let found = self.account.get(id).await;
        found.map_err(|error| failed_read(error.during("reading the machine")))
    }

    /// The account's name, as of a recent read.
    pub async fn name(self: &Arc<Self>) -> Result<Arc<str>> {
        let interval = self.setup.pacing.list_interval;
        self.name_read_when(|began| began.elapsed() < interval)
            .await
    }

    /// The account's name now. A credential file may have been swapped under the client.
    pub async fn present_name(self: &Arc<Self>) -> Result<Arc<str>> {
        let asked = Instant::now();
        self.name_read_when(|began| began > asked).await
    }

    async fn name_read_when(self: &Arc<Self>, fresh: impl Fn(Instant) -> bool) -> Result<Arc<str>> {
        let start = || {
            let this = self.clone();
            self.shared.tasks.read(async move {
                Ok(match this.account.name().await? {
                    Some(name) => name,
                    None => this.fallback_name.read().await,
                })
            })
        };
        self.name_read.get(fresh, start).await
    }

    /// Makes sure that the ledger has had a list whose time of beginning is `fresh`.
    pub async fn list(self: &Arc<Self>, fresh: impl Fn(Instant) -> bool) -> Result<Listed> {
        let start = || self.shared.tasks.read(self.clone().list_now());
        self.list_read.get(fresh, start).await
    }

    /// A read settles the absence of a machine that is known. A new writer knows none, and one
    /// list may skip some, so it takes two.
    async fn list_now(self: Arc<Self>) -> Result<Listed> {
        let is_settled =
            |term: &Term| Instant::now() >= term.settled_at(self.setup.pacing.list_lag);
        let term = self.account.writer.term().filter(is_settled);
        if term.is_none() || self.memory.lock().listed_twice_in == term {
            return self.list_once().await;
        }
        self.list_once().await?;
        let listed = self.list_once().await?;
        self.memory.lock().listed_twice_in = term;
        Ok(listed)
    }

    async fn list_once(self: &Arc<Self>) -> Result<Listed> {
        let began = Instant::now();
        let machines = self.account.list().await.map_err(failed_read)?;
        let account = self.present_name().await?;
        if self.account.is_of_secret() {
            // The provider's own account is searched with the groups.
            let cluster = &self.account.writer.cluster;
            cluster.report_strays(&account, &machines, &|_| true);
        }
        let ours = machines.into_iter();
        let ours = ours.filter_map(|machine| self.record(machine, &account, began));
        let claims = Arc::new(ours.map(|it| (it.id, it.marks.claim_uid)).collect());
        Ok(Listed {
            began,
            account,
            claims,
        })
    }

    /// The machine's claim. One that was made for another cluster of this name is this cluster's
    /// from the time that it has a Ready Node here.
    pub fn claim_of(&self, machine: &Machine) -> Option<ClaimMarks> {
        let cluster = &self.account.writer.cluster;
        let mut marks = machine.marks.claim_in(&cluster.name)?;
        if let Some(uid) = cluster.uid().filter(|uid| *uid != marks.cluster_uid) {
            let key = ClaimKey {
                cluster_uid: uid.to_owned(),
                uid: marks.claim_uid.clone(),
            };
            let is_known = self.shared.ledger.lock().entry(&key, &machine.id).is_some();
            if is_known || cluster.may_own(&machine.id, &machine.marks) {
                marks.cluster_uid = key.cluster_uid;
            }
        }
        Some(marks)
    }

    /// Tells the ledger of a machine that a read has shown, if Karpenter owns it.
    pub fn record(&self, machine: Machine, account: &Arc<str>, began: Instant) -> Option<Entry> {
        let marks = self.claim_of(&machine)?;
        let failure = match &machine.state {
            State::Failed(error) => Some(error.kind()),
            _ => None,
        };
        let seen = Entry::new(machine, marks, account.clone(), Instant::now());
        let (entry, is_news) = self.shared.ledger.lock().seen(seen, began)?;
        // Some clouds accept an order, and find out later that they have no machine for it.
        if is_news && failure.is_some_and(ErrorKind::is_lack_of_capacity) {
            self.mark_sold_out([entry.marks.offering.as_str()]);
        }
        Some(entry)
    }

    /// Waits for the cloud only the first time.
    pub async fn catalog(self: &Arc<Self>) -> Result<Arc<PriceList>> {
        let start = || -> Task<_> {
            let account = self.account.clone();
            let read = async move { account.types(CATALOG_MAX_AGE).await.map_err(failed_read) };
            self.shared.tasks.read(read)
        };
        let catalog = &self.account.client.catalog;
        let Some(types) = catalog.known() else {
            return Ok(self.price(self.types_read.get(|_| true, start).await?));
        };
        drop((self.types_read).renew(|_| !catalog.is_due(CATALOG_MAX_AGE), start));
        Ok(self.price(types))
    }

    fn price(&self, types: Arc<KnownTypes>) -> Arc<PriceList> {
        let mut last = self.price_list.lock();
        if let Some((_, prices)) = last.as_ref().filter(|(old, _)| Arc::ptr_eq(old, &types)) {
            return prices.clone();
        }
        let prices = Arc::new(PriceList::new(&types, &self.setup));
        let old = last.replace((types, prices.clone()));
        if old.is_none_or(|(_, old)| old.left_out != prices.left_out) {
            for problem in &prices.left_out {
                warn!("not offered to Karpenter: {problem}");
            }
        }
        prices
    }

    pub async fn stock(self: &Arc<Self>) -> Result<Stock> {
        let catalog = self.catalog().await?;
        let (mut memory, now) = (self.memory.lock(), Instant::now());
        memory.sold_out_until.retain(|_, until| now < *until);
        let sold_out = memory.sold_out_until.keys().cloned().collect();
        Ok(Stock { catalog, sold_out })
    }

    fn remember_until(&self) -> Instant {
        Instant::now() + self.setup.config.karpenter.sold_out_for
    }

    pub fn mark_sold_out<'a>(&self, offerings: impl IntoIterator<Item = &'a str>) {
        let until = self.remember_until();
        let marks = offerings.into_iter().map(|key| (key.to_owned(), until));
        self.memory.lock().sold_out_until.extend(marks);
    }

    /// Remembers that the cloud will not launch with these parameters, or forgets it.
    pub fn set_refusal(&self, fingerprint: &str, refusal: Option<Error>) {
        let (refused, now) = (&mut self.memory.lock().refused_until, Instant::now());
        refused.retain(|key, (until, _)| now < *until && key != fingerprint);
        let until = self.remember_until();
        refused.extend(refusal.map(|error| (fingerprint.to_owned(), (until, error))));
    }

    pub fn check_not_refused(&self, fingerprint: &str) -> Result<()> {
        match self.memory.lock().refused_until.get(fingerprint) {
            Some((until, error)) if Instant::now() < *until => Err(error.clone()),
            _ => Ok(()),
        }
    }
}

/// A quota on reads says nothing about machines, and must not pass for a lack of them.
fn failed_read(error: Error) -> Error {
    if error.kind().is_lack_of_capacity() {
        return error.with_kind(ErrorKind::Unavailable);
    }
    error
}
