//! Which groups remain, and why.

use expander_provider::{Cheapest, SAMPLE_CONFIG};
use scalewright::{
    expander::Answer,
    testing::{ExpanderCaller, Offer},
};

fn offer(group: &str, nodes: u16, instance_type: &str) -> Offer {
    let offer = Offer::new(group, nodes).instance_type(instance_type);
    offer.pods(4, &[("cpu", "1")])
}

fn caller(config: &str) -> ExpanderCaller<Cheapest> {
    ExpanderCaller::new(config).unwrap()
}

#[track_caller]
fn check(answer: Answer, groups: &[&str], reasons: &[&str]) {
    let given: Vec<_> = answer.verdicts.iter().map(|it| it.reason).collect();
    assert_eq!(answer.groups, groups);
    assert_eq!(given, reasons);
}

fn ask(offers: &[Offer]) -> Answer {
    caller(SAMPLE_CONFIG).ask(offers).unwrap()
}

#[test]
fn the_lowest_total_wins_whatever_one_node_costs() {
    let with_small = |nodes| ask(&[offer("web", nodes, "small"), offer("batch", 1, "large")]);
    check(with_small(3), &["web"], &["cheapest", "dearer"]);
    check(with_small(4), &["batch"], &["dearer", "cheapest"]);
}

#[test]
fn a_groups_price_overrides_its_types() {
    let answer = ask(&[offer("web", 1, "small"), offer("spot", 3, "small")]);
    check(answer, &["spot"], &["dearer", "cheapest"]);
}

#[test]
fn an_option_does_not_win_by_leaving_pods_pending() {
    let nearly_full = Offer::new("web", 1).instance_type("small").pods(1, &[]);
    let answer = ask(&[nearly_full, offer("batch", 1, "large")]);
    check(answer, &["batch"], &["dearer", "cheapest"]);
}

#[test]
fn ties_go_on_to_the_next_expander() {
    let caller = caller("prices: {groups: {a: 0.1, b: 0.3, c: 0.300001}}");
    let answer = caller.ask(&[offer("a", 3, ""), offer("b", 1, ""), offer("c", 1, "")]);
    check(
        answer.unwrap(),
        &["a", "b"],
        &["cheapest", "cheapest", "dearer"],
    );
}

#[test]
fn a_free_group_beats_any_price() {
    let caller = caller("prices: {groups: {owned: 0, rented: 0.0001}}");
    let answer = caller.ask(&[offer("owned", 9, ""), offer("rented", 1, "")]);
    check(answer.unwrap(), &["owned"], &["cheapest", "dearer"]);
}

#[test]
fn priority_comes_before_price() {
    let spot = offer("spot", 1, "small");
    let answer = ask(&[spot.clone(), offer("reserved-a", 4, "large")]);
    check(answer, &["reserved-a"], &["lower-priority", "cheapest"]);
    let answer = ask(&[spot, offer("reserved-a", 4, "unknown")]);
    check(
        answer,
        &["reserved-a"],
        &["lower-priority", "highest-priority"],
    );
}

#[test]
fn a_negative_priority_is_a_last_resort() {
    let caller = caller("rules: [{groups: [old], priority: -1}]");
    let offers = [offer("old", 1, ""), offer("web", 1, "")];
    assert_eq!(caller.ask(&offers).unwrap().groups, ["web"]);
    assert_eq!(caller.ask(&offers[..1]).unwrap().groups, ["old"]);
}

#[test]
fn the_order_of_rules_does_not_matter() {
    let mut rules = [
        "{groups: ['*'], priority: 1}",
        "{groups: ['*/a', '*/b'], priority: 2}",
        "{groups: ['*/b'], veto: true}",
    ];
    for _ in 0..rules.len() {
        rules.rotate_left(1);
        let caller = caller(&format!("rules: [{}]", rules.join(", ")));
        let offers = ["pool/x/a", "pool/x/b", "pool/x/c"].map(|id| offer(id, 1, ""));
        assert_eq!(caller.ask(&offers).unwrap().groups, ["pool/x/a"]);
    }
}

#[test]
fn a_rule_needs_both_its_groups_and_its_labels() {
    let caller = caller("rules: [{groups: ['web-*'], labels: {zone: a}, veto: true}]");
    let offers = [("web-a", "a"), ("web-b", "b"), ("db-a", "a")];
    let offers = offers.map(|(group, zone)| offer(group, 1, "").label("zone", zone));
    assert_eq!(caller.ask(&offers).unwrap().groups, ["web-b", "db-a"]);
}

#[test]
fn a_glob_matches_a_whole_id_and_a_regular_expression_any_part() {
    let ids = ["spot", "web-spot-1", "web.spot", "gpu-2", "no-gpu-2", "a|b"];
    let cases: [(_, &[_]); 7] = [
        ("groups: [spot]", &["spot"]),
        ("groups: ['web.*']", &["web.spot"]),
        ("groups: ['a[|]b']", &["a|b"]),
        ("groupRegexes: [spot]", &["spot", "web-spot-1", "web.spot"]),
        ("groupRegexes: ['web.*']", &["web-spot-1", "web.spot"]),
        (r"groupRegexes: ['^gpu-\d+$']", &["gpu-2"]),
        (
            "groups: [spot], groupRegexes: ['^no']",
            &["spot", "no-gpu-2"],
        ),
    ];
    for (names, expected) in cases {
        let caller = caller(&format!("rules: [{{{names}, priority: 1}}]"));
        let answer = caller.ask(&ids.map(|id| offer(id, 1, ""))).unwrap();
        assert_eq!(answer.groups, expected, "{names}");
    }
}

#[test]
fn unpriced_options_lose_to_priced_ones_and_otherwise_all_stay() {
    let offers = [
        offer("a", 1, "x"),
        offer("b", 2, "y"),
        offer("web", 9, "small"),
    ];
    check(
        ask(&offers),
        &["web"],
        &["unpriced", "unpriced", "cheapest"],
    );
    check(ask(&offers[..2]), &["a", "b"], &["unpriced", "unpriced"]);
}

#[test]
fn a_gpu_is_vetoed_unless_a_pod_requests_one() {
    let with_gpus = |count| offer("train", 1, "gpu").pods(1, &[("nvidia.com/gpu", count)]);
    check(ask(&[offer("train", 1, "gpu")]), &[], &["rule"]);
    check(ask(&[with_gpus("0")]), &[], &["rule"]);
    check(ask(&[with_gpus("1")]), &["train"], &["cheapest"]);
}

#[test]
fn a_pod_that_cannot_be_read_is_not_stranded() {
    let mut request = Offer::request(&[offer("train", 1, "gpu")]);
    request.options[0].pod_bytes[2] = vec![0xff].into();
    let answer = caller(SAMPLE_CONFIG).send(&request).unwrap();
    assert_eq!(answer.groups, ["train"]);
}

#[test]
fn a_bad_template_lifts_no_other_options_veto() {
    let offers = [
        offer("train", 1, "gpu"),
        offer("a", 1, "small"),
        offer("b", 1, "small"),
    ];
    let mut request = Offer::request(&offers);
    request.node_bytes_map.remove("a");
    request.node_bytes_map.insert("b".into(), vec![0xff].into());
    let answer = caller(SAMPLE_CONFIG).send(&request).unwrap();
    check(answer, &["a", "b"], &["rule", "unpriced", "unpriced"]);
}
