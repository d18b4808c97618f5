//! Create: find the machine that the claim has, or buy the cheapest that fits.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::time::{Instant, timeout};
use tracing::{info, warn};

use super::{
    Choice, ClaimedMachine, Claims, Class, Entry, Requirement,
    choosing::{allows_zone, cheapest, fits},
    class::Recipe,
    connection::Connection,
    ledger::{ClaimKey, Doubt},
};
use crate::{
    Error, ErrorKind, Launch, Machines, Marks, Resources, Result, Taint, TaintEffect,
    cloud::machines,
    cluster::Term,
    join, metrics,
    model::{marks::ClaimMarks, shape::NodeShape},
};

/// Karpenter plans nothing while a claim has no machine. Past this many, it plans afresh.
const MOST_OFFERINGS_TRIED: usize = 8;
/// Karpenter asks again for what it still needs.
const LONGEST_QUEUE: Duration = Duration::from_secs(60);
/// Karpenter gives up on a launch after this long, so no older claim can have a machine unseen.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const UNREGISTERED_TAINT: &str = "karpenter.sh/unregistered";

#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub uid: String,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub requirements: Vec<Requirement>,
    pub requests: Resources,
    pub taints: Vec<Taint>,
}

impl<M: Machines> Claims<M> {
    /// The launch goes on if the caller gives up, and the next call joins it.
    pub async fn create(self: &Arc<Self>, class: Class, claim: Claim) -> Result<ClaimedMachine> {
        let (this, key) = (self.clone(), class.key(&claim.uid));
        let launch = async move {
            let key = class.key(&claim.uid);
            this.launch(&class, &claim, &key).await.map_err(|error| {
                warn!(claim = %claim.name, "not launched: {error}");
                if !error.kind().is_retried() {
                    metrics::launch_failed(metrics::KARPENTER_GROUP, &claim.uid, &error);
                }
                this.ledger.lock().failed(&key, error, Instant::now())
            })
        };
        self.launches.join(&self.tasks, key, launch).await
    }

