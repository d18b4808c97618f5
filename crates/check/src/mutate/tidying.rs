//! The clean-up. It judges nothing and survives any failure: it reads afresh before each step,
//! because a placeholder may have become a machine, and lists whatever it cannot remove.

use std::{collections::BTreeSet, time::Duration};

use super::{
    calls::Write,
    site::{Clock, Site},
};
use crate::view::{Instance, View};

/// How long to go on when the provider answers nothing, or refuses everything.
const PATIENCE: Duration = Duration::from_secs(30);

/// The instances whose deletion was accepted.
type Accepted = BTreeSet<String>;

enum Step {
    Done,
    Waiting,
    Refused,
    /// Another deletion would only buy another machine.
    Stuck,
}

impl Site<'_, '_> {
    pub async fn tidy(&mut self) {
        if !self.has_written {
            return;
        }
        if !self.is_restored() {
            self.say("cleaning up");
        }
        let wait = self.run.settings.wait;
        let mut accepted = Accepted::new();
        let mut clock = Clock::start();
        let mut last_progress = Duration::ZERO;
        loop {
            match self.step(&mut accepted).await {
                Step::Done | Step::Stuck => break,
                Step::Waiting => last_progress = clock.elapsed(),
                Step::Refused => {}
            }
            let is_hopeless = clock.elapsed() - last_progress >= PATIENCE;
            // A short wait must not cut off the deletions themselves.
            let has_untried = self
                .ours()
                .iter()
                .any(|instance| !accepted.contains(&instance.id));
            let is_late = clock.elapsed()
                >= if has_untried && !last_progress.is_zero() {
                    wait.max(PATIENCE)
                } else {
                    wait
                };
            if is_hopeless || is_late || self.run.settings.interrupt.times() > 1 {
                break;
            }
            if let Some(seconds) = clock.tick().await {
                self.say(&format!("cleaning up; {} after {seconds} s", self.view));
            }
        }
        self.list_leftovers();
    }

    fn is_restored(&self) -> bool {
        self.awaited.is_none()
            && self.newcomers().next().is_none()
            && self.view.target <= self.base.target
    }

    async fn reread(&mut self) -> bool {
        let client = &self.session.client;
        client.try_again();
        // Without Refresh the view may be stale, which is still better than none.
        client.refresh().await.ok();
        let view = View::read(client, self.id()).await;
        view.map(|view| self.remember(view)).is_ok()
    }

    async fn step(&mut self, accepted: &mut Accepted) -> Step {
        if !self.reread().await {
            return Step::Refused;
        }
        if self.is_restored() {
            return Step::Done;
        }
        let unfulfilled = self
            .view
            .gap()
            .min(i64::from(self.view.target) - i64::from(self.base.target));
        let mut refused = false;
        if let Ok(unfulfilled @ 1..) = i32::try_from(unfulfilled) {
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
        if ours.is_empty() && self.view.gap() == 0 && self.awaited.is_none() {
            return Step::Stuck;
        }
        // A repeat could cost a faulty provider a machine that was there before.
        ours.retain(|instance| !accepted.contains(&instance.id));
        for victim in &ours {
            match self.remove(victim, accepted).await {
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

    async fn remove(&mut self, victim: &Instance, accepted: &mut Accepted) -> Step {
        if self.replaces && self.run.budget == 0 {
            return Step::Stuck;
        }
        let before = self.view.target;
        if !self.is_deletion_accepted(victim).await {
            return Step::Refused;
        }
        accepted.insert(victim.id.clone());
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
    async fn is_deletion_accepted(&mut self, victim: &Instance) -> bool {
        for _ in 0..2 {
            let write = self.deletion(std::slice::from_ref(victim));
            match write.send(&self.session.client, self.id()).await {
                Ok(()) => return true,
                Err(failure) if failure.is_refusal() => self.needs_labels = !self.needs_labels,
                Err(_) => break,
            }
        }
        false
    }

    fn list_leftovers(&mut self) {
        let (id, view, base) = (self.id(), &self.view, &self.base);
        let mut left: Vec<_> = self
            .newcomers()
            .map(|instance| format!("group {id:?}: instance {}", instance.id))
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
