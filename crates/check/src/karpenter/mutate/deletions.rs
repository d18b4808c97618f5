//! Deleting a machine, and the calls that must not.

use std::time::Duration;

use scalewright_proto::karpenter::{self as pb, machine::State};

use super::run::{Fate, Halt, Launch, Run, halt_if_dead};
use crate::{
    karpenter::class::{Class, random_uid},
    rules::*,
};

const BETWEEN_REPORTS: Duration = Duration::from_secs(15);

impl Run<'_> {
    /// The machine is the next to go in any case, so a provider that falls for these loses nothing.
    pub async fn try_wrong_deletes(&mut self, launch: &Launch) -> Result<(), Halt> {
        self.say("sending deletions that must change nothing");
        let classes = self.classes.clone();
        let machine = &launch.machine;
        let call = classes.other_cluster.delete(machine);
        self.session.ask(&call).await.ok();
        self.expect_alive(launch, &call.sent).await?;

        let call = classes.good.delete(&pb::Machine {
            claim_uid: random_uid(),
            ..machine.clone()
        });
        self.session.ask(&call).await.ok();
        let sent = format!("{}, for another claim's UID", call.sent);
        self.expect_alive(launch, &sent).await?;

        let call = classes.wrong_credentials.delete(machine);
        self.findings().tested(KARP_DELETE_2);
        if let Err(problem) = self.session.ask(&call).await
            && problem.denies(machine)
        {
            self.findings()
                .broken(KARP_DELETE_2, call.sent, problem.to_string());
        }
        Ok(())
    }

    pub async fn delete_and_confirm(&mut self, launch: &Launch) -> Result<(), Halt> {
        let (class, machine) = (self.classes.good.clone(), &launch.machine);
        self.delete(&class, machine, KARP_DELETE_1).await?;
        let id = &machine.provider_id;
        let call = class.delete(machine);

        if !self.gone.contains(id) {
            return Ok(());
        }
        for _ in 0..2 {
            let got = match self.insist(&call).await? {
                Err(problem)
                    if problem.is_not_found()
                        && problem.account() == machine.account
                        && !machine.account.is_empty() =>
                {
                    continue;
                }
                Err(problem) if problem.is_not_found() => format!(
                    "NOT_FOUND in the account {:?}, where Create gave {:?}",
                    problem.account(),
                    machine.account
                ),
                Err(problem) => problem.to_string(),
                Ok(_) => "no error".to_owned(),
            };
            let sent = format!("{}, again after NOT_FOUND", call.sent);
            self.findings().broken(KARP_DELETE_1, sent, got);
        }
        self.findings().note(
            KARP_DELETE_1,
            "no ID was made up, since it could be somebody's",
        );
        self.expect_unlisted(id).await?;
        self.findings().tested(KARP_DELETE_3);
        Ok(())
    }

    pub async fn use_a_broken_class(&mut self, launch: &Launch) -> Result<(), Halt> {
        let (class, machine) = (self.classes.invalid.clone(), &launch.machine);
        let call = class.get(machine);
        if let Err(problem) = self.insist(&call).await? {
            self.findings()
                .broken(KARP_CLASS_2, call.sent, problem.to_string());
        }
        let usual = self.list_machines().await?;
        let has_it =
            |list: &[pb::Machine]| list.iter().any(|it| it.provider_id == machine.provider_id);
        let call = class.list();
        match self.insist(&call).await? {
            Ok(list) if has_it(&list.machines) || !has_it(&usual) => {}
            Ok(_) => {
                let got = format!("a list without {:?}", machine.provider_id);
                self.findings().broken(KARP_CLASS_2, call.sent, got);
            }
            Err(problem) => self
                .findings()
                .broken(KARP_CLASS_2, call.sent, problem.to_string()),
        }
        self.delete(&class, machine, KARP_CLASS_2).await
    }

    /// Calls Delete until it answers NOT_FOUND, as Karpenter does. `rule` wants it to.
    async fn delete(
        &mut self,
        class: &Class,
        machine: &pb::Machine,
        rule: &Rule,
    ) -> Result<(), Halt> {
        let id = &machine.provider_id;
        self.go_on()?;
        self.say(&format!("deleting {id}"));
        self.fates
            .insert(machine.claim_uid.clone(), Fate::Deleted(id.clone()));
        let call = class.delete(machine);
        let mut pace = self.pace(self.settings.wait);
        let (mut last_accepted, mut next_report) = (Duration::ZERO, BETWEEN_REPORTS);
        let last = loop {
            let answer = self.session.ask(&call).await;
            match &answer {
                Ok(_) => last_accepted = pace.elapsed(),
                Err(problem) if problem.is_not_found() => {
                    self.findings().tested(rule);
                    return self.expect_gone(machine, &call.sent).await;
                }
                Err(_) => {}
            }
            if pace.elapsed() - last_accepted > self.patience() || !pace.again().await {
                break answer;
            }
            if pace.elapsed() >= next_report {
                next_report += BETWEEN_REPORTS;
                self.say(&format!(
                    "still deleting {id} after {} s",
                    pace.elapsed().as_secs()
                ));
            }
        };
        self.go_on()?;
        let last = halt_if_dead(&call.sent, last)?;
        let got = last
            .as_ref()
            .map_or_else(ToString::to_string, |_| "no error".into());
        // A cloud that is slow, or a token that may not delete, breaks no rule.
        let found = self.insist(&self.classes.good.get(machine)).await?;
        if found.is_err_and(|it| it.is_not_found()) || (rule == KARP_CLASS_2 && last.is_err()) {
            let sent = format!("{}, for {} s", call.sent, pace.elapsed().as_secs());
            self.findings()
                .broken(rule, sent, format!("never NOT_FOUND, and at last {got}"));
        }
        Err(Halt(format!(
            "a deletion did not finish: {} got {got}",
            call.sent
        )))
    }

    async fn expect_gone(&mut self, machine: &pb::Machine, sent: &str) -> Result<(), Halt> {
        let found = self.insist(&self.classes.good.get(machine)).await?;
        if let Some(found) = found.ok().and_then(|reply| reply.machine) {
            let got = format!("NOT_FOUND, though Get then finds it, {:?}", found.state());
            self.findings().broken(KARP_DELETE_2, sent, got);
            for rule in [KARP_DELETE_3, KARP_LIST_2] {
                self.findings().note(rule, "fix KARP-DELETE-2 first");
            }
        } else {
            self.gone.insert(machine.provider_id.clone());
        }
        Ok(())
    }

    /// A cloud's list may lag, so it gets some time.
    async fn expect_unlisted(&mut self, id: &str) -> Result<(), Halt> {
        let mut pace = self.pace(self.patience());
        self.findings().tested(KARP_LIST_2);
        loop {
            let listed = self.list_machines().await?;
            let is_stale =
                |it: &&pb::Machine| it.provider_id == id && it.state() != State::Deleting;
            let Some(stale) = listed.iter().find(is_stale) else {
                return Ok(());
            };
            if !pace.again().await {
                self.go_on()?;
                let sent = format!(
                    "List(), {} s after Delete got NOT_FOUND",
                    pace.elapsed().as_secs()
                );
                self.findings()
                    .broken(KARP_LIST_2, sent, format!("{id:?}, {:?}", stale.state()));
                return Ok(());
            }
        }
    }
}
