//! The clean-up. It judges nothing and survives any failure: it reads afresh before each step,
//! because a placeholder may have become a machine, and lists whatever it cannot remove.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{
    calls::Write,
    group_under_test::{Clock, GroupUnderTest},
};
use crate::{
    autoscaler::{
        nodes,
        view::{Instance, View},
    },
    rpc::Failure,
};

/// How long to go on when the provider answers nothing, or refuses everything.
const PATIENCE: Duration = Duration::from_secs(30);

/// The pause in writing after a refusal. It doubles with each one that follows.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

/// What the provider said to the clean-up's deletions, by instance.
#[derive(Default)]
struct Answers {
    accepted: BTreeSet<String>,
    refused: BTreeMap<String, Failure>,
}

enum Step {
    Done,
    Waiting,
    Refused,
    /// Another deletion would only create another machine.
    Stuck,
}

impl GroupUnderTest<'_, '_> {
    pub async fn clean_up(&mut self) {
        if !self.has_written {
            return;
        }
        if !self.is_restored() {
            self.say("cleaning up");
        }
        let wait = self.run.settings.wait;
        let mut answers = Answers::default();
        let mut clock = Clock::start();
        let mut last_progress = Duration::ZERO;
        let (mut pause, mut next_write) = (FIRST_PAUSE, Duration::ZERO);
        loop {
            let is_hopeless = clock.elapsed() - last_progress >= PATIENCE;
            let may_write = is_hopeless || clock.elapsed() >= next_write;
            match self.step(&mut answers, may_write).await {
                Step::Done => break,
                Step::Stuck if self.departing().next().is_none() => break,
                Step::Waiting | Step::Stuck => {
                    (last_progress, pause) = (clock.elapsed(), FIRST_PAUSE)
                }
                Step::Refused if is_hopeless => break,
                Step::Refused if may_write => {
                    next_write = clock.elapsed() + pause;
                    pause *= 2;
                }
                Step::Refused => {}
            }
            // A short wait must not cut off the deletions themselves.
            let has_untried = self
                .ours()
                .iter()
                .any(|instance| !answers.accepted.contains(&instance.id));
            let is_late = clock.elapsed()
                >= if has_untried && !last_progress.is_zero() {
                    wait.max(PATIENCE)
                } else {
                    wait
                };
            if is_late || self.run.settings.interrupt.times() > 1 {
                break;
            }
            if let Some(seconds) = clock.tick().await {
                let deleting = match self.departing().count() {
                    0 => String::new(),
                    number => format!(", with {number} more deleting,"),
                };
                self.say(&format!(
                    "cleaning up; {}{deleting} after {seconds} s",
                    self.view
                ));
            }
        }
        self.list_leftovers(&answers, clock.elapsed());
    }

    /// The check's instances that are listed as deleting. That is a promise, and the machine may
    /// run on behind it, so one has gone only when it has left the list.
    fn departing(&self) -> impl Iterator<Item = &Instance> {
        self.view.instances.iter().filter(|instance| {
            instance.is_deleting() && !self.run.untouchable.contains(&instance.id)
        })
    }

    fn has_nothing_to_undo(&self) -> bool {
        self.awaited.is_none()
            && self.newcomers().next().is_none()
            && self.view.target <= self.base.target
    }

    fn is_restored(&self) -> bool {
        self.has_nothing_to_undo() && self.departing().next().is_none()
    }

    async fn reread(&mut self) -> bool {
        self.session.client.try_again();
        // A Refresh may be slow, and another scaler's increase during it must not pass for the write's.
        if self.other_scalers.follows_write()
            && let Ok(view) = View::read(&self.session.client, self.id()).await
        {
            self.remember(view);
        }
        let client = &self.session.client;
        // Without Refresh the view may be stale, which is still better than none.
        client.refresh().await.ok();
        let view = View::read(client, self.id()).await;
        view.map(|view| self.remember(view)).is_ok()
    }

