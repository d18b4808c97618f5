//! Faulty providers for each rule. Each must draw that finding and no other.

use futures_util::{StreamExt, future::ready, stream};
use scalewright_check::{Verdict, rules};

use super::{
    provider::{Provider, Quirk, Quirk::*},
    read_only, thorough,
};
use crate::provider::findings;

const FAULTS: &[(&str, &[Quirk])] = &[
    ("KARP-CREATE-9", &[WaitsForBoot]),
    ("KARP-TYPES-5", &[AsksCloudForCatalog]),
    ("KARP-CREATE-1", &[ReusesIds, NoId]),
    (
        "KARP-CREATE-2",
        &[
            NotIdempotent,
            RacesOnOverlap,
            ForgetsAfterHangUp,
            KeyedByName,
        ],
    ),
    (
        "KARP-CREATE-3",
        &[FirstEntryOnly, GtMeansGte, LtMeansLte, RefusesGte],
    ),
    ("KARP-CREATE-4", &[ForgetsArch, ForgetsAlias]),
    ("KARP-CREATE-5", &[FitsByCapacity, OverstatesAllocatable]),
    ("KARP-CREATE-6", &[UntypedStockOut]),
    ("KARP-CREATE-7", &[LaunchesThenRefuses]),
    ("KARP-CREATE-8", &[ForgetsStockOut, StaleRevision]),
    ("KARP-CREATE-10", &[PicksByName]),
    ("KARP-CREATE-11", &[NeedsTypeList]),
    (
        "KARP-CREATE-12",
        &[SpacesInReason, RequestIdInMessage, EchoesToken],
    ),
    (
        "KARP-DELETE-1",
        &[StatusForNotFound, NotFoundOnce, NotFoundWithoutAccount],
    ),
    (
        "KARP-DELETE-2",
        &[DeleteTakesDenialForAbsence, NotFoundAtOnce],
    ),
    (
        "KARP-DELETE-3",
        &[DeletesSiblings, IgnoresClaimOnDelete, ReplacesDeleted],
    ),
    ("KARP-GET-1", &[GetTakesDenialForAbsence, GetLags]),
    (
        "KARP-LIST-1",
        &[HidesBooting, EmptyListOnDenial, GapUnasked],
    ),
    ("KARP-LIST-2", &[RespellsIds, ListsTheDead]),
    ("KARP-LIST-3", &[ListsEveryCluster]),
    ("KARP-TYPES-1", &[DropsSoldOut]),
    ("KARP-TYPES-2", &[NoPods]),
    ("KARP-TYPES-3", &[NanPrice]),
    ("KARP-TYPES-4", &[UndeclaredLabel]),
    ("KARP-TYPES-6", &[AliasForBoth, AliasOnType]),
    ("KARP-DRIFT-1", &[HashesRawText, NeverDrifts]),
    ("KARP-CLASS-1", &[TrustsAnyToken, CreateSkipsValidation]),
    ("KARP-CLASS-2", &[DeleteParsesParameters]),
];

#[test]
fn every_rule_that_is_checked_has_a_faulty_provider() {
    assert_eq!(rules::KARPENTER.rules.len(), 33);
    crate::faults::assert_each_checked_rule_is_among(rules::KARPENTER, FAULTS);
}

#[tokio::test]
async fn one_fault_is_one_finding_and_leaves_no_machine() {
    let cases = FAULTS
        .iter()
        .flat_map(|(rule, quirks)| quirks.iter().map(move |quirk| try_fault(rule, *quirk)));
    let problems: Vec<_> = stream::iter(cases)
        .buffer_unordered(8)
        .filter_map(ready)
        .collect()
        .await;
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

async fn try_fault(rule: &str, quirk: Quirk) -> Option<String> {
    let provider = Provider::start(&[quirk]).await;
    let check = match quirk {
        // It shows in reads, and would make the rest crawl.
        AsksCloudForCatalog => read_only(&provider).strict(true),
        _ => thorough(&provider),
    };
    let report = check.run().await.unwrap();
    let cloud = provider.cloud();
    let is_right = findings(&report) == [rule]
        && report.verdict() == Verdict::Broken
        && cloud.created.len() <= 4
        && cloud
            .created
            .iter()
            .all(|it| !it.labels.values().any(|value| value == "gpu"))
        && cloud.live.is_empty();
    let (created, left) = (cloud.created.len(), cloud.live.len());
    (!is_right).then(|| {
        format!("{quirk:?} should break {rule} alone; {created} created, {left} left:\n{report}")
    })
}
