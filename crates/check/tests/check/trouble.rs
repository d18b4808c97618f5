//! A cloud that will not create or delete breaks no rule, and is no pass either.

use scalewright_check::{Report, Status, Verdict, verify};

use crate::provider::{Quirk::*, *};

fn assert_incomplete(report: &Report, not_checked: &[&str]) {
    assert_eq!(report.verdict(), Verdict::Incomplete, "{report}");
    assert!(findings(report).is_empty(), "{report}");
    for id in not_checked {
        assert_eq!(
            report.outcome(id).unwrap().status,
            Status::NotChecked,
            "{id}\n{report}"
        );
        assert_eq!(report.to_string().matches(id).count(), 1, "{id}\n{report}");
    }
}

#[tokio::test]
async fn machines_that_stay_listed_as_deleting_are_left_behind() {
    let provider = Provider::start(&[NeverFinishesDeleting]).await;
    let report = provider.mutate().await;
    assert_incomplete(&report, &[]);
    assert_eq!(report.left_behind.len(), 3, "{report}");
    for (machine, _) in &provider.cloud().departing {
        let line = format!("{} is still listed as deleting", provider.id(machine));
        assert!(report.to_string().contains(&line), "{report}");
    }
}

#[tokio::test]
async fn a_machine_that_nobody_asked_for_ends_the_check_is_explained_and_is_spared() {
    let provider = Provider::start(&[ShowsAnExtraMachine, SlowDeletions]).await;
    let report = provider.mutate().await;
    assert_incomplete(&report, &["DELETE-1"]);
    let reason = report.stopped.as_ref().unwrap();
    assert!(
        reason.contains("has 4 new instances, where the check asked for 3"),
        "{report}"
    );
    assert_eq!(
        report.left_behind[0],
        "group \"web\": instance test://machine/4 was not deleted, since it cannot be told from \
         someone else's machine"
    );
    assert!(!report.to_string().contains("as deleting"), "{report}");
    let left = Vec::from_iter(provider.cloud().machines.iter().map(|it| it.number));
    assert_eq!(left, [4], "{report}");
}

#[tokio::test]
async fn refused_deletions_are_shown_and_not_hammered() {
    let provider = Provider::start(&[MayNotDelete]).await;
    let report = provider.mutate().await;
    assert_incomplete(&report, &["DELETE-1", "DELETE-3", "DELETE-7"]);
    let refusal = "the token may not delete";
    assert!(
        report.stopped.as_ref().unwrap().contains(refusal),
        "{report}"
    );
    let explained = report
        .left_behind
        .iter()
        .filter(|line| line.contains(refusal));
    assert_eq!(explained.count(), 3, "{report}");

    // Five seconds hold three rounds at most, and each names a machine in two shapes.
    let cloud = provider.cloud();
    let first = provider.id(&cloud.machines[0]);
    let tries = cloud
        .named_in_deletes
        .iter()
        .filter(|id| **id == first)
        .count();
    assert!(tries <= 1 + 3 * 2, "{tries}");
}

#[tokio::test]
async fn a_provider_that_makes_no_machine_does_not_pass() {
    for (quirk, said) in [
        (WrongImage, "INVALID: there is no image ubunto"),
        (RefusesWhenOut, "out of stock"),
    ] {
        let provider = Provider::start(&[quirk]).await;
        let Err(scalewright_check::Error::Failed(report)) = verify(&provider.address).await else {
            panic!("{quirk:?} should get a report that does not pass");
        };
        assert_incomplete(
            &report,
            &["DELETE-1", "DELETE-2", "DELETE-3", "DELETE-5", "DELETE-6"],
        );
        assert!(report.stopped.as_ref().unwrap().contains(said), "{report}");
        assert!(provider.cloud().machines.is_empty());
    }
}

#[tokio::test]
async fn a_provider_that_is_not_yet_ready_to_delete_is_asked_again() {
    let provider = Provider::start(&[UnavailableForFirstDelete]).await;
    let report = provider.mutate().await;
    assert_eq!(report.verdict(), Verdict::Holds, "{report}");
}

#[tokio::test]
async fn a_client_that_is_turned_away_is_told_so_and_nothing_else() {
    let provider = Provider::start(&[DeniesClient]).await;
    for refresh in [false, true] {
        let error = provider.check().refresh(refresh).run().await.unwrap_err();
        let ending = "the provider does not let this client call NodeGroups: use client.crt";
        assert!(error.to_string().ends_with(ending), "{error}");
    }
}
