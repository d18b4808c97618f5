//! Increases, and the wait for their machines.

use scalewright_client::text::count;

use super::{
    RESERVE,
    calls::Write,
    group_under_test::{GroupUnderTest, Halt},
};
use crate::{
    autoscaler::{read::for_node, view::Instance},
    rpc::Kind,
    rules::*,
};

const OUT_OF_RESOURCES: i32 = 1;

impl GroupUnderTest<'_, '_> {
    /// Creates up to `wanted` machines, as the budget, the group's bounds and the cloud allow.
    pub async fn scale_up(&mut self, wanted: u32) -> Result<(), Halt> {
        let affordable = self.affordable(wanted);
        if affordable == 0 {
            let reason = if self.run.budget <= RESERVE {
                "needs --max-machines of 2 or more: one machine, and one that a faulty provider might add"
            } else {
                "is at its maxSize"
            };
            return Err(self.halt(reason));
        }
        self.add_machines(affordable).await?;
        if self.ours().is_empty() {
            let note = format!("group {:?} got no machine", self.id());
            self.findings().note(SIZE_2, note);
        }
        Ok(())
    }

    /// Tells why machines did not come, and keeps that for the report in case none ever does.
    fn record_setback(&mut self, what: &str) {
        self.say(what);
        let setback = format!("in group {:?}, {what}", self.id());
        self.run.setbacks.push(setback);
    }

    /// Makes up for machines that a fault destroyed, so that it does not hide the later rules.
    pub async fn replace_lost(&mut self, wanted: u32) -> Result<(), Halt> {
        let culprits = [
            CLEANUP_1, SIZE_4, DECREASE_1, DECREASE_3, DELETE_1, DELETE_4, DELETE_5, DELETE_7,
        ];
        let any_lost = culprits
            .iter()
            .any(|rule| self.session.findings.is_broken(rule));
        match self.affordable(wanted.saturating_sub(self.ours().len() as u32)) {
            missing @ 1.. if any_lost && self.known_gap == 0 && !self.replaces => {
                self.add_machines(missing).await
            }
            _ => Ok(()),
        }
    }

    fn affordable(&self, wanted: u32) -> u32 {
        let room = self.group.listed.max_size.saturating_sub(self.view.target);
        wanted
            .min(room.try_into().unwrap_or(0))
            .min(self.run.budget.saturating_sub(RESERVE))
    }

    async fn add_machines(&mut self, machines: u32) -> Result<(), Halt> {
        self.say(&format!("creating {}", count(machines, "machine")));
        // One first: a provider that miscounts then does so by little, and one that takes the
        // delta for the new size is caught by the second call.
        if self.increase(1).await? && machines > 1 {
            self.increase(machines - 1).await?;
        }
        for_node::check_members(self.session, &self.group.listed, &self.view).await;
        self.await_machines().await?;
        if let Some(surplus) = self.surplus() {
            return Err(surplus);
        }
        for_node::check_members(self.session, &self.group.listed, &self.view).await;
        self.announce_nodes().await;
        self.clear_failures().await
    }

