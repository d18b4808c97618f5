//! The marks that say whose a machine is. They are a stored format: never change them.

use std::collections::{BTreeMap, btree_map::Entry};

const PREFIX: &str = "scalewright-";
const CLUSTER: &str = "scalewright-cluster";
const OWNER: &str = "scalewright-owner";
const GROUP: &str = "scalewright-group";
const CLUSTER_AUTOSCALER: &str = "cluster-autoscaler";

/// The key-value pairs that tie a machine to a cluster, an autoscaler and a node group.
///
/// A provider stores them on the machine at creation and hands them back when it reads the
/// machine. It need not understand them. Keys and values are at most 63 lowercase letters, digits
/// and dashes.
///
/// ```
/// use scalewright::Marks;
///
/// let stored = ["scalewright-cluster:demo", "scalewright-group:web", "team:shop"];
/// let marks = Marks::from_tags(stored);
/// assert_eq!(marks.tags(), ["scalewright-cluster:demo", "scalewright-group:web"]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks(BTreeMap<String, String>);

impl Marks {
    /// The one mark that all of a cluster's machines share, to filter a list by.
    pub fn of_cluster(cluster: &str) -> Self {
        Self::from_pairs([(CLUSTER, cluster)])
    }

    /// Picks the marks out of a machine's labels, and ignores the rest.
    pub fn from_pairs<K, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Self
    where
        K: AsRef<str>,
        V: AsRef<str>,
    {
        let mut marks = BTreeMap::new();
        for (key, value) in pairs {
            let (key, value) = (key.as_ref(), value.as_ref());
            if !key.starts_with(PREFIX) {
                continue;
            }
            match marks.entry(key.to_owned()) {
                Entry::Vacant(mark) => drop(mark.insert(value.to_owned())),
                // Tags allow two values for one key. Such a machine is nobody's to delete.
                Entry::Occupied(mut mark) if mark.get() != value => mark.get_mut().clear(),
                Entry::Occupied(_) => {}
            }
        }
        Self(marks)
    }

    /// Picks the marks out of a machine's `key:value` tags, and ignores the rest.
    pub fn from_tags<T: AsRef<str>>(tags: impl IntoIterator<Item = T>) -> Self {
        Self::from_pairs(tags.into_iter().filter_map(|tag| {
            // Some clouds keep whichever spelling of a tag they saw first.
            let tag = tag.as_ref().to_ascii_lowercase();
            let (key, value) = tag.split_once(':')?;
            Some((key.to_owned(), value.to_owned()))
        }))
    }

    /// The marks, for a cloud with key-value labels.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The marks as `key:value`, for a cloud with flat tags or only a description field.
    pub fn tags(&self) -> Vec<String> {
        self.pairs()
            .map(|(key, value)| format!("{key}:{value}"))
            .collect()
    }

    /// The marks of a machine in one of Cluster Autoscaler's groups.
    pub(crate) fn of_group(cluster: &str, group: &str) -> Self {
        Self::from_pairs([
            (CLUSTER, cluster),
            (OWNER, CLUSTER_AUTOSCALER),
            (GROUP, group),
        ])
    }

    /// The machine's group, if it belongs to this cluster's Cluster Autoscaler.
    pub(crate) fn group_in(&self, cluster: &str) -> Option<&str> {
        let get = |key| self.0.get(key).map(String::as_str);
        let ours = get(CLUSTER) == Some(cluster) && get(OWNER) == Some(CLUSTER_AUTOSCALER);
        get(GROUP).filter(|group| ours && !group.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: [&str; 3] = [
        "scalewright-cluster:demo",
        "scalewright-group:web",
        "scalewright-owner:cluster-autoscaler",
    ];

    #[test]
    fn the_stored_format_is_written_and_read_unchanged() {
        assert_eq!(Marks::of_group("demo", "web").tags(), STORED);
        assert_eq!(Marks::from_tags(STORED).group_in("demo"), Some("web"));
    }

    #[test]
    fn a_machine_needs_all_three_marks_and_this_cluster() {
        assert_eq!(Marks::from_tags(STORED).group_in("other"), None);
        for missing in STORED {
            let rest = STORED.into_iter().filter(|tag| *tag != missing);
            assert_eq!(Marks::from_tags(rest).group_in("demo"), None);
        }
    }

    #[test]
    fn contradicting_tags_make_a_machine_foreign() {
        for extra in [
            "scalewright-cluster:b",
            "scalewright-group:b",
            "scalewright-owner:b",
        ] {
            let before = [extra].into_iter().chain(STORED);
            let after = STORED.into_iter().chain([extra]);
            assert_eq!(Marks::from_tags(before).group_in("demo"), None);
            assert_eq!(Marks::from_tags(after).group_in("demo"), None);
        }
    }
}
