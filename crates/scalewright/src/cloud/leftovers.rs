//! What machines leave behind. A sweep finds it in the cloud, so it does not matter who deleted
//! the machine, or whether the provider was running then.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{info, warn};

use super::{account::Account, budget};
use crate::{ErrorKind, Launch, Machines, Marks, Result, cluster::Term};

pub(crate) const LISTS_PER_SWEEP: u32 = 15;
/// In one sweep. Scaling shares the account's rate limit, and comes first.
const MOST_DELETES: usize = 150;

/// A port, a disk or a tag that was made for one machine, and does not go with it.
///
/// Store the launch's name and marks on it in the request that makes it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Leftover {
    /// Whatever [`Machines::delete_leftover`] needs to find it. No two may share it.
    pub id: String,
    /// The [name](crate::Launch::name) of the launch that it was made for.
    pub machine: String,
    /// That launch's marks. The cluster's and the owner's are enough.
    pub marks: Marks,
}

impl Leftover {
    /// A leftover of the machine with this name and these marks.
    pub fn new(id: impl Into<String>, machine: impl Into<String>, marks: Marks) -> Self {
        Self {
            id: id.into(),
            machine: machine.into(),
            marks,
        }
    }

    /// For a cloud whose tags outlast their machines: one more tag for a claim's machine, which
    /// says whose the claim's own tag is. `None` for a group's machine, which shares all its tags.
    ///
    /// It is made of the cluster's name, two UIDs and the launch's name, joined by `_`.
    pub fn tag_of<P>(launch: &Launch<P>) -> Option<String> {
        launch.marks.launch_tag(&launch.name)
    }

    /// The leftover that such a tag is. The tag is its `id`.
    pub fn from_tag(tag: &str) -> Option<Self> {
        let (machine, marks) = Marks::from_launch_tag(tag)?;
        Some(Self::new(tag, machine, marks))
    }
}

/// The launches that a list may not show yet: by name, until when.
#[derive(Default)]
pub(crate) struct RecentLaunches(Mutex<HashMap<String, Instant>>);

impl RecentLaunches {
    pub(super) fn keep(&self, name: &str, time: Duration) {
        let (mut launches, now) = (self.0.lock(), Instant::now());
        // Only when it would grow, so that a large increase stays linear.
        if launches.len() == launches.capacity() {
            launches.retain(|_, until| now < *until + time);
        }
        launches.insert(name.to_owned(), now + time);
    }

    fn may_be_missed(&self, name: &str, began: Instant) -> bool {
        self.0.lock().get(name).is_some_and(|until| began < *until)
    }
}

/// Deletes one autoscaler's leftovers in one account.
#[derive(Default)]
pub(crate) struct Sweeper {
    last: Option<(Instant, Term)>,
    /// The leftovers that had no machine at the last sweep. One list may be false.
    suspects: HashSet<String>,
}

impl Sweeper {
    /// `uid` is the cluster's, if anyone has said.
    pub async fn sweep_if_due<M: Machines>(&mut self, account: &Account<M>, uid: Option<&str>) {
        let (pacing, now) = (account.pacing(), Instant::now());
        let Ok(term) = account.writer.check() else {
            return;
        };
        let interval = (pacing.list_interval * LISTS_PER_SWEEP).max(pacing.list_lag);
        let due_at = match self.last.filter(|(_, last_term)| *last_term == term) {
            Some((at, _)) => at + interval,
            None => {
                self.suspects.clear();
                term.settled_at(pacing.list_lag)
            }
        };
        if now < due_at {
            return;
        }
        self.last = Some((now, term));
        if let Err(error) = self.sweep(account, uid).await {
            warn!("not cleaning up after machines this time: {error}");
        }
    }

    async fn sweep<M: Machines>(&mut self, account: &Account<M>, uid: Option<&str>) -> Result<()> {
        let (cloud, began) = (account.cloud(), Instant::now());
        let suspects = std::mem::take(&mut self.suspects);
        let mut leftovers = account
            .read_list("leftovers", cloud.leftovers())
            .await?
            .items;
        leftovers.retain(|leftover| is_ours(leftover, account, uid));
        if leftovers.is_empty() {
            return Ok(());
        }
        let machines = account.list().await?;
        machines.gaps.check()?;
        let names: HashSet<_> = machines.items.into_iter().map(|it| it.name).collect();
        let is_unused = |leftover: &Leftover| {
            let (name, launches) = (&leftover.machine, &account.client.launches);
            !names.contains(name) && !launches.may_be_missed(name, began)
        };
        leftovers.retain(is_unused);
        self.suspects = leftovers.iter().map(|it| it.id.clone()).collect();
        leftovers.retain(|leftover| suspects.contains(&leftover.id));
        // Shuffled, so that deletes which keep failing cannot starve the others.
        fastrand::shuffle(&mut leftovers);
        leftovers.truncate(MOST_DELETES);
        for leftover in &leftovers {
            // Karpenter may have tried the claim again since the list.
            if !is_unused(leftover) {
                continue;
            }
            let (id, machine) = (&leftover.id, &leftover.machine);
            let delete = budget::as_list(cloud.delete_leftover(leftover));
            match account.write("delete_leftover", delete).await {
                Ok(()) => info!(%id, %machine, "deleted what a machine left behind"),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) if error.kind().is_retried() || error.kind() == ErrorKind::Denied => {
                    return Err(error);
                }
                Err(error) => warn!(%id, %machine, "a leftover was not deleted: {error}"),
            }
        }
        Ok(())
    }
}

fn is_ours<M>(
    Leftover { machine, marks, .. }: &Leftover,
    account: &Account<M>,
    uid: Option<&str>,
) -> bool {
    !machine.is_empty()
        && marks.cluster() == Some(&account.writer.cluster.name)
        && marks.has_owner(account.writer.owner())
        && marks.cluster_uid().is_none_or(|marked| Some(marked) == uid)
}
