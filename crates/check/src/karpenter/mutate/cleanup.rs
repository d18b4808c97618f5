//! The clean-up. It survives any failure, and lists whatever it cannot be sure has gone.

use std::{collections::BTreeMap, time::Duration};

use scalewright_client::text;
use scalewright_proto::karpenter as pb;

use super::run::{Fate, Run};
use crate::karpenter::calls::Problem;

impl Run<'_> {
    pub async fn clean_up(&mut self) {
        if self.fates.is_empty() {
            return;
        }
        if !self.remaining().is_empty() || !self.doubts().is_empty() {
            self.say("cleaning up");
        }
        // A provider that has just died may be on its way back.
        self.session.client.silence.forget();
        let pace = self.session.pace(self.settings.wait);
        let mut pace = pace.until(&self.settings.interrupt, 1);
        let mut last_progress = Duration::ZERO;
        let mut reasons = BTreeMap::new();
        loop {
            let list = self.session.ask(&self.classes.good.list()).await;
            if let Ok(list) = &list {
                self.account_for(&list.machines);
            }
            for machine in self.remaining() {
                let is_unlisted = list.as_ref().is_ok_and(|list| {
                    list.machines
                        .iter()
                        .all(|it| it.provider_id != machine.provider_id)
                });
                let reason = match self.remove(&machine, is_unlisted).await {
                    Ok(()) => {
                        last_progress = pace.elapsed();
                        "it was still being deleted".to_owned()
                    }
                    Err(reason) => reason,
                };
                reasons.insert(machine.provider_id, reason);
            }
            // The machine of a Create that gave no answer may yet appear.
            let is_watching = self.doubts().iter().any(|age| *age < self.patience());
            let is_hopeless = pace.elapsed() - last_progress > self.patience();
            let is_working = !self.remaining().is_empty() && !is_hopeless;
            if !(is_watching || is_working) || !pace.again().await {
                break;
            }
        }
        self.list_leftovers(&reasons);
    }

    /// Succeeds when the provider takes the deletion, be it finished or not.
    async fn remove(&mut self, machine: &pb::Machine, is_unlisted: bool) -> Result<(), String> {
        if self.session.client.silence.is_too_long() {
            return Err("the provider stopped answering".to_owned());
        }
        let class = self.classes.good.clone();
        let deleted = self.session.ask(&class.delete(machine)).await;
        let found = self.session.ask(&class.get(machine)).await;
        // Any one of the three calls may be the faulty one, so it takes two.
        let signs = [
            deleted.as_ref().is_err_and(Problem::is_not_found),
            found.as_ref().is_err_and(Problem::is_not_found),
            is_unlisted,
        ];
        let is_gone = found.is_err() && signs.into_iter().filter(|it| *it).count() >= 2;
        match deleted {
            _ if is_gone => {
                self.gone.insert(machine.provider_id.clone());
                Ok(())
            }
            Ok(_) => Ok(()),
            Err(problem) => Err(format!("Delete got {problem}")),
        }
    }

    fn remaining(&self) -> Vec<pb::Machine> {
        let machines = self.machines.values();
        machines
            .filter(|it| !self.gone.contains(&it.provider_id))
            .cloned()
            .collect()
    }

    /// For each claim that may have a machine which was never seen, the time since its last call.
    fn doubts(&self) -> Vec<Duration> {
        let is_unseen = |uid: &str| self.machines.values().all(|it| it.claim_uid != uid);
        let age = |(uid, fate): (&String, &Fate)| match fate {
            Fate::Unknown(since) if is_unseen(uid) => Some(since.elapsed()),
            _ => None,
        };
        self.fates.iter().filter_map(age).collect()
    }

    fn list_leftovers(&mut self, reasons: &BTreeMap<String, String>) {
        let mut left = Vec::new();
        for machine in self.remaining() {
            let id = machine.provider_id;
            let reason = reasons.get(&id).map_or("", String::as_str);
            left.push(format!("machine {id}: {reason}"));
        }
        for id in &self.strays {
            left.push(format!(
                "machine {id}: it names no claim of the check's, so it was not touched"
            ));
        }
        if let doubts @ 1.. = self.doubts().len() {
            left.push(format!(
                "perhaps a machine tagged with cluster {}: Create gave no clear answer for {}, and List shows none",
                self.classes.cluster_uid(),
                text::count(doubts, "claim"),
            ));
        }
        self.findings().left_behind.extend(left);
    }
}
