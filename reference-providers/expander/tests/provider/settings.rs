//! A mistake in the file is refused, with its place.

use std::{fs, process::Command};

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
            "rules[0]: give `groups`, `groupRegexes` or `labels`",
        ),
        (
            "rules:\n- groupRegexes: ['*spot*']\n  veto: true",
            "2: rules[0].groupRegexes[0]: `*spot*` cannot be used as a regular expression",
        ),
        ("rules:\n- groups: [a]", "rules[0]: give exactly one"),
        (
            "rules:\n- {groups: [a], priority: 0, veto: true}",
            "rules[0]: give exactly one",
        ),
        (
            "rules:\n- groupRegexes: ['\\pL']\n  veto: true",
            "Unicode character classes are not supported",
        ),
    ];
    for (config, expected) in cases {
        let error = ExpanderCaller::<Cheapest>::new(config).unwrap_err();
        let message = error.message();
        assert!(message.starts_with("config.yaml:"), "{message}");
        assert!(message.contains(expected), "{config:?}: {message}");
    }
}

#[test]
fn a_regular_expression_among_the_globs_is_refused_with_the_key_that_takes_it() {
    let expressions = [
        ".*",
        ".+-spot",
        ".*spot.*",
        "^gpu",
        "large$",
        "web-.*",
        "pools/.+",
        "(a|b)-pool",
        r"web-\d",
        "(?i)spot",
        "zone-[^a]",
    ];
    for regex in expressions {
        let config = |key| format!("rules:\n- {{{key}: ['{regex}'], veto: true}}");
        let error = ExpanderCaller::<Cheapest>::new(&config("groups")).unwrap_err();
        for expected in [
            "2: rules[0].groups[0]: ",
            regex,
            "move it to `groupRegexes`",
        ] {
            assert!(error.message().contains(expected), "{error}");
        }
        ExpanderCaller::<Cheapest>::new(&config("groupRegexes")).unwrap();
    }
}

#[test]
fn a_glob_that_could_be_a_regular_expression_draws_a_warning() {
    let cases = [
        ("web.*", true),
        ("web-[0-9]+", true),
        ("web-[0-9]{2}", true),
        ("web[.]*", false),
        ("c[+][+]", false),
        ("*.example.com", false),
        ("web-*", false),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    for (glob, is_doubtful) in cases {
        fs::write(
            &file,
            format!("rules: [{{groups: ['{glob}'], veto: true}}]"),
        )
        .unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_expander-provider"));
        let output = command.args(["--validate", "--config"]).arg(file.path());
        let output = output.output().unwrap();
        assert!(output.status.success(), "{glob}: {output:?}");
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(said.contains("is read as a glob"), is_doubtful, "{said}");
    }
}
