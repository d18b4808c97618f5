//! The Kubernetes cluster that the provider scales: its identity, its Leases and its Nodes.
//!
//! Calls are answered from memory. Only a delete waits for the API server, in `deletes`.

pub(crate) mod api;
mod attach;
pub(crate) mod bootstrap;
mod deletes;
mod election;
mod joins;
#[cfg(feature = "kube")]
mod kube;
mod nodes;
pub(crate) mod recheck;
mod strays;
mod writer;
mod wrong_cluster;

use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use self::{
    api::Api, deletes::NodeList, joins::Joins, nodes::Nodes, strays::Strays, writer::Seat,
    wrong_cluster::UnknownNodes,
};
pub(crate) use self::{
    attach::Access,
    deletes::Deletion,
    strays::{Served, Stray, StrayReason},
    writer::{Call, Pin, Term, Writer},
};
use crate::{
    Marks,
    metrics::{self, Scrape},
    model::marks::Owner,
};

const SYSTEM_NAMESPACE: &str = "kube-system";

pub(crate) struct Cluster {
    /// The configuration's `cluster`.
    pub name: String,
    pub joins: Joins,
    pub strays: Strays,
    /// `None` for a process that runs with no cluster.
    api: Option<Arc<dyn Api>>,
    uid: OnceLock<String>,
    /// This process, as a Lease names its holder.
    identity: String,
    nodes: Mutex<Nodes>,
    node_list: tokio::sync::Mutex<Option<NodeList>>,
    unknown_nodes: Mutex<UnknownNodes>,
    autoscaler: Seat,
    karpenter: Seat,
}

impl Cluster {
    pub fn new(name: &str, api: Option<Arc<dyn Api>>) -> Arc<Self> {
        let term = api.is_none().then(|| Term::after_another(Instant::now()));
        Self::with_term(name, api, term)
    }

    /// For a test's cloud, to which no earlier process can have written.
    pub fn untouched(name: &str) -> Arc<Self> {
        Self::with_term(name, None, Some(Term::first(Instant::now())))
    }

    fn with_term(name: &str, api: Option<Arc<dyn Api>>, term: Option<Term>) -> Arc<Self> {
        // In a pod this is the pod's name. The suffix tells one run of its container from the next.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "provider".to_owned());
        Arc::new(Self {
            name: name.to_owned(),
            joins: Joins::default(),
            strays: Strays::default(),
            api,
            uid: OnceLock::new(),
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            nodes: Mutex::default(),
            node_list: tokio::sync::Mutex::default(),
            unknown_nodes: Mutex::default(),
            autoscaler: Seat::new(term),
            karpenter: Seat::new(term),
        })
    }

    pub fn api(&self) -> Option<&dyn Api> {
        self.api.as_deref()
    }

    /// `None` with no cluster. With one, it is known before the cloud is first called.
    pub fn uid(&self) -> Option<&str> {
        self.uid.get().map(String::as_str)
    }

    pub fn nodes(&self) -> MutexGuard<'_, Nodes> {
        self.nodes.lock()
    }

    pub fn writer(self: &Arc<Self>, owner: Owner) -> Writer {
        Writer::new(self.clone(), owner)
    }

    fn seat(&self, owner: Owner) -> &Seat {
        match owner {
            Owner::ClusterAutoscaler => &self.autoscaler,
            Owner::Karpenter => &self.karpenter,
        }
    }

    fn lease_name(&self, owner: Owner) -> String {
        format!("scalewright-{}-{}", self.name, owner.as_str())
    }

    /// Whether the marks alone prove that a machine with this cluster's name is this cluster's.
    pub fn is_named_by(&self, marks: &Marks) -> bool {
        marks.cluster_uid() == self.uid()
    }

    /// Whether a machine with this cluster's name may be this cluster's, and so counts.
    pub fn may_own(&self, provider_id: &str, marks: &Marks) -> bool {
        marks.cluster_uid().is_none()
            || self.is_named_by(marks)
            || self.nodes().has_ready(provider_id)
    }

    /// Whether this process writes for some owner, or has no owner to write for.
    pub fn is_on_duty(self: &Arc<Self>) -> bool {
        let writers = Owner::ALL.map(|owner| self.writer(owner));
        writers.iter().any(|writer| writer.term().is_some())
            || !writers.iter().any(Writer::is_wanted)
    }

    /// Completes when [`is_on_duty`](Self::is_on_duty) has the value `wanted`.
    pub async fn until_on_duty_is(self: &Arc<Self>, wanted: bool) {
        let [mut one, mut other] = Owner::ALL.map(|owner| self.writer(owner).changes());
        while self.is_on_duty() != wanted {
            tokio::select! {
                _ = one.changed() => {}
                _ = other.changed() => {}
            }
        }
    }

    pub fn measure(self: &Arc<Self>, scrape: &mut Scrape) {
        let mut has_wrong_account = false;
        for owner in Owner::ALL {
            let writer = self.writer(owner);
            if writer.is_wanted() {
                let is_held = writer.check_lease().is_ok();
                scrape.set(&metrics::LEASE_HELD, &[owner.as_str()], is_held);
                has_wrong_account |= writer.check_account().is_err();
            }
        }
        let is_wrong_cluster = self.check_right_cluster().is_err();
        scrape.set(&metrics::WRITES_STOPPED, &["account"], has_wrong_account);
        scrape.set(
            &metrics::WRITES_STOPPED,
            &["wrong_cluster"],
            is_wrong_cluster,
        );
        self.joins.measure(scrape);
        self.strays.measure(scrape);
    }
}
