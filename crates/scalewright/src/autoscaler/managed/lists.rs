//! Reads the cloud's groups. Absence from a list proves nothing.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};
use tracing::debug;

use super::ManagedGroups;
use crate::{Error, ErrorKind, NodeGroup, NodeGroups, Part, Result, cloud::parts::Partial};

/// Groups that a list skipped are read for this long. The rest are gaps until the next list.
const TIME_FOR_DOUBTS: Duration = Duration::from_secs(20);

/// What one round of reads has found out.
pub(super) struct Round {
    pub read: Partial<NodeGroup>,
    pub gone: BTreeSet<String>,
    /// The IDs that were asked for.
    pub named: HashSet<String>,
}

impl<G: NodeGroups> ManagedGroups<G> {
    pub(super) async fn read_groups(&self) -> Result<Round> {
        let (named, frozen): (Vec<_>, HashSet<_>) = {
            let state = self.state.lock();
            let named = state.config.node_groups.iter().map(|it| it.id.clone());
            let frozen = state.frozen().map(|group| group.id.clone());
            (named.collect(), frozen.collect())
        };
        let account = self.account();
        let read = account
            .read_list("list", account.cloud().list(&named))
            .await;
        let mut round = Round {
            read: read.map_err(|error| error.during("listing groups"))?,
            gone: BTreeSet::new(),
            named: named.into_iter().collect(),
        };
        let doubts = self.unlisted(&mut round, &frozen);
        let (account, deadline) = (&account, Instant::now() + TIME_FOR_DOUBTS);
        let get = |id: String| async move {
            let answer = timeout_at(deadline, account.read("get", account.cloud().get(&id))).await;
            let late = |_| Err(Error::new(ErrorKind::Unavailable, "no answer in time"));
            (id, answer.unwrap_or_else(late))
        };
        let concurrency = account.pacing().max_concurrency;
        let mut answers = stream::iter(doubts).map(get).buffer_unordered(concurrency);
        while let Some((id, answer)) = answers.next().await {
            let is_kept = round.named.contains(&id) || frozen.contains(&id);
            match answer {
                Ok(Some(group)) if group.bounds.is_some() || is_kept => {
                    round.read.items.push(group)
                }
                Ok(_) => drop(round.gone.insert(id)),
                // It may have left our reach too, which is no fault.
                Err(error) if frozen.contains(&id) => debug!(%id, "not read: {error}"),
                Err(error) => round.read.gaps.insert(Part::group(id), error),
            }
        }
        Ok(round)
    }

    /// The known groups that the list should have shown. Those that nobody wants are gone.
    fn unlisted(&self, round: &mut Round, frozen: &HashSet<String>) -> Vec<String> {
        let seen: HashSet<_> = round.read.items.iter().map(|group| &group.id).collect();
        let (state, mut doubts) = (self.state.lock(), Vec::new());
        for (id, tracked) in state.tracked.iter().filter(|(id, _)| !seen.contains(id)) {
            let is_discovered = tracked.ledger.latest().bounds.is_some();
            let is_wanted = is_discovered || round.named.contains(id) || frozen.contains(id);
            let is_in_gap = round.read.gaps.of_group(id, state.zone_of(id)).is_some();
            if !is_wanted || (is_in_gap && state.gone.contains(id)) {
                round.gone.insert(id.clone());
            } else if !is_in_gap {
                doubts.push(id.clone());
            }
        }
        // Shuffled, so that reads which hang cannot starve the same others each time.
        fastrand::shuffle(&mut doubts);
        doubts
    }
}
