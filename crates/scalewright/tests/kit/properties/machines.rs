//! The invariants over `Machines`. The cloud's own records are the judge.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use scalewright::testing::{Autoscaler, Instance, InstanceState};
use tokio::time::sleep;
use tonic::Status;

use super::{
    DELAY, GROUPS, LAG, MAX_SIZE, Memory, Run, Step, View, abandon_delete, delete_each, refresh,
    restart,
};
use crate::{
    clouds::{Farm, Server},
    support::{farm, wait},
};

struct Game {
    autoscaler: Autoscaler<Farm>,
    memories: HashMap<&'static str, Memory>,
    foreign: Vec<String>,
    /// Every instance that a delete has named.
    named: Vec<Instance>,
    /// Running machines whose delete was answered OK by the present process, as places in the cloud's records.
    promised: Vec<usize>,
    /// Launches asked for, less those taken back.
    bought: i32,
}

pub async fn check(run: &Run) {
    let autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    *cloud.faults() = run.faults();
    cloud.world().boot_time = Duration::from_secs(60);
    cloud.world().reuse_ids = run.awkward;
    cloud.world().skip_rate = if run.leaky { 0.3 } else { 0.0 };
    let foreign = [
        ("other", "cluster-autoscaler"),
        ("demo", "karpenter"),
        ("", ""),
    ];
    let foreign = foreign
        .map(|(cluster, owner)| cloud.plant(Farm::marks(cluster, owner, "web")))
        .to_vec();
    let mut game = Game {
        autoscaler,
        memories: HashMap::new(),
        foreign,
        named: vec![],
        promised: vec![],
        bought: 0,
    };

    let mut before = game.views().await;
    for step in &run.steps {
        game.take(step, &before).await;
        let after = game.views().await;
        for group in GROUPS {
            game.compare(run, step, group, &before[group], &after[group]);
        }
        game.audit(run);
        before = after;
    }
    game.finish(run).await;
}

