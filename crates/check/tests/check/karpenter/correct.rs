//! Providers that choose differently, and are all right.

use futures_util::future::join_all;
use scalewright_check::{Status, Verdict, rules::Needs, verify_karpenter};

use super::{
    provider::{PARAMETERS, Provider, Quirk::*},
    read_only, thorough,
};
use crate::provider::findings;

#[tokio::test]
async fn every_legal_choice_passes_every_rule_that_can_be_checked() {
    let choices = [
        &[][..],
        &[SpotFirst],
        &[IgnoresUnknownKeys],
        &[NoRevisionShortcut],
        &[AnyTokenIsAnAccount],
        &[FailsEveryOtherCall],
        &[SlowDeletions],
        &[CheapestSoldOut],
    ];
    join_all(choices.map(async |quirks| {
        let provider = Provider::start(quirks).await;
        let report = thorough(&provider).run().await.unwrap();
        assert_eq!(report.verdict(), Verdict::Holds, "{quirks:?}\n{report}");
        for outcome in &report.outcomes {
            let expected = match outcome.rule.needs {
                Needs::Inside(_) => Status::NotChecked,
                _ => Status::Passed,
            };
            assert_eq!(
                outcome.status, expected,
                "{quirks:?} {}\n{report}",
                outcome.rule.id
            );
        }
        let cloud = provider.cloud();
        assert_eq!(
            (cloud.created.len(), cloud.live.len()),
            (3, 0),
            "{quirks:?}"
        );
    }))
    .await;
}

#[tokio::test]
async fn what_was_not_tried_is_not_passed() {
    let provider = Provider::start(&[ForgetsStockOut]).await;
    let report = read_only(&provider).run().await.unwrap();
    for outcome in report
        .outcomes
        .iter()
        .filter(|it| it.rule.needs != Needs::Reads)
    {
        assert_eq!(outcome.status, Status::NotChecked, "{}", outcome.rule.id);
        assert!(!outcome.notes.is_empty());
    }
    assert!(
        !report.to_string().contains("Cluster Autoscaler"),
        "{report}"
    );

    let provider = Provider::start(&[]).await;
    let report = verify_karpenter(&provider.address, PARAMETERS)
        .await
        .unwrap();
    assert!(
        report
            .to_string()
            .contains("real drift needs --changed-parameters")
    );
}

#[tokio::test]
async fn parameters_that_are_known_to_be_invalid_must_be_refused() {
    let provider = Provider::start(&[IgnoresUnknownKeys]).await;
    let check = read_only(&provider).invalid_parameters("{}".parse().unwrap());
    assert_eq!(findings(&check.run().await.unwrap()), ["KARP-CLASS-1"]);
}

#[tokio::test]
async fn a_stock_out_that_does_not_happen_leaves_the_rule_unchecked() {
    let provider = Provider::start(&[]).await;
    let report = thorough(&provider).sold_out("medium").run().await.unwrap();
    assert_eq!(
        report.outcome("KARP-CREATE-8").unwrap().status,
        Status::NotChecked,
        "{report}"
    );
    assert!(provider.cloud().live.is_empty());
}

#[tokio::test]
async fn a_stock_out_that_shows_after_create_is_judged_too() {
    for (quirks, expected) in [
        (&[RunsOutLate][..], Status::Passed),
        (&[RunsOutLate, ForgetsStockOut], Status::Failed),
    ] {
        let provider = Provider::start(quirks).await;
        let report = thorough(&provider).run().await.unwrap();
        let outcome = report.outcome("KARP-CREATE-8").unwrap();
        assert_eq!(outcome.status, expected, "{report}");
        assert!(provider.cloud().live.is_empty());
    }
}

#[tokio::test]
async fn only_credentials_that_were_given_count_as_a_cloud_fault() {
    let provider = Provider::start(&[]).await;
    let report = thorough(&provider).run().await.unwrap().to_string();
    assert!(report.contains("give --wrong-secret"), "{report}");

    let provider = Provider::start(&[]).await;
    let check = thorough(&provider).wrong_credential("token", "revoked-last-year");
    let report = check.run().await.unwrap().to_string();
    assert!(
        report.contains("wrong credentials were the only"),
        "{report}"
    );
}