    /// Returns whether the group grew as asked.
    async fn increase(&mut self, delta: u32) -> Result<bool, Halt> {
        let write = Write::Increase(delta as i32);
        let sent = write.describe(self.id());
        let before = self.view.target;
        let expected = before.saturating_add(delta as i32);
        let answer = self.send(&write).await?;
        self.spend(delta);
        self.asked += delta as usize;
        self.awaited = Some(expected);

        let mut undone_by_refresh = None;
        match answer {
            Ok(()) => {
                self.look().await?;
                self.findings().tested(SIZE_2);
                self.findings().tested(SIZE_3);
                let at_once = self.view.target;
                if at_once != expected {
                    self.findings().broken(
                        SIZE_2,
                        &sent,
                        format!("OK, then a target of {at_once}, where it was {before}"),
                    );
                }
                self.refresh_and_look().await?;
                if at_once == expected {
                    self.findings().tested(REFRESH_3);
                    undone_by_refresh = Some(self.view.target).filter(|target| *target != expected);
                }
            }
            Err(failure) if matches!(failure.kind, Kind::TimedOut(_)) => {
                self.findings().broken(SIZE_3, &sent, failure.to_string());
            }
            Err(failure) if failure.is_refusal() && !failure.is_unimplemented() => {
                // A cloud may be out of stock or quota, and say so at once.
                self.record_setback(&format!("the increase was refused, with {failure}"));
                self.findings()
                    .note(SIZE_2, format!("{sent} got {failure}"));
                self.awaited = None;
                self.refresh_and_look().await?;
                if self.view.target == before {
                    self.run.budget += delta;
                }
                return Ok(false);
            }
            Err(failure) => {
                self.awaited = self.awaited.filter(|_| !failure.is_refusal());
                self.session.blame(SIZE_2, &failure).await;
                return Err(self.halt("could not be increased"));
            }
        }

        self.awaited = Some(expected).filter(|_| self.view.target < expected);
        let arrived = self
            .wait_for("the target to rise", self.run.settings.wait, |view| {
                view.target >= expected
            })
            .await?;
        if let Some(target) = undone_by_refresh {
            let got = format!("a target of {expected}, then of {target} after Refresh");
            if arrived {
                self.findings().broken(REFRESH_3, &sent, got);
            } else {
                self.findings().undecided(
                    REFRESH_3,
                    format!("{sent} got {got}; the cloud may have dropped the request"),
                );
            }
        }
        if self.view.target > expected {
            self.spend(self.view.target.abs_diff(expected));
            return Err(self.halt("grew by more than was asked"));
        }
        if !arrived {
            return Err(self.halt("did not grow as asked"));
        }
        Ok(true)
    }

    async fn await_machines(&mut self) -> Result<(), Halt> {
        let wait = self.run.settings.wait;
        if self.settle(wait).await? {
            if self.newcomers().next().is_some() {
                self.findings().tested(NODES_3);
            }
            return Ok(());
        }
        match self.view.gap() {
            0 => Err(self.halt(&format!(
                "still has machines booting after {wait:?}: raise --wait"
            ))),
            ..0 => {
                self.report_lasting_gap();
                Err(self.halt("has more instances than its target"))
            }
            missing => {
                self.explain_missing(missing.try_into().unwrap_or(i32::MAX))
                    .await
            }
        }
    }

    /// Either the cloud has no machines to give, or the provider hides them. It may cancel only
    /// the first kind, so its answer to a decrease tells which.
    async fn explain_missing(&mut self, missing: i32) -> Result<(), Halt> {
        let write = Write::Decrease(-missing);
        let seen = format!("{} after {:?}", self.view, self.run.settings.wait);
        match self.send(&write).await? {
            Ok(()) => {
                let note = format!(
                    "group {:?} had {seen}, as in a stock-out that is not reported",
                    self.id()
                );
                self.findings().undecided(NODES_3, note);
                self.record_setback(&format!("machines neither came nor failed: {seen}"));
                self.refresh_and_look().await?;
                self.recover().await
            }
            Err(failure) => {
                if failure.is_refusal() && !failure.is_unimplemented() {
                    let sent = format!("an increase, then {}", failure.sent);
                    self.findings().broken(
                        NODES_3,
                        sent,
                        format!(
                            "{seen}, then {failure}. The rest are neither listed nor cancellable"
                        ),
                    );
                } else {
                    self.session.blame(NODES_3, &failure).await;
                }
                Err(self.halt("did not list all the machines that were asked for"))
            }
        }
    }

    /// Deletes failed creations, as the autoscaler does in its next loop.
    async fn clear_failures(&mut self) -> Result<(), Halt> {
        let mut failed = self.ours();
        failed.retain(Instance::has_failed);
        let Some(error) = failed.first().and_then(Instance::error_text) else {
            return Ok(());
        };
        self.record_setback(&format!(
            "{} failed with {error}",
            count(failed.len(), "machine")
        ));
        let never_built = |instance: &&Instance| {
            instance
                .error
                .as_ref()
                .is_some_and(|error| error.instance_error_class == OUT_OF_RESOURCES)
        };
        let refund = failed.iter().filter(never_built).count() as u32;
        self.delete(&failed).await?;
        if !self.replaces {
            self.run.budget = self
                .run
                .budget
                .saturating_add(refund)
                .min(self.run.settings.max_machines);
        }
        Ok(())
    }
}
