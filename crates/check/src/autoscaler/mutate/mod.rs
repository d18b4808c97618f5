//! The probes that create and delete machines.
//!
//! Three things hold whatever the provider does. No request names a machine that was there
//! before. An invalid request, which a faulty provider may act on, goes only to a group that was
//! empty. And no request is sent whose worst case would pass the budget.

mod calls;
mod cleanup;
mod deletions;
mod group_under_test;
mod increases;
mod invalid_requests;
mod other_scalers;

use std::collections::BTreeSet;

use group_under_test::{GroupUnderTest, Halt};

use crate::{
    Error, Mutation,
    autoscaler::{
        read::{self, Group, template},
        session::Session,
        view::View,
    },
    rules::*,
};

/// One to delete alone, and two to delete at once.
const MACHINES_PER_GROUP: u32 = 3;
/// Kept back for the machine that a faulty provider adds, or builds to replace a deleted one.
const RESERVE: u32 = 1;

/// The rules that no probe can vouch for until a machine has run.
const NEED_A_MACHINE: [&Rule; 11] = [
    NODES_3, SIZE_3, DECREASE_1, DELETE_1, DELETE_2, DELETE_3, DELETE_4, DELETE_5, DELETE_6,
    DELETE_7, CLEANUP_1,
];

/// What the groups' probes share.
struct Run<'a> {
    settings: &'a Mutation,
    groups: &'a [Group],
    /// Every instance that any group had at the start.
    untouchable: BTreeSet<String>,
    /// How many more machines may be created.
    budget: u32,
    /// Whether any machine that the check asked for has run.
    has_run: bool,
    /// Why machines did not come, in the provider's words where it gave any.
    setbacks: Vec<String>,
}

pub(crate) async fn run(
    session: &mut Session,
    settings: &Mutation,
    groups: &[Group],
) -> Result<(), Error> {
    let chosen = choose(settings, groups)?;
    // Without these there is no telling the check's machines from anyone else's.
    let blocker = [REFRESH_1, GROUPS_1, NODES_2]
        .into_iter()
        .find(|rule| session.findings.is_broken(rule));
    if let Some(rule) = blocker {
        session.findings.stop(format!(
            "it is not safe to create machines until {} is fixed",
            rule.id
        ));
    } else if chosen.is_empty() {
        session.findings.stop("no group is empty, with minSize 0 and room to grow, so nothing was created: name one with --group");
    }

    let instances = groups
        .iter()
        .flat_map(|group| &group.view)
        .flat_map(|view| &view.instances);
    let untouchable = instances.map(|instance| instance.id.clone()).collect();
    let mut run = Run {
        settings,
        groups,
        untouchable,
        budget: settings.max_machines,
        has_run: false,
        setbacks: Vec::new(),
    };
    for (index, group) in chosen.into_iter().enumerate() {
        let findings = &session.findings;
        if findings.stopped.is_some() || !findings.left_behind.is_empty() {
            break;
        }
        if index > 0 && run.budget <= RESERVE {
            settings.say(&format!(
                "{}: not used, to stay within --max-machines",
                group.id()
            ));
            continue;
        }
        let mut under_test = GroupUnderTest::new(session, &mut run, group);
        // The clean-up can hide a surplus, or be the first to see one, so look before and after.
        let halt = probe(&mut under_test)
            .await
            .err()
            .or_else(|| under_test.surplus());
        under_test.clean_up().await;
        if let Some(Halt(reason)) = halt.or_else(|| under_test.surplus()) {
            session.findings.stop(reason);
        }
    }
    if let Some(group) = groups
        .first()
        .filter(|_| session.findings.stopped.is_none() && session.findings.wants(ERR_2))
    {
        read::server::check_missing_fields(session, group.id()).await;
    }
    if !run.has_run {
        for rule in NEED_A_MACHINE {
            session.findings.untried(rule, "no machine ever ran");
        }
        let mut reason = "no machine ever ran, so scaling was not checked".to_owned();
        for setback in &run.setbacks {
            reason += &format!("; {}", setback.trim_end_matches('.'));
        }
        session.findings.stop(reason);
    }
    Ok(())
}

async fn probe(under_test: &mut GroupUnderTest<'_, '_>) -> Result<(), Halt> {
    under_test.record_baseline().await?;
    // Before there is anything to lose: a server that dies here, or cannot delete, would strand it.
    under_test.try_cleanup_call().await?;
    under_test.try_empty_delete().await?;

    under_test.scale_up(MACHINES_PER_GROUP).await?;
    under_test.try_cleanup_call().await?;
    under_test.try_empty_delete().await?;
    under_test.try_wrong_deletes().await?;
    under_test.try_decreases().await?;

    under_test.replace_lost(MACHINES_PER_GROUP).await?;
    under_test.delete_one().await?;
    under_test.try_bad_deltas().await?;

    under_test.replace_lost(MACHINES_PER_GROUP - 1).await?;
    under_test.delete_together().await
}

fn choose<'a>(settings: &Mutation, groups: &'a [Group]) -> Result<Vec<&'a Group>, Error> {
    let ids: Vec<_> = groups.iter().map(Group::id).collect();
    if let Some(unknown) = settings
        .groups
        .iter()
        .find(|id| !ids.contains(&id.as_str()))
    {
        return Err(Error::new(format!(
            "the provider has no group {unknown:?}; it has {ids:?}"
        )));
    }
    let is_chosen = |group: &&Group| match settings.groups.as_slice() {
        [] => {
            group.listed.min_size == 0
                && group.listed.max_size > 0
                && group.view.as_ref().is_some_and(View::is_empty)
        }
        named => named.contains(&group.listed.id),
    };
    let mut chosen: Vec<_> = groups.iter().filter(is_chosen).collect();
    // The budget may cover one group only, so the cheapest that fits every probe goes first.
    chosen.sort_by_key(|group| {
        let status = group
            .template
            .as_ref()
            .and_then(|node| node.status.clone())
            .unwrap_or_default();
        let is_cramped = group.listed.max_size < MACHINES_PER_GROUP as i32;
        (
            template::has_gpu(&status.allocatable),
            is_cramped,
            template::amount(&status.capacity, "cpu") as u64,
        )
    });
    Ok(chosen)
}