    async fn launch(&self, class: &Class, claim: &Claim, key: &ClaimKey) -> Result<ClaimedMachine> {
        self.check_is_our_cluster(class)?;
        let connection = self.connect(Some(class)).await?;
        // Without a catalog no machine can be described, so fail before the search.
        connection.catalog().await?;
        // What the search proves holds only while no other process can write.
        let term = self.writer.check_lease()?;
        let entry = match self.look_for(&connection, class, key).await? {
            Some(entry) => entry,
            None => match self.buy(&connection, class, claim, term).await {
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
                    warn!(claim = %claim.name, "looking for the machine, since {error}");
                    self.look_for(&connection, class, key).await?.ok_or(error)?
                }
                bought => bought?,
            },
        };
        let catalog = connection.catalog_of_class(class).await?;
        let report = connection.report(entry, Some(catalog));
        if report.choice().is_none() {
            let id = &report.entry.id;
            let problem =
                format!("the claim has the machine {id}, whose offering has left the catalog");
            return Err(Error::new(ErrorKind::Other, problem));
        }
        Ok(report)
    }

    /// `None` proves that no earlier try, by this process or the last, has made a machine.
    async fn look_for(
        &self,
        connection: &Arc<Connection<M>>,
        class: &Class,
        key: &ClaimKey,
    ) -> Result<Option<Entry>> {
        let known = || self.ledger.lock().machine_of(key).cloned();
        if let Some(entry) = known() {
            return Ok(Some(entry));
        }
        connection.account.admit_class(&class.name).await?;
        let lag = connection.setup.pacing.list_lag;
        let doubt = self.ledger.lock().doubt(key).cloned();
        let own_write_shows = doubt.as_ref().map(|doubt| doubt.since + lag);
        let settled_at = self.settled_at(connection)?;
        let shows_from = own_write_shows.map_or(settled_at, |at| at.max(settled_at));
        self.tasks.wait_until(shows_from).await?;
        let listed = connection.list(|began| began > shows_from).await?;
        if let Some(gap) = doubt.and_then(|doubt| listed.gaps.of_zone(&doubt.zone))
            && known().is_none()
        {
            return Err(self.ledger.lock().give_up(key, gap));
        }
        self.ledger.lock().set_doubt(key, None, Instant::now());
        Ok(known())
    }

    /// Fails while a zone that has not been listed yet may hold the claim's machine, or machines
    /// that count towards `maxMachines`.
    fn check_has_seen(&self, connection: &Connection<M>, claim: &Claim, term: Term) -> Result<()> {
        let is_early = term.settled_at(LAUNCH_TIMEOUT) > Instant::now();
        let has_limit = self.entry().max_machines.is_some();
        let matters = |zone: &String| has_limit || (is_early && allows_zone(claim, zone));
        let Some(zone) = connection.unseen_zones().into_iter().find(matters) else {
            return Ok(());
        };
        let problem = format!(
            "the zone {zone} has not been listed since the provider started, and may have \
             machines that would make this one too many"
        );
        Err(Error::new(ErrorKind::Unavailable, problem))
    }

    async fn buy(
        &self,
        connection: &Arc<Connection<M>>,
        class: &Class,
        claim: &Claim,
        term: Term,
    ) -> Result<Entry> {
        let (recipe, key) = (
            class.launch::<M>(&connection.setup)?,
            &class.key(&claim.uid),
        );
        let revision = (self.check_joins(&connection.setup, class, &recipe.fingerprint)).await?;
        self.check_has_seen(connection, claim, term)?;
        let constraints = (self.tasks.unless_stopping(connection.constraints(&recipe))).await??;
        let turn = timeout(LONGEST_QUEUE, connection.creates.acquire());
        let Ok(_turn) = self.tasks.unless_stopping(turn).await? else {
            let problem = "too many launches are waiting: raise `maxConcurrency`";
            return Err(Error::new(ErrorKind::Unavailable, problem));
        };
        if let Some(limit) = self.entry().max_machines {
            let account = self.tasks.unless_stopping(connection.name()).await??;
            (self.ledger.lock()).reserve(key, &account, limit, Instant::now())?;
        }
        let mut last_refusal = None;
        let mut unscoped_quotas = 0;
        for _ in 0..MOST_OFFERINGS_TRIED {
            // Read anew each time, since other launches find things out too.
            let stock = connection.stock(Some(&recipe), &constraints).await?;
            let choice = match cheapest(&stock, claim) {
                Ok(choice) => choice,
                Err(nothing_fits) => return Err(last_refusal.unwrap_or(nothing_fits)),
            };
            let error = match self
                .send(connection, class, claim, &recipe, choice, term)
                .await
            {
                Ok(entry) => {
                    connection.set_refusal(&recipe.fingerprint, None);
                    self.await_join(&entry, revision);
                    return Ok(entry);
                }
                Err(error) => error.during(choice),
            };
            match error.kind() {
                kind if kind.is_lack_of_capacity()
                    || (kind.ends_claim() && error.scope().is_some()) =>
                {
                    // A stock-out passes by itself, but somebody must raise a quota.
                    if kind == ErrorKind::OutOfStock {
                        info!(claim = %claim.name, "sold out: {error}");
                    } else {
                        warn!(claim = %claim.name, code = kind.code(), "ruled out: {error}");
                    }
                    connection.note_failure(&choice.offer.key, &error, &recipe.fingerprint);
                    let is_unscoped = kind == ErrorKind::QuotaExceeded && error.scope().is_none();
                    unscoped_quotas += usize::from(is_unscoped);
                    // So many must share one quota, and the next claim would try more expensive ones.
                    if unscoped_quotas == MOST_OFFERINGS_TRIED {
                        let alike = stock.catalog.choices().filter(|it| {
                            it.offer.capacity_type == choice.offer.capacity_type
                                && fits(&claim.requests, *it)
                        });
                        let alike = alike.map(|it| it.offer.key.as_str());
                        connection.mark_sold_out(alike, &error, &recipe.fingerprint);
                    }
                    last_refusal = Some(as_lack_of_capacity(error));
                    continue;
                }
                ErrorKind::OutcomeUnknown => {
                    let now = Instant::now();
                    let doubt = Doubt::new(now, &choice.offer.zone);
                    self.ledger.lock().set_doubt(key, Some(doubt), now);
                }
                kind if kind.ends_claim() => {
                    connection.set_refusal(&recipe.fingerprint, Some(error.clone()));
                }
                _ => {}
            }
            return Err(error);
        }
        Err(last_refusal.unwrap_or_else(|| Error::new(ErrorKind::OutOfStock, "sold out")))
    }

    async fn send(
        &self,
        connection: &Arc<Connection<M>>,
        class: &Class,
        claim: &Claim,
        recipe: &Recipe<M::Parameters>,
        choice: Choice<'_>,
        term: Term,
    ) -> Result<Entry> {
        let setup = &connection.setup;
        let marks = ClaimMarks {
            cluster_uid: class.cluster_uid.clone(),
            class: class.name.clone(),
            claim_uid: claim.uid.clone(),
            offering: choice.offer.key.clone(),
            fingerprint: recipe.fingerprint.clone(),
        };
        let launch = Launch {
            name: machine_name(&setup.config.cluster, class, claim),
            marks: Marks::of_claim(&setup.config.cluster, &marks),
            instance_type: choice.sold.name.clone(),
            zone: choice.offer.zone.clone(),
            capacity_type: choice.offer.capacity_type,
            parameters: recipe.parameters.clone(),
            shape: Arc::new(joining_shape(choice, claim)),
            join: recipe.join.clone().map(|join| join::Joining {
                join,
                cluster: self.writer.cluster.clone(),
                parameters: recipe.written.clone(),
                most_bytes: M::MAX_USER_DATA,
            }),
        };
        let account = self.tasks.unless_stopping(connection.name()).await??;
        connection.account.check_not_held()?;
        self.writer.check_term(term)?;
        let machine = connection.account.create(&launch).await?;
        info!(claim = %claim.name, id = %machine.id, "launched: {choice}");
        let mut entry = Entry::new(machine, marks, account, Instant::now());
        entry.was_launched_here = true;
        self.ledger.lock().made(entry.clone());
        connection.note_late_failure(&entry);
        Ok(entry)
    }
}

