//! One account's client, with what has been read through it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};
use tracing::warn;

use super::{
    ClaimedMachine, Entry, PriceList, Stock,
    account_name::FallbackName,
    class::{Class, Recipe},
    class_prices::ClassPrices,
    constraints::KnownConstraints,
    ledger::{ClaimKey, Ledger},
    setup::Setup,
    stock::{Failures, can_boot, shares_fate},
    tasks::{Latest, Task, Tasks},
};
use crate::{
    Constraints, Error, ErrorKind, Machine, Machines, Result, State,
    cloud::{
        account::Account,
        catalog::KnownTypes,
        parts::{Gaps, Partial, Unseen},
    },
    cluster::Term,
    metrics,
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
    /// Set while leftovers are being swept.
    pub sweep_until: Mutex<Option<Instant>>,
    constraints: KnownConstraints,
    fallback_name: FallbackName,
    shared: Shared,
    memory: Arc<Mutex<Memory>>,
    /// With the types that it was made from.
    price_list: Mutex<Option<(Arc<KnownTypes>, Arc<PriceList>)>>,
    class_prices: ClassPrices,
    name_read: Latest<Arc<str>>,
    list_read: Latest<Listed>,
    types_read: Latest<Arc<KnownTypes>>,
}

/// What outlasts a change to the configuration.
#[derive(Default)]
struct Memory {
    /// The last term in which the account was listed twice over.
    listed_twice_in: Option<Term>,
    unseen: Unseen,
    /// What the last list lacked.
    gaps: Gaps,
    failures: Failures,
    /// By the fingerprint of the parameters.
    refused_until: HashMap<String, (Instant, Error)>,
}

/// A list's machines go to the ledger. This is what is left.
#[derive(Clone)]
pub(super) struct Listed {
    pub began: Instant,
    pub account: Arc<str>,
    pub gaps: Gaps,
    /// Each machine's claim UID, by provider ID. Two accounts may use one ID.
    claims: Arc<HashMap<String, String>>,
}

impl Listed {
    pub fn shows(&self, entry: &Entry) -> bool {
        self.claims.get(&entry.id) == Some(&entry.marks.claim_uid)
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
            sweep_until: Mutex::default(),
            constraints: KnownConstraints::default(),
            fallback_name,
            shared: shared.clone(),
            memory,
            price_list: Mutex::default(),
            class_prices: ClassPrices::default(),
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
        let first = self.list_once().await?;
        if term.is_none() {
            return Ok(first);
        }
        if self.memory.lock().listed_twice_in == term {
            self.memory.lock().unseen.made_up(&first.gaps);
            return Ok(first);
        }
        let (second, mut unseen) = (self.list_once().await?, Unseen::default());
        unseen.missed(&first.gaps);
        unseen.missed(&second.gaps);
        let mut memory = self.memory.lock();
        (memory.listed_twice_in, memory.unseen) = (term, unseen);
        Ok(second)
    }

    /// The zones in which the last writer may have left machines that no list has shown.
    pub fn unseen_zones(&self) -> Vec<String> {
        self.memory
            .lock()
            .unseen
            .zones()
            .map(str::to_owned)
            .collect()
    }

