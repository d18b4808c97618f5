//! The probes that create and delete machines.
//!
//! Two things hold whatever the provider does. No request names a machine unless it was made for
//! one of the check's own claims. And no Create is sent that could pass the budget, counting
//! every machine that Create or List has shown.

mod cleanup;
mod created_machine;
mod deletions;
mod invalid_claims;
mod launches;
mod machine_reads;
mod run;

use run::{Halt, Run};

use super::{read::Known, session::Session};
use crate::{Error, Mutation, rules::*};

/// Three to test with, and one that a faulty provider might add.
const FEWEST_MACHINES: u32 = 4;

pub fn validate(settings: &Mutation) -> Result<(), Error> {
    if !settings.groups.is_empty() {
        return Err(Error::new("Karpenter has no groups: leave --group out"));
    }
    if settings.max_machines < FEWEST_MACHINES {
        return Err(Error::new(format!(
            "the Karpenter check needs --max-machines of {FEWEST_MACHINES} or more"
        )));
    }
    Ok(())
}

pub async fn run(session: &mut Session, settings: &Mutation, known: Known, sold_out: Option<&str>) {
    // Without these there is no telling which machine is cheap, or whether it meets a claim.
    let mut blockers = [KARP_TYPES_2, KARP_TYPES_3].into_iter();
    if let Some(rule) =
        blockers.find(|rule| session.findings.is_broken(rule) && session.findings.wants(rule))
    {
        let reason = format!(
            "it is not safe to create machines until {} is fixed",
            rule.id
        );
        return session.findings.stop(reason);
    }
    let difference = session.classes.wrong_credentials.difference;
    let faults = match known
        .refused
        .iter()
        .any(|class| class.difference == difference)
    {
        true if session.classes.are_credentials_made_up => {
            "only a made-up Secret was tried, which may not have reached the cloud: give --wrong-secret"
        }
        true => "wrong credentials were the only cloud fault tried",
        false => "no cloud fault was tried, since wrong credentials were not refused",
    };
    let mut run = Run::new(session, settings, known, sold_out);
    if let Err(Halt(reason)) = probe(&mut run).await {
        run.findings().stop(reason);
    }
    run.clean_up().await;

    let findings = &mut session.findings;
    for rule in [KARP_CREATE_2, KARP_DRIFT_1] {
        findings.note(rule, "a restart was not tried");
    }
    for rule in [KARP_DELETE_2, KARP_GET_1, KARP_LIST_1, KARP_TYPES_1] {
        findings.note(rule, faults);
    }
}

async fn probe(run: &mut Run<'_>) -> Result<(), Halt> {
    run.record_baseline().await?;
    let first = run.launch_bare().await?;
    run.watch(&first).await?;

    let second = run.launch_twice_at_once(&first).await?;
    run.try_refusals().await?;
    run.try_wrong_deletes(&second).await?;
    run.delete_and_confirm(&second).await?;
    run.expect_alive(&first, "Delete(), for another machine")
        .await?;

    let third = run.launch_after_a_lost_reply(&first).await?;
    run.try_sold_out().await?;
    run.use_a_broken_class(&third).await?;
    run.expect_alive(&first, "Delete(), for another machine")
        .await?;
    run.delete_and_confirm(&first).await
}
