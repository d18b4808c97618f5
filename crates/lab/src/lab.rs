//! A cluster and a provider, joined.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use parking_lot::Mutex;
use scalewright_client::text::printable;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::pass_through::{Guard, PassThrough};
use crate::state::{Shared, TICK};
use crate::timeline::{Entry, PodState, Recorder, Timeline};
use crate::{Cluster, Provider, autoscaler, karpenter, kubelets, observer};

/// How long pods may wait before the lab says why, unasked.
const PATIENCE: Duration = Duration::from_secs(15);

/// A cluster whose Nodes are a provider's machines.
///
/// Dropping it ends every program. [`stop`](Self::stop) also says what the provider still has.
pub struct Lab {
    pub(crate) shared: Arc<Shared>,
    pub(crate) provider: Provider,
    pub(crate) pass_through: PassThrough,
    pub(crate) tasks: Mutex<JoinSet<()>>,
    cluster: Cluster,
}

/// What remains of a lab.
#[derive(Debug)]
#[non_exhaustive]
pub struct Ending {
    /// Everything that happened.
    pub timeline: Timeline,
    /// A printable line for each machine that the provider still lists or means to create.
    /// If the provider does not answer, the error says what it listed last.
    pub leftovers: Result<Vec<String>>,
}

impl Lab {
    /// Refuses a provider that [has machines](Provider::ensure_empty), then starts playing its kubelets.
    ///
    /// `listener` is given each entry of the timeline as it happens.
    pub async fn start(
        cluster: Cluster,
        provider: Provider,
        listener: impl FnMut(&Entry) + Send + 'static,
    ) -> Result<Self> {
        provider.ensure_empty().await?;
        let shared = Arc::new(Shared {
            recorder: Recorder::new(listener),
            state: Mutex::default(),
        });
        let mut tasks = JoinSet::new();
        let guard = if provider.target.tls().is_some() {
            Guard::MutualTls
        } else {
            Guard::None
        };
        let channel = provider.channel.clone();
        let pass_through = PassThrough::start(channel, guard, shared.clone(), &mut tasks)?;
        let (client, state) = (|| cluster.client(), || shared.clone());
        if let Some(class) = &provider.class {
            let class = class.message(karpenter::cluster_uid(&client()).await?);
            shared.recorder.learn_secrets(&class);
            shared.state.lock().karpenter.watch(class);
            tasks.spawn(karpenter::follow_provider(
                provider.clone(),
                client(),
                state(),
            ));
            tasks.spawn(karpenter::follow_claims(client(), state()));
        } else {
            tasks.spawn(kubelets::follow_provider(
                provider.clone(),
                client(),
                state(),
            ));
        }
        tasks.spawn(observer::follow_pods(client(), state()));
        tasks.spawn(observer::follow_events(
            client(),
            provider.autoscaler_name(),
            state(),
        ));
        Ok(Self {
            shared,
            provider,
            pass_through,
            tasks: Mutex::new(tasks),
            cluster,
        })
    }

    /// The cluster.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Where an autoscaler, or a test that plays one, must call the provider.
    ///
    /// Calls to this address are recorded. The lab stops if a machine appears in any other way.
    pub fn provider_address(&self) -> SocketAddr {
        self.pass_through.address
    }

    /// From now on, leaves the Node of a machine that is gone for another program to remove, as in
    /// a cluster with no cloud controller manager. The Node stops being Ready at once.
    pub fn keep_nodes(&self) {
        self.shared.state.lock().keeps_nodes = true;
    }

    /// What has happened so far.
    pub fn timeline(&self) -> Timeline {
        self.shared.recorder.timeline()
    }

    /// Like [`Cluster::wait_until`], but a failure comes with the lab's [explanation](Self::explain).
    pub async fn wait_until<F: Future<Output = bool>>(
        &self,
        what: &str,
        limit: Duration,
        condition: impl FnMut() -> F,
    ) -> Result<()> {
        let error = tokio::select! {
            biased;
            error = self.run() => return Err(error),
            waited = self.cluster.wait_until(what, limit, condition) => match waited {
                Ok(()) => return Ok(()),
                Err(error) => error,
            },
        };
        // A crash explains itself.
        self.check_programs()?;
        let mut lines = vec![error.to_string()];
        lines.extend(self.explain().await);
        Err(anyhow!(lines.join("\n  - ")))
    }

