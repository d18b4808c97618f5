//! A cloud that owns its groups. It names pending members, or knows only a count.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use parking_lot::{Mutex, MutexGuard};
use scalewright::{
    Change, Context, Error, ErrorKind, Member, NodeGroup, NodeGroups, Result, State,
};
use tokio::time::Instant;

use super::{
    farm::Settings,
    fault_schedule::{FaultSchedule, Method, call},
};

#[derive(Clone, Default)]
pub struct Pools {
    world: Arc<Mutex<World>>,
    faults: Arc<Mutex<FaultSchedule>>,
    account: Option<String>,
}

#[derive(Default)]
pub struct World {
    /// Every state that each pool has had, for stale reads.
    history: BTreeMap<String, Vec<(Instant, Option<Pool>)>>,
    tokens: HashSet<String>,
    made: u32,
    /// Writes set an absolute target, and members with no machine have no name.
    pub count_only: bool,
    /// Writes set an absolute target, though members with no machine have names.
    pub sets_target: bool,
    pub sold_out: bool,
    pub ignores_tokens: bool,
    pub hidden_from_lists: bool,
    /// A pool that the account may no longer read.
    pub forbidden: Option<String>,
    /// Machines removed by name.
    pub removed: Vec<String>,
    /// Machines that the cloud chose itself, because the target fell below their number.
    pub evicted: Vec<String>,
    pub writes_in_other_account: u32,
}

#[derive(Clone, Default)]
pub struct Pool {
    pub target: u32,
    pub machines: Vec<String>,
    pub pending: Vec<String>,
    pub bounds: Option<(u32, u32)>,
}

impl World {
    pub fn pool(&self, id: &str) -> Pool {
        self.history
            .get(id)
            .and_then(|states| states.last()?.1.clone())
            .unwrap_or_default()
    }

    /// Changes a pool, and lets the cloud's controller catch up with its target.
    pub fn edit(&mut self, id: &str, change: impl FnOnce(&mut Pool)) {
        let mut pool = self.pool(id);
        change(&mut pool);
        while pool.machines.len() + pool.pending.len() < pool.target as usize {
            self.made += 1;
            pool.pending.push(format!("pools://{}", self.made));
        }
        while pool.machines.len() + pool.pending.len() > pool.target as usize {
            if pool.pending.pop().is_none() {
                self.evicted.push(pool.machines.remove(0));
            }
        }
        if !self.sold_out {
            pool.machines.append(&mut pool.pending);
        }
        self.history
            .entry(id.to_owned())
            .or_default()
            .push((Instant::now(), Some(pool)));
    }

    pub fn delete_pool(&mut self, id: &str) {
        self.history
            .entry(id.to_owned())
            .or_default()
            .push((Instant::now(), None));
    }

    fn seen_at(&self, id: &str, at: Instant) -> Option<NodeGroup> {
        let states = self.history.get(id)?;
        let pool = states
            .iter()
            .rfind(|(since, _)| *since <= at)
            .unwrap_or(&states[0])
            .1
            .clone()?;
        let sold_out = Error::new(ErrorKind::OutOfStock, "sold out");
        let mut members: Vec<_> = pool
            .machines
            .iter()
            .map(|id| Member::with_machine(id, State::Running))
            .collect();
        if !self.count_only {
            members.extend(
                pool.pending
                    .iter()
                    .map(|id| Member::without_machine(id, State::Failed(sold_out.clone()))),
            );
        }
        let mut group = NodeGroup::new(id, pool.target, members);
        group.failure = (self.count_only && !pool.pending.is_empty()).then_some(sold_out);
        group.bounds = pool.bounds;
        Some(group)
    }

    fn write(&mut self, change: &Change, sign: i32) {
        let repeat = !self.tokens.insert(change.token.clone()) && !self.ignores_tokens;
        let absolute = self.count_only || self.sets_target;
        if repeat && !absolute {
            return;
        }
        let before = self.pool(&change.group);
        let named = |id: &&String| change.members.contains(id);
        let found = before
            .machines
            .iter()
            .chain(&before.pending)
            .filter(named)
            .count() as u32;
        self.removed
            .extend(before.machines.iter().filter(named).cloned());
        self.edit(&change.group, |pool| {
            pool.machines.retain(|id| !change.members.contains(id));
            pool.pending.retain(|id| !change.members.contains(id));
            pool.target = match sign {
                _ if absolute => change.target,
                1 => pool.target + change.count,
                _ => pool.target - found,
            };
        });
    }
}

impl Pools {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }

    pub fn faults(&self) -> MutexGuard<'_, FaultSchedule> {
        self.faults.lock()
    }

    async fn write(&self, method: Method, change: &Change, sign: i32) -> Result<()> {
        let write = || {
            self.world().writes_in_other_account +=
                u32::from(self.account.as_deref() == Some("other"));
            self.world().write(change, sign);
            Ok(())
        };
        call(&self.faults, method, write).await
    }
}

impl NodeGroups for Pools {
    type Settings = Settings;

    async fn connect(settings: Settings, _: &Context) -> Result<Self> {
        let pools = Self {
            account: settings.account,
            ..Self::default()
        };
        for id in ["web", "batch", "foreign"] {
            pools.world().edit(id, |_| {});
        }
        Ok(pools)
    }

    async fn reconnect(&self, settings: Settings, _: &Context) -> Result<Self> {
        Ok(Self {
            account: settings.account,
            ..self.clone()
        })
    }

    async fn account(&self) -> Result<Option<String>> {
        Ok(self.account.clone())
    }

    async fn list(&self, _: &[String]) -> Result<Vec<NodeGroup>> {
        let list = || {
            let (at, world) = (self.faults().read_time(), self.world());
            Ok(world
                .history
                .keys()
                .filter(|id| !world.hidden_from_lists && world.forbidden.as_ref() != Some(id))
                .filter_map(|id| world.seen_at(id, at))
                .collect())
        };
        call(&self.faults, Method::List, list).await
    }

    async fn get(&self, id: &str) -> Result<Option<NodeGroup>> {
        let get = || {
            if self.world().forbidden.as_deref() == Some(id) {
                return Err(Error::new(ErrorKind::Denied, "not your pool"));
            }
            let at = self.faults().read_time();
            Ok(self.world().seen_at(id, at))
        };
        call(&self.faults, Method::Get, get).await
    }

    async fn grow(&self, change: &Change) -> Result<()> {
        self.write(Method::Create, change, 1).await
    }

    async fn remove(&self, change: &Change) -> Result<()> {
        self.write(Method::Delete, change, -1).await
    }

    async fn cancel(&self, change: &Change) -> Result<()> {
        self.write(Method::Delete, change, -1).await
    }
}
