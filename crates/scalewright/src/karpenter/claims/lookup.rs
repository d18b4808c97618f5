//! Get, List and Delete: where "it is gone" needs proof.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout};
use tracing::{info, warn};

use super::{ClaimedMachine, Claims, Class, Entry, connection::Connection, ledger::ClaimKey};
use crate::{
    Error, ErrorKind, Machine, Machines, Result, State, cloud::machine_calls::Deleted, cluster,
};

/// How long Delete waits for the cloud to agree. Some answer only when the machine is gone.
const DELETE_PATIENCE: Duration = Duration::from_secs(10);
/// Machines that a list skipped are read for this long. The rest are reported as they were.
const TIME_FOR_DOUBTS: Duration = Duration::from_secs(10);

/// What Get finds, and in which account.
pub(crate) struct Found {
    pub account: Arc<str>,
    pub report: Option<ClaimedMachine>,
}

/// What List finds.
pub(crate) struct Listing {
    pub account: Arc<str>,
    pub reports: Vec<ClaimedMachine>,
    /// Why there may be more.
    pub gap: Option<Error>,
}

#[derive(Clone)]
pub(crate) enum Deletion {
    /// With the account in which the machine was just seen, if it was.
    Pending(Option<Arc<str>>),
    Gone(Arc<str>),
}

pub(super) enum Read {
    Shown(Entry, Machine),
    /// Not shown, but too new for that to mean anything.
    Assumed(Entry),
    Gone(Arc<str>),
}

impl<M: Machines> Claims<M> {
    /// Connects, and waits until reads show whatever an earlier process wrote.
    pub(super) async fn connect_settled(&self, class: &Class) -> Result<Arc<Connection<M>>> {
        let connection = self.connect(Some(class)).await?;
        self.tasks.wait_until(self.settled_at(&connection)?).await?;
        Ok(connection)
    }

    pub async fn get(&self, class: &Class, claim_uid: &str, id: &str) -> Result<Found> {
        if id.is_empty() {
            let (account, report) = (self.connect(Some(class)).await?.name().await?, None);
            return Ok(Found { account, report });
        }
        let connection = self.connect_settled(class).await?;
        let entry = match self.read(&connection, &class.key(claim_uid), id).await? {
            Read::Shown(entry, _) | Read::Assumed(entry) => entry,
            Read::Gone(account) => {
                let report = None;
                return Ok(Found { account, report });
            }
        };
        let (account, catalog) = (
            entry.account.clone(),
            connection.catalog_of_class(class).await,
        );
        let report = Some(connection.report(entry, catalog.ok()));
        Ok(Found { account, report })
    }

    pub(super) async fn read(
        &self,
        connection: &Arc<Connection<M>>,
        key: &ClaimKey,
        id: &str,
    ) -> Result<Read> {
        let known = || self.ledger.lock().entry(key, id).cloned();
        let (lag, began) = (connection.setup.pacing.list_lag, Instant::now());
        let found = connection.get(id).await?;
        let is_meant = |machine: &&Machine| {
            let marks = connection.claim_of(machine);
            machine.id == id
                && marks
                    .is_some_and(|it| it.cluster_uid == key.cluster_uid && it.claim_uid == key.uid)
        };
        if let Some(machine) = found.as_ref().filter(is_meant) {
            let account = connection.name().await?;
            return Ok(match connection.record(machine.clone(), &account, began) {
                Some(entry) => Read::Shown(entry, machine.clone()),
                None => Read::Gone(account),
            });
        }
        match known() {
            Some(entry) if entry.is_gone() => return Ok(Read::Gone(entry.account)),
            Some(entry) if entry.is_too_new(began, lag) => return Ok(Read::Assumed(entry)),
            _ => {}
        }
        if found.is_some_and(|machine| !machine.marks.is_of_another_than(&key.uid)) {
            self.ledger.lock().forget(key, id);
            let problem = format!(
                "{id} exists, but without this claim's tags, so it is left alone: restore its \
                 marks, or delete it by hand"
            );
            return Err(Error::new(ErrorKind::Refused, problem));
        }
        let account = connection.present_name().await?;
        if known().is_some_and(|entry| entry.account == account) {
            self.ledger.lock().gone(key, id, Instant::now() + lag);
        }
        Ok(Read::Gone(account))
    }

