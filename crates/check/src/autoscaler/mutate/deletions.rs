//! Deletions of the check's own machines.

use std::mem;

use futures_util::future::join_all;
use scalewright_client::text::count;

use super::{
    calls::Write,
    group_under_test::{Clock, GroupUnderTest, Halt},
    invalid_requests::Expect,
};
use crate::{
    autoscaler::{
        read::for_node,
        view::{Instance, View},
    },
    rpc::Failure,
    rules::*,
};

impl GroupUnderTest<'_, '_> {
    /// Deletes one machine, and then asks for the same again.
    pub async fn delete_one(&mut self) -> Result<(), Halt> {
        // Not the first or last, which are what a cloud picks when it is only told a size.
        let ours = self.ours();
        let Some(victim) = ours.get(ours.len() / 2) else {
            return Ok(());
        };
        self.say("deleting 1 machine");
        self.delete(std::slice::from_ref(victim)).await?;
        if !self.view.has(&victim.id) {
            for_node::check_vanished(self.session, &victim.id).await;
            let again = Write::Delete(vec![self.node(victim)]);
            self.send_invalid(DELETE_5, again, Expect::AnyAnswer, 0)
                .await?;
        }
        Ok(())
    }

    pub async fn delete(&mut self, victims: &[Instance]) -> Result<(), Halt> {
        let before = self.view.clone();
        let mut write = self.deletion(victims);
        let mut answer = self.send(&write).await?;
        // A provider that has just started may not be ready to delete.
        let mut clock = Clock::start();
        while answer.as_ref().is_err_and(Failure::is_unavailable)
            && clock.elapsed() < self.brief_wait()
        {
            clock.tick().await;
            self.refresh_and_look().await?;
            answer = self.send(&write).await?;
        }
        if !self.needs_labels && answer.as_ref().is_err_and(is_denial) {
            self.needs_labels = true;
            write = self.deletion(victims);
            let as_stand_in = mem::replace(&mut answer, self.send(&write).await?);
            // Only an ordinary Node's success shows that the stand-in was the trouble.
            self.needs_labels = answer.is_ok();
            if let (Err(refusal), Ok(())) = (as_stand_in, &answer) {
                let sent = format!(
                    "{}, as the autoscaler's fake Node with no labels",
                    refusal.sent
                );
                self.findings().broken(DELETE_3, sent, refusal.to_string());
            }
        }
        if let Err(failure) = answer {
            if is_denial(&failure) {
                // The refusals that these rules ask for may have had the same cause.
                for rule in [DELETE_3, DELETE_4, DELETE_5, DELETE_7] {
                    self.findings()
                        .untried(rule, "an ordinary deletion was refused");
                }
            } else {
                self.session.blame(DELETE_3, &failure).await;
            }
            let said = failure.to_string();
            return Err(self.halt(&format!(
                "did not accept a deletion: {} got {}",
                failure.sent,
                said.trim_end_matches('.')
            )));
        }
        if has_a_machine(victims) {
            self.findings().tested(DELETE_3);
        }
        self.judge_deletion(&write.describe(self.id()), &before, victims, None)
            .await
    }

    /// Deletes the rest with one call each, all at once, as a scale-down does.
    pub async fn delete_together(&mut self) -> Result<(), Halt> {
        let victims = self.ours();
        if victims.len() < 2 {
            let note = format!(
                "it needs two machines at once, and group {:?} had {} left",
                self.id(),
                victims.len()
            );
            self.findings().note(DELETE_6, note);
            return Ok(());
        }
        if let Some(cause) = [DELETE_1, DELETE_2]
            .into_iter()
            .find(|rule| self.session.findings.is_broken(rule))
        {
            self.findings()
                .note(DELETE_6, format!("fix {} first", cause.id));
            return Ok(());
        }
        // Each lost update may create a replacement.
        let worst_case = victims.len() as u32 - 1;
        if !self.findings().wants(DELETE_6)
            || !self.can_risk(DELETE_6, "deleting at once", worst_case)
        {
            return Ok(());
        }
        self.begin_write()?;
        self.say(&format!(
            "deleting {} at once",
            count(victims.len(), "machine")
        ));
        let before = self.view.clone();
        let writes: Vec<_> = victims
            .chunks(1)
            .map(|victim| self.deletion(victim))
            .collect();
        let answers = join_all(
            writes
                .iter()
                .map(|write| write.send(&self.session.client, self.group.id())),
        )
        .await;
        let failures: Vec<Failure> = answers.into_iter().filter_map(Result::err).collect();
        for failure in &failures {
            self.session.blame(DELETE_6, failure).await;
        }
        if !failures.is_empty() {
            return Ok(());
        }
        let sent = format!(
            "{} calls of NodeGroupDeleteNodes({:?}) at once, one node each",
            victims.len(),
            self.id()
        );
        self.judge_deletion(&sent, &before, &victims, Some(DELETE_6))
            .await
    }

