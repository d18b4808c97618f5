//! A mistake in the file is refused, with its place.

use expander_provider::Cheapest;
use scalewright::testing::ExpanderCaller;

#[test]
fn each_mistake_is_named() {
    let cases = [
        ("", "the file is empty"),
        ("price: {}", "1: price: unknown key; did you mean `prices`?"),
        (
            "prices:\n  groups:\n    web: -1",
            "3: prices.groups.web: write a price of zero",
        ),
        (
            "prices:\n  groups:\n    web: .nan",
            "3: prices.groups.web: ",
        ),
        (
            "prices:\n  groups:\n    web: 0,04",
            "3: prices.groups.web: ",
        ),
        ("prices:\n  groups:\n    web:", "3: prices.groups.web: "),
        (
            "rules:\n- groups: ['a[']\n  veto: true",
            "2: rules[0].groups[0]: ",
        ),
        (
            "rules:\n- veto: true",
            "rules[0]: give `groups` or `labels`",
        ),
        ("rules:\n- groups: [a]", "rules[0]: give exactly one"),
        (
            "rules:\n- {groups: [a], priority: 0, veto: true}",
            "rules[0]: give exactly one",
        ),
    ];
    for (config, expected) in cases {
        let error = ExpanderCaller::<Cheapest>::new(config).unwrap_err();
        let message = error.message();
        assert!(message.starts_with("config.yaml:"), "{message}");
        assert!(message.contains(expected), "{config:?}: {message}");
    }
}
