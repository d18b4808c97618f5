//! The three forms of a report, and what decides the verdict.

use scalewright_check::{Verdict, rules, verify};

use crate::provider::{Quirk::*, *};

#[tokio::test]
async fn a_providers_text_stays_text_in_every_form() {
    let report = Provider::start(&[Shouts])
        .await
        .check()
        .run()
        .await
        .unwrap();
    let spelt_out = r#"\u{1b}[2J\u{7}\0</failure>]]> & "more"\u{202e}\u{ffff}\nPASS"#;
    assert!(
        !report
            .to_string()
            .contains(|c: char| c.is_control() && c != '\n')
    );
    assert!(report.to_coloured().contains("\x1b[31m") && !report.to_coloured().contains("\x1b[2J"));

    let json: serde_json::Value = serde_json::from_str(&report.to_json()).unwrap();
    let rule = json["rules"]
        .as_array()
        .unwrap()
        .iter()
        .find(|rule| rule["status"] == "failed")
        .unwrap();
    assert_eq!(
        (&json["verdict"], &rule["id"]),
        (&"broken".into(), &"GROUPS-2".into())
    );
    assert_eq!(
        rule["evidence"][0]["got"],
        format!("error Internal: {spelt_out}")
    );

    let junit = report.to_junit();
    let xml = roxmltree::Document::parse(&junit).unwrap();
    let named = |name| {
        xml.descendants()
            .filter(move |node| node.has_tag_name(name))
    };
    let cases: Vec<_> = named("testcase")
        .map(|case| case.attribute("name").unwrap())
        .collect();
    assert_eq!(
        cases,
        Vec::from_iter(rules::AUTOSCALER.rules.iter().map(|rule| rule.id))
    );
    assert_eq!(named("failure").count(), 1);
    assert!(
        named("failure")
            .next()
            .unwrap()
            .text()
            .unwrap()
            .contains("</failure>]]>")
    );
}

#[tokio::test]
async fn a_should_fails_only_a_strict_check_and_can_be_skipped() {
    let provider = Provider::start(&[NoArchitecture]).await;
    let verdict = async |check: scalewright_check::Check| check.run().await.unwrap().verdict();
    assert_eq!(verdict(provider.check()).await, Verdict::Holds);
    assert_eq!(
        verdict(provider.check().strict(true)).await,
        Verdict::Broken
    );
    assert_eq!(
        verdict(provider.check().strict(true).skip("template-4")).await,
        Verdict::Holds
    );
    assert!(provider.check().skip("TEMPLATE-44").run().await.is_err());

    let error = format!("{:?}", verify(&provider.address).await.unwrap_err());
    assert!(
        error.contains("WARN TEMPLATE-4") && error.contains("kubernetes.io/arch"),
        "{error}"
    );
}

#[tokio::test]
async fn checking_nothing_is_not_a_pass() {
    let check = Provider::start(&[]).await.check();
    let report = rules::all()
        .iter()
        .fold(check, |check, rule| check.skip(rule.id))
        .run()
        .await
        .unwrap();
    assert_eq!(report.verdict().exit_code(), 2);
    assert!(
        report
            .to_junit()
            .contains(r#"<error message="no rule was checked">"#)
    );

    let error = Provider::start(&[EmptyUntilRefresh])
        .await
        .check()
        .run()
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("lists no node groups"),
        "{error}"
    );
}

#[test]
fn every_rule_links_to_a_page_of_the_book() {
    let book = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../book/src");
    for rule in rules::all() {
        assert!(book.join(rule.page).is_file(), "{}: {}", rule.id, rule.page);
    }
}

#[tokio::test]
async fn the_last_line_says_what_a_warning_did_to_the_verdict() {
    let provider = Provider::start(&[BareIds]).await;
    provider.add_machine("web");
    for (strict, ending) in [
        (false, "(a warning fails only with --strict)\n"),
        (true, "(--strict makes a warning a failure)\n"),
    ] {
        let report = provider
            .check()
            .strict(strict)
            .run()
            .await
            .unwrap()
            .to_string();
        assert!(
            report.contains("WARN NODES-1 (a MUST that may be broken"),
            "{report}"
        );
        assert!(report.ends_with(ending), "{report}");
    }
}

#[tokio::test]
async fn a_maximum_beyond_the_budget_is_said_to_be_untried() {
    let check = Provider::start(&[]).await.check().mutate(mutation());
    let report = check.run().await.unwrap();
    let notes = &report.outcome("SIZE-4").unwrap().notes;
    assert!(
        notes[0].starts_with(r#"maxSize of group "web" was not tried"#),
        "{report}"
    );
}
