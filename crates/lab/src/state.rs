//! What the lab's tasks know in common.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::clean_up::Growth;
use crate::guests;
use crate::karpenter::Seen;
use crate::provider::Group;
use crate::timeline::{PodState, Recorder};

/// The pause between two looks at the provider or the cluster.
pub const TICK: Duration = Duration::from_millis(250);

pub struct Shared {
    pub recorder: Recorder,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// The provider's last complete answer.
    pub groups: Vec<Group>,
    /// The groups that were sent an increase. Machines in any other are not the lab's.
    pub grown: BTreeMap<String, Growth>,
    /// When the last increase or Create began.
    pub launched_at: Option<Instant>,
    pub karpenter: Seen,
    /// Present if guests run real kubelets, so that the lab plays none.
    pub guests: Option<guests::Seen>,
    /// What Cluster Autoscaler needs to reach the expander, if there is one.
    pub expander_flags: Vec<String>,
    /// How many Nodes have joined and not left.
    pub nodes: usize,
    /// Whether a Node whose machine is gone is left for another program to remove.
    pub keeps_nodes: bool,
    /// By `namespace/name`.
    pub pods: BTreeMap<String, PodState>,
    /// The pending pods that were last explained, so that several waits say it once.
    pub explained: Vec<String>,
    /// What the lab cannot do at the moment, and why.
    pub troubles: BTreeMap<String, String>,
    /// Whether the autoscaler has begun a loop, or the bridge has asked about a class.
    pub refreshed: bool,
    /// Why the lab has stopped. No call reaches the provider once this is set.
    pub halted: Option<String>,
}

impl Shared {
    /// Another program's text, less any credential that it quotes.
    pub fn hide(&self, text: &str) -> String {
        self.recorder.hide(text)
    }

    /// Notes that `task`, such as "list the provider's machines", began or ceased to fail.
    pub fn report<T>(&self, task: &str, outcome: anyhow::Result<T>) -> Option<T> {
        match outcome {
            Ok(value) => {
                if self.state.lock().troubles.remove(task).is_some() {
                    self.recorder.note(format!("can {task} again"));
                }
                Some(value)
            }
            Err(error) => {
                let trouble = format!("cannot {task}: {}", describe(&error));
                if self
                    .state
                    .lock()
                    .troubles
                    .insert(task.to_owned(), trouble.clone())
                    .is_none()
                {
                    self.recorder.note(trouble);
                }
                None
            }
        }
    }
}

/// An error's text. kube's own would print the API server's whole answer three times.
pub fn describe(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => status.message.clone(),
        Some(other) => scalewright_client::text::root_cause(other),
        None => format!("{error:#}"),
    }
}
