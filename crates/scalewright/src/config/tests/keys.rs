//! The book's tables name exactly the keys that the parser reads.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::*;
use crate::{
    config::{configuration_table, keys::SECTIONS},
    yaml::field::Field,
};

/// Where each table's keys are in `every-key.yaml`.
const PLACES: [(&str, &[&str]); 8] = [
    ("top-level", &[""]),
    ("instance-type", &["/instanceTypes/0"]),
    ("node-group", &["/nodeGroups/0"]),
    ("taint", &["/nodeGroups/0/taints/0"]),
    ("options", &["/nodeGroups/0/options"]),
    (
        "credential",
        &["/credentials/token", "/credentials/billing"],
    ),
    ("join", &["/join"]),
    ("karpenter", &["/karpenter"]),
];

fn sample() -> Value {
    let document = Field::parse(EVERY_KEY.as_bytes(), "");
    document.unwrap().read().unwrap()
}

/// The keys in a printed table, and whether it calls each one required.
fn printed(table: &str) -> BTreeMap<String, bool> {
    let row = |row: &str| {
        (
            row.split('`').nth(1).unwrap().to_owned(),
            row.contains("| required |"),
        )
    };
    configuration_table(table)
        .unwrap()
        .lines()
        .skip(2)
        .map(row)
        .collect()
}

fn load_with(place: &str, key: &str, value: Value) -> Result<(), ConfigError> {
    let mut file = sample();
    file.pointer_mut(place).unwrap()[key] = value;
    load(file.to_string()).map(drop)
}

#[test]
fn the_sample_has_every_key_of_every_table() {
    assert_eq!(
        SECTIONS.map(|section| section.name),
        PLACES.map(|(table, _)| table)
    );
    let sample = sample();
    for (table, places) in PLACES {
        let maps = places
            .iter()
            .map(|place| sample.pointer(place).unwrap().as_object().unwrap());
        let used: BTreeSet<_> = maps.flat_map(|map| map.keys().cloned()).collect();
        assert_eq!(used, printed(table).into_keys().collect(), "{table}");
    }
}

#[test]
fn the_parser_accepts_a_tables_keys_and_no_others() {
    for (table, places) in PLACES {
        let problem = load_with(places[0], "zzzzzz", json!(1))
            .unwrap_err()
            .problem;
        let offered = problem.split('`').skip(1).step_by(2).map(str::to_owned);
        let offered: BTreeSet<_> = offered.collect();
        assert_eq!(offered, printed(table).into_keys().collect(), "{table}");
    }
}

#[test]
fn every_key_is_read_and_is_required_only_if_its_table_says_so() {
    let sample = sample();
    for (table, places) in PLACES {
        for (key, required) in printed(table) {
            let has_key = |place: &&&str| sample.pointer(&format!("{place}/{key}")).is_some();
            let place = places.iter().find(has_key).unwrap();

            let error = load_with(place, &key, json!([[]])).unwrap_err();
            assert!(error.key.contains(&key), "{key}: {error}");

            let without = load_with(place, &key, Value::Null);
            let missing = without.is_err_and(|error| error.problem.contains("is missing"));
            assert_eq!(missing, required, "{key}");
        }
    }
}
