//! What a machine has, by name.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use super::labels;
use crate::{Error, ErrorKind, Quantity, Result, text::closest};

/// Amounts by resource name: `cpu`, `memory`, `hugepages-2Mi`, `nvidia.com/gpu` or any other.
///
/// ```
/// use scalewright::{Quantity, Resources};
///
/// let capacity = Resources::new()
///     .with("cpu", Quantity::whole(2))
///     .with("example.com/fpga", Quantity::whole(1));
/// let allocatable = capacity.less(&Resources::new().with("cpu", Quantity::milli(100)))?;
/// assert_eq!(allocatable.get("cpu"), Some(Quantity::milli(1900)));
/// assert_eq!(allocatable.get("example.com/fpga"), Some(Quantity::whole(1)));
/// # Ok::<(), scalewright::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources(BTreeMap<String, Quantity>);

impl Resources {
    /// No resources.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one amount, in a chain of calls.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, amount: Quantity) -> Self {
        self.insert(name, amount);
        self
    }

    /// Sets one amount, replacing any earlier one.
    pub fn insert(&mut self, name: impl Into<String>, amount: Quantity) {
        self.0.insert(name.into(), amount);
    }

    /// The amount of one resource, if it is named.
    pub fn get(&self, name: &str) -> Option<Quantity> {
        self.0.get(name).copied()
    }

    /// Every amount, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    /// What is left after `overhead`. Fails, naming the resource, if there is too little of one.
    pub fn less(&self, overhead: &Resources) -> Result<Resources> {
        let mut rest = self.clone();
        for (name, taken) in overhead.iter().filter(|(_, taken)| !taken.is_zero()) {
            let capacity = self.get(name).unwrap_or_default();
            let left = capacity.checked_sub(taken).ok_or_else(|| {
                let problem = format!(
                    "the overhead of `{name}` ({taken}) is above its capacity ({capacity}): \
                     lower the overhead or raise the capacity"
                );
                Error::new(ErrorKind::Invalid, problem)
            })?;
            rest.insert(name, left);
        }
        Ok(rest)
    }
}

impl FromIterator<(String, Quantity)> for Resources {
    fn from_iter<I: IntoIterator<Item = (String, Quantity)>>(amounts: I) -> Self {
        Self(amounts.into_iter().collect())
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amounts = BTreeMap::<Name, Quantity>::deserialize(deserializer)?;
        Ok(amounts
            .into_iter()
            .map(|(Name(name), amount)| (name, amount))
            .collect())
    }
}

/// A name by which a pod can ask for a resource.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
struct Name(String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        const BUILT_IN: [&str; 4] = ["cpu", "memory", "ephemeral-storage", "pods"];

        labels::check_key(&name)?;
        let page_size = name.strip_prefix("hugepages-").map(str::parse::<Quantity>);
        if page_size
            .transpose()
            .map_err(|error| error.to_string())?
            .is_some()
            || name.contains('/')
            || name.starts_with("attachable-volumes-")
            || BUILT_IN.contains(&name.as_str())
        {
            return Ok(Self(name));
        }
        // `gpu` is one letter from `cpu`, and is never meant as it.
        let meant = closest(&name, BUILT_IN).filter(|_| !name.to_lowercase().contains("gpu"));
        Err(match meant {
            Some(meant) => format!("unknown resource; did you mean `{meant}`?"),
            None => "unknown resource; write `cpu`, `memory`, `ephemeral-storage`, `pods`, \
                     `hugepages-SIZE`, or a name with a domain, such as `nvidia.com/gpu`"
                .to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resources(json: &str) -> serde_json::Result<Resources> {
        serde_json::from_str(json)
    }

    #[test]
    fn overhead_may_use_up_a_resource_but_not_exceed_it() {
        let capacity = resources(r#"{"cpu": 2}"#).unwrap();
        let less = |overhead| capacity.less(&resources(overhead).unwrap());
        assert_eq!(
            less(r#"{"cpu": 2, "pods": 0}"#),
            Ok(resources(r#"{"cpu": 0}"#).unwrap())
        );
        assert!(
            less(r#"{"cpu": "2001m"}"#)
                .unwrap_err()
                .message()
                .contains("`cpu` (2001m)")
        );
        assert!(
            less(r#"{"memory": "1Gi"}"#)
                .unwrap_err()
                .message()
                .contains("`memory`")
        );
    }

    #[test]
    fn a_name_is_built_in_or_has_a_domain() {
        let accepts = |name: &str| resources(&format!(r#"{{"{name}": 1}}"#)).is_ok();
        for name in [
            "pods",
            "hugepages-2Mi",
            "attachable-volumes-csi",
            "example.com/fpga",
        ] {
            assert!(accepts(name), "{name}");
        }
        for name in ["", "CPU", "fpga", "hugepages-2MB", "example.com/"] {
            assert!(!accepts(name), "{name}");
        }
    }
}