    pub async fn list(&self, class: &Class) -> Result<Listing> {
        let connection = self.connect_settled(class).await?;
        let pacing = connection.setup.pacing;
        // Classes share accounts, and a list for each would use up the cloud's allowance.
        let (asked, settled) = (Instant::now(), self.settled_at(&connection)?);
        let next_at = |began| connection.account.client.next_list_at(began);
        let fresh =
            |began| began >= settled && next_at(began).max(began + pacing.shortest_pause()) > asked;
        let listed = connection.list(fresh).await?;
        self.note_joins();
        self.keep_sweeping(&connection, class);
        let catalog = connection.catalog_of_class(class).await.ok();
        let entries = || {
            // A new machine may have been made with the class's last token, under another name.
            let is_here = |entry: &&Entry| {
                entry.account == listed.account
                    // A later read may have reached it under another account's name.
                    || listed.shows(entry)
                    || (entry.marks.class == class.name
                        && entry.is_too_new(listed.began, pacing.list_lag))
            };
            let ledger = self.ledger.lock();
            Vec::from_iter(ledger.alive_in(&class.cluster_uid).filter(is_here).cloned())
        };

        // Absence from a list proves nothing: pages shift.
        let mut doubts = entries();
        doubts.retain(|it| !listed.shows(it) && !it.is_too_new(listed.began, pacing.list_lag));
        let zone_of =
            |entry: &Entry| Some(&catalog.as_ref()?.find(&entry.marks.offering)?.offer.zone);
        doubts.retain(|it| zone_of(it).is_none_or(|zone| listed.gaps.of_zone(zone).is_none()));
        fastrand::shuffle(&mut doubts);
        let connection = &connection;
        let reads =
            stream::iter(doubts).for_each_concurrent(pacing.max_concurrency, |entry| async move {
                if let Err(error) = self.read(connection, &entry.key(), &entry.id).await {
                    warn!(id = %entry.id, "an unlisted machine could not be read: {error}");
                }
            });
        let _unfinished = timeout(TIME_FOR_DOUBTS, reads).await;

        let mut entries = entries();
        entries.sort_by(|one, other| one.id.cmp(&other.id));
        let report = |mut entry: Entry| {
            if listed.shows(&entry) {
                entry.account = listed.account.clone();
            }
            connection.report(entry, catalog.clone())
        };
        Ok(Listing {
            reports: entries.into_iter().map(report).collect(),
            gap: listed.gaps.check().err(),
            account: listed.account,
        })
    }

    /// The delete goes on if the caller gives up, and the next call joins it.
    pub async fn delete(
        self: &Arc<Self>,
        class: Class,
        claim_uid: &str,
        id: &str,
    ) -> Result<Deletion> {
        if id.is_empty() {
            return Ok(Deletion::Gone(
                self.get(&class, claim_uid, id).await?.account,
            ));
        }
        let (this, key, id) = (self.clone(), class.key(claim_uid), id.to_owned());
        let flight = (key.clone(), id.clone());
        let remove = async move {
            let removed = this.remove(&class, &key, &id).await;
            removed.inspect_err(|error| warn!(%id, "not deleted: {error}"))
        };
        let task = self.deletions.join(&self.tasks, flight, remove);
        (timeout(DELETE_PATIENCE, task).await).unwrap_or(Ok(Deletion::Pending(None)))
    }

    /// What the cluster needs to know, to say whether the machine may be touched.
    pub(super) fn as_deletion<'a>(
        &self,
        entry: &Entry,
        machine: &'a Machine,
        running: &'a (dyn Fn() -> Vec<String> + Send + Sync),
    ) -> cluster::Deletion<'a> {
        let cluster = &self.writer.cluster;
        cluster::Deletion {
            id: &machine.id,
            name: &machine.name,
            // With no cluster of our own, the bridge's UID has been matched.
            is_proven_ours: cluster.uid().is_none() || cluster.is_named_by(&machine.marks),
            was_launched_here: entry.was_launched_here,
            running,
        }
    }

    /// Reads the machine first, every time: its marks may be gone, or its ID someone else's.
    async fn remove(&self, class: &Class, key: &ClaimKey, id: &str) -> Result<Deletion> {
        self.check_is_our_cluster(class)?;
        let connection = self.connect_settled(class).await?;
        let _turn = connection.deletes.acquire().await;
        let began = Instant::now();
        let (entry, machine) = match self.read(&connection, key, id).await? {
            Read::Shown(entry, machine) => (entry, machine),
            Read::Assumed(_) => return Ok(Deletion::Pending(None)),
            Read::Gone(account) => return Ok(Deletion::Gone(account)),
        };
        if entry.needs_delete(began, connection.setup.pacing.list_lag) {
            let cluster = &self.writer.cluster;
            let running = || self.ledger.lock().running(&key.cluster_uid);
            let deletion = self.as_deletion(&entry, &machine, &running);
            let ask_cluster = || async {
                cluster.check_delete(&deletion).await?;
                self.note_joins();
                Ok(())
            };
            let answer = match connection.account.delete(&machine, ask_cluster).await {
                Deleted::NotSent(error) => return Err(error),
                Deleted::Answered(Err(error)) if error.kind() != ErrorKind::OutcomeUnknown => {
                    return Err(error);
                }
                Deleted::Answered(answer) => answer,
            };
            (self.ledger.lock()).delete_answered(key, id, answer.is_ok(), Instant::now());
            answer?;
            self.note_deleted(id);
            if *entry.state() != State::Deleting {
                info!(%id, "deleting: Karpenter asked for it");
            }
        }
        Ok(Deletion::Pending(Some(entry.account)))
    }
}
