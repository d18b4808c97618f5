//! A native provider: Karpenter's core and a cloud in one program, with a NodeClass of its own.
//!
//! No call passes through the lab, so all that it knows of the cloud is what the NodeClaims say.

mod kubelets;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow, ensure};
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::{DeleteParams, DynamicObject, GroupVersionKind, ListParams};
use kube::discovery::pinned_kind;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use scalewright_client::text::{count, printable};
use scalewright_proto::karpenter::{Class, Credentials};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::follow_claims;
use super::objects::{Condition, Kind};
use crate::cluster::START_LIMIT;
use crate::install::is_executable;
use crate::loopback::DEADLINE;
use crate::state::{Shared, State, TICK, describe};
use crate::timeline::{Entry, PodState, Recorder};
use crate::{Cluster, Ending, Workload, observer};

const NAME: &str = "karpenter";

/// Only flags of Karpenter's core, which every native provider has.
const DEFAULTS: [&str; 4] = [
    "--disable-leader-election",
    "--metrics-port=0",
    "--health-probe-port=0",
    "--batch-max-duration=3s",
];

/// Controllers make pods in batches, so "all are running" must last to mean anything.
const STEADY: Duration = Duration::from_secs(2);
const TIME_TO_DELETE: Duration = Duration::from_secs(300);

/// A cluster that runs a native Karpenter provider, and has a Node for each launched NodeClaim.
pub struct NativeLab {
    shared: Arc<Shared>,
    tasks: Mutex<JoinSet<()>>,
    cluster: Cluster,
}

impl NativeLab {
    /// Starts playing the kubelets. `listener` is given each entry of the timeline as it happens.
    pub fn start(cluster: Cluster, listener: impl FnMut(&Entry) + Send + 'static) -> Self {
        let shared = Arc::new(Shared {
            recorder: Recorder::new(listener),
            state: Mutex::default(),
        });
        let (client, state) = (|| cluster.client(), || shared.clone());
        let mut tasks = JoinSet::new();
        tasks.spawn(kubelets::follow_launches(client(), state()));
        tasks.spawn(follow_claims(client(), state()));
        tasks.spawn(observer::follow_pods(client(), state()));
        tasks.spawn(observer::follow_events(client(), NAME, state()));
        Self {
            shared,
            tasks: Mutex::new(tasks),
            cluster,
        }
    }

    /// Fails if `program` cannot be run, so that a caller can find out before it starts a cluster.
    pub fn check_program(program: &Path) -> Result<()> {
        let name = program.display();
        ensure!(is_executable(program), "{name} is not an executable file");
        Ok(())
    }

    /// Applies the CRDs, classes and pools, starts the program, and waits until every pool is ready.
    ///
    /// The program finds the cluster through `KUBECONFIG`, and gets none of this process's
    /// environment. `flags` come after the lab's own, and override them.
    pub async fn start_karpenter(
        &self,
        program: &Path,
        manifests: &[Workload],
        flags: &[String],
    ) -> Result<()> {
        Self::check_program(program)?;
        for objects in manifests {
            objects.apply(&self.cluster).await?;
        }
        self.learn_secrets().await?;
        let client = self.cluster.client();
        ensure!(
            !Kind::NodePool.list(&client).await?.is_empty(),
            "the manifests hold no NodePool; give the CRDs, a NodeClass, and a NodePool that names it"
        );
        let mut args = DEFAULTS.map(String::from).to_vec();
        args.extend_from_slice(flags);
        self.cluster.kill(NAME);
        self.cluster.spawn_client(NAME, program, args)?;

        let ready = || async {
            let pools = Kind::NodePool.list(&client).await;
            pools.is_ok_and(|pools| pools.iter().all(|it| Condition::of(it, "Ready").holds()))
        };
        self.wait_until("every NodePool to be ready", START_LIMIT, ready)
            .await
    }

