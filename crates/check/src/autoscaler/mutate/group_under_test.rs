//! One group under test: looking at it, waiting for it, and knowing which machines are the check's.

use std::{collections::BTreeSet, time::Duration};

use scalewright_client::text::count;
use scalewright_proto::externalgrpc::ExternalGrpcNode;
use tokio::time::{Instant, sleep};

use super::{Run, calls::Write, other_scalers::OtherScalers};
use crate::{
    autoscaler::{
        nodes,
        read::{Group, instances},
        session::Session,
        view::{Instance, View},
    },
    findings::Findings,
    rpc::Failure,
    rules::*,
};

const QUICKEST_POLL: Duration = Duration::from_millis(50);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
const BETWEEN_PROGRESS_LINES: Duration = Duration::from_secs(10);
/// A group that a fault has upset may never settle, so it is not given the full wait.
const TIME_TO_RECOVER: Duration = Duration::from_secs(60);

/// Ends the probes, for this reason. The clean-up follows.
pub(super) struct Halt(pub String);

pub(super) struct GroupUnderTest<'a, 'b> {
    pub session: &'a mut Session,
    pub run: &'a mut Run<'b>,
    pub group: &'a Group,
    /// The group before the first write.
    pub base: View,
    /// The latest look.
    pub view: View,
    pub has_written: bool,
    /// The most instances that the check's requests can have added.
    pub asked: usize,
    /// A target that an increase should lead to, and that no look has shown yet.
    pub awaited: Option<i32>,
    /// Instances that were seen being created after the first write.
    seen_creating: BTreeSet<String>,
    /// The newcomers at any time when the clean-up found a surplus.
    spared: BTreeSet<String>,
    pub other_scalers: OtherScalers,
    /// The gap between target and instances that a reported fault left.
    pub known_gap: i64,
    /// Set when the provider refuses the autoscaler's stand-in nodes.
    pub needs_labels: bool,
    /// Set when a deletion left the target as it was, so that the cloud builds a replacement.
    pub replaces: bool,
}

/// Paces one wait, and shows that it is still going on.
pub(super) struct Clock {
    began: Instant,
    spoke: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            began: Instant::now(),
            spoke: Instant::now(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Sleeps, and returns the time so far when a line of progress is due.
    pub async fn tick(&mut self) -> Option<u64> {
        sleep((self.elapsed() / 4).clamp(QUICKEST_POLL, SLOWEST_POLL)).await;
        (self.spoke.elapsed() >= BETWEEN_PROGRESS_LINES).then(|| {
            self.spoke = Instant::now();
            self.elapsed().as_secs()
        })
    }
}

impl<'a, 'b> GroupUnderTest<'a, 'b> {
    pub fn new(session: &'a mut Session, run: &'a mut Run<'b>, group: &'a Group) -> Self {
        Self {
            session,
            run,
            group,
            base: View::default(),
            view: View::default(),
            has_written: false,
            asked: 0,
            awaited: None,
            seen_creating: BTreeSet::new(),
            spared: BTreeSet::new(),
            other_scalers: OtherScalers::default(),
            known_gap: 0,
            needs_labels: false,
            replaces: false,
        }
    }

    pub fn id(&self) -> &'a str {
        self.group.id()
    }

    pub fn findings(&mut self) -> &mut Findings {
        &mut self.session.findings
    }

    pub fn say(&self, line: &str) {
        self.run.settings.say(&format!("{}: {line}", self.id()));
    }

    pub fn halt(&self, reason: &str) -> Halt {
        Halt(format!("group {:?} {reason}", self.id()))
    }

    pub fn may_go_on(&self) -> Result<(), Halt> {
        match &self.session.findings.stopped {
            Some(reason) => Err(Halt(reason.clone())),
            None if self.run.settings.interrupt.times() > 0 => Err(Halt("interrupted".to_owned())),
            None if self.other_scalers.has_added_to(&self.view) => {
                self.surplus().map_or(Ok(()), Err)
            }
            None => Ok(()),
        }
    }

