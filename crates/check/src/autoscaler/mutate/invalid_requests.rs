//! Requests that must change nothing. A faulty provider acts on them, so they go only to a group
//! that holds none but the check's own machines.

use scalewright_client::text::count;

use super::{
    calls::Write,
    group_under_test::{GroupUnderTest, Halt},
};
use crate::{
    autoscaler::{nodes, read::Group, session::BETWEEN_LOOKS, view::View},
    rpc::Failure,
    rules::*,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expect {
    Refusal,
    AnyAnswer,
}

impl GroupUnderTest<'_, '_> {
    pub async fn try_cleanup_call(&mut self) -> Result<(), Halt> {
        // Cleanup names no group, so a faulty one could reach every machine.
        if !self
            .run
            .groups
            .iter()
            .all(|group| group.view.as_ref().is_some_and(View::is_empty))
        {
            self.findings().note(CLEANUP_1, "a faulty Cleanup could remove any machine, so it is sent only when every group is empty");
            return Ok(());
        }
        self.send_invalid(CLEANUP_1, Write::Cleanup, Expect::AnyAnswer, 0)
            .await
    }

    pub async fn try_empty_delete(&mut self) -> Result<(), Halt> {
        self.send_invalid(DELETE_5, Write::Delete(Vec::new()), Expect::AnyAnswer, 0)
            .await
    }

    pub async fn try_wrong_deletes(&mut self) -> Result<(), Halt> {
        let foreign = nodes::stand_in(nodes::FOREIGN_ID, false);
        self.send_invalid(
            DELETE_4,
            Write::Delete(vec![foreign.clone()]),
            Expect::Refusal,
            0,
        )
        .await?;
        self.try_another_groups_name().await?;
        if self.findings().is_broken(DELETE_4) {
            self.findings().note(DELETE_7, "fix DELETE-4 first");
        } else if let Some(machine) = self.ours().first() {
            let batch = Write::Delete(vec![self.node(machine), foreign]);
            self.send_invalid(DELETE_7, batch, Expect::Refusal, 1)
                .await?;
            self.findings().note(
                DELETE_7,
                "the minimum was not tried, as that would risk a working node",
            );
        }
        Ok(())
    }

    /// Asks another empty group to delete one of the check's machines.
    async fn try_another_groups_name(&mut self) -> Result<(), Halt> {
        let is_spare = |group: &&Group| {
            group.id() != self.id() && group.view.as_ref().is_some_and(View::is_empty)
        };
        let Some(other) = self.run.groups.iter().find(is_spare) else {
            self.findings().note(
                DELETE_4,
                "naming the wrong group takes a second empty group",
            );
            return Ok(());
        };
        let Some(machine) = self.ours().pop() else {
            return Ok(());
        };
        let write = self.deletion(&[machine]);
        // The machine's own group would replace it.
        if !self.may_send_invalid(DELETE_4, &write, 1)
            || !self
                .session
                .view(other.id())
                .await
                .is_some_and(|view| view.is_empty())
        {
            return Ok(());
        }
        self.begin_write()?;
        let answer = write.send(&self.session.client, other.id()).await;
        let sent = format!(
            "{}, a machine of group {:?}",
            write.describe(other.id()),
            self.id()
        );
        self.judge_invalid(DELETE_4, &sent, answer, Expect::Refusal)
            .await?;
        if let Some(view) = self
            .session
            .view(other.id())
            .await
            .filter(|view| !view.is_empty())
        {
            self.findings().broken(
                DELETE_4,
                sent,
                format!("{view} in group {:?}, which was empty", other.id()),
            );
            self.findings().left_behind.push(format!(
                "group {:?}: {view}, where it was empty",
                other.id()
            ));
        }
        Ok(())
    }

    pub async fn try_decreases(&mut self) -> Result<(), Halt> {
        if self.ours().is_empty()
            || self.view.gap() != 0
            || self.view.live().any(|instance| instance.error.is_some())
        {
            return Ok(());
        }
        // With the sign wrong, a decrease creates what it should have cancelled.
        self.send_invalid(DECREASE_1, Write::Decrease(-1), Expect::Refusal, 1)
            .await
    }

    pub async fn try_bad_deltas(&mut self) -> Result<(), Halt> {
        self.send_invalid(SIZE_4, Write::Increase(0), Expect::Refusal, 1)
            .await?;
        self.send_invalid(SIZE_4, Write::Increase(-1), Expect::Refusal, 1)
            .await?;
        let too_many = self
            .group
            .listed
            .max_size
            .saturating_sub(self.view.target)
            .saturating_add(1);
        let (limit, worst_case) = (
            format!("maxSize of group {:?}", self.id()),
            too_many.unsigned_abs(),
        );
        if self.base.is_empty() && self.can_risk(SIZE_4, &limit, worst_case) {
            self.send_invalid(
                SIZE_4,
                Write::Increase(too_many),
                Expect::Refusal,
                worst_case,
            )
            .await?;
        }

        if self.findings().is_broken(DECREASE_1) {
            self.findings().note(DECREASE_3, "fix DECREASE-1 first");
            return Ok(());
        }
        self.send_invalid(DECREASE_3, Write::Decrease(0), Expect::Refusal, 0)
            .await?;
        self.send_invalid(DECREASE_3, Write::Decrease(1), Expect::Refusal, 1)
            .await?;
        // Once a decrease of 1 has been refused, the sign is known to be right.
        let below_zero = self.view.target.max(0).saturating_add(1);
        self.send_invalid(DECREASE_3, Write::Decrease(-below_zero), Expect::Refusal, 1)
            .await
    }

    /// `worst_case` is the number of machines that a faulty provider could create for it.
    pub async fn send_invalid(
        &mut self,
        rule: &'static Rule,
        write: Write,
        expect: Expect,
        worst_case: u32,
    ) -> Result<(), Halt> {
        if !self.may_send_invalid(rule, &write, worst_case) {
            return Ok(());
        }
        let answer = self.send(&write).await?;
        if answer.is_ok() && expect == Expect::Refusal {
            self.asked += worst_case as usize;
        }
        self.judge_invalid(rule, &write.describe(self.id()), answer, expect)
            .await
    }

    fn may_send_invalid(&mut self, rule: &Rule, write: &Write, worst_case: u32) -> bool {
        if !self.findings().wants(rule) || self.findings().is_broken(rule) {
            return false;
        }
        if !self.base.is_empty() {
            let note = format!(
                "group {:?} had machines before, which this probe would put at risk",
                self.id()
            );
            self.findings().note(rule, note);
            return false;
        }
        self.can_risk(rule, &write.describe(self.id()), worst_case)
    }

    pub fn can_risk(&mut self, rule: &Rule, what: &str, worst_case: u32) -> bool {
        let fits = worst_case <= self.run.budget;
        if !fits {
            let note = format!(
                "{what} was not tried, as that could create {}, more than --max-machines leaves",
                count(worst_case, "machine")
            );
            self.findings().note(rule, note);
        }
        fits
    }

    async fn judge_invalid(
        &mut self,
        rule: &'static Rule,
        sent: &str,
        answer: Result<(), Failure>,
        expect: Expect,
    ) -> Result<(), Halt> {
        let before = self.view.clone();
        let said = match &answer {
            Ok(()) => "OK".to_owned(),
            // The autoscaler ignores Cleanup's answer.
            Err(failure)
                if failure.is_refusal() && (rule == CLEANUP_1 || !failure.is_unimplemented()) =>
            {
                failure.to_string()
            }
            Err(failure) => {
                self.session.blame(rule, failure).await;
                if failure.is_unimplemented() && failure.method != "NodeGroupDeleteNodes" {
                    return Ok(());
                }
                return Err(self.halt(&format!("did not answer {} as it should", failure.method)));
            }
        };
        if rule == CLEANUP_1 {
            self.expect_service(sent).await?;
        }
        let has_changed =
            |view: &View| view.target != before.target || view.live_ids() != before.live_ids();
        self.look().await?;
        let at_once = self.view.clone();
        self.refresh_and_look().await?;
        let changed = [at_once, self.view.clone()].into_iter().find(has_changed);

        self.findings().tested(rule);
        match changed {
            Some(after) => self.findings().broken(
                rule,
                sent,
                format!("{said}, then {after}, where there were {before}"),
            ),
            None if answer.is_ok() && expect == Expect::Refusal => {
                self.findings().broken(rule, sent, "OK")
            }
            None => return Ok(()),
        }
        self.recover().await?;
        let added = self
            .view
            .live()
            .filter(|instance| !before.has(&instance.id))
            .count() as u32;
        let promised = self
            .view
            .target
            .saturating_sub(before.target)
            .try_into()
            .unwrap_or(0);
        self.spend(added.max(promised));
        Ok(())
    }

    /// A server that exits on Cleanup may first finish the call, and a few more.
    async fn expect_service(&mut self, sent: &str) -> Result<(), Halt> {
        tokio::time::sleep(2 * BETWEEN_LOOKS).await;
        let got = match self.session.client.groups().await {
            Ok(groups) if !groups.is_empty() => return Ok(()),
            Ok(_) => "no groups".to_owned(),
            Err(failure) => failure.to_string(),
        };
        self.findings()
            .broken(CLEANUP_1, format!("{sent}, then NodeGroups()"), got);
        Err(Halt(
            "the provider stopped serving after Cleanup".to_owned(),
        ))
    }
}
