//! What a claim demands of a machine's labels.

use std::collections::BTreeSet;

#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub key: String,
    pub test: Test,
}

#[derive(Clone, Debug)]
pub(crate) enum Test {
    In(BTreeSet<String>),
    NotIn(BTreeSet<String>),
    Exists,
    DoesNotExist,
    Gt(i64),
    Lt(i64),
    Gte(i64),
    Lte(i64),
}

impl Test {
    /// `label` is the value of the requirement's key, if the machine has that label.
    pub fn passes(&self, label: Option<&str>) -> bool {
        let number = || label.and_then(|value| value.parse::<i64>().ok());
        match self {
            Self::In(values) => label.is_some_and(|value| values.contains(value)),
            Self::NotIn(values) => label.is_none_or(|value| !values.contains(value)),
            Self::Exists => label.is_some(),
            Self::DoesNotExist => label.is_none(),
            Self::Gt(bound) => number().is_some_and(|number| number > *bound),
            Self::Lt(bound) => number().is_some_and(|number| number < *bound),
            Self::Gte(bound) => number().is_some_and(|number| number >= *bound),
            Self::Lte(bound) => number().is_some_and(|number| number <= *bound),
        }
    }
}
