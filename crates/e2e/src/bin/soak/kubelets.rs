//! Plays the Nodes and their pods. The record gets the API server's answers, not our intentions.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    convert::Infallible,
    rc::Rc,
    time::Duration,
};

use anyhow::Result;
use futures_util::future::try_join_all;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{
    Api, Client,
    api::{DeleteParams, Patch, PatchParams, PostParams},
};
use scalewright_e2e::{nodes, soak::Owner};
use scalewright_sim::{Actor, State};
use serde_json::{from_value, json};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

use crate::{connection::Shared, fault::Fault};

const ROUND_INTERVAL: Duration = Duration::from_millis(200);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(20);
/// No drain moves a pod that has returned for this long, which is well over the judge's instant.
const STAY: Duration = Duration::from_millis(1500);

pub struct Kubelets {
    nodes: Api<Node>,
    pods: Api<Pod>,
    /// By provider ID.
    kubelets: RefCell<HashMap<String, Rc<Mutex<Kubelet>>>>,
    pods_return: Cell<bool>,
    /// From a caller's drain, for `run` to report.
    failure: Cell<Option<anyhow::Error>>,
}

#[derive(Default)]
struct Kubelet {
    id: String,
    /// As the API server last returned it.
    node: Option<Node>,
    has_pod: bool,
    last_heartbeat: Option<Instant>,
    pod_returned: Option<Instant>,
}

enum Change {
    Register,
    Heartbeat { is_ready: bool },
    Taint(Option<Owner>),
    AddPod,
    EvictPod,
    Remove,
}

pub fn node_name(provider_id: &str) -> &str {
    provider_id.rsplit('/').next().unwrap_or(provider_id)
}

impl Kubelets {
    pub fn new(client: Client) -> Self {
        Self {
            nodes: Api::all(client.clone()),
            pods: Api::default_namespaced(client),
            kubelets: RefCell::default(),
            pods_return: Cell::new(true),
            failure: Cell::default(),
        }
    }

    /// From now on, a drained Node stays drained.
    pub fn stop_returning_pods(&self) {
        self.pods_return.set(false);
    }

    /// Keeps a Node for each of the cluster's machines that has booted.
    pub async fn run(&self, shared: &Shared) -> Result<Infallible> {
        loop {
            let machines = shared.sim.existing().into_iter();
            let ours = machines.filter(|machine| machine.created_by != Actor::Outside);
            let states: HashMap<_, _> = ours.map(|it| (it.provider_id, it.state)).collect();
            for (id, _) in states.iter().filter(|(_, it)| **it == State::Running) {
                let new = || Kubelet {
                    id: id.clone(),
                    ..Kubelet::default()
                };
                let mut kubelets = self.kubelets.borrow_mut();
                (kubelets.entry(id.clone())).or_insert_with(|| Rc::new(Mutex::new(new())));
            }
            let kubelets = self.kubelets.borrow().clone();
            let rounds = kubelets.iter().map(async |(id, kubelet)| {
                let state = states.get(id).copied();
                self.follow(shared, &mut *kubelet.lock().await, state).await
            });
            try_join_all(rounds).await?;
            (self.kubelets.borrow_mut()).retain(|id, _| states.contains_key(id));
            self.failure.take().map_or(Ok(()), Err)?;
            sleep(ROUND_INTERVAL).await;
        }
    }

    async fn follow(
        &self,
        shared: &Shared,
        kubelet: &mut Kubelet,
        state: Option<State>,
    ) -> Result<()> {
        let is_ready = state == Some(State::Running);
        let is_due = (kubelet.last_heartbeat).is_some_and(|at| at.elapsed() > HEARTBEAT_INTERVAL);
        let changes: &[Change] = match (state, &kubelet.node) {
            (None, _) if kubelet.has_pod => &[Change::EvictPod, Change::Remove],
            (None, Some(_)) => &[Change::Remove],
            (Some(State::Running), None) if fastrand::u8(..3) == 0 => {
                &[Change::Register, Change::AddPod]
            }
            (Some(State::Running), None) => &[Change::Register],
            (Some(State::Deleting), _) => &[],
            (_, Some(_)) if is_due || is_ready != kubelet.is_ready() => {
                &[Change::Heartbeat { is_ready }]
            }
            _ => &[],
        };
        for change in changes {
            self.apply(shared, kubelet, change).await?;
        }
        Ok(())
    }

    /// Taints a Node or evicts its pod, since either allows a delete. Returns whether a pod that
    /// has returned is in the delete's way all the same.
    pub async fn drain(&self, shared: &Shared, owner: Owner, id: &str) -> bool {
        let Some(kubelet) = self.kubelets.borrow().get(id).cloned() else {
            return false;
        };
        let kubelet = &mut *kubelet.lock().await;
        if kubelet.is_in_use() && kubelet.pod_returned.is_none_or(|at| at.elapsed() > STAY) {
            let change = if fastrand::bool() {
                Change::Taint(Some(owner))
            } else {
                Change::EvictPod
            };
            self.keep_failure(self.apply(shared, kubelet, &change).await);
        }
        if fastrand::u8(..12) == 0 {
            self.keep_failure(self.return_pod(shared, kubelet).await);
        }
        kubelet.is_in_use()
    }

