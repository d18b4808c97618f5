//! One suite for every provider: what must hold for the kit's guarantees to hold.

use std::{collections::BTreeSet, fmt, time::Duration};

use scalewright_proto::externalgrpc::NodeGroup;
use tokio::time::{Instant, sleep};
use tonic::Status;

use super::{Autoscaler, Instance, InstanceState};

const LAUNCHES: usize = 3;
/// On top of a few times `listLag`.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// What the cloud under test has been set up to do with a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Launches {
    /// Machines come up.
    Run,
    /// The cloud is sold out, or the account is over its quota.
    RunOut,
    /// The cloud takes the order and then fails it, for any reason.
    Fail,
    /// Machines are made, and never finish booting.
    NeverBoot,
}

/// The step of the behaviour suite that failed, and what was seen.
pub struct Violation {
    step: &'static str,
    seen: String,
}

type Step<T = ()> = Result<T, String>;

impl<C> Autoscaler<C> {
    /// Takes an empty group through growing, a restart, deletes and back to empty, and fails at
    /// the first thing that would mislead Cluster Autoscaler. The group's `maxSize` must be at
    /// least 3, and its `minSize` 0.
    ///
    /// It makes and deletes machines in whichever cloud the configuration points at, so point it
    /// at a fake, or use [`check_account`](super::check_account). It waits out passing failures of that cloud.
    ///
    /// # Errors
    ///
    /// Names the step, and the methods to look at.
    pub async fn check_behaviour(
        &mut self,
        group: &str,
        launches: Launches,
    ) -> Result<(), Violation> {
        self.expect_empty(group)
            .await
            .map_err(at("the group must start empty, with room to grow"))?;
        let Err(violation) = self.grow_and_shrink(group, launches).await else {
            return Ok(());
        };
        // Duplicates fail whichever step first sees them, whose own methods are not at fault.
        self.expect_no_duplicates(group).await.map_err(at(
            "a launch must give one machine (a retry in create or grow, or another ID in list)",
        ))?;
        Err(violation)
    }

    async fn grow_and_shrink(&mut self, group: &str, launches: Launches) -> Result<(), Violation> {
        self.expect_template(group).await.map_err(at(
            "a group that can be empty needs a template (catalog, list)",
        ))?;
        let made = self.grow(group, launches).await.map_err(at(match launches {
            Launches::Run => "an increase must end in running machines (create or grow, list)",
            Launches::RunOut => "a stock-out must be reported as OutOfStock or QuotaExceeded (the error mapping)",
            Launches::Fail => "a launch that fails must be reported (create, list)",
            Launches::NeverBoot => "a machine that is booting must be listed as creating (list)",
        }))?;
        self.expect_identity(group, &made)
            .await
            .map_err(at("a machine must keep its launch's name (create)"))?;

        let mut rest = made.as_slice();
        if matches!(launches, Launches::Run | Launches::NeverBoot) {
            self.expect_after_restart(group, &made)
                .await
                .map_err(at("a restart must find every machine (list, marks)"))?;
            if launches == Launches::Run {
                self.expect_no_decrease(group)
                    .await
                    .map_err(at("a decrease must never remove a machine"))?;
            }
            // The middle one, since a cloud that picks its own node takes the oldest or newest.
            let (node, survivors) = (&made[1..2], [made[0].clone(), made[2].clone()]);
            self.shrink(group, node, &survivors)
                .await
                .map_err(at("only the named machine may go (get, delete or remove)"))?;
            self.expect_after_restart(group, &survivors)
                .await
                .map_err(at("a deleted machine must be gone (get, delete or remove)"))?;
            self.shrink(group, &survivors, &[])
                .await
                .map_err(at("a group must get back to zero (get, delete or remove)"))?;
            rest = &[];
        }
        self.shrink(group, rest, &[]).await.map_err(at(
            "a failed launch must be removable (delete, remove or cancel)",
        ))?;
        self.expect_after_restart(group, &[])
            .await
            .map_err(at("nothing may be left behind (create, delete)"))?;
        if launches == Launches::Run {
            self.expect_idempotent_grow(group)
                .await
                .map_err(at("a change that is sent twice must act once (grow)"))?;
        }
        Ok(())
    }

    /// Deletes whatever a failed suite has left in its group.
    pub(super) async fn empty(&mut self, group: &str) -> Step {
        // The failure may have been a restart's. A new process also finds what the last one made.
        sleep(self.backend().pacing().list_lag).await;
        self.restart().await.map_err(|error| error.to_string())?;
        let left = self.instances(group).await.map_err(text)?;
        self.shrink(group, &left, &[]).await
    }

    async fn expect_empty(&self, group: &str) -> Step {
        let (target, instances) = (
            self.target(group).await.map_err(text)?,
            self.instances(group).await.map_err(text)?,
        );
        require(target == 0 && instances.is_empty(), || {
            describe(target, &instances)
        })?;
        let groups = self.groups().await.map_err(text)?;
        let has_room = |found: &NodeGroup| {
            found.id == group && found.min_size == 0 && found.max_size >= LAUNCHES as i32
        };
        require(groups.iter().any(has_room), || {
            format!("it needs a minSize of 0 and a maxSize of at least {LAUNCHES}")
        })
    }

    async fn expect_no_duplicates(&self, group: &str) -> Step {
        match (self.target(group).await, self.instances(group).await) {
            (Ok(target), Ok(instances)) if instances.len() > LAUNCHES => {
                let seen = describe(target, &instances);
                Err(format!("{LAUNCHES} were asked for, and {seen}"))
            }
            _ => Ok(()),
        }
    }

