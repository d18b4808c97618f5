//! The saved timeline. Files of version 1 exist, so the fixture may gain lines but never change one.

use scalewright_lab::timeline::{Event, Timeline};

use crate::assert_fails;

const FIXTURE: &str = include_str!("timeline-v1.json");

#[test]
fn version_1_is_read_and_written_back_byte_for_byte() {
    assert_eq!(
        Timeline::from_json(FIXTURE).unwrap().to_json().unwrap(),
        FIXTURE
    );
}

#[test]
fn the_short_account_leaves_out_reads() {
    let entries = Timeline::from_json(FIXTURE).unwrap().entries;
    let lines: Vec<_> = entries
        .iter()
        .filter(|entry| entry.is_notable())
        .map(ToString::to_string)
        .collect();
    let expected = [
        "   1.9s  ...      2 idle loops, 14 calls",
        "   3.9s  call     NodeGroupIncreaseSize(web, +1) -> Ok",
        "   4.0s  machine  cloud://1 failed: STOCK: sold out",
    ];
    assert_eq!(lines[3..6], expected);
    let karpenter = [
        "   9.4s  call     Create(lab-x7k2p) -> InsufficientCapacity: SoldOut: none left",
        "   9.5s  claim    lab-9fq4d launched: small, spot, zone-a",
    ];
    assert_eq!(lines[10..12], karpenter);
}

#[test]
fn additions_are_skipped_and_another_version_is_refused() {
    let later = FIXTURE
        .replace(r#""kind":"group""#, r#""kind":"unknown-kind""#)
        .replace(r#""pending""#, r#""gated","why":1"#);
    assert_eq!(
        Timeline::from_json(&later).unwrap().entries[0].event,
        Event::Unknown
    );
    assert_fails(
        Timeline::from_json(r#"{"version":2,"entries":0}"#),
        "has version 2",
    );
    assert_fails(Timeline::from_json("[]"), "not a timeline");
}

#[test]
fn a_providers_text_is_shown_as_text() {
    let hostile = FIXTURE.replace("sold out", r"\u001b]0;title\u0007\n\u009b\u202e");
    let line = Timeline::from_json(&hostile).unwrap().entries[6].to_string();
    assert!(
        line.ends_with(r"STOCK: \u{1b}]0;title\u{7}\n\u{9b}\u{202e}"),
        "{line}"
    );
}
