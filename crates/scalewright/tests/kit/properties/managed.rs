//! The invariants over `NodeGroups`. The cloud's own records are the judge.

use std::collections::{BTreeSet, HashMap, HashSet};

use scalewright::testing::{Autoscaler, InstanceState};
use tokio::time::sleep;

use super::{
    GROUPS, MAX_SIZE, Memory, Run, Step, View, abandon_delete, delete_each, refresh, restart,
};
use crate::{
    clouds::Pools,
    support::{pools, wait},
};

struct Game {
    autoscaler: Autoscaler<Pools>,
    memories: HashMap<&'static str, Memory>,
    named: HashSet<String>,
    /// Running machines whose delete was answered OK by the present process.
    promised: Vec<String>,
    bought: HashMap<&'static str, i32>,
}

pub async fn check(run: &Run) {
    let autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    *cloud.faults() = run.faults();
    cloud.world().count_only = run.awkward;
    cloud.world().sets_target = run.leaky;
    cloud.world().edit("foreign", |pool| pool.target = 1);
    let mut game = Game {
        autoscaler,
        memories: HashMap::new(),
        named: HashSet::new(),
        promised: vec![],
        bought: HashMap::new(),
    };

    let mut before = game.views().await;
    for step in &run.steps {
        game.take(run, step, &before).await;
        let after = game.views().await;
        if !matches!(step, Step::Refresh | Step::Restart) {
            for group in GROUPS {
                let known: HashSet<_> = before[group]
                    .instances
                    .iter()
                    .map(|instance| &instance.id)
                    .collect();
                let news = after[group]
                    .instances
                    .iter()
                    .find(|new| !new.is_placeholder() && !known.contains(&new.id));
                assert_eq!(news, None, "news showed without a Refresh");
            }
        }
        game.audit();
        before = after;
    }
    game.finish().await;
}

