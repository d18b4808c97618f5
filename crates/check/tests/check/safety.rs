//! What the check must never do to a cloud.

use scalewright_check::{Interrupt, Verdict};

use crate::provider::{Quirk::*, *};

#[tokio::test]
async fn without_mutate_it_only_reads_and_refreshes_only_when_told() {
    let writes = [
        "NodeGroupIncreaseSize",
        "NodeGroupDeleteNodes",
        "NodeGroupDecreaseTargetSize",
        "Cleanup",
    ];
    for refresh in [false, true] {
        let provider = Provider::start(&[]).await;
        provider.add_machine("web");
        provider.check().refresh(refresh).run().await.unwrap();
        let calls = &provider.cloud().calls;
        assert!(calls.contains(&"NodeGroupNodes"));
        assert!(!calls.iter().any(|call| writes.contains(call)), "{calls:?}");
        assert_eq!(calls.contains(&"Refresh"), refresh);
    }
}

#[tokio::test]
async fn machines_that_were_there_survive_a_provider_that_takes_every_bait() {
    for named in [false, true] {
        let provider = Provider::start(&[
            DecreaseKills,
            ShrinksOnRepeat,
            CleanupDeletes,
            IgnoresGroup,
            HalfBatches,
        ])
        .await;
        let old = provider.add_machine("web");
        let mutation = if named {
            mutation().group("web")
        } else {
            mutation()
        };
        let report = provider.check().mutate(mutation).run().await.unwrap();
        let cloud = provider.cloud();
        assert!(cloud.created > 0);
        assert!(!cloud.named_in_deletes.contains(&old));
        assert_eq!(
            Vec::from_iter(cloud.machines.iter().map(|machine| provider.id(machine))),
            [old],
            "{report}"
        );
    }
}

#[tokio::test]
async fn no_budget_is_passed_by_a_provider_that_overbuys() {
    let runs = (0..=6).flat_map(|budget| {
        [NoMaximum, DecreaseGrows, DoublesIncreases, ReplacesDeleted].map(|quirk| (budget, quirk))
    });
    futures_util::future::join_all(runs.map(|(budget, quirk)| async move {
        let provider = Provider::start(&[quirk]).await;
        let report = provider
            .check()
            .mutate(mutation().max_machines(budget))
            .run()
            .await
            .unwrap();
        assert!(
            provider.cloud().created <= budget,
            "{quirk:?} with {budget}\n{report}"
        );
    }))
    .await;
}

#[tokio::test]
async fn nothing_is_bought_from_a_provider_that_cannot_delete() {
    let provider = Provider::start(&[CannotDelete]).await;
    provider.mutate().await;
    assert_eq!(provider.cloud().created, 0);
}

#[tokio::test]
async fn an_interrupt_cleans_up_and_a_second_lists_what_is_left() {
    for times in [1, 2] {
        let provider = Provider::start(&[SlowBoots, SwapsIds]).await;
        let interrupt = Interrupt::default();
        let check = tokio::spawn(
            provider
                .check()
                .mutate(mutation().interrupt(interrupt.clone()))
                .run(),
        );
        while provider.cloud().created < 3 {
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        (0..times).for_each(|_| interrupt.raise());
        let report = check.await.unwrap().unwrap();
        assert_eq!(report.verdict(), Verdict::Incomplete, "{report}");
        let cloud = provider.cloud();
        assert_eq!(cloud.never_joined, 0);
        assert_eq!(cloud.machines.is_empty(), times == 1, "{report}");
        assert_eq!(
            report
                .left_behind
                .iter()
                .filter(|line| line.contains("test://"))
                .count(),
            cloud.machines.len(),
            "{report}"
        );
    }
}

#[tokio::test]
async fn with_no_empty_group_it_asks_for_one_and_does_not_pass() {
    let provider = Provider::start(&[]).await;
    for group in GROUPS {
        provider.add_machine(group);
    }
    let report = provider.mutate().await;
    assert_eq!(
        (report.verdict(), provider.cloud().created),
        (Verdict::Incomplete, 0)
    );
    assert!(report.stopped.unwrap().contains("--group"));
    let error = provider
        .check()
        .mutate(mutation().group("wbe"))
        .run()
        .await
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains(r#"no group "wbe"; it has ["web", "batch"]"#),
        "{error}"
    );
}

#[tokio::test]
async fn a_live_autoscalers_new_machine_is_spared_and_the_checks_own_are_not() {
    for quirk in [OtherScalerDuringBoot, OtherScalerAfterDelete] {
        let provider = Provider::start(&[quirk]).await;
        let report = provider.mutate().await;
        assert_ne!(report.verdict(), Verdict::Holds, "{report}");
        let reason = report.stopped.as_ref().unwrap();
        assert!(reason.contains("something else is scaling"), "{report}");
        let cloud = provider.cloud();
        let left = Vec::from_iter(cloud.machines.iter().map(|machine| machine.number));
        assert_eq!(
            left,
            [cloud.other_scalers_machine.unwrap()],
            "{quirk:?}\n{report}"
        );
    }
}

#[tokio::test]
async fn no_machine_is_deleted_as_one_that_failed_to_join() {
    let provider = Provider::start(&[]).await;
    assert_eq!(provider.mutate().await.verdict(), Verdict::Holds);
    assert_eq!(provider.cloud().never_joined, 0);
}
