//! The watch for creates that fail after they were accepted.
//!
//! Such a droplet stays `new`, and only its create action says that it has failed.

use std::collections::BTreeMap;

use tokio::{sync::Mutex, time::Instant};
use tracing::{debug, warn};

use crate::{api::Client, model::Action};

const MOST_SINGLE_READS_PER_LIST: usize = 3;

/// The droplets that were `new` in the last list, by ID.
#[derive(Debug, Default)]
pub struct Boots(Mutex<BTreeMap<u64, Boot>>);

/// In the order of their turns to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Boot {
    Unread,
    ReadAt(Instant),
    Errored,
}

impl Boots {
    pub async fn has_errored(&self, id: u64) -> bool {
        self.0.lock().await.get(&id) == Some(&Boot::Errored)
    }

    /// Takes in the droplets that are `new` now. It never fails, since the list is good without it.
    pub async fn watch(&self, client: &Client, new: &[u64]) {
        let mut unsure = self.unsure(new).await;
        if unsure.is_empty() {
            return;
        }
        // One request usually covers them all, but the API does not promise its order.
        let recent = client.recent_actions().await.unwrap_or_else(|error| {
            debug!("cannot read the team's recent actions: {error}");
            Vec::new()
        });
        for id in unsure.extract_if(.., |id| recent.iter().any(|it| it.creates(*id))) {
            self.note(id, &recent).await;
        }
        for id in unsure.into_iter().take(MOST_SINGLE_READS_PER_LIST) {
            let actions = client.actions(id).await.unwrap_or_else(|error| {
                warn!(id, "cannot tell whether a new droplet has failed: {error}");
                Vec::new()
            });
            self.note(id, &actions).await;
        }
    }

    async fn unsure(&self, new: &[u64]) -> Vec<u64> {
        let mut boots = self.0.lock().await;
        let boot = |id: &u64| (*id, boots.get(id).copied().unwrap_or(Boot::Unread));
        *boots = new.iter().map(boot).collect();
        let mut unsure = new.to_vec();
        unsure.retain(|id| boots.get(id) != Some(&Boot::Errored));
        unsure.sort_by_key(|id| boots.get(id));
        unsure
    }

    async fn note(&self, id: u64, actions: &[Action]) {
        // A droplet that ran may be `new` again with another failed action, and have pods.
        let boot = match actions.iter().find(|action| action.creates(id)) {
            Some(create) if create.status == "errored" => Boot::Errored,
            _ => Boot::ReadAt(Instant::now()),
        };
        self.0.lock().await.insert(id, boot);
    }
}
