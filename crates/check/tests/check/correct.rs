//! Correct providers draw no false alarm, whatever legal choices they make.

use futures_util::future::join_all;
use scalewright_check::{Check, Report, Status, Target, Verdict, rules::Needs, verify};
use scalewright_proto::externalgrpc::cloud_provider_server::CloudProviderServer;
use tonic::transport::{Server, server::TcpIncoming};
use tonic_health::{ServingStatus, server::health_reporter};

use crate::provider::{Quirk::*, *};

#[tokio::test]
async fn a_plain_provider_is_tested_on_every_rule_that_it_gives_cause_for() {
    let provider = Provider::start(&[]).await;
    let report = tokio::spawn(verify(provider.address.clone()))
        .await
        .unwrap()
        .unwrap();
    let untested = report.outcomes.iter().filter(|outcome| {
        outcome.status != Status::Passed && !matches!(outcome.rule.needs, Needs::Inside(_))
    });
    let untested: Vec<_> = untested.map(|outcome| outcome.rule.id).collect();
    assert_eq!(untested, ["NODES-1", "NODES-5", "NODES-6"], "{report}");
    assert!(provider.cloud().machines.is_empty());
}

#[tokio::test]
async fn other_legal_choices_pass_and_leave_nothing() {
    let choices: [&[Quirk]; 12] = [
        &[SlowBoots],
        &[NoPlaceholders],
        &[SlowBoots, SwapsIds],
        &[OldFieldsOnly],
        &[NewFieldsOnly],
        &[NoOptionalCalls],
        &[RefusesRepeats],
        &[OverridesOptions],
        &[OneInStock],
        &[OneInStock, NoPlaceholders],
        &[WebSoldOut],
        &[SlowDeletions],
    ];
    join_all(choices.map(|quirks| async move {
        let provider = Provider::start(quirks).await;
        let report = provider.mutate().await;
        let one_generation = provider.has(OldFieldsOnly) || provider.has(NewFieldsOnly);
        assert_eq!(
            findings(&report),
            Vec::from_iter(one_generation.then_some("WIRE-2")),
            "{quirks:?}\n{report}"
        );
        assert_eq!(report.verdict(), Verdict::Holds, "{quirks:?}\n{report}");
        assert!(provider.cloud().machines.is_empty(), "{quirks:?}");
        assert!(provider.cloud().departing.is_empty(), "{quirks:?}");
    }))
    .await;
}

#[tokio::test]
async fn a_standby_passes_with_a_note_that_says_so() {
    for status in [ServingStatus::Serving, ServingStatus::NotServing] {
        let (reporter, health) = health_reporter();
        reporter.set_service_status("", status).await;
        let provider = CloudProviderServer::new(Provider::start(&[]).await);
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let target = Target::new(incoming.local_addr().unwrap());
        let server = Server::builder().add_service(health).add_service(provider);
        tokio::spawn(server.serve_with_incoming(incoming.with_nodelay(Some(true))));

        let report = Check::new(target).run().await.unwrap();
        assert_eq!(report.verdict(), Verdict::Holds, "{report}");
        assert_eq!(
            report.to_string().contains("NOT_SERVING"),
            status == ServingStatus::NotServing,
            "{report}"
        );
    }
}

#[tokio::test]
async fn a_live_autoscaler_raises_no_alarm() {
    let provider = Provider::start(&[LiveAutoscaler, SwapsIds]).await;
    for round in 0..8 {
        let report = provider
            .check()
            .refresh(round % 2 == 0)
            .strict(true)
            .run()
            .await
            .unwrap();
        assert_eq!(report.verdict(), Verdict::Holds, "{report}");
    }
}

#[tokio::test]
async fn the_report_says_which_releases_can_be_served() {
    let serves = |report: Report| {
        report
            .serves
            .unwrap()
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let cases: [(&[Quirk], _); 5] = [
        (&[], "1.25 to 1.37"),
        (&[OldFieldsOnly], "1.25 to 1.34"),
        (&[NewFieldsOnly], "1.34.2 to 1.37"),
        (&[NoOptionalCalls], "1.29 to 1.37"),
        (&[OverridesOptions], "1.25 to 1.26, 1.29 to 1.37"),
    ];
    for (quirks, expected) in cases {
        assert_eq!(
            serves(Provider::start(quirks).await.check().run().await.unwrap()),
            expected
        );
    }
}

#[tokio::test]
async fn one_release_is_judged_by_what_it_reads() {
    let cases = [
        (NewFieldsOnly, "1.34.1", Verdict::Broken),
        (NewFieldsOnly, "v1.34.2", Verdict::Holds),
        (OldFieldsOnly, "1.34.5", Verdict::Holds),
        (OldFieldsOnly, "1.35", Verdict::Broken),
        (OldFieldsOnly, "1.37.0", Verdict::Broken),
        (NewFieldsOnly, "1.37.2", Verdict::Holds),
        (OldFieldsOnly, "1.99", Verdict::Broken),
        (NewFieldsOnly, "1.99", Verdict::Holds),
        (NoOptionalCalls, "1.28.7", Verdict::Broken),
        (NoOptionalCalls, "1.29", Verdict::Holds),
        (OverridesOptions, "1.28", Verdict::Holds),
    ];
    for (quirk, release, verdict) in cases {
        let check = Provider::start(&[quirk])
            .await
            .check()
            .release(release.parse().unwrap());
        assert_eq!(
            check.run().await.unwrap().verdict(),
            verdict,
            "{quirk:?} for {release}"
        );
    }
    for unknown in ["1.24", "1.34", "2.0", "latest", ""] {
        assert!(
            unknown.parse::<scalewright_check::Release>().is_err(),
            "{unknown}"
        );
    }
}

#[tokio::test]
async fn only_a_release_newer_than_the_checker_gets_a_note() {
    let provider = Provider::start(&[]).await;
    for (release, judged_as) in [("1.37.2", "1.37.2"), ("1.38", "1.37")] {
        let check = provider.check().release(release.parse().unwrap());
        let report = check.run().await.unwrap();
        let text = report.to_string();
        let verdict = format!("Judged for Cluster Autoscaler {judged_as}.");
        assert!(text.contains(&verdict), "{text}");
        let has_note = text.contains(&format!("{release} is newer than this checker"));
        assert_eq!(has_note, release != judged_as, "{text}");
        let json: serde_json::Value = serde_json::from_str(&report.to_json()).unwrap();
        assert_eq!(json["autoscalerVersion"], release);
        assert_eq!(json["judgedAs"], judged_as);
    }
}