    /// Comes before each write of the probes.
    pub fn begin_write(&mut self) -> Result<(), Halt> {
        self.may_go_on()?;
        if self.other_scalers.is_present() {
            return self.surplus().map_or(Ok(()), Err);
        }
        self.has_written = true;
        self.other_scalers.note_write();
        Ok(())
    }

    /// Sends a write. It is never cancelled half-way, so its outcome is as well known as can be.
    pub async fn send(&mut self, write: &Write) -> Result<Result<(), Failure>, Halt> {
        self.begin_write()?;
        // One write that timed out must not keep the next from being sent.
        self.session.client.try_again();
        Ok(write.send(&self.session.client, self.id()).await)
    }

    /// Reads the group, with no Refresh.
    pub async fn look(&mut self) -> Result<(), Halt> {
        let view = self
            .session
            .view(self.id())
            .await
            .ok_or_else(|| self.halt("could not be read"))?;
        instances::inspect(&mut self.session.findings, self.group.id(), &view);
        self.remember(view);
        Ok(())
    }

    pub fn remember(&mut self, view: View) {
        let creating = view
            .instances
            .iter()
            .filter(|instance| instance.is_booting() || instance.has_failed());
        self.seen_creating
            .extend(creating.map(|instance| instance.id.clone()));
        self.other_scalers.observe(&view, self.awaited);
        self.awaited = self.awaited.filter(|target| view.target < *target);
        self.view = view;
        if self.asked > 0 && self.newcomers().any(Instance::seems_to_run) {
            self.run.has_run = true;
        }
    }

    pub async fn refresh_and_look(&mut self) -> Result<(), Halt> {
        let answer = self.session.client.refresh().await;
        self.session
            .expect(REFRESH_1, answer)
            .await
            .ok_or_else(|| self.halt("could not be refreshed"))?;
        self.look().await
    }

    /// Refreshes until `done`, and returns whether that came in time.
    pub async fn wait_for(
        &mut self,
        what: &str,
        limit: Duration,
        done: impl Fn(&View) -> bool,
    ) -> Result<bool, Halt> {
        let mut clock = Clock::start();
        while !done(&self.view) {
            if clock.elapsed() >= limit {
                return Ok(false);
            }
            if let Some(seconds) = clock.tick().await {
                self.say(&format!(
                    "waiting for {what}; {} after {seconds} s",
                    self.view
                ));
            }
            self.may_go_on()?;
            self.refresh_and_look().await?;
        }
        Ok(true)
    }

    /// Waits until nothing boots and the instances match the target.
    pub async fn settle(&mut self, limit: Duration) -> Result<bool, Halt> {
        let gaps = [0, self.known_gap];
        let settled =
            |view: &View| gaps.contains(&view.gap()) && !view.live().any(Instance::is_booting);
        self.wait_for("machines to run", limit, settled).await
    }

    /// Lets a fault play out, so that the next probe is not blamed for it.
    pub async fn recover(&mut self) -> Result<(), Halt> {
        self.settle(self.brief_wait()).await?;
        self.known_gap = self.view.gap();
        if self.view.live().any(Instance::is_booting)
            && !self.settle(self.run.settings.wait).await?
        {
            return Err(self.halt("did not settle after a broken rule"));
        }
        Ok(())
    }

    pub fn brief_wait(&self) -> Duration {
        self.run.settings.wait.min(TIME_TO_RECOVER)
    }

