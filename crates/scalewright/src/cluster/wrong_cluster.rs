//! Notices a provider that watches one cluster while the autoscaler of another calls it.

use std::time::Duration;

use tokio::time::Instant;
use tracing::{error, info};

use super::Cluster;
use crate::{Error, ErrorKind, Result};

const PATIENCE: Duration = Duration::from_secs(5 * 60);
/// `scalewright check` makes up Nodes, and must be able to clean up after a long run.
const CHECKER_NODE_PREFIX: &str = "scalewright-check-";
const PROBLEM: &str = "for five minutes, none of the Nodes that Cluster Autoscaler asked about has \
    existed in the cluster that this provider watches, so it writes nothing. Pass --kubeconfig \
    for the cluster that is being scaled";

#[derive(Default)]
pub(super) struct UnknownNodes {
    /// The first and the last of a run of questions about Nodes that do not exist here.
    run: Option<(Instant, Instant)>,
    is_wrong_cluster: bool,
}

impl Cluster {
    /// Notes that Cluster Autoscaler has a Node of this name and provider ID.
    pub fn note_autoscalers_node(&self, name: &str, provider_id: &str) {
        if self.uid().is_none() || name.starts_with(CHECKER_NODE_PREFIX) {
            return;
        }
        let exists = (self.nodes().named(name)).is_some_and(|it| it.provider_id == provider_id);
        let mut unknown = self.unknown_nodes.lock();
        if exists {
            if std::mem::take(&mut *unknown).is_wrong_cluster {
                info!("Cluster Autoscaler's Nodes exist in this cluster again");
            }
            return;
        }
        let now = Instant::now();
        let unbroken = unknown.run.filter(|(_, last)| now < *last + PATIENCE);
        let first = unbroken.map_or(now, |(first, _)| first);
        unknown.run = Some((first, now));
        if now >= first + PATIENCE && !std::mem::replace(&mut unknown.is_wrong_cluster, true) {
            error!("{PROBLEM}");
        }
    }

    pub(super) fn check_right_cluster(&self) -> Result<()> {
        if self.unknown_nodes.lock().is_wrong_cluster {
            return Err(Error::new(ErrorKind::Refused, PROBLEM));
        }
        Ok(())
    }
}
