//! Taints, and Kubernetes' rules for the keys and values of labels and taints.

use serde::{
    Deserialize,
    de::value::{self, StrDeserializer},
};

use crate::{Error, Result, text::excerpt};

pub(crate) const INSTANCE_TYPE_LABEL: &str = "node.kubernetes.io/instance-type";
pub(crate) const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
pub(crate) const CAPACITY_TYPE_LABEL: &str = "scalewright.dev/capacity-type";
pub(crate) const REGION_LABEL: &str = "topology.kubernetes.io/region";
pub(crate) const ARCH_LABEL: &str = "kubernetes.io/arch";
pub(crate) const OS_LABEL: &str = "kubernetes.io/os";

const LONGEST_NAME: usize = 63;
const LONGEST_PREFIX: usize = 253;
const NAME_RULE: &str = "use at most 63 ASCII letters, digits, `-`, `_` and `.`, \
                         with a letter or digit at each end";

/// The other keys under which a provider's Nodes carry their zone and their region.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TopologyKeys {
    pub zone: &'static [&'static str],
    pub region: &'static [&'static str],
}

impl TopologyKeys {
    pub fn contains(self, key: &str) -> bool {
        self.zone.iter().chain(self.region).any(|own| *own == key)
    }

    pub fn labels<'a>(
        self,
        zone: Option<&'a str>,
        region: Option<&'a str>,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        let zones = self.zone.iter().filter_map(move |key| Some((*key, zone?)));
        let regions = self.region.iter();
        zones.chain(regions.filter_map(move |key| Some((*key, region?))))
    }
}

/// A mark on a Node that keeps away the pods that do not tolerate it.
///
/// ```
/// use scalewright::{Taint, TaintEffect};
///
/// let taint = Taint::new("nvidia.com/gpu", "present", TaintEffect::NoSchedule);
/// assert_eq!(taint.effect.as_str(), "NoSchedule");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "WrittenTaint")]
#[non_exhaustive]
pub struct Taint {
    /// What a toleration names.
    pub key: String,
    /// What a toleration may also have to match. It may be empty.
    pub value: String,
    /// What happens to a pod without the toleration.
    pub effect: TaintEffect,
}

impl Taint {
    /// A taint, taken as given.
    pub fn new(key: impl Into<String>, value: impl Into<String>, effect: TaintEffect) -> Self {
        Self {
            key: key.into(),
            value: value.into(),
            effect,
        }
    }

    /// A taint from text that the cloud keeps, checked as one in the configuration is.
    ///
    /// ```
    /// use scalewright::{Taint, TaintEffect};
    ///
    /// let expected = Taint::new("dedicated", "", TaintEffect::NoExecute);
    /// assert_eq!(Taint::parse("dedicated", "", "NoExecute"), Ok(expected));
    /// for [key, value, effect] in [["a b", "", "NoExecute"], ["a", "b c", "NoExecute"], ["a", "", "Never"]] {
    ///     assert!(Taint::parse(key, value, effect).is_err());
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if Kubernetes would refuse the key, the value or the effect.
    pub fn parse(key: &str, value: &str, effect: &str) -> Result<Self> {
        check_key(key).map_err(Error::invalid)?;
        check_value(value).map_err(Error::invalid)?;
        let effect = TaintEffect::deserialize(StrDeserializer::<value::Error>::new(effect));
        let effect = effect.map_err(|error| Error::invalid(error.to_string()))?;
        Ok(Self::new(key, value, effect))
    }
}

/// What a taint does to a pod that does not tolerate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[non_exhaustive]
pub enum TaintEffect {
    /// The pod is not placed on the Node.
    NoSchedule,
    /// The pod is placed elsewhere if it can be.
    PreferNoSchedule,
    /// The pod is not placed on the Node, and is evicted if it is there.
    NoExecute,
}

impl TaintEffect {
    /// Kubernetes' spelling.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a taint, such as `{key: dedicated, value: batch, effect: NoSchedule}`")]
struct WrittenTaint {
    key: Key,
    #[serde(default)]
    value: Value,
    effect: TaintEffect,
}

impl From<WrittenTaint> for Taint {
    fn from(written: WrittenTaint) -> Self {
        Self::new(written.key.0, written.value.0, written.effect)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Key(String);

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        check_key(&key).map(|()| Self(key))
    }
}

#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
struct Value(String);

impl TryFrom<String> for Value {
    type Error = String;

    fn try_from(value: String) -> Result<Self, String> {
        check_value(&value).map(|()| Self(value))
    }
}

/// Checks a label or taint key, or a resource name. The error holds the fix.
pub(crate) fn check_key(key: &str) -> Result<(), String> {
    let refuse = |fix: &str| Err(format!("`{}` is not a valid key: {fix}", excerpt(key)));
    match key.split_once('/') {
        None if is_name(key) => Ok(()),
        None => refuse(NAME_RULE),
        Some((_, name)) if name.contains('/') => refuse("use at most one `/`"),
        Some((prefix, _)) if !is_domain(prefix) => {
            refuse("before the `/`, write a lowercase domain name, such as `example.com`")
        }
        Some((_, name)) if !is_name(name) => refuse(&format!("after the `/`, {NAME_RULE}")),
        Some(_) => Ok(()),
    }
}

/// Checks a label or taint value, which may be empty. The error holds the fix.
pub(crate) fn check_value(value: &str) -> Result<(), String> {
    if value.is_empty() || is_name(value) {
        return Ok(());
    }
    Err(format!(
        "`{}` is not a valid label value: {NAME_RULE}",
        excerpt(value)
    ))
}

/// Whether a Node's label can have this value, as the names of a type, a zone and a region must.
///
/// ```
/// assert!(scalewright::is_label_value("m1.small"));
/// assert!(!scalewright::is_label_value("SCS-2V:4"));
/// ```
pub fn is_label_value(text: &str) -> bool {
    is_name(text)
}

/// Whether `text` is lowercase letters, digits and inner dashes.
pub(crate) fn is_lowercase_word(text: &str) -> bool {
    is_word(text, "-") && !text.contains(char::is_uppercase)
}

fn is_domain(text: &str) -> bool {
    text.len() <= LONGEST_PREFIX && text.split('.').all(is_lowercase_word)
}

fn is_name(text: &str) -> bool {
    text.len() <= LONGEST_NAME && is_word(text, "-_.")
}

fn is_word(text: &str, inner: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || inner.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_follow_kubernetes_rules() {
        let key =
            |prefix: usize, name: usize| format!("{}/{}", "a".repeat(prefix), "b".repeat(name));
        for good in ["a", "A_b.c-1", "example.com/Tier", &key(253, 63)] {
            assert_eq!(check_key(good), Ok(()));
        }
        for bad in [
            "",
            "-a",
            "a.",
            "é",
            "/a",
            "a/",
            "a/b/c",
            "a..b/c",
            "a_b/c",
            &key(254, 1),
            &key(1, 64),
        ] {
            assert!(check_key(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn values_follow_kubernetes_rules() {
        for good in ["", "1.10", &"a".repeat(63)] {
            assert_eq!(check_value(good), Ok(()));
        }
        for bad in ["a/b", "a\n", "_a", &"a".repeat(64)] {
            assert!(check_value(bad).is_err(), "{bad}");
        }
    }
}
