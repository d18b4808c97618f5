//! Reading a machine that exists: Get, List and CheckDrift, by its owner and by others.

use scalewright_proto::karpenter::{self as pb, machine::State};

use super::run::{Halt, Launch, Run};
use crate::{karpenter::session::is_reason, rules::*};

impl Run<'_> {
    pub async fn watch(&mut self, launch: &Launch) -> Result<(), Halt> {
        self.expect_found(launch).await?;
        self.read_with_wrong_credentials(&launch.machine).await;
        self.read_as_another_cluster(&launch.machine).await?;
        self.check_drift(&launch.machine).await
    }

    /// For a machine that Create has only just returned.
    pub async fn expect_found(&mut self, launch: &Launch) -> Result<(), Halt> {
        let machine = &launch.machine;
        let id = &machine.provider_id;
        let call = self.classes.good.get(machine);
        let got = match self.insist(&call).await?.map(|reply| reply.machine) {
            Ok(Some(found)) if found.provider_id == *id => None,
            Ok(Some(found)) => Some(format!("{:?}", found.provider_id)),
            Ok(None) => Some("neither a machine nor an error".to_owned()),
            Err(problem) => Some(problem.to_string()),
        };
        self.findings().tested(KARP_GET_1);
        if let Some(got) = got {
            let sent = format!("{}, straight after Create", call.sent);
            self.findings().broken(KARP_GET_1, sent, got);
        }

        let listed = self.list_machines().await?;
        self.findings().tested(KARP_LIST_1);
        if let Some(found) = listed.iter().find(|it| it.provider_id == *id) {
            self.judge_marks(launch, found);
        } else if !listed.iter().any(|it| it.claim_uid == machine.claim_uid) {
            let got = format!("a list without {id:?}");
            self.findings()
                .broken(KARP_LIST_1, "List(), straight after Create", got);
        }
        Ok(())
    }

    fn judge_marks(&mut self, launch: &Launch, listed: &pb::Machine) {
        let marks = [
            (
                listed.cluster_uid == self.classes.cluster_uid(),
                "its cluster's UID",
            ),
            (listed.claim_uid == launch.claim.uid(), "its claim's UID"),
            (listed.created_at.is_some(), "a creation time"),
        ];
        for (_, what) in marks.into_iter().filter(|(is_right, _)| !is_right) {
            let got = format!("{:?} without {what}", listed.provider_id);
            self.findings().suspect(KARP_LIST_3, "List()", got);
        }
    }

    /// An error is right, and so is a true answer about another account.
    async fn read_with_wrong_credentials(&mut self, machine: &pb::Machine) {
        let class = self.classes.wrong_credentials.clone();
        let call = class.get(machine);
        if let Err(problem) = self.session.ask(&call).await
            && problem.denies(machine)
        {
            self.findings()
                .broken(KARP_GET_1, call.sent, problem.to_string());
        }
        let call = class.list();
        if let Ok(list) = self.session.ask(&call).await
            && (list.account.is_empty() || list.account == machine.account)
            && list.machines.is_empty()
        {
            self.findings()
                .broken(KARP_LIST_1, call.sent, "an empty list, and no error");
        }
    }

    async fn read_as_another_cluster(&mut self, machine: &pb::Machine) -> Result<(), Halt> {
        let class = self.classes.other_cluster.clone();
        let call = class.list();
        match self.insist(&call).await? {
            Ok(list) => {
                self.findings().tested(KARP_LIST_3);
                if let Some(listed) = list.machines.first() {
                    let got = format!("{:?}", listed.provider_id);
                    self.findings().broken(KARP_LIST_3, call.sent, got);
                }
            }
            Err(problem) => {
                let reason = format!("{} got {problem}", call.sent);
                self.findings().undecided(KARP_LIST_3, reason);
            }
        }
        let call = class.get(machine);
        if self
            .session
            .ask(&call)
            .await
            .is_ok_and(|reply| reply.machine.is_some())
        {
            self.findings()
                .broken(KARP_LIST_3, call.sent, "the machine");
        }
        self.findings().note(
            KARP_LIST_3,
            "Cluster Autoscaler's machines were not planted",
        );
        Ok(())
    }

    async fn check_drift(&mut self, machine: &pb::Machine) -> Result<(), Halt> {
        let classes = self.classes.clone();
        for class in [&classes.good, &classes.respelt] {
            let call = class.drift(machine);
            match self.insist(&call).await?.map(|reply| reply.reason) {
                Ok(reason) if reason.is_empty() => self.findings().tested(KARP_DRIFT_1),
                Ok(reason) => {
                    self.findings()
                        .broken(KARP_DRIFT_1, call.sent, format!("drift, as {reason:?}"))
                }
                Err(problem) => {
                    self.findings()
                        .suspect(KARP_DRIFT_1, call.sent, problem.to_string())
                }
            }
        }
        let call = classes.wrong_credentials.drift(machine);
        if let Ok(reply) = self.session.ask(&call).await
            && !reply.reason.is_empty()
        {
            let got = format!("drift, as {:?}", reply.reason);
            self.findings().broken(KARP_DRIFT_1, call.sent, got);
        }
        let Some(changed) = &classes.changed else {
            self.findings()
                .note(KARP_DRIFT_1, "real drift needs --changed-parameters");
            return Ok(());
        };
        let call = changed.drift(machine);
        match self.insist(&call).await?.map(|reply| reply.reason) {
            Ok(reason) if reason.is_empty() => {
                self.findings().suspect(KARP_DRIFT_1, call.sent, "no drift")
            }
            Ok(reason) if is_reason(&reason) => {}
            Ok(reason) => {
                self.findings()
                    .broken(KARP_DRIFT_1, call.sent, format!("the reason {reason:?}"))
            }
            Err(problem) => self
                .findings()
                .suspect(KARP_DRIFT_1, call.sent, problem.to_string()),
        }
        Ok(())
    }

    /// `after` is a Delete that should have spared this machine.
    pub async fn expect_alive(&mut self, launch: &Launch, after: &str) -> Result<(), Halt> {
        let machine = &launch.machine;
        let listed = self.list_machines().await?;
        let listed = listed
            .iter()
            .find(|it| it.provider_id == machine.provider_id);
        let found = self.insist(&self.classes.good.get(machine)).await?;
        let is_going = match found {
            Ok(reply) => reply
                .machine
                .is_some_and(|it| it.state() == State::Deleting),
            // Get alone may be at fault, which has a rule of its own.
            Err(problem) => {
                problem.is_not_found() && listed.is_none_or(|it| it.state() == State::Deleting)
            }
        };
        if is_going {
            let got = format!("the deletion of {:?}", machine.provider_id);
            self.findings().broken(KARP_DELETE_3, after, got);
            return Err(Halt(
                "it is not safe to go on until KARP-DELETE-3 is fixed".into(),
            ));
        }
        Ok(())
    }
}
