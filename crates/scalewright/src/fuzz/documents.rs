//! The configuration file, and a NodeClass's parameters.

use std::{fmt::Write, path::Path};

use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use super::{check_error, config, damaged, damaged_text};
use crate::config::{MAX_GROUP_SIZE, check_mark, parameters, parse};

const SAMPLES: &[&str] = &[
    include_str!("../config/samples/every-key.yaml"),
    include_str!("../config/samples/in-memory.yaml"),
    include_str!("../config/samples/shared.yaml"),
];
const TOKENS: &[&str] = &[
    "\n",
    "\r",
    "\t",
    "  ",
    ": ",
    "- ",
    "? ",
    ",",
    "[",
    "]",
    "{",
    "}",
    "\"",
    "'",
    "\\",
    "#",
    "|\n",
    ">-\n",
    "&a ",
    "*a ",
    "<<: ",
    "!!str ",
    "!!map ",
    "!x ",
    "~",
    "\n---\n",
    "\n...\n",
    "%YAML 1.2\n",
    "\\u0000",
    "\\ud800",
    "\\e",
    "0",
    "-",
    ".nan",
    "e999",
    "99999999999999999999",
    "\u{feff}",
    "\u{85}",
    "\u{2028}",
];

fn any_json() -> impl Strategy<Value = Value> {
    let text = || {
        let characters = prop::collection::vec(any::<char>(), 0..12).prop_map(String::from_iter);
        let tokens = prop::collection::vec(select(TOKENS), 1..3).prop_map(|all| all.concat());
        let words = select(&["<<", "null", "true", "1.10", "x-a"][..]).prop_map(str::to_owned);
        // YAML allows a key 1,024 characters, and the parser refuses a longer one.
        prop_oneof![20 => characters, 20 => tokens, 10 => words, 1 => Just("k".repeat(1000))]
    };
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    let value = leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    });
    (text(), value).prop_map(|(key, value)| json!({key: value}))
}

/// The same JSON, with `\u` escapes for all but ASCII.
fn escaped(json: &str) -> String {
    let mut ascii = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => ascii.push(byte.into()),
            _ => write!(ascii, "\\u{unit:04x}").unwrap(),
        }
    }
    ascii
}

proptest! {
    #![proptest_config(config(1))]

    #[test]
    fn a_damaged_file_is_sound_or_is_refused_at_one_of_its_lines(
        file in damaged(select(SAMPLES).prop_map(Vec::from), TOKENS),
    ) {
        let shown = String::from_utf8_lossy(&file);
        match parse::<Value, Value>(Path::new("c.yaml"), &file) {
            Ok((config, _)) => {
                prop_assert_eq!(check_mark(&config.cluster), Ok(()));
                for (index, group) in config.node_groups.iter().enumerate() {
                    prop_assert_eq!(check_mark(&group.id), Ok(()));
                    prop_assert!(group.min_size <= group.max_size && group.max_size <= MAX_GROUP_SIZE);
                    prop_assert!(config.node_groups[..index].iter().all(|it| it.id != group.id));
                }
            }
            Err(error) => {
                check_error(&error.to_string())?;
                // The end of the file counts as a line.
                let lines = shown.split(['\n', '\r']).count() as u64 + 1;
                prop_assert!(error.line.is_none_or(|line| (1..=lines).contains(&line)), "{error}");
            }
        }
    }

    /// A fingerprint that depended on the spelling would replace every machine as drifted.
    #[test]
    fn parameters_in_json_arrive_unchanged_however_they_are_written(value in any_json()) {
        let compact = value.to_string();
        let mut canonical = None;
        for text in [format!("{value:#}"), escaped(&compact), compact] {
            let read = parameters::<Value>(&text, false).map_err(TestCaseError::fail)?;
            prop_assert_eq!(&read.value, &value);
            prop_assert_eq!(canonical.get_or_insert(read.canonical.clone()), &read.canonical);
        }
    }

    #[test]
    fn damaged_parameters_mean_what_they_mean_in_json_or_are_refused(
        text in damaged_text(any_json().prop_map(|value| value.to_string()), TOKENS),
    ) {
        match (parameters::<Value>(&text, false), serde_json::from_str::<Value>(&text)) {
            (Ok(read), Ok(json @ Value::Object(_))) => prop_assert!(
                are_alike(&read.value, &json), "{} is not {json}", read.value
            ),
            (Ok(read), _) => prop_assert!(read.value.is_object() || read.value.is_null()),
            (Err(error), _) => check_error(&error)?,
        }
    }
}

#[test]
fn parameters_may_hold_the_control_characters_that_json_leaves_unescaped() {
    let value = json!({"a\u{7f}": "\\\u{84}\"\u{ffff} \u{85} \u{2028} \u{feff}"});
    let read = parameters::<Value>(&value.to_string(), false).unwrap();
    assert_eq!(read.value, value);
}

/// Equal, but for the last bits of a float, which serde_json reads approximately.
fn are_alike(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| are_alike(a, b))
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            let is_matched = |(key, a)| theirs.get::<String>(key).is_some_and(|b| are_alike(a, b));
            ours.len() == theirs.len() && ours.iter().all(is_matched)
        }
        _ => match ours.as_f64().zip(theirs.as_f64()) {
            Some((a, b)) => (a - b).abs() <= a.abs() * 1e-12 + f64::MIN_POSITIVE,
            None => ours == theirs,
        },
    }
}
