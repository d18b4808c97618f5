//! A pod returns to a Node while the provider's HTTP client waits to repeat its delete.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use axum::{Router, http::StatusCode};
use scalewright::{
    Change, Context, Credential, Error, InstanceType, Launch, Machine, Machines, NoParameters,
    NodeGroup, NodeGroups, Result, Secret,
    http::{Api, Rejection},
    testing::{Autoscaler, Cluster, Karpenter, claim},
};
use tokio::net::TcpListener;

use crate::{
    clouds::{Farm, Pools},
    support::CONFIG,
};

/// The sockets need a real clock.
const QUICK: &str = "listLag: 0s\nlistInterval: 1s\n";

/// A cloud whose deletes first pass through a server.
struct Remote<C> {
    cloud: C,
    api: OnceLock<Api>,
}

impl<C> Remote<C> {
    fn new(cloud: C) -> Self {
        let api = OnceLock::new();
        Self { cloud, api }
    }

    /// Gives a machine a Node, and starts a server that fails its first request.
    async fn fail_once(&self, cluster: &Cluster, id: &str, pod_returns: bool) {
        cluster.join("node", id);
        let (cluster, has_failed) = (cluster.clone(), Arc::new(AtomicBool::new(false)));
        let handler = move || {
            cluster.set_pod("node", pod_returns.then_some("shop/web"));
            std::future::ready(if has_failed.swap(true, Ordering::Relaxed) {
                StatusCode::NO_CONTENT
            } else {
                StatusCode::SERVICE_UNAVAILABLE
            })
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        let map_error = |it: &Rejection| Error::new(it.usual_kind(), it.to_string());
        let token = Credential::fixed(Secret::new("s3cret"));
        (self.api).get_or_init(|| Api::new(&url, token, map_error).unwrap());
    }

    async fn send_delete(&self) -> Result<()> {
        let request = self.api.get().unwrap().delete("machine");
        request.repeatable().send().await
    }
}

impl Machines for Remote<Farm> {
    type Settings = NoParameters;
    type Parameters = NoParameters;

    async fn connect(_: NoParameters, _: &Context) -> Result<Self> {
        Ok(Self::new(Farm::default()))
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        self.cloud.catalog().await
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        self.cloud.list().await
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        self.cloud.get(id).await
    }

    async fn create(&self, launch: &Launch<NoParameters>) -> Result<Machine> {
        self.cloud.create(launch).await
    }

    async fn delete(&self, machine: &Machine) -> Result<()> {
        self.send_delete().await?;
        self.cloud.delete(machine).await
    }
}

impl NodeGroups for Remote<Pools> {
    type Settings = <Pools as NodeGroups>::Settings;

    async fn connect(settings: Self::Settings, context: &Context) -> Result<Self> {
        Pools::connect(settings, context).await.map(Self::new)
    }

    async fn list(&self, named: &[String]) -> Result<Vec<NodeGroup>> {
        self.cloud.list(named).await
    }

    async fn get(&self, id: &str) -> Result<Option<NodeGroup>> {
        self.cloud.get(id).await
    }

    async fn grow(&self, change: &Change) -> Result<()> {
        self.cloud.grow(change).await
    }

    async fn remove(&self, change: &Change) -> Result<()> {
        self.send_delete().await?;
        self.cloud.remove(change).await
    }

    async fn cancel(&self, change: &Change) -> Result<()> {
        self.cloud.cancel(change).await
    }
}

/// Returns once the kit has either deleted the group's one machine or called that off.
async fn scale_down<C>(autoscaler: &Autoscaler<Remote<C>>, cluster: &Cluster, pod_returns: bool) {
    autoscaler.increase("web", 1).await.unwrap();
    let made = autoscaler.settle("web").await.unwrap();
    let remote = autoscaler.cloud();
    remote.fail_once(cluster, &made[0].id, pod_returns).await;
    // On a slow machine the call ends before the refusal, and answers OK.
    let _ = autoscaler.delete("web", &made).await;
    autoscaler.settle("web").await.unwrap();
}

#[tokio::test]
async fn a_group_s_machine_is_spared_only_if_a_pod_returns() {
    for pod_returns in [true, false] {
        let (cluster, config) = (Cluster::new("uid"), [QUICK, CONFIG].concat());
        let autoscaler = Autoscaler::<Remote<Farm>>::machines_in(&config, Some(&cluster));
        let autoscaler = autoscaler.await.unwrap();
        scale_down(&autoscaler, &cluster, pod_returns).await;
        let left = autoscaler.cloud().cloud.live_ids();
        assert_eq!(left.len(), usize::from(pod_returns));
    }
}

#[tokio::test]
async fn a_member_of_the_cloud_s_own_group_is_spared_only_if_a_pod_returns() {
    for pod_returns in [true, false] {
        let (cluster, config) = (Cluster::new("uid"), [QUICK, CONFIG].concat());
        let autoscaler = Autoscaler::<Remote<Pools>>::node_groups_in(&config, Some(&cluster));
        let autoscaler = autoscaler.await.unwrap();
        scale_down(&autoscaler, &cluster, pod_returns).await;
        let removed = autoscaler.cloud().cloud.world().removed.len();
        assert_eq!(removed, usize::from(!pod_returns));
    }
}

#[tokio::test]
async fn a_claim_s_machine_is_spared_only_if_a_pod_returns() {
    for pod_returns in [true, false] {
        let cluster = Cluster::new("uid");
        let config = [QUICK, CONFIG, "karpenter: {zones: [zone-a]}"].concat();
        let karpenter = Karpenter::<Remote<Farm>>::start_in(&config, "", Some(&cluster));
        let karpenter = karpenter.await.unwrap();
        let machine = karpenter.create(&claim("a", &[])).await.unwrap();
        let (remote, id) = (karpenter.cloud(), &machine.provider_id);
        remote.fail_once(&cluster, id, pod_returns).await;
        assert_eq!(karpenter.delete(&machine).await.is_err(), pod_returns);
        assert_eq!(remote.cloud.live_ids().len(), usize::from(pod_returns));
    }
}
