//! Deletes the machines that a lab's autoscaler created, and no others.

mod groups;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::time::{sleep, timeout};

pub use self::groups::{Growth, take_stock};
use crate::Lab;
use crate::loopback::DEADLINE;

const PAUSE: Duration = Duration::from_secs(1);
/// How long the machine of a call that was cut off may take to be listed.
const TIME_TO_SHOW: Duration = Duration::from_secs(5);
/// How long to go on when the provider does not answer, or refuses.
const PATIENCE: Duration = Duration::from_secs(45);
/// How long a cloud may take over deletions that it has accepted.
const TIME_TO_DELETE: Duration = Duration::from_secs(300);

/// What one pass over the provider's machines found.
#[derive(Default)]
pub struct Round {
    /// Whether any that the lab should wait for is still there.
    pub has_machines: bool,
    failure: Option<Error>,
}

impl Round {
    pub fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.failure = Some(error)).ok()
    }
}

impl Lab {
    /// Ends the autoscaler, deletes the machines that it created, and waits until they have gone.
    ///
    /// It gives up on a provider that keeps failing, and may be dropped at any time. Either way,
    /// [`stop`](Self::stop) then says what is left.
    pub async fn clean_up(&self) {
        self.halt().await;
        let Some(launched_at) = self.shared.state.lock().launched_at else {
            return;
        };
        let nodes = timeout(DEADLINE, self.condemn_nodes()).await;
        let nodes = nodes.unwrap_or_default();
        let mut accepted = BTreeSet::new();
        let began = Instant::now();
        let (mut worked_at, mut has_spoken) = (began, false);
        while began.elapsed() < TIME_TO_DELETE && worked_at.elapsed() < PATIENCE {
            let is_complete = launched_at.elapsed() >= TIME_TO_SHOW;
            let round = match self.provider.class {
                Some(_) => self.delete_launched().await,
                None => self.shrink_groups(&nodes, &mut accepted).await,
            };
            if round.has_machines && !std::mem::replace(&mut has_spoken, true) {
                let note = "deleting the machines that this lab created";
                self.shared.recorder.note(note);
            }
            let outcome = round.failure.map_or(Ok(()), Err);
            if self.shared.report("clean up", outcome).is_some() {
                worked_at = Instant::now();
                if is_complete && !round.has_machines {
                    return;
                }
            }
            sleep(PAUSE).await;
        }
    }

    /// Taints every Node as an autoscaler does before a deletion, since a provider that watches
    /// the cluster refuses to delete a machine under running pods. A failure here shows there.
    async fn condemn_nodes(&self) -> Vec<Node> {
        let api = Api::<Node>::all(self.cluster().client());
        let listed = api.list(&ListParams::default()).await;
        let nodes = listed.map(|list| list.items).unwrap_or_default();
        let key = match self.provider.class {
            Some(_) => "karpenter.sh/disrupted",
            None => "ToBeDeletedByClusterAutoscaler",
        };
        let taint = json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}});
        let (params, taint) = (PatchParams::default(), Patch::Merge(taint));
        for node in &nodes {
            api.patch(&node.name_any(), &params, &taint).await.ok();
        }
        nodes
    }
}