    /// Records what is there before the first write. A placeholder could yet turn into a machine
    /// with a new ID, and pass for one of the check's, so the group has to be at rest.
    pub async fn record_baseline(&mut self) -> Result<(), Halt> {
        self.may_go_on()?;
        self.refresh_and_look().await?;
        if !self.settle(self.run.settings.wait).await? {
            if self.view.gap() != 0 {
                self.report_lasting_gap();
            }
            return Err(self.halt("did not settle, so nothing was created in it"));
        }
        self.base = self.view.clone();
        self.run.untouchable.extend(
            self.base
                .instances
                .iter()
                .map(|instance| instance.id.clone()),
        );
        if self.base.live().any(Instance::has_failed) {
            return Err(
                self.halt("has failed instances, which could not be told from the check's own")
            );
        }
        if self.run.settings.groups.is_empty() && !self.base.is_empty() {
            return Err(self.halt("is no longer empty. Is an autoscaler attached?"));
        }
        if self.base.target < self.group.listed.min_size {
            return Err(
                self.halt("is below its minSize, so new machines might not be allowed to go")
            );
        }
        Ok(())
    }

    pub fn report_lasting_gap(&mut self) {
        let sent = format!(
            "Refresh() and reads of group {:?}, for {:?}",
            self.id(),
            self.run.settings.wait
        );
        let got = format!("still {}", self.view);
        self.findings().broken(SIZE_1, sent, got);
    }

    /// The live instances that were not there at the start.
    pub fn newcomers(&self) -> impl Iterator<Item = &Instance> {
        self.view
            .live()
            .filter(|instance| !self.run.untouchable.contains(&instance.id))
    }

    /// The instances that the check may delete. When there are more newcomers than it asked for,
    /// some may be old machines that were listed late, so only those seen booting count.
    pub fn ours(&self) -> Vec<Instance> {
        let all_explained = !self.has_surplus();
        let is_ours = |instance: &&Instance| {
            self.seen_creating.contains(&instance.id)
                || (all_explained && !self.spared.contains(&instance.id))
        };
        let ours = self.newcomers().filter(is_ours);
        let ours = ours.filter(|instance| !self.other_scalers.may_own(&instance.id));
        ours.cloned().collect()
    }

    /// Deleting the check's own machines makes the count fit again, but explains no other.
    pub fn spare_surplus(&mut self) {
        if self.has_surplus() {
            let ids = Vec::from_iter(self.newcomers().map(|instance| instance.id.clone()));
            self.spared.extend(ids);
        }
    }

    /// Whether the group holds more than the check's requests can explain.
    fn has_surplus(&self) -> bool {
        self.newcomers().count() > self.asked
    }

    /// Why the probes must end, if there is a surplus.
    pub fn surplus(&self) -> Option<Halt> {
        if self.other_scalers.is_present() && !self.has_surplus() {
            return Some(self.halt(
                "grew when the check had asked for nothing, so something else is scaling it, such as an autoscaler",
            ));
        }
        self.has_surplus().then(|| {
            self.halt(&format!(
                "has {}, where the check asked for {}. Either something else is scaling it, or \
                 the provider sent a create again that had worked: look for two machines with one \
                 name. The kit logs those, and needs a longer `listLag`",
                count(self.newcomers().count(), "new instance"),
                self.asked
            ))
        })
    }

    /// The node that names an instance in a deletion.
    pub fn node(&self, instance: &Instance) -> ExternalGrpcNode {
        if self.needs_labels {
            self.joined(instance)
        } else {
            nodes::stand_in(&instance.id, instance.has_failed())
        }
    }

    /// The Node that the instance would register.
    pub fn joined(&self, instance: &Instance) -> ExternalGrpcNode {
        let name = nodes::last_segment(&instance.id);
        nodes::registered(name, &instance.id, self.group.labels())
    }

    /// Asks about each machine's Node, as the autoscaler does once it has joined. A provider may
    /// stop growing a group whose machines are all deleted without ever having joined.
    pub async fn announce_nodes(&self) {
        for instance in self.ours().iter().filter(|it| it.seems_to_run()) {
            let name = format!("scalewright-check-{}", nodes::last_segment(&instance.id));
            let node = nodes::registered(&name, &instance.id, self.group.labels());
            // Other probes judge this call.
            self.session.client.group_of(&node).await.ok();
        }
    }

    pub fn spend(&mut self, machines: u32) {
        self.run.budget = self.run.budget.saturating_sub(machines);
    }
}