/// A refusal that has a scope leaves the class ready for the other offerings.
fn as_lack_of_capacity(error: Error) -> Error {
    if error.kind().is_lack_of_capacity() {
        return error;
    }
    error.with_kind(ErrorKind::OutOfStock)
}

/// The same for every try, so that a cloud with unique names refuses a second machine. The bridge
/// works out the suffix too, to find an orphan's Node by name.
fn machine_name(cluster: &str, class: &Class, claim: &Claim) -> String {
    let plain = |c: char| match c {
        'a'..='z' | '0'..='9' => c,
        _ => '-',
    };
    let stem: String = claim.name.chars().take(63).map(plain).collect();
    let unique = super::digest([&class.cluster_uid, &claim.uid]);
    machines::machine_name(cluster, &stem, &unique)
}

/// Karpenter adds the labels that a kubelet may not set, and then lifts its own taint.
fn joining_shape(choice: Choice<'_>, claim: &Claim) -> NodeShape {
    let mut labels = choice.labels();
    labels.extend(claim.labels.clone());
    labels.retain(|key, _| join::check_label(key).is_ok());
    let unregistered = Taint::new(UNREGISTERED_TAINT, "", TaintEffect::NoExecute);
    let mut taints = Vec::<Taint>::new();
    for taint in claim.taints.iter().chain([&unregistered]) {
        // The API server refuses a Node with two taints of one key and effect.
        if (taints.iter()).all(|kept| (&kept.key, kept.effect) != (&taint.key, taint.effect)) {
            taints.push(taint.clone());
        }
    }
    NodeShape {
        labels,
        taints,
        ..choice.sold.shape.clone()
    }
}