impl Game {
    async fn views(&mut self) -> HashMap<&'static str, View> {
        let mut views = HashMap::new();
        for group in GROUPS {
            let view = View::of(&self.autoscaler, group).await;
            assert_eq!(
                view.target,
                view.counted(),
                "the target must count the instances: {view:?}"
            );
            assert!(
                view.instances
                    .iter()
                    .all(|instance| !self.foreign.contains(&instance.id)),
                "{view:?}"
            );
            self.memories.entry(group).or_default().note(&view);
            views.insert(group, view);
        }
        views
    }

    async fn take(&mut self, step: &Step, before: &HashMap<&str, View>) {
        let (autoscaler, cloud) = (&self.autoscaler, self.autoscaler.cloud());
        match *step {
            Step::Refresh => refresh(autoscaler).await,
            Step::Wait(time) => sleep(time).await,
            Step::Increase(group, delta) => {
                let allowed = delta > 0 && before[group].target + delta <= MAX_SIZE;
                let answer = autoscaler.increase(group, delta).await;
                let backed_off = |status: &Status| status.message().contains("never joined");
                let allowed = allowed && !answer.as_ref().is_err_and(backed_off);
                assert_eq!(answer.is_ok(), allowed);
                let added = if allowed { delta } else { 0 };
                assert_eq!(
                    autoscaler.target(group).await.unwrap(),
                    before[group].target + added
                );
                self.bought += added;
            }
            Step::Decrease(group, delta) => {
                let taken = if autoscaler.decrease(group, delta).await.is_ok() {
                    delta
                } else {
                    0
                };
                assert_eq!(
                    autoscaler.target(group).await.unwrap(),
                    before[group].target + taken
                );
                self.bought += taken;
            }
            Step::Delete(group, ref picks) => {
                let nodes: Vec<_> = picks
                    .iter()
                    .filter_map(|pick| self.memories[group].pick(*pick))
                    .collect();
                self.named.extend(nodes.clone());
                let running = before[group].ids(InstanceState::Running);
                let holder = |id: &str| {
                    cloud
                        .world()
                        .servers
                        .iter()
                        .rposition(|server| server.id == id)
                };
                let holders: Vec<_> = nodes.iter().map(|node| holder(&node.id)).collect();
                let reused = |id: &str| {
                    cloud
                        .world()
                        .servers
                        .iter()
                        .filter(|server| server.id == id)
                        .count()
                        > 1
                };
                let answers = delete_each(autoscaler, group, &nodes).await;
                for ((node, holder), ok) in nodes.iter().zip(holders).zip(answers) {
                    if ok
                        && node.state == InstanceState::Running
                        && running.contains(node.id.as_str())
                        && !reused(&node.id)
                    {
                        self.promised.extend(holder);
                    }
                }
            }
            Step::AbandonedDelete(group, pick) => {
                if let Some(node) = self.memories[group].pick(pick) {
                    abandon_delete(autoscaler, group, &node).await;
                    self.named.push(node);
                }
            }
            Step::DeleteForeign(group) => {
                let other = GROUPS.into_iter().find(|other| *other != group).unwrap();
                let Some(mut stranger) = before[other].instances.first().cloned() else {
                    return;
                };
                // A reused ID may have been this group's a moment ago, and is then a harmless repeat.
                let answer = autoscaler.delete(group, &[stranger.clone()]).await;
                assert!(answer.is_err() || cloud.world().reuse_ids);
                stranger.id.clone_from(&self.foreign[0]);
                autoscaler.delete(group, &[stranger]).await.unwrap_err();
                assert_eq!(
                    autoscaler.target(group).await.unwrap(),
                    before[group].target
                );
            }
            Step::SoldOut(sold_out) => {
                cloud.world().sold_out_zones = Vec::from_iter(sold_out.then(|| "zone-a".to_owned()))
            }
            Step::Outside(true) => drop(cloud.plant_ours()),
            Step::Outside(false) => {
                // An ID that is freed from outside and reused within `listLag` can fool any read.
                let last = cloud
                    .live_ids()
                    .pop()
                    .filter(|id| !self.foreign.contains(id) && !cloud.world().reuse_ids);
                if let Some(id) = last {
                    cloud.destroy(&id);
                }
            }
            Step::Restart => {
                restart(&mut self.autoscaler).await;
                self.promised.clear();
            }
        }
    }

    fn compare(&self, run: &Run, step: &Step, group: &str, before: &View, after: &View) {
        let cloud = self.autoscaler.cloud();
        let named = |id: &str| self.named.iter().any(|instance| instance.id == id);
        let lost = before.ids(InstanceState::Running);
        let lost = lost
            .difference(&after.ids(InstanceState::Running))
            .filter(|id| !named(id))
            .copied()
            .collect::<Vec<_>>();
        match step {
            Step::Restart => {}
            // A machine leaves the list only when it has left the cloud, however bad the lists are.
            Step::Refresh => {
                for id in lost {
                    let left = cloud
                        .world()
                        .servers
                        .iter()
                        .any(|server| server.id == id && server.gone_at.is_some());
                    assert!(
                        left,
                        "{id} exists, and is no longer listed as running: {after:?}"
                    );
                }
                if run.closed {
                    assert_eq!(
                        after.target, before.target,
                        "Refresh moved the target of {group}"
                    );
                }
            }
            _ => {
                assert!(
                    lost.is_empty() || run.awkward,
                    "{lost:?} changed without a Refresh"
                );
                let is_news = |instance: &&Instance| {
                    let planted = |server: &Server| {
                        server.id == instance.id && server.name.starts_with("planted")
                    };
                    !run.awkward
                        && cloud.world().servers.iter().any(planted)
                        && before.instances.iter().all(|old| old.id != instance.id)
                };
                assert_eq!(
                    after.instances.iter().find(is_news),
                    None,
                    "news showed without a Refresh"
                );
            }
        }
    }

    /// What must hold of the cloud at every moment.
    fn audit(&self, run: &Run) {
        let servers = self.autoscaler.cloud().world().servers.clone();
        let names: HashSet<_> = servers.iter().map(|server| &server.name).collect();
        assert!(
            names.len() == servers.len() || run.leaky,
            "one launch made two machines"
        );
        let made = servers
            .iter()
            .filter(|server| !server.name.starts_with("planted"))
            .count();
        let lost = servers
            .iter()
            .filter(|server| server.gone_at.is_some())
            .count();
        assert!(
            made as i32 <= self.bought + lost as i32 || run.leaky,
            "{made} machines for {} launches",
            self.bought
        );

        for server in servers.iter().filter(|server| server.deleted_by_provider) {
            assert!(
                !self.foreign.contains(&server.id),
                "deleted the foreign {server:?}"
            );
            let by_id = self.named.iter().any(|instance| instance.id == server.id);
            let by_placeholder = self
                .named
                .iter()
                .any(|instance| instance.id.ends_with(&format!("/{}", server.name)));
            assert!(by_id || by_placeholder, "nobody named {server:?}");
            if !by_id {
                let seen_running = server.runs_at + LAG + 2 * DELAY < server.gone_at.unwrap();
                assert!(
                    !seen_running,
                    "a placeholder took down the running {server:?}"
                );
            }
        }
    }

    /// Once the cloud behaves, every machine is accounted for, also by a new process.
    async fn finish(mut self, run: &Run) {
        let cloud = self.autoscaler.cloud();
        cloud.faults().storm = 0.0;
        cloud.world().skip_rate = 0.0;
        wait(30 * 60).await;
        self.autoscaler.refresh().await.unwrap();
        self.audit(run);
        for place in &self.promised {
            let server = cloud.world().servers[*place].clone();
            assert!(server.gone_at.is_some(), "{server:?} outlived its delete");
        }
        for _ in 0..2 {
            for (group, view) in self.views().await {
                let marks = Farm::marks("demo", "cluster-autoscaler", group);
                let in_cloud: BTreeSet<_> = cloud
                    .world()
                    .live()
                    .filter(|s| s.marks == marks)
                    .map(|s| s.id.clone())
                    .collect();
                let listed: BTreeSet<_> = view
                    .ids(InstanceState::Running)
                    .into_iter()
                    .map(str::to_owned)
                    .collect();
                assert_eq!(listed, in_cloud, "{view:?}");
                assert_eq!(
                    view.instances.len(),
                    listed.len() + view.ids(InstanceState::Failed).len(),
                    "{view:?}"
                );
            }
            self.autoscaler.restart().await.unwrap();
        }
    }
}