    async fn list_once(self: &Arc<Self>) -> Result<Listed> {
        let began = Instant::now();
        let Partial {
            items: machines,
            gaps,
        } = self.account.list().await.map_err(failed_read)?;
        let account = self.present_name().await?;
        if self.account.is_of_secret() {
            // The provider's own account is searched with the groups.
            let cluster = &self.account.writer.cluster;
            cluster.report_strays(&account, &machines, &|_| true);
        }
        let ours = machines.into_iter();
        let ours = ours.filter_map(|machine| self.record(machine, &account, began));
        let claims = Arc::new(ours.map(|it| (it.id, it.marks.claim_uid)).collect());
        let mut memory = self.memory.lock();
        memory.gaps.update(gaps);
        Ok(Listed {
            began,
            account,
            gaps: memory.gaps.clone(),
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
        let seen = Entry::new(machine, marks, account.clone(), Instant::now());
        let (entry, is_news) = self.shared.ledger.lock().seen(seen, began)?;
        if is_news {
            self.note_late_failure(&entry);
        }
        Some(entry)
    }

    /// Some clouds accept an order, and find out later that they cannot fill it.
    pub fn note_late_failure(&self, entry: &Entry) {
        if let State::Failed(error) = entry.state() {
            let ClaimMarks {
                claim_uid,
                offering,
                fingerprint,
                ..
            } = &entry.marks;
            warn!(%claim_uid, id = %entry.id, code = error.kind().code(), "a launch failed: {error}");
            metrics::launch_failed(metrics::KARPENTER_GROUP, claim_uid, error);
            self.note_failure(offering, error, fingerprint);
        }
    }

    pub async fn catalog(self: &Arc<Self>) -> Result<Arc<PriceList>> {
        self.catalog_for(None).await
    }

    /// With the types as these parameters make them.
    pub async fn catalog_for(
        self: &Arc<Self>,
        recipe: Option<&Recipe<M::Parameters>>,
    ) -> Result<Arc<PriceList>> {
        let types = self.types().await?;
        let plain = self.price(types.clone());
        Ok(match recipe {
            Some(recipe) => self
                .class_prices
                .of::<M>(recipe, &types, plain, &self.setup),
            None => plain,
        })
    }

    /// The catalog to pass to [`report`](Self::report), for a call that came with this class.
    pub async fn catalog_of_class(self: &Arc<Self>, class: &Class) -> Result<Arc<PriceList>> {
        let recipe = class.launch::<M>(&self.setup).ok();
        self.catalog_for(recipe.as_ref()).await
    }

    /// Describes a machine by the parameters that launched it, which its class may have left.
    pub fn report(&self, entry: Entry, catalog: Option<Arc<PriceList>>) -> ClaimedMachine {
        let own = self.class_prices.last_of(&entry.marks.fingerprint);
        let own = own.filter(|own| own.find(&entry.marks.offering).is_some());
        let catalog = own.or(catalog);
        ClaimedMachine { entry, catalog }
    }

    /// Waits for the cloud only the first time.
    async fn types(self: &Arc<Self>) -> Result<Arc<KnownTypes>> {
        let start = || -> Task<_> {
            let account = self.account.clone();
            let read = async move { account.types(CATALOG_MAX_AGE).await.map_err(failed_read) };
            self.shared.tasks.read(read)
        };
        let catalog = &self.account.client.catalog;
        let Some(types) = catalog.known() else {
            return self.types_read.get(|_| true, start).await;
        };
        drop((self.types_read).renew(|_| !catalog.is_due(CATALOG_MAX_AGE), start));
        Ok(types)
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

    pub async fn constraints(&self, recipe: &Recipe<M::Parameters>) -> Result<Constraints> {
        (self
            .constraints
            .of(recipe, &self.account, &self.shared.tasks))
        .await
    }

    /// What a class with these parameters can have.
    pub async fn stock(
        self: &Arc<Self>,
        recipe: Option<&Recipe<M::Parameters>>,
        constraints: &Constraints,
    ) -> Result<Stock> {
        let catalog = self.catalog_for(recipe).await?;
        let fingerprint = recipe.map(|recipe| recipe.fingerprint.as_str());
        let Memory { failures, gaps, .. } = &mut *self.memory.lock();
        let sold_out = failures.offerings(fingerprint, Instant::now());
        let mut stock = Stock { catalog, sold_out };
        if !gaps.is_empty() || *constraints != Constraints::default() {
            stock.rule_out(|it| {
                gaps.of_zone(&it.offer.zone).is_some() || !can_boot(constraints, it)
            });
        }
        Ok(stock)
    }

    fn remember_until(&self) -> Instant {
        Instant::now() + self.setup.config.karpenter.sold_out_for
    }

    /// Marks the offering, and all that its error reaches.
    pub fn note_failure(&self, offering: &str, error: &Error, fingerprint: &str) {
        let catalog = self.price_list.lock().as_ref().map(|(_, it)| it.clone());
        let failed = catalog.as_ref().and_then(|catalog| catalog.find(offering));
        let others = catalog.iter().flat_map(|catalog| catalog.choices());
        let others =
            others.filter(|it| failed.is_some_and(|failed| shares_fate(error, failed, *it)));
        let offerings = others.map(|choice| choice.offer.key.as_str());
        self.mark_sold_out(offerings.chain([offering]), error, fingerprint);
    }

    pub fn mark_sold_out<'a>(
        &self,
        offerings: impl IntoIterator<Item = &'a str>,
        error: &Error,
        fingerprint: &str,
    ) {
        let until = self.remember_until();
        (self.memory.lock().failures).mark(offerings, error, fingerprint, until);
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
pub(super) fn failed_read(error: Error) -> Error {
    if error.kind().is_lack_of_capacity() {
        return error.with_kind(ErrorKind::Unavailable);
    }
    error
}
