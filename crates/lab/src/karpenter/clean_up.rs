//! Karpenter's side of the clean-up.

use super::machines::take_in;
use super::provider::require_whole;
use crate::Lab;
use crate::clean_up::Round;

impl Lab {
    /// Asks for the deletion of each listed machine whose claim was in a Create of this lab.
    pub(crate) async fn delete_launched(&self) -> Round {
        let accounts = self.shared.state.lock().karpenter.accounts();
        let mut round = Round::default();
        for class in accounts {
            let listed = self.provider.machines(&class).await;
            let Some(list) = round.note(listed) else {
                continue;
            };
            round.note(require_whole(&list));
            let mut ours = list.machines.clone();
            take_in(vec![list], &self.shared);
            ours.retain(|it| {
                self.shared
                    .state
                    .lock()
                    .karpenter
                    .has_launched(&it.claim_uid)
            });
            for machine in ours {
                round.has_machines = true;
                round.note(self.provider.delete_machine(&class, &machine).await);
            }
        }
        round
    }
}
