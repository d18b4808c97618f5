//! One faulty provider for each rule. Each must draw that finding and no other.

use futures_util::{StreamExt, future::ready, stream};
use scalewright_check::{
    Verdict,
    rules::{self, Needs, Suite},
};

use crate::{
    connection::Pki,
    provider::{Quirk::*, *},
};

const FAULTS: &[(&str, &[Quirk])] = &[
    ("WIRE-1", &[OldFieldsOnly]),
    ("WIRE-2", &[NewFieldsOnly]),
    ("WIRE-3", &[HangsOnGpuLabel]),
    ("WIRE-3", &[HugeAnswer]),
    ("WIRE-4", &[AsksCloudForTarget]),
    ("WIRE-5", &[]),
    ("REFRESH-1", &[ThrottlesRefresh]),
    ("REFRESH-2", &[EmptyUntilRefresh]),
    ("REFRESH-3", &[StaleRefresh]),
    ("GROUPS-1", &[MinAboveMax]),
    ("GROUPS-2", &[NodesFail]),
    ("GROUPS-3", &[BoundsDrift]),
    ("FORNODE-1", &[FailsOnForeignNodes]),
    ("FORNODE-1", &[DropsForeignNodeCalls]),
    ("FORNODE-2", &[NeedsLabelsToResolve]),
    ("FORNODE-3", &[OtherBounds]),
    ("NODES-1", &[BareIds]),
    ("NODES-2", &[SharedIds]),
    ("NODES-3", &[HidesMachines]),
    ("NODES-4", &[NoStates]),
    ("NODES-5", &[ErrorWhileRunning]),
    ("NODES-6", &[OneInStock, OddErrorClass]),
    ("SIZE-1", &[NegativeTarget]),
    ("SIZE-2", &[LateTarget]),
    ("SIZE-2", &[DoublesIncreases]),
    ("SIZE-3", &[WaitsForBoot]),
    ("SIZE-4", &[NoMaximum]),
    ("DECREASE-1", &[DecreaseKills]),
    ("DECREASE-3", &[DecreaseGrows]),
    ("DELETE-1", &[DeletesNewest]),
    ("DELETE-2", &[ReplacesDeleted]),
    ("DELETE-2", &[LateDeleteTarget]),
    ("DELETE-3", &[NeedsLabelsToDelete]),
    ("DELETE-4", &[IgnoresGroup]),
    ("DELETE-5", &[ShrinksOnRepeat]),
    ("DELETE-6", &[LosesUpdates]),
    ("DELETE-7", &[HalfBatches]),
    ("TEMPLATE-1", &[EmptyTemplate]),
    ("TEMPLATE-1", &[JsonTemplate]),
    ("TEMPLATE-2", &[NoTemplate]),
    ("TEMPLATE-3", &[NoPods]),
    ("TEMPLATE-4", &[NoArchitecture]),
    ("TEMPLATE-5", &[GpuLabelWithoutGpu]),
    ("OPTIONS-1", &[MixesOptions]),
    ("OPTIONS-2", &[EchoesOptions]),
    ("GPU-1", &[GpuFails]),
    ("PRICE-1", &[NanPrice]),
    ("ERR-1", &[NoForNode]),
    ("ERR-1", &[CannotDelete]),
    ("ERR-2", &[ZeroForUnknown]),
    ("CLEANUP-1", &[CleanupDeletes]),
];

#[test]
fn every_rule_that_is_checked_has_a_faulty_provider() {
    assert_each_checked_rule_is_among(rules::AUTOSCALER, FAULTS);
}

pub fn assert_each_checked_rule_is_among<T>(suite: &Suite, faults: &[(&str, T)]) {
    for rule in suite.rules {
        let has_one = faults.iter().any(|(id, _)| *id == rule.id);
        let is_checked = !matches!(rule.needs, Needs::Inside(_));
        assert_eq!(has_one, is_checked, "{}", rule.id);
    }
}

#[tokio::test]
async fn one_fault_is_one_finding_and_never_passes_the_budget() {
    let runs = stream::iter(FAULTS).map(|(rule, quirks)| try_fault(rule, quirks));
    let problems: Vec<_> = runs.buffer_unordered(8).filter_map(ready).collect().await;
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

async fn try_fault(rule: &str, quirks: &[Quirk]) -> Option<String> {
    let pki = Pki::new();
    let tls = (rule == "WIRE-5").then(|| pki.server(false).client_auth_optional(true));
    let provider = Provider::start_with_tls(quirks, tls).await;
    let check = match rule {
        "WIRE-1" => provider.check().release("1.36.1".parse().unwrap()),
        "WIRE-5" => scalewright_check::Check::new(pki.target(&provider.address)),
        _ => provider.check(),
    };
    if rule == "NODES-2" {
        provider.add_machine("web");
    }
    // Passing the maximum takes more than the default allows.
    let budget = if rule == "SIZE-4" { 6 } else { 4 };
    let check = match rule {
        // It shows in reads, and would make the rest crawl.
        "WIRE-4" => check,
        _ => check.mutate(mutation().max_machines(budget)),
    };
    let report = check.strict(true).run().await.unwrap();

    let cloud = provider.cloud();
    let is_clean_or_says_so =
        cloud.machines.is_empty() || !report.left_behind.is_empty() || rule == "NODES-2";
    let is_right = findings(&report) == [rule]
        && report.verdict() == Verdict::Broken
        && cloud.created <= budget
        && is_clean_or_says_so;
    (!is_right).then(|| {
        format!(
            "{quirks:?} should break {rule} alone; {} created, {} left:\n{report}",
            cloud.created,
            cloud.machines.len()
        )
    })
}

#[tokio::test]
async fn one_broken_rule_does_not_hide_the_others() {
    let provider = Provider::start(&[
        NoPods,
        FailsOnForeignNodes,
        LateTarget,
        DecreaseKills,
        NeedsLabelsToDelete,
        ShrinksOnRepeat,
    ])
    .await;
    let report = provider.mutate().await;
    assert_eq!(
        findings(&report),
        [
            "FORNODE-1",
            "SIZE-2",
            "DECREASE-1",
            "DELETE-3",
            "DELETE-5",
            "TEMPLATE-3"
        ],
        "{report}"
    );
    assert!(provider.cloud().machines.is_empty());
}

#[tokio::test]
async fn a_target_that_is_zero_until_refresh_shows_without_mutating() {
    let provider = Provider::start(&[ZeroUntilRefresh]).await;
    provider.add_machine("web");
    let report = provider.check().refresh(true).run().await.unwrap();
    assert_eq!(findings(&report), ["REFRESH-2"], "{report}");
}