    async fn step(&mut self, answers: &mut Answers, may_write: bool) -> Step {
        if !self.reread().await {
            return Step::Refused;
        }
        self.spare_surplus();
        if self.is_restored() {
            return Step::Done;
        }
        if self.has_nothing_to_undo() {
            return Step::Waiting;
        }
        if !may_write {
            return Step::Refused;
        }
        let unfulfilled = self
            .view
            .gap()
            .min(i64::from(self.view.target) - i64::from(self.base.target));
        let mut refused = false;
        // What is unfulfilled may be another scaler's.
        let is_shared = self.other_scalers.is_present();
        if !is_shared && let Ok(unfulfilled @ 1..) = i32::try_from(unfulfilled) {
            self.other_scalers.note_write();
            refused = Write::Decrease(-unfulfilled)
                .send(&self.session.client, self.id())
                .await
                .is_err();
            if !refused {
                self.run.budget += u32::from(self.replaces);
                self.awaited = self.awaited.map(|target| target - unfulfilled);
                return Step::Waiting;
            }
        }
        let mut ours = self.ours();
        if ours.is_empty() && (is_shared || (self.view.gap() == 0 && self.awaited.is_none())) {
            return Step::Stuck;
        }
        // A repeat could cost a faulty provider a machine that was there before.
        ours.retain(|instance| !answers.accepted.contains(&instance.id));
        for victim in &ours {
            match self.remove(victim, answers).await {
                Step::Refused => refused = true,
                step => return step,
            }
        }
        if refused {
            Step::Refused
        } else {
            Step::Waiting
        }
    }

    async fn remove(&mut self, victim: &Instance, answers: &mut Answers) -> Step {
        if self.replaces && self.run.budget == 0 {
            return Step::Stuck;
        }
        let before = self.view.target;
        self.other_scalers.note_write();
        if let Err(failure) = self.delete_in_either_shape(victim).await {
            if answers.refused.is_empty() {
                self.say(&format!("{} got {failure}", failure.sent));
            }
            answers.refused.insert(victim.id.clone(), failure);
            return Step::Refused;
        }
        answers.accepted.insert(victim.id.clone());
        self.awaited = self.awaited.map(|target| target - 1);
        if self.reread().await
            && self.view.target >= before
            && !victim.is_booting()
            && !self.view.has(&victim.id)
        {
            self.replaces = true;
            self.spend(1);
        }
        Step::Waiting
    }

    /// Tries both shapes of node, since the probes may not have got as far as learning which works.
    /// An ordinary Node goes first, since a provider may count stand-ins as failures to join.
    async fn delete_in_either_shape(&self, victim: &Instance) -> Result<(), Failure> {
        let stand_in = nodes::stand_in(&victim.id, victim.has_failed());
        let mut shapes = [self.joined(victim), stand_in];
        if victim.has_failed() {
            shapes.reverse();
        }
        let mut answer = Ok(());
        for node in shapes {
            let write = Write::Delete(vec![node]);
            answer = write.send(&self.session.client, self.id()).await;
            if !answer.as_ref().is_err_and(Failure::is_refusal) {
                break;
            }
        }
        answer
    }

    fn list_leftovers(&mut self, answers: &Answers, waited: Duration) {
        let (id, view, base) = (self.id(), &self.view, &self.base);
        let ours = self.ours();
        let describe = |instance: &Instance| {
            let mut line = format!("group {id:?}: instance {}", instance.id);
            if instance.is_deleting() {
                line += &format!(
                    " is still listed as deleting after {} s, so its machine may still exist",
                    waited.as_secs()
                );
            } else if ours.iter().all(|own| own.id != instance.id) {
                line += " was not deleted, since it cannot be told from someone else's machine";
            }
            if let Some(error) = instance.error_text() {
                line += &format!("; it reports {error}");
            }
            if let Some(failure) = answers.refused.get(&instance.id) {
                line += &format!("; a deletion got {failure}");
            }
            line
        };
        let mut left: Vec<_> = self
            .newcomers()
            .chain(self.departing())
            .map(describe)
            .collect();
        if view.target != base.target {
            left.push(format!(
                "group {id:?}: a target of {}, where it was {}",
                view.target, base.target
            ));
        }
        if self.awaited.is_some() {
            left.push(format!(
                "group {id:?}: an increase that has not shown, and may yet create machines"
            ));
        }
        let lost = base.live().filter(|instance| !view.has(&instance.id));
        left.extend(lost.map(|instance| {
            format!(
                "group {id:?}: {} was there before the check, and is gone",
                instance.id
            )
        }));
        if left.is_empty() {
            self.say("back as it was");
        }
        self.findings().left_behind.extend(left);
    }
}
