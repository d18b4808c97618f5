//! The configuration file. A check in `try_from` fails with the line of the mistake.

use std::collections::BTreeMap;

use serde::Deserialize;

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
    pub groups: Vec<Pattern>,
    pub labels: BTreeMap<String, String>,
    pub unless_requested: Option<String>,
    pub priority: Option<i32>,
    pub veto: bool,
}

impl Rule {
    /// Why the rule cannot be what its author meant, as when a line of it is lost.
    pub fn problem(&self) -> Option<&'static str> {
        if self.groups.is_empty() && self.labels.is_empty() {
            Some(r#"give `groups` or `labels`; `groups: ["*"]` is every group"#)
        } else if self.veto == self.priority.is_some() {
            Some("give exactly one of `priority` and `veto: true`")
        } else {
            None
        }
    }
}

/// A group's ID, in which `*` stands for any text.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub glob::Pattern);

impl TryFrom<String> for Pattern {
    type Error = glob::PatternError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}
