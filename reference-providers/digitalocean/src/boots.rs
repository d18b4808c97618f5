//! The watch for creates that fail after they were accepted.
//!
//! Such a droplet stays `new`, and only its create action says why. Reading that costs a request
//! for each droplet, so it is done for slow ones only, and less and less often.

use std::{collections::BTreeMap, time::Duration};

use tokio::{sync::Mutex, time::Instant};
use tracing::warn;

use crate::api::Client;

const USUAL_BOOT: Duration = Duration::from_secs(60);
const MOST_CHECKS_PER_LIST: usize = 5;

/// The droplets that were `new` in the last list, by ID.
#[derive(Debug, Default)]
pub struct Boots(Mutex<BTreeMap<u64, Boot>>);

#[derive(Debug)]
struct Boot {
    first_seen: Instant,
    next_check: Instant,
    errored: bool,
}

impl Boots {
    pub async fn has_errored(&self, id: u64) -> bool {
        let boots = self.0.lock().await;
        boots.get(&id).is_some_and(|boot| boot.errored)
    }

    /// Takes in the droplets that are `new` now, and checks those whose turn it is.
    pub async fn watch(&self, client: &Client, new: &[u64]) {
        for id in self.take_due(new).await {
            // The list is good without this. The autoscaler gives up on the droplet in the end.
            let Ok(actions) = client.actions(id).await.inspect_err(|error| {
                warn!(id, "cannot tell whether a slow droplet has failed: {error}");
            }) else {
                return;
            };
            if let Some(boot) = self.0.lock().await.get_mut(&id) {
                // A droplet that ran may be `new` again with another failed action, and have pods.
                let create = actions.iter().find(|action| action.kind == "create");
                boot.errored = create.is_some_and(|action| action.status == "errored");
            }
        }
    }

    async fn take_due(&self, new: &[u64]) -> Vec<u64> {
        let (mut boots, now) = (self.0.lock().await, Instant::now());
        boots.retain(|id, _| new.contains(id));
        let mut due = Vec::new();
        for id in new {
            let boot = boots.entry(*id).or_insert(Boot {
                first_seen: now,
                next_check: now + USUAL_BOOT,
                errored: false,
            });
            if !boot.errored && boot.next_check <= now && due.len() < MOST_CHECKS_PER_LIST {
                boot.next_check = now + (now - boot.first_seen);
                due.push(*id);
            }
        }
        due
    }
}
