//! One claim, one machine.

use futures_util::future::join_all;
use scalewright::ErrorKind;
use tokio::time::timeout;

use super::*;
use crate::clouds::{Fault, Method};

#[tokio::test(start_paused = true)]
async fn repeated_and_overlapping_calls_share_a_machine_and_a_new_uid_does_not() {
    let karpenter = start_lagging().await;
    karpenter.cloud().faults().delay = Duration::from_secs(2);
    let mut claim = claim("a", &[]);
    let mut machines = join_all((0..5).map(|_| karpenter.create(&claim))).await;
    machines.push(karpenter.create(&claim).await);
    assert!(
        machines
            .iter()
            .all(|it| it.as_ref().unwrap().provider_id == "farm://1")
    );

    claim.uid = "another".to_owned();
    karpenter.create(&claim).await.unwrap();
    let names = Vec::from_iter(karpenter.cloud().world().live().map(|it| it.name.clone()));
    assert!(names.len() == 2 && names[0] != names[1], "{names:?}");
}

#[tokio::test(start_paused = true)]
async fn a_lost_or_hung_reply_finds_its_machine() {
    for fault in [Fault::LoseReply, Fault::Hang] {
        let karpenter = start_lagging().await;
        karpenter.cloud().faults().once(Method::Create, fault);
        let machine = karpenter.create(&claim("a", &[])).await.unwrap();
        assert_eq!(bought(&machine), "spot tiny.v2 zone-a");
        assert_eq!(karpenter.cloud().live_ids(), [machine.provider_id]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_gives_up_drops_nothing() {
    let karpenter = start_lagging().await;
    karpenter.cloud().faults().delay = Duration::from_secs(4);
    let claim = claim("a", &[]);
    while timeout(Duration::from_secs(1), karpenter.create(&claim))
        .await
        .is_err()
    {}
    assert_eq!(karpenter.cloud().faults().count(Method::Create), 1);
}

#[tokio::test(start_paused = true)]
async fn a_restart_finds_the_machine_and_describes_it_as_it_was_bought() {
    let mut karpenter = start_lagging().await;
    karpenter.cloud().world().sold_out_zones = vec!["zone-a".to_owned()];
    let before = karpenter.create(&claim("a", &[])).await.unwrap();
    karpenter.cloud().world().sold_out_zones.clear();
    karpenter.restart().await.unwrap();

    let after = karpenter.create(&claim("a", &[])).await.unwrap();
    assert_eq!(karpenter.cloud().live_ids(), ["farm://1"]);
    assert_eq!(
        pb::Machine {
            created_at: before.created_at,
            ..after
        },
        before
    );
}

#[tokio::test(start_paused = true)]
async fn while_a_machine_may_exist_no_answer_ends_the_claim() {
    let karpenter = start_lagging().await;
    karpenter.create(&claim("first", &[])).await.unwrap();
    let cloud = karpenter.cloud();
    cloud.faults().once(Method::Create, Fault::LoseReply);
    (cloud.faults().standing).insert(Method::List, Fault::Fail(ErrorKind::Denied));
    for _ in 0..3 {
        assert_eq!(
            kind(karpenter.create(&claim("a", &[])).await),
            Kind::Unspecified
        );
        wait(5).await;
    }
    cloud.faults().standing.clear();
    assert_eq!(
        karpenter
            .create(&claim("a", &[]))
            .await
            .unwrap()
            .provider_id,
        "farm://2"
    );
    assert_eq!(cloud.live_ids().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_create_that_had_no_effect_is_sent_again_at_the_next_call() {
    for failure in [
        ErrorKind::OutcomeUnknown,
        ErrorKind::Unavailable,
        ErrorKind::RateLimited,
    ] {
        let karpenter = start().await;
        (karpenter.cloud().faults()).once(Method::Create, Fault::Fail(failure));
        let error = karpenter.create(&claim("a", &[])).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.reason),
            (Kind::Unspecified, format!("{failure:?}"))
        );
        wait(21).await;
        karpenter.create(&claim("a", &[])).await.unwrap();
        assert_eq!(karpenter.cloud().live_ids(), ["farm://1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_repeats_keeps_its_message() {
    let karpenter = start_lagging().await;
    (karpenter.cloud().faults()).once(Method::Create, Fault::Fail(ErrorKind::RateLimited));
    let first = karpenter.create(&claim("a", &[])).await.unwrap_err();
    // This one is turned away by the kit, in other words.
    assert_eq!(karpenter.create(&claim("a", &[])).await.unwrap_err(), first);
    assert_eq!(karpenter.cloud().faults().count(Method::Create), 1);
}

#[tokio::test(start_paused = true)]
async fn the_stored_marks_are_written_unchanged() {
    let karpenter = start().await;
    karpenter.create(&claim("a", &[])).await.unwrap();
    let server = karpenter.cloud().world().servers[0].clone();
    assert_eq!(server.marks.tags(), STORED);
    assert_eq!(server.name, "demo-a-5611c896405e3629");
}

#[tokio::test(start_paused = true)]
async fn the_stored_marks_are_read_unchanged() {
    let karpenter = start().await;
    let id = karpenter
        .cloud()
        .plant(scalewright::Marks::from_tags(STORED));
    let machine = karpenter.create(&claim("a", &[])).await.unwrap();
    assert_eq!(machine.provider_id, id);
    assert_eq!(bought(&machine), "spot tiny.v2 zone-a");
    assert_eq!(karpenter.drift(&machine).await, Ok(None));
}

const STORED: [&str; 7] = [
    "scalewright-claim:a",
    "scalewright-class:default",
    "scalewright-cluster:demo",
    "scalewright-cluster-uid:00000000-0000-4000-8000-000000000001",
    "scalewright-fingerprint:7cf4b3ea3b7fb829",
    "scalewright-offering:7c9594e7eba76216",
    "scalewright-owner:karpenter",
];
