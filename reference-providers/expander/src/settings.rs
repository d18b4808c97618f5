//! The configuration file. A check in `try_from` fails with the line of the mistake.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::patterns::{Glob, Regex};

/// The whole configuration file.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub(crate) prices: Prices,
    pub(crate) rules: Vec<Rule>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Prices {
    pub groups: BTreeMap<String, Price>,
    pub instance_types: BTreeMap<String, Price>,
}

/// For one node and one hour.
#[derive(Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Price(pub f64);

impl TryFrom<f64> for Price {
    type Error = &'static str;

    fn try_from(price: f64) -> Result<Self, Self::Error> {
        if price < 0.0 {
            return Err("write a price of zero or more");
        }
        Ok(Self(price))
    }
}

/// It applies to an option that meets all of its conditions.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    pub groups: Vec<Glob>,
    pub group_regexes: Vec<Regex>,
    pub labels: BTreeMap<String, String>,
    pub unless_requested: Option<String>,
    pub priority: Option<i32>,
    pub veto: bool,
}

impl Rule {
    fn names_groups(&self) -> bool {
        !self.groups.is_empty() || !self.group_regexes.is_empty()
    }

    /// A rule that names no groups covers them all.
    pub fn covers(&self, group: &str) -> bool {
        !self.names_groups()
            || self.groups.iter().any(|glob| glob.matches(group))
            || self.group_regexes.iter().any(|regex| regex.matches(group))
    }

    /// Why the rule cannot be what its author meant, as when a line of it is lost.
    pub fn problem(&self) -> Option<&'static str> {
        if !self.names_groups() && self.labels.is_empty() {
            Some(r#"give `groups`, `groupRegexes` or `labels`; `groups: ["*"]` is every group"#)
        } else if self.veto == self.priority.is_some() {
            Some("give exactly one of `priority` and `veto: true`")
        } else {
            None
        }
    }
}
