//! From verdicts to the list that the autoscaler gets.

use scalewright::{
    expander::Stance,
    proto::expander::{BestOptionsRequest, ExpansionOption},
    testing::{ExpanderCaller, Offer},
};

use super::Scripted;

fn caller(script: &str) -> ExpanderCaller<Scripted> {
    ExpanderCaller::new(script).unwrap()
}

fn kept(script: &str, groups: &[&str]) -> Vec<String> {
    let offers = Vec::from_iter(groups.iter().map(|group| Offer::new(*group, 1)));
    caller(script).ask(&offers).unwrap().groups
}

#[test]
fn exp_3_only_a_veto_on_every_option_gives_an_empty_list() {
    let cases: [(&str, &[&str]); 8] = [
        ("{}", &["a", "b", "c"]),
        ("{a: [shrug], b: [shrug], c: [shrug]}", &["a", "b", "c"]),
        ("{b: [prefer]}", &["b"]),
        ("{a: [prefer], b: [shrug], c: [prefer]}", &["a", "c"]),
        ("{a: [veto]}", &["b", "c"]),
        ("{a: [veto], b: [veto]}", &["c"]),
        ("{a: [veto], c: [prefer]}", &["c"]),
        ("{a: [veto], b: [veto], c: [veto]}", &[]),
    ];
    for (script, expected) in cases {
        assert_eq!(kept(script, &["a", "b", "c"]), expected, "{script}");
    }
}

#[test]
fn the_strongest_verdict_on_an_option_counts_in_any_order() {
    for (steps, expected) in [
        ("veto, prefer", "b"),
        ("prefer, veto", "b"),
        ("prefer, shrug", "a"),
        ("shrug, prefer", "a"),
    ] {
        assert_eq!(kept(&format!("a: [{steps}]"), &["a", "b"]), [expected]);
    }
}

#[test]
fn every_option_gets_one_reason() {
    let offers = ["a", "b"].map(|group| Offer::new(group, 1));
    let verdicts = caller("b: [prefer, prefer]").ask(&offers).unwrap().verdicts;
    let lines = Vec::from_iter(verdicts.iter().map(ToString::to_string));
    assert_eq!(
        lines,
        ["a: no-preference, no-verdict", "b: prefer, liked (a lot)"]
    );
    assert_eq!(verdicts[0].stance, Stance::NoPreference);
}

#[test]
fn exp_2_each_offered_id_comes_back_once() {
    assert_eq!(kept("z: [prefer]", &["a", "b", "a"]), ["a", "b"]);
}

#[test]
fn exp_5_no_options_get_an_empty_answer_without_the_policy() {
    assert!(kept("{}", &[]).is_empty());
}

#[test]
fn small_requests_that_would_be_huge_once_decoded_are_refused() {
    let refusal = |options| {
        let request = BestOptionsRequest {
            options,
            ..Default::default()
        };
        caller("{}").send(&request).err().map(|it| it.to_string())
    };
    let empty = ExpansionOption::default;
    assert_eq!(refusal(vec![empty(); 5000]), None);
    assert!(
        refusal(vec![empty(); 5001])
            .unwrap()
            .contains("5000 options")
    );
    let too_many_pods = ExpansionOption {
        pod: vec![Default::default(); 1_000_000],
        ..empty()
    };
    assert!(
        refusal(vec![too_many_pods])
            .unwrap()
            .contains("1000000 fields")
    );
    let long = ExpansionOption {
        node_group_id: "x".repeat(1025),
        ..empty()
    };
    assert!(refusal(vec![long]).unwrap().contains("1024 bytes"));
}

#[test]
fn a_bad_configuration_names_its_file() {
    let problem = |config| {
        ExpanderCaller::<Scripted>::new(config)
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        problem("a: []\nb: [vetto]"),
        "config.yaml:2: b[0]: unknown value; did you mean `veto`?"
    );
    assert_eq!(
        problem("forbidden: []"),
        "config.yaml: that group is forbidden"
    );
    assert_eq!(
        problem("# nothing"),
        "config.yaml: the file is empty; write its settings, or `{}` for none"
    );
}