    /// The provider may still be working on this machine's delete, or mean to try it again.
    pub async fn undrain(&self, shared: &Shared, id: &str) {
        let kubelet = self.kubelets.borrow().get(id).cloned();
        if let Some(kubelet) = kubelet.filter(|_| fastrand::bool()) {
            self.keep_failure(self.return_pod(shared, &mut *kubelet.lock().await).await);
        }
    }

    async fn return_pod(&self, shared: &Shared, kubelet: &mut Kubelet) -> Result<()> {
        let runs = || {
            let mut machines = shared.sim.existing().into_iter();
            machines.any(|it| it.provider_id == kubelet.id && it.state == State::Running)
        };
        if !self.pods_return.get() || !kubelet.is_ready() || kubelet.is_in_use() || !runs() {
            return Ok(());
        }
        if kubelet.is_tainted() {
            self.apply(shared, kubelet, &Change::Taint(None)).await?;
        }
        if !kubelet.has_pod {
            self.apply(shared, kubelet, &Change::AddPod).await?;
        }
        kubelet.pod_returned = Some(Instant::now());
        shared.count(Fault::ReturningPods);
        Ok(())
    }

    fn keep_failure(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.failure.set(Some(error));
        }
    }

    async fn apply(&self, shared: &Shared, kubelet: &mut Kubelet, change: &Change) -> Result<()> {
        let (was_in_use, sent) = (kubelet.is_in_use(), shared.sim.now());
        match self.send(kubelet, change).await {
            // The provider removes the Node of a machine that is gone, if it gets there first.
            Err(error) if is_not_found(&error) => kubelet.node = None,
            outcome => outcome?,
        }
        shared.note(|record, answered| {
            record.asked_api_server(sent, answered);
            match (was_in_use, kubelet.is_in_use()) {
                (false, true) => record.came_into_use(&kubelet.id, answered),
                (true, false) => record.went_out_of_use(&kubelet.id, sent),
                _ => {}
            }
        });
        Ok(())
    }

    async fn send(&self, kubelet: &mut Kubelet, change: &Change) -> Result<()> {
        let (id, name) = (&kubelet.id, node_name(&kubelet.id));
        let (post, patch) = (PostParams::default(), PatchParams::default());
        let at_once = DeleteParams::default().grace_period(0);
        match change {
            Change::Register => {
                let node = nodes::node(name, id, "True");
                kubelet.node = Some(self.nodes.create(&post, &from_value(node)?).await?);
                kubelet.last_heartbeat = Some(Instant::now());
            }
            Change::Heartbeat { is_ready } => {
                let status = nodes::status(if *is_ready { "True" } else { "False" });
                let status = Patch::Merge(json!({"status": status}));
                kubelet.node = Some(self.nodes.patch_status(name, &patch, &status).await?);
                kubelet.last_heartbeat = Some(Instant::now());
            }
            Change::Taint(owner) => {
                let taint = owner.map(|it| [json!({"key": taint_key(it), "effect": "NoSchedule"})]);
                let spec = Patch::Merge(json!({"spec": {"taints": taint}}));
                kubelet.node = Some(self.nodes.patch(name, &patch, &spec).await?);
            }
            Change::AddPod => {
                let spec =
                    json!({"nodeName": name, "containers": [{"name": "app", "image": "app"}]});
                let pod = from_value(json!({"metadata": {"name": name}, "spec": spec}))?;
                self.pods.create(&post, &pod).await?;
                kubelet.has_pod = true;
            }
            Change::EvictPod => {
                self.pods.delete(name, &at_once).await?;
                kubelet.has_pod = false;
            }
            Change::Remove => {
                self.nodes.delete(name, &at_once).await?;
                kubelet.node = None;
            }
        }
        Ok(())
    }
}

impl Kubelet {
    fn is_in_use(&self) -> bool {
        self.is_ready() && self.has_pod && !self.is_tainted()
    }

    fn is_ready(&self) -> bool {
        let status = self.node.iter().flat_map(|node| &node.status);
        let mut conditions = status.flat_map(|status| &status.conditions).flatten();
        conditions.any(|it| it.type_ == "Ready" && it.status == "True")
    }

    fn is_tainted(&self) -> bool {
        let spec = self.node.iter().flat_map(|node| &node.spec);
        let mut taints = spec.flat_map(|spec| &spec.taints).flatten();
        taints.any(|taint| Owner::ALL.map(taint_key).contains(&taint.key.as_str()))
    }
}

fn taint_key(owner: Owner) -> &'static str {
    match owner {
        Owner::ClusterAutoscaler => "ToBeDeletedByClusterAutoscaler",
        Owner::Karpenter => "karpenter.sh/disrupted",
    }
}

fn is_not_found(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 404)
}
