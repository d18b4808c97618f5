//! What the check does to a cloud and to credentials, whatever the provider does.

use std::sync::{Arc, Mutex};

use scalewright_check::{Interrupt, KarpenterCheck, Target, Verdict};

use super::{
    mutation,
    provider::{Provider, Quirk::*},
    read_only, thorough,
};
use crate::provider::findings;

#[tokio::test]
async fn by_default_it_neither_creates_nor_deletes() {
    let provider = Provider::start(&[]).await;
    let report = read_only(&provider).run().await.unwrap();
    assert_eq!(report.verdict(), Verdict::Holds, "{report}");
    let calls = provider.cloud().calls.clone();
    assert!(
        !calls.contains(&"Create") && !calls.contains(&"Delete"),
        "{calls:?}"
    );
}

#[tokio::test]
async fn a_foreign_machine_is_never_named_even_when_it_is_listed() {
    let provider = Provider::start(&[ListsEveryCluster]).await;
    let foreign = provider.add_foreign_machine();
    let report = thorough(&provider).run().await.unwrap();
    assert_eq!(findings(&report), ["KARP-LIST-3"], "{report}");
    let cloud = provider.cloud();
    assert!(!cloud.named.contains(&foreign));
    assert_eq!(cloud.live.len(), 1);
}

#[tokio::test]
async fn an_interrupt_at_any_step_leaves_nothing() {
    for step in [
        "posing",
        "second",
        "must be refused",
        "deleting",
        "third",
        "asking for",
    ] {
        let provider = Provider::start(&[SlowDeletions]).await;
        let interrupt = Interrupt::default();
        let mutation = mutation()
            .interrupt(interrupt.clone())
            .progress(move |line| {
                if line.contains(step) {
                    interrupt.raise();
                }
            });
        let report = thorough(&provider).mutate(mutation).run().await.unwrap();
        assert_eq!(report.stopped.as_deref(), Some("interrupted"), "{step}");
        assert_eq!(report.verdict(), Verdict::Incomplete, "{step}\n{report}");
        assert!(
            provider.cloud().live.is_empty() && report.left_behind.is_empty(),
            "{step}"
        );
    }
}

#[tokio::test]
async fn machines_that_will_not_go_are_listed_and_blame_no_rule() {
    let provider = Provider::start(&[NeverFinishesDeleting]).await;
    let report = thorough(&provider).run().await.unwrap();
    assert_eq!(report.verdict(), Verdict::Incomplete, "{report}");
    let live = provider.cloud().live.clone();
    assert_eq!((live.len(), report.left_behind.len()), (2, 2));
    for (record, line) in live.iter().zip(&report.left_behind) {
        assert!(line.contains(&record.machine.provider_id), "{line}");
    }
}

#[tokio::test]
async fn a_cloud_that_is_down_is_not_a_pass() {
    let provider = Provider::start(&[CloudIsDown]).await;
    let report = thorough(&provider).run().await.unwrap();
    assert_eq!(report.verdict(), Verdict::Incomplete, "{report}");
    assert!(report.stopped.unwrap().contains("the cloud is down"));
    assert!(report.left_behind[0].starts_with("perhaps a machine"));
}

#[tokio::test]
async fn a_credential_that_is_echoed_goes_no_further() {
    let provider = Provider::start(&[EchoesToken]).await;
    let said = Arc::new(Mutex::new(String::new()));
    let log = said.clone();
    let mutation = mutation().progress(move |line| log.lock().unwrap().push_str(line));
    let report = thorough(&provider).mutate(mutation).run().await.unwrap();
    let refusal = read_only(&provider)
        .parameters(Default::default())
        .run()
        .await
        .unwrap_err();
    for text in [
        report.to_string(),
        report.to_json(),
        report.to_junit(),
        refusal.to_string(),
    ] {
        assert!(
            text.contains("[hidden]") && !text.contains("s3cret"),
            "{text}"
        );
    }
    assert!(!said.lock().unwrap().contains("s3cret"));
}

#[tokio::test]
async fn mistakes_in_the_settings_are_named_before_anything_is_bought() {
    let provider = Provider::start(&[]).await;
    let other = crate::provider::Provider::start(&[]).await;
    for (check, cause) in [
        (
            thorough(&provider).sold_out("zone-z"),
            "neither a type nor a zone",
        ),
        (
            thorough(&provider).credential("token", "stale"),
            "the token was refused",
        ),
        (
            thorough(&provider).parameters(Default::default()),
            "--class-parameters",
        ),
        (
            thorough(&provider).changed_parameters(Default::default()),
            "(changed parameters)",
        ),
        (
            thorough(&provider).mutate(mutation().max_machines(3)),
            "4 or more",
        ),
        (
            thorough(&provider).mutate(mutation().group("web")),
            "no groups",
        ),
        (
            KarpenterCheck::new(Target::new(&other.address)),
            "does not serve",
        ),
    ] {
        let error = check.run().await.unwrap_err().to_string();
        assert!(error.contains(cause), "no {cause:?} in {error:?}");
    }
    assert!(provider.cloud().created.is_empty());
}

#[tokio::test]
async fn a_dead_provider_is_not_waited_for() {
    let run = async |quirk, left| {
        let provider = Provider::start(&[quirk]).await;
        let for_ever = mutation().wait(std::time::Duration::MAX);
        let report = thorough(&provider).mutate(for_ever).run().await.unwrap();
        let reason = report.stopped.as_ref().unwrap();
        assert!(reason.contains("stopped serving"), "{report}");
        assert_eq!(report.left_behind.len(), left, "{report}");
    };
    tokio::join!(run(DiesBeforeLaunch, 0), run(DiesAfterLaunch, 1));
}

#[tokio::test]
async fn the_reason_for_a_refused_create_is_shown_before_the_retries_end() {
    let provider = Provider::start(&[CloudIsDown]).await;
    let said = Arc::new(Mutex::new(String::new()));
    let log = said.clone();
    let mutation = mutation().progress(move |line| log.lock().unwrap().push_str(line));
    thorough(&provider).mutate(mutation).run().await.unwrap();
    let said = said.lock().unwrap();
    assert!(said.contains("the cloud is down; trying again"), "{said}");
}

#[tokio::test]
async fn a_client_that_is_turned_away_is_told_so() {
    let provider = Provider::start(&[DeniesClient]).await;
    let error = read_only(&provider).run().await.unwrap_err().to_string();
    let ending = "the provider does not let this client call Handshake: use bridge.crt";
    assert!(error.ends_with(ending), "{error}");
}
