//! `grow-and-shrink`: pods arrive and get machines, then both go.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use scalewright_client::quantity::thousandths;
use scalewright_client::text::{count, printable};
use scalewright_proto::kubernetes::Node;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::provider::Group;
use crate::state::State;
use crate::timeline::PodState;
use crate::{Lab, PAUSE_IMAGE, Workload};

pub const MOST_PODS: usize = 3;

/// Karpenter needs these to remove its machines, so they outlive the rest of a workload.
const KARPENTERS_NEEDS: [&str; 4] = ["Namespace", "NodeClass", "NodePool", "Secret"];

/// Controllers make pods in batches, so "all are running" must last to mean anything.
const STEADY: Duration = Duration::from_secs(2);

/// Pods that need one machine each.
#[derive(Debug)]
pub struct Pods {
    pub count: usize,
    /// The millicores of the machine that they are sized for.
    pub allocatable: u64,
    /// Such as "group web".
    pub sized_for: String,
    /// Fields of the pods' spec.
    pub placement: Value,
}

/// The pods for one group.
#[derive(Debug)]
struct Plan {
    pods: Pods,
    /// The lowest is preferred: a group that is open to all pods, can empty, and is small.
    rank: (bool, bool, u64),
}

impl Lab {
    /// Applies a workload and waits until its pods run. Then deletes it, and waits until every
    /// group is back at its minimum, or Karpenter has no claim and no machine. Each wait may take `limit`.
    ///
    /// Without a `workload`, it makes up to three pods, each too large to share a machine of the
    /// provider's plainest group, or under Karpenter of its cheapest type. With guests it makes
    /// one pod, and fails as soon as a machine fails to join.
    pub async fn grow_and_shrink(
        &self,
        workload: Option<&Workload>,
        limit: Duration,
    ) -> Result<()> {
        let note = |message: String| self.shared.recorder.note(message);
        let is_karpenter = self.provider.class.is_some();
        let (workload, least_pods) = match workload {
            Some(workload) => (workload.clone(), 1),
            None => {
                let mut pods = if is_karpenter {
                    self.pods_for_karpenter().await?
                } else {
                    self.pods_for_a_group().await?
                };
                if self.shared.state.lock().guests.is_some() {
                    pods.count = 1;
                }
                note(format!(
                    "creating {} of {}m CPU, sized for {}",
                    count(pods.count, "pod"),
                    pods.millicores(),
                    pods.sized_for
                ));
                (pods.workload()?, pods.count)
            }
        };
        workload.apply(self.cluster()).await?;
        let running_since = Mutex::new(None);
        let grown = || async {
            let running = self.pods(PodState::Pending).is_empty()
                && self.pods(PodState::Running).len() >= least_pods;
            let mut since = running_since.lock();
            *since = running.then(|| since.unwrap_or_else(Instant::now));
            since.is_some_and(|since| since.elapsed() >= STEADY)
        };
        tokio::select! {
            waited = self.wait_until("every pod to run", limit, grown) => waited?,
            failure = self.failed_join() => return Err(failure),
        }
        let settled = || async { self.shared.state.lock().karpenter.is_settled() };
        self.wait_until("every claim to be initialized", limit, settled)
            .await?;

        let (pods, nodes) = (
            self.pods(PodState::Running).len(),
            self.shared.state.lock().nodes,
        );
        ensure!(
            nodes > 0,
            "the workload's pods run without any machine, so nothing grew"
        );
        note(format!(
            "{} running on {}; deleting the workload",
            count(pods, "pod"),
            count(nodes, "Node")
        ));
        if is_karpenter {
            let workload = workload.without(&KARPENTERS_NEEDS);
            workload.delete(self.cluster()).await?;
            let emptied = || async {
                let state = self.shared.state.lock();
                state.karpenter.is_empty() && state.nodes == 0 && state.pods.is_empty()
            };
            return self
                .wait_until("every claim and machine to go", limit, emptied)
                .await;
        }
        workload.delete(self.cluster()).await?;
        let shrunk = || async { has_shrunk(&self.shared.state.lock()) };
        self.wait_until("every group to shrink to its minimum", limit, shrunk)
            .await
    }