    /// The cluster.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Applies a workload and waits until its pods run. Then deletes it, and waits until Karpenter
    /// has no claim. Each wait may take `limit`. The default workload needs three small machines.
    pub async fn grow_and_shrink(
        &self,
        workload: Option<&Workload>,
        limit: Duration,
    ) -> Result<()> {
        let default = Workload::parse(include_str!("grow.yaml"))?;
        let workload = workload.unwrap_or(&default);
        workload.apply(&self.cluster).await?;
        let since = Mutex::new(None);
        let grown = || async {
            let mut since = since.lock();
            let is_grown = is_grown(&self.shared.state.lock());
            *since = is_grown.then(|| since.unwrap_or_else(Instant::now));
            since.is_some_and(|since| since.elapsed() >= STEADY)
        };
        self.wait_until("every pod to run on an initialized claim", limit, grown)
            .await?;

        let nodes = count(self.shared.state.lock().nodes, "Node");
        let note = format!("the pods run on {nodes}; deleting the workload");
        self.shared.recorder.note(note);
        workload.delete(&self.cluster).await?;
        let emptied = || async {
            let state = self.shared.state.lock();
            state.karpenter.is_empty() && state.nodes == 0 && state.pods.is_empty()
        };
        self.wait_until("every claim to go", limit, emptied).await
    }