    pub fn deletion(&self, victims: &[Instance]) -> Write {
        Write::Delete(victims.iter().map(|victim| self.node(victim)).collect())
    }

    /// `culprit` takes the blame for what a single deletion has been seen to do right.
    async fn judge_deletion(
        &mut self,
        sent: &str,
        before: &View,
        victims: &[Instance],
        culprit: Option<&'static Rule>,
    ) -> Result<(), Halt> {
        let (machines_rule, target_rule) =
            (culprit.unwrap_or(DELETE_1), culprit.unwrap_or(DELETE_2));
        let expected = before.target.saturating_sub(victims.len() as i32);
        // An earlier fault may have left the target too low to fall that far.
        let is_lowered = |target: i32| target == expected || target == expected.max(0);
        let lingering = |view: &View| {
            victims
                .iter()
                .find(|victim| view.has(&victim.id))
                .map(|victim| victim.id.clone())
        };
        let unnamed_machine = |view: &View| {
            let is_named = |id: &str| victims.iter().any(|victim| victim.id == id);
            before
                .live_ids()
                .into_iter()
                .find(|id| !is_named(id) && !view.has(id))
        };

        self.look().await?;
        let at_once = self.view.target;
        self.refresh_and_look().await?;
        let refreshed = self.view.clone();
        let gone = |view: &View| lingering(view).is_none() || unnamed_machine(view).is_some();
        self.wait_for("the deletion to show", self.run.settings.wait, gone)
            .await?;
        self.wait_for("the target to fall", self.brief_wait(), |view| {
            view.target <= expected.max(0)
        })
        .await?;

        let (view, wait) = (self.view.clone(), self.run.settings.wait);
        let findings = self.findings();
        if has_a_machine(victims) {
            findings.tested(machines_rule);
            findings.tested(target_rule);
        }
        let was = before.target;
        if !is_lowered(at_once) {
            findings.broken(
                target_rule,
                sent,
                format!("OK, then a target of {at_once}, where it was {was}"),
            );
        } else if !is_lowered(view.target) {
            findings.broken(
                target_rule,
                sent,
                format!("a target of {at_once} that went on to {}", view.target),
            );
        } else if !is_lowered(refreshed.target) {
            findings.broken(
                REFRESH_3,
                sent,
                format!(
                    "a target of {at_once}, then of {} after Refresh",
                    refreshed.target
                ),
            );
        } else if let Some(id) = lingering(&refreshed).filter(|_| lingering(&view).is_none()) {
            findings.broken(
                NODES_4,
                sent,
                format!("OK, and {id:?} still listed as alive after Refresh"),
            );
        }
        // A target that fell too far explains the loss of a machine that was not named.
        if let Some(id) = unnamed_machine(&view).filter(|_| view.target >= expected) {
            findings.broken(
                machines_rule,
                sent,
                format!("OK, and {id:?} went, which was not named"),
            );
        } else if let Some(id) = lingering(&view) {
            findings.broken(
                machines_rule,
                sent,
                format!("OK, and {id:?} still there after {wait:?}"),
            );
        }

        if view.target > expected.max(0) {
            self.replaces = true;
            self.spend(view.target.abs_diff(expected));
            return Err(self
                .halt("keeps its target after a deletion, so each one may create a replacement"));
        }
        if view.gap() != self.known_gap {
            self.recover().await?;
        }
        Ok(())
    }
}

/// The provider has the call, and said no.
fn is_denial(failure: &Failure) -> bool {
    failure.is_refusal() && !failure.is_unimplemented()
}

/// Clearing a failed creation can show a fault, but not that real machines are deleted well.
fn has_a_machine(victims: &[Instance]) -> bool {
    victims.iter().any(|victim| !victim.has_failed())
}