impl Game {
    async fn views(&mut self) -> HashMap<&'static str, View> {
        let mut views = HashMap::new();
        for group in GROUPS {
            let view = View::of(&self.autoscaler, group).await;
            assert!(
                view.counted() >= view.target,
                "part of the target is not listed: {view:?}"
            );
            self.memories.entry(group).or_default().note(&view);
            views.insert(group, view);
        }
        views
    }

    async fn take(&mut self, run: &Run, step: &Step, before: &HashMap<&str, View>) {
        let (autoscaler, cloud) = (&self.autoscaler, self.autoscaler.cloud());
        match *step {
            Step::Refresh => {
                refresh(autoscaler).await;
                // With no faults and nobody else at work, the cloud can only confirm what we did.
                for group in GROUPS
                    .into_iter()
                    .filter(|_| run.closed && run.storm == 0.0)
                {
                    assert_eq!(
                        autoscaler.target(group).await.unwrap(),
                        before[group].target,
                        "Refresh moved {group}"
                    );
                }
            }
            Step::Wait(time) => sleep(time).await,
            Step::Increase(group, delta) => {
                let allowed = delta > 0 && before[group].target + delta <= MAX_SIZE;
                let answer = autoscaler.increase(group, delta).await;
                assert!(allowed || answer.is_err());
                assert!(!allowed || answer.is_ok() || run.storm > 0.0, "{answer:?}");
                if allowed {
                    *self.bought.entry(group).or_default() += delta;
                }
                if answer.is_ok() && run.storm == 0.0 {
                    assert!(
                        autoscaler.target(group).await.unwrap() >= before[group].target + delta
                    );
                }
            }
            Step::Decrease(group, delta) => {
                let machines = before[group].ids(InstanceState::Running).len() as i32;
                if autoscaler.decrease(group, delta).await.is_ok() {
                    assert!(
                        delta < 0 && before[group].target + delta >= machines,
                        "{:?}",
                        before[group]
                    );
                }
            }
            Step::Delete(group, ref picks) => {
                let nodes: Vec<_> = picks
                    .iter()
                    .filter_map(|pick| self.memories[group].pick(*pick))
                    .collect();
                let drained = nodes
                    .iter()
                    .filter(|node| node.state == InstanceState::Running);
                self.named.extend(drained.map(|node| node.id.clone()));
                let running = before[group].ids(InstanceState::Running);
                for (node, ok) in nodes
                    .iter()
                    .zip(delete_each(autoscaler, group, &nodes).await)
                {
                    if ok
                        && node.state == InstanceState::Running
                        && running.contains(node.id.as_str())
                    {
                        self.promised.push(node.id.clone());
                    }
                }
            }
            Step::AbandonedDelete(group, pick) => {
                if let Some(node) = self.memories[group].pick(pick) {
                    abandon_delete(autoscaler, group, &node).await;
                    self.named
                        .extend((node.state == InstanceState::Running).then_some(node.id));
                }
            }
            Step::DeleteForeign(group) => {
                if let Some(mut stranger) = before[group].instances.first().cloned() {
                    stranger.id = cloud.world().pool("foreign").machines[0].clone();
                    autoscaler.delete(group, &[stranger]).await.unwrap_err();
                }
            }
            // Stock that returns makes machines between any read and the write after it, which no
            // caller can see. So it returns only once the kit has nothing in hand.
            Step::SoldOut(true) => cloud.world().sold_out = true,
            Step::SoldOut(false) => self.restock().await,
            Step::Outside(grow) => {
                // An absolute target overwrites another writer's, on any such cloud.
                if !run.awkward && !run.leaky {
                    *self.bought.entry("web").or_default() += i32::from(grow);
                    cloud.world().edit("web", |pool| match grow {
                        true => pool.target += 1,
                        false => pool.target -= u32::from(pool.machines.pop().is_some()),
                    });
                }
            }
            Step::Restart => {
                restart(&mut self.autoscaler).await;
                self.promised.clear();
            }
        }
    }

    async fn restock(&self) {
        let cloud = self.autoscaler.cloud();
        let storm = std::mem::take(&mut cloud.faults().storm);
        wait(20 * 60).await;
        cloud.world().sold_out = false;
        GROUPS
            .into_iter()
            .for_each(|group| cloud.world().edit(group, |_| {}));
        sleep(super::LAG).await;
        cloud.faults().storm = storm;
    }

    fn audit(&self) {
        let cloud = self.autoscaler.cloud();
        let world = cloud.world();
        assert_eq!(
            world.evicted, [""; 0],
            "a target fell below the machines, and the cloud chose a node"
        );
        assert_eq!(
            world.removed.iter().find(|id| !self.named.contains(*id)),
            None,
            "an undrained machine was removed"
        );
        assert_eq!(world.pool("foreign").target, 1);
        for group in GROUPS {
            assert!(
                world.pool(group).target as i32 <= self.bought.get(group).copied().unwrap_or(0),
                "{group} grew twice"
            );
        }
    }

    async fn finish(mut self) {
        self.restock().await;
        let cloud = self.autoscaler.cloud();
        cloud.faults().storm = 0.0;
        wait(5 * 60).await;
        self.autoscaler.refresh().await.unwrap();
        // What is left of grows that failed late is the autoscaler's to clear.
        for (group, mut view) in self.views().await {
            view.instances.retain(|instance| {
                instance.is_placeholder() && instance.state == InstanceState::Failed
            });
            self.autoscaler
                .delete(group, &view.instances)
                .await
                .unwrap();
        }
        self.audit();
        for (group, view) in self.views().await {
            let pool = cloud.world().pool(group);
            let listed: BTreeSet<_> = view.instances.iter().map(|instance| &instance.id).collect();
            assert_eq!(listed, pool.machines.iter().collect());
            assert_eq!(
                (view.target, view.counted()),
                (pool.target as i32, pool.target as i32)
            );
            assert_eq!(
                self.promised.iter().find(|id| pool.machines.contains(id)),
                None,
                "it outlived its delete"
            );
        }
    }
}