    /// Like [`Cluster::wait_until`], but a failure says what is not ready and what Karpenter logs.
    pub async fn wait_until<F: Future<Output = bool>>(
        &self,
        what: &str,
        limit: Duration,
        condition: impl FnMut() -> F,
    ) -> Result<()> {
        let Err(error) = self.cluster.wait_until(what, limit, condition).await else {
            return Ok(());
        };
        // A crash explains itself.
        self.check()?;
        let mut lines = vec![error.to_string()];
        match timeout(DEADLINE, self.unready()).await {
            Ok(Ok(unready)) => lines.extend(unready),
            Ok(Err(error)) => lines.push(describe(&error)),
            Err(_) => lines.push("the API server does not answer".to_owned()),
        }
        let troubles = self.shared.state.lock().troubles.clone();
        lines.extend(troubles.values().map(|it| format!("the lab {it}")));
        let log = self.cluster.recent_log(NAME);
        let last_error = log.iter().rfind(|line| line.contains(r#""ERROR""#));
        lines.extend(last_error.map(|line| format!("Karpenter logs: {line}")));
        let shown = |line: &String| printable(&self.shared.hide(line));
        let lines: Vec<_> = lines.iter().map(shown).collect();
        Err(anyhow!(lines.join("\n  - ")))
    }

    /// Runs until the lab cannot go on, and returns the reason.
    pub async fn run(&self) -> Error {
        loop {
            if let Err(error) = self.check() {
                return error;
            }
            sleep(TICK).await;
        }
    }

    /// Has Karpenter delete every claim, and so every machine. It gives up if Karpenter has ended or
    /// takes too long, and may be dropped at any time. [`stop`](Self::stop) then says what is left.
    pub async fn clean_up(&self) {
        let is_clean =
            || async { self.shared.report("clean up", self.evacuate().await) == Some(true) };
        let what = "the claims to go";
        let waited = self.cluster.wait_until(what, TIME_TO_DELETE, is_clean);
        waited.await.ok();
    }

    /// Ends every program. The leftovers are the claims that Karpenter has not finished deleting.
    pub async fn stop(self) -> Ending {
        self.cluster.kill(NAME);
        let mut tasks = self.tasks.into_inner();
        tasks.shutdown().await;
        let describe = |claim: &DynamicObject| {
            let machine = kubelets::provider_id(claim).unwrap_or("perhaps a machine");
            printable(&format!("{machine} of NodeClaim {}", claim.name_any()))
        };
        let client = self.cluster.client();
        let leftovers = match timeout(DEADLINE, Kind::NodeClaim.list(&client)).await {
            Ok(Ok(claims)) => Ok(claims.iter().map(describe).collect()),
            _ => Err(anyhow!(
                "cannot tell which machines are left, because the API server does not answer"
            )),
        };
        Ending {
            timeline: self.shared.recorder.timeline(),
            leftovers,
        }
    }

    /// Deletes the pools, the claims, and the pods that could block a drain. True if no claim is left.
    async fn evacuate(&self) -> Result<bool> {
        let (client, params) = (self.cluster.client(), DeleteParams::background());
        let mut is_clean = true;
        for kind in [Kind::NodePool, Kind::NodeClaim] {
            for object in kind.list(&client).await? {
                is_clean = false;
                if object.metadata.deletion_timestamp.is_none() {
                    let api = kind.api(&client);
                    api.delete_opt(&object.name_any(), &params).await?;
                }
            }
        }
        let pods = self.shared.state.lock().pods.clone();
        let running = pods.iter().filter(|(_, it)| **it == PodState::Running);
        for (namespace, name) in running.filter_map(|(pod, _)| pod.split_once('/')) {
            let api = Api::<Pod>::namespaced(client.clone(), namespace);
            api.delete_opt(name, &params).await?;
        }
        // Also gives a claim that Karpenter was about to create the time to show.
        sleep(STEADY).await;
        Ok(is_clean)
    }

    /// A line for each class, pool and claim that is not ready.
    async fn unready(&self) -> Result<Vec<String>> {
        let client = self.cluster.client();
        let pools = Kind::NodePool.list(&client).await?;
        let mut lines = Vec::new();
        let mut judge = |kind: &str, object: &DynamicObject, steps: &[&str]| {
            let mut conditions = steps.iter().map(|step| (step, Condition::of(object, step)));
            if let Some((step, condition)) = conditions.find(|(_, it)| !it.holds()) {
                let name = object.name_any();
                lines.push(format!("{kind} {name} is not {step}: {}", condition.why()));
            }
        };
        for pool in &pools {
            if let Some(class) = self.class_of(pool).await {
                judge("NodeClass", &class, &["Ready"]);
            }
            judge("NodePool", pool, &["Ready"]);
        }
        for claim in &Kind::NodeClaim.list(&client).await? {
            judge(
                "NodeClaim",
                claim,
                &["Launched", "Registered", "Initialized"],
            );
        }
        Ok(lines)
    }

    /// A pool's own condition says so if its class is missing.
    async fn class_of(&self, pool: &DynamicObject) -> Option<DynamicObject> {
        let reference = &pool.data["spec"]["template"]["spec"]["nodeClassRef"];
        let field = |name: &str| reference[name].as_str();
        let client = self.cluster.client();
        let group = kube::discovery::group(&client, field("group")?)
            .await
            .ok()?;
        let version = group.preferred_version_or_latest();
        let kind = GroupVersionKind::gvk(field("group")?, version, field("kind")?);
        let (resource, _) = pinned_kind(&client, &kind).await.ok()?;
        let classes = Api::<DynamicObject>::all_with(client, &resource);
        classes.get(field("name")?).await.ok()
    }

    /// Keeps the manifests' Secrets off the timeline and out of errors.
    async fn learn_secrets(&self) -> Result<()> {
        let secrets = Api::<Secret>::all(self.cluster.client());
        for secret in secrets.list(&ListParams::default()).await? {
            let data = secret.data.into_iter().flatten();
            let credentials = Credentials {
                data: data.map(|(key, value)| (key, value.0)).collect(),
                ..Credentials::default()
            };
            self.shared.recorder.learn_secrets(&Class {
                credentials: Some(credentials),
                ..Class::default()
            });
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        if let Some(Err(panic)) = self.tasks.lock().try_join_next() {
            return Err(anyhow!("a part of the lab failed: {panic}"));
        }
        let checked = self.cluster.check();
        checked.map_err(|error| anyhow!(self.shared.hide(&format!("{error:#}"))))
    }
}

fn is_grown(state: &State) -> bool {
    state.nodes > 0
        && state.karpenter.is_settled()
        && !state.pods.is_empty()
        && state.pods.values().all(|pod| *pod == PodState::Running)
}