    async fn expect_template(&self, group: &str) -> Step {
        self.template(group).await.map(drop).map_err(text)
    }

    async fn grow(&self, group: &str, launches: Launches) -> Step<Vec<Instance>> {
        self.insist(async || self.increase(group, LAUNCHES as i32).await)
            .await?;
        let as_expected = |instance: &Instance| match launches {
            Launches::Run => instance.state == InstanceState::Running,
            Launches::RunOut => instance.error_class == 1,
            Launches::Fail => instance.state == InstanceState::Failed,
            Launches::NeverBoot => {
                instance.state == InstanceState::Creating && !instance.is_placeholder()
            }
        };
        self.until(group, |instances| {
            instances.len() == LAUNCHES && instances.iter().all(as_expected)
        })
        .await
    }

    async fn expect_identity(&self, group: &str, made: &[Instance]) -> Step {
        for Instance { id, .. } in made {
            let found = self.group_of(id).await.map_err(text)?;
            require(found.as_deref() == Some(group), || {
                format!("{id} resolves to the group {found:?}")
            })?;
        }
        let groups = self
            .refresher()
            .groups()
            .map_err(|error| error.to_string())?;
        let problems = groups.problems.iter().map(ToString::to_string);
        let mut problems = problems.chain(self.backend().misnamed());
        problems.next().map_or(Ok(()), Err)
    }

    async fn expect_after_restart(&mut self, group: &str, expected: &[Instance]) -> Step {
        // What the last process did may not be in a list any sooner.
        sleep(self.backend().pacing().list_lag).await;
        let deadline = self.deadline();
        while let Err(error) = self.restart().await {
            require(Instant::now() < deadline, || error.to_string())?;
            sleep(Duration::from_secs(1)).await;
        }
        self.until(group, |instances| ids(instances) == ids(expected))
            .await
            .map(drop)
    }

    async fn expect_no_decrease(&self, group: &str) -> Step {
        require(self.decrease(group, -1).await.is_err(), || {
            "it was accepted for a group of running machines".into()
        })
    }

    async fn shrink(&self, group: &str, nodes: &[Instance], survivors: &[Instance]) -> Step {
        self.insist(async || self.delete(group, nodes).await)
            .await?;
        // A repeat may be refused. It must only do no harm.
        let _ = self.delete(group, nodes).await;
        self.until(group, |instances| ids(instances) == ids(survivors))
            .await
            .map(drop)
    }

    /// Only a cloud's own groups get a write twice. A create is never repeated blindly.
    async fn expect_idempotent_grow(&mut self, group: &str) -> Step {
        let Some(send_grow) = self.repeatable_grow(group) else {
            return Ok(());
        };
        for _ in 0..2 {
            self.insist(async || send_grow().await.map_err(crate::Error::into_status))
                .await?;
        }
        sleep(self.backend().pacing().list_lag + self.backend().pacing().list_interval).await;
        let is_running = |instance: &Instance| instance.state == InstanceState::Running;
        let made = self
            .until(group, |instances| {
                !instances.is_empty() && instances.iter().all(is_running)
            })
            .await?;
        require(made.len() == 1, || {
            format!("one more member was asked for, and {} came", made.len())
        })?;
        self.shrink(group, &made, &[]).await
    }

    /// Repeats a refused write, as the autoscaler does in a later loop.
    async fn insist(&self, call: impl AsyncFn() -> Result<(), Status>) -> Step {
        let deadline = self.deadline();
        while let Err(status) = call().await {
            require(Instant::now() < deadline, || text(status))?;
            sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }

    /// Calls Refresh until the instances are as wanted, and the target counts exactly those.
    async fn until(
        &self,
        group: &str,
        wanted: impl Fn(&[Instance]) -> bool,
    ) -> Step<Vec<Instance>> {
        let deadline = self.deadline();
        loop {
            let refreshed = self.refresh().await;
            let target = self.target(group).await.map_err(text)?;
            let instances = self.instances(group).await.map_err(text)?;
            if wanted(&instances) && usize::try_from(target) == Ok(instances.len()) {
                return Ok(instances);
            }
            if Instant::now() >= deadline {
                return Err(refreshed.map_or_else(text, |()| describe(target, &instances)));
            }
            sleep(self.backend().pacing().list_interval / 12).await;
        }
    }

    fn deadline(&self) -> Instant {
        Instant::now() + PATIENCE + 4 * self.backend().pacing().list_lag
    }
}

fn at(step: &'static str) -> impl FnOnce(String) -> Violation {
    move |seen| Violation { step, seen }
}

fn require(holds: bool, seen: impl FnOnce() -> String) -> Step {
    if holds { Ok(()) } else { Err(seen()) }
}

fn ids(instances: &[Instance]) -> BTreeSet<&str> {
    instances
        .iter()
        .map(|instance| instance.id.as_str())
        .collect()
}

fn text(status: Status) -> String {
    status.message().to_owned()
}

fn describe(target: i32, instances: &[Instance]) -> String {
    let instances: Vec<_> = instances.iter().map(Instance::to_string).collect();
    format!(
        "the target is {target} and the instances are [{}]",
        instances.join("; ")
    )
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, but: {}", self.step, self.seen)
    }
}

/// The same as `Display`, since this is what a failed test prints.
impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Violation {}