    /// Runs until the lab cannot go on, and returns the reason.
    ///
    /// Meanwhile, when the same pods have been pending for a while, it says why on the timeline.
    pub async fn run(&self) -> Error {
        let mut waiting = (Vec::new(), Some(Instant::now()));
        loop {
            if let Err(error) = self.check() {
                return error;
            }
            let pending = self.pods(PodState::Pending);
            // A guest that is starting tells of its own progress.
            if pending != waiting.0 || self.of_guests(|it| Some(it.is_starting)) == Some(true) {
                waiting = (pending, Some(Instant::now()));
            } else if !pending.is_empty()
                && waiting
                    .1
                    .take_if(|since| since.elapsed() > PATIENCE)
                    .is_some()
                && self.is_first_to_explain(&pending)
            {
                for line in self.explain().await {
                    self.shared.recorder.note(format!("still pending: {line}"));
                }
            }
            sleep(TICK).await;
        }
    }

    /// Ends every program, and asks the provider what it still has. It deletes no machine: call
    /// [`clean_up`](Self::clean_up) first.
    pub async fn stop(self) -> Ending {
        self.halt().await;
        let (shared, provider) = (&self.shared, &self.provider);
        let leftovers = if provider.class.is_some() {
            karpenter::leftovers(provider, shared).await
        } else {
            // The list is worth having even if it cannot be made fresh.
            provider.refresh().await.ok();
            provider.list().await.map(|groups| leftovers(&groups))
        };
        let leftovers = leftovers.map_err(|error| {
            let mut lines = vec![format!(
                "cannot tell which machines the provider has left: {error:#}"
            )];
            let state = shared.state.lock();
            let mut last = self::leftovers(&state.groups);
            last.extend(state.karpenter.machines().map(karpenter::describe));
            lines.extend(last.iter().map(|machine| format!("last listed: {machine}")));
            anyhow!(shared.hide(&lines.join("\n  ")))
        });
        let hide = |lines: Vec<String>| lines.iter().map(|line| shared.hide(line)).collect();
        Ending {
            timeline: shared.recorder.timeline(),
            leftovers: leftovers.map(hide),
        }
    }

    /// Ends the autoscaler and the lab's tasks. The control plane and the provider go on.
    pub(crate) async fn halt(&self) {
        self.cluster.kill(autoscaler::NAME);
        self.cluster.kill(karpenter::NAME);
        self.shared.state.lock().halted.get_or_insert_default();
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
    }

    pub(crate) fn pods(&self, wanted: PodState) -> Vec<String> {
        let state = self.shared.state.lock();
        state
            .pods
            .iter()
            .filter(|(_, state)| **state == wanted)
            .map(|(name, _)| name.clone())
            .collect()
    }

    fn is_first_to_explain(&self, pending: &[String]) -> bool {
        std::mem::replace(&mut self.shared.state.lock().explained, pending.to_vec()) != pending
    }

    fn check(&self) -> Result<()> {
        if let Some(Err(panic)) = self.tasks.lock().try_join_next() {
            self.shared.state.lock().halted = Some(format!("a part of the lab failed: {panic}"));
        }
        if let Some(reason) = &self.shared.state.lock().halted {
            return Err(anyhow!(self.shared.hide(reason)));
        }
        self.check_programs()
    }

    /// A program's last lines may quote the provider.
    fn check_programs(&self) -> Result<()> {
        let checked = self.cluster.check();
        checked.map_err(|error| anyhow!(self.shared.hide(&format!("{error:#}"))))
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        // Connections to the pass-through outlive its task.
        self.shared.state.lock().halted.get_or_insert_default();
    }
}

fn leftovers(groups: &[crate::provider::Group]) -> Vec<String> {
    let mut lines = Vec::new();
    for group in groups {
        for machine in &group.machines {
            let state = format!("{:?}", machine.state).to_lowercase();
            lines.push(printable(&format!(
                "{} in group {} ({state})",
                machine.id, group.id
            )));
        }
        if usize::try_from(group.target).is_ok_and(|target| target > group.machines.len()) {
            lines.push(printable(&format!(
                "group {} is still growing to {}",
                group.id, group.target
            )));
        }
    }
    lines
}
