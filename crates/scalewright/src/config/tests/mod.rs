mod forms;
mod keys;
mod limits;
mod mistakes;
mod provider;

use std::{collections::BTreeMap, path::Path, time::Duration};

use serde::Deserialize;

use super::{Config, GroupEntry, parse};
use crate::yaml::ConfigError;

const IN_MEMORY: &str = include_str!("../samples/in-memory.yaml");
const EVERY_KEY: &str = include_str!("../samples/every-key.yaml");

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    #[serde(with = "crate::model::duration")]
    boot_time: Duration,
    quota: BTreeMap<String, u32>,
}

fn load(file: impl AsRef<[u8]>) -> Result<(Config<()>, Settings), ConfigError> {
    parse(Path::new("etc/c.yaml"), file.as_ref())
}

fn config(file: impl AsRef<[u8]>) -> Config<()> {
    load(file).unwrap().0
}

/// The error, without the file's name.
fn refusal(file: impl AsRef<[u8]>) -> String {
    let error = load(file).unwrap_err().to_string();
    error.strip_prefix("etc/c.yaml:").unwrap().to_owned()
}

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, start: &str) {
    let error = refusal(file);
    assert!(error.starts_with(start), "wanted {start}\n   got {error}");
}

/// A file with `rest` on line 2.
fn with_top(rest: &str) -> String {
    format!("cluster: demo\n{rest}\n")
}

/// A file whose one group has `keys`, on line 2.
fn with_group(keys: &str) -> String {
    with_top(&format!("nodeGroups: [{{id: web, maxSize: 3, {keys}}}]"))
}

/// A file whose one instance type has `keys`, on line 2.
fn with_type(keys: &str) -> String {
    with_top(&format!("instanceTypes: [{{name: small, {keys}}}]"))
}

fn group(keys: &str) -> GroupEntry<()> {
    config(with_group(keys)).node_groups.remove(0)
}