    async fn pods_for_a_group(&self) -> Result<Pods> {
        let mut plans = Vec::new();
        let mut obstacles = Vec::new();
        for group in self.provider.list().await? {
            match self
                .provider
                .template(&group.id)
                .await
                .and_then(|template| Plan::new(&group, template))
            {
                Ok(plan) => plans.push(plan),
                Err(error) => obstacles.push(printable(&format!("{}: {error:#}", group.id))),
            }
        }
        match plans.into_iter().min_by_key(|plan| plan.rank) {
            Some(plan) => Ok(plan.pods),
            None => bail!(
                "no group can grow from zero\n  - {}",
                obstacles.join("\n  - ")
            ),
        }
    }
}

fn has_shrunk(state: &State) -> bool {
    let machines: usize = state.groups.iter().map(|group| group.machines.len()).sum();
    let at_minimum = |group: &Group| {
        group.target <= group.min && usize::try_from(group.target) == Ok(group.machines.len())
    };
    !state.groups.is_empty()
        && state.groups.iter().all(at_minimum)
        && state.nodes == machines
        && state.pods.is_empty()
}

impl Plan {
    fn new(group: &Group, template: Node) -> Result<Self> {
        ensure!(group.max > 0, "its maximum size is {}", group.max);
        let allocatable = template.status.unwrap_or_default().allocatable;
        let cpu = &allocatable
            .get("cpu")
            .context("its template has no allocatable cpu")?
            .string;
        let cpu = millicores(cpu)
            .with_context(|| format!("its template's allocatable cpu is {cpu:?}"))?;
        let taints = template.spec.unwrap_or_default().taints;
        let tolerations: Vec<_> = taints
            .iter()
            .map(|taint| json!({"key": taint.key, "operator": "Exists"}))
            .collect();
        Ok(Self {
            pods: Pods {
                count: usize::try_from(group.max)?.min(MOST_PODS),
                allocatable: cpu,
                sized_for: format!("group {}", group.id),
                placement: json!({"tolerations": tolerations}),
            },
            rank: (!taints.is_empty(), group.min > 0, cpu),
        })
    }
}

impl Pods {
    pub fn labels() -> Value {
        json!({"app": "grow"})
    }

    fn millicores(&self) -> u64 {
        self.allocatable.saturating_mul(3).div_ceil(5)
    }

    /// The pods name no group or type, so the autoscaler chooses, and can fall back on another.
    fn workload(&self) -> Result<Workload> {
        let labels = Self::labels();
        let mut spec = self.placement.clone();
        spec["containers"] = json!([{
            "name": "pause",
            "image": PAUSE_IMAGE,
            "resources": {"requests": {"cpu": format!("{}m", self.millicores())}},
        }]);
        let deployment = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "grow"},
            "spec": {
                "replicas": self.count,
                "selector": {"matchLabels": labels},
                "template": {
                    "metadata": {"labels": labels},
                    "spec": spec,
                },
            },
        });
        Workload::of(vec![deployment])
    }
}

/// A positive amount of CPU, near enough to size a pod by.
fn millicores(quantity: &str) -> Option<u64> {
    let amount = u64::try_from(thousandths(quantity)?).ok()?;
    (amount > 0).then_some(amount)
}

#[cfg(test)]
mod tests {
    use super::millicores;

    #[test]
    fn cpu_is_read_in_any_usual_form() {
        let amounts = ["2", "1900m", "0.5", "1e1", "1k", "1500000u"].map(millicores);
        assert_eq!(
            amounts,
            [2000, 1900, 500, 10_000, 1_000_000, 1500].map(Some)
        );
        assert_eq!(["", "0", "-1", "two", "inf"].map(millicores), [None; 5]);
    }
}
