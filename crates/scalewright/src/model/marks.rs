//! The marks that say whose a machine is. They are a stored format: never change them.
//!
//! An older release ignores a key that it does not know, and so still owns a machine that has one.

use std::{
    borrow::Cow,
    collections::{BTreeMap, btree_map::Entry},
    fmt,
};

use crate::{Error, Result};

const PREFIX: &str = "scalewright-";
const CLUSTER: &str = "scalewright-cluster";
const OWNER: &str = "scalewright-owner";
const GROUP: &str = "scalewright-group";
const CLUSTER_UID: &str = "scalewright-cluster-uid";
const CLASS: &str = "scalewright-class";
const CLAIM: &str = "scalewright-claim";
const OFFERING: &str = "scalewright-offering";
const FINGERPRINT: &str = "scalewright-fingerprint";
/// The launch tag has no colon, so that it is not read as a mark.
const LAUNCH: &str = "scalewright-launch";
const CLUSTER_AUTOSCALER: &str = "cluster-autoscaler";
const KARPENTER: &str = "karpenter";
/// The words that thousands of machines have in common, and so need no copy.
const COMMON: [&str; 10] = [
    CLUSTER,
    OWNER,
    GROUP,
    CLUSTER_UID,
    CLASS,
    CLAIM,
    OFFERING,
    FINGERPRINT,
    CLUSTER_AUTOSCALER,
    KARPENTER,
];

type Word = Cow<'static, str>;

fn word(text: &str) -> Word {
    let common = COMMON.into_iter().find(|common| *common == text);
    common.map_or_else(|| text.to_owned().into(), Cow::Borrowed)
}

/// The autoscaler that a machine was made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    ClusterAutoscaler,
    Karpenter,
}

impl Owner {
    pub const ALL: [Self; 2] = [Self::ClusterAutoscaler, Self::Karpenter];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::ClusterAutoscaler => CLUSTER_AUTOSCALER,
            Self::Karpenter => KARPENTER,
        }
    }
}

/// The key-value pairs that tie a machine to a cluster, an autoscaler, and a node group or a claim.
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
#[derive(Clone, Default, PartialEq, Eq)]
// Sorted by key. A map would take several times the memory.
pub struct Marks(Box<[(Word, Word)]>);

impl fmt::Debug for Marks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = BTreeMap::from_iter(self.pairs());
        f.debug_tuple("Marks").field(&pairs).finish()
    }
}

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
            match marks.entry(word(key)) {
                Entry::Vacant(mark) => drop(mark.insert(word(value))),
                // Tags allow two values for one key. Such a machine is nobody's to delete.
                Entry::Occupied(mut mark) if mark.get() != value => {
                    drop(mark.insert(Word::default()))
                }
                Entry::Occupied(_) => {}
            }
        }
        Self(marks.into_iter().collect())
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

    /// Checks a tag or a label's key that the operator adds to machines. A second value for a mark
    /// would make the machine nobody's, and so it would never be deleted.
    ///
    /// ```
    /// use scalewright::Marks;
    ///
    /// assert!(Marks::check_unreserved("team:shop").is_ok());
    /// assert!(Marks::check_unreserved("Scalewright-group:db").is_err());
    /// ```
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if it starts as the marks do, in any case.
    pub fn check_unreserved(tag: &str) -> Result<()> {
        if tag.to_ascii_lowercase().starts_with(PREFIX) {
            let problem = format!("tags that start with `{PREFIX}` mark ownership: choose another");
            return Err(Error::invalid(problem));
        }
        Ok(())
    }

    /// The marks, for a cloud with key-value labels.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        (self.pairs()).find_map(|(key, value)| (key == wanted).then_some(value))
    }

    /// The marks as `key:value`, for a cloud with flat tags or only a description field.
    pub fn tags(&self) -> Vec<String> {
        self.pairs()
            .map(|(key, value)| format!("{key}:{value}"))
            .collect()
    }

    /// The UID of the NodeClaim, for a machine of Karpenter's. No other machine has this mark.
    pub fn claim(&self) -> Option<&str> {
        self.get(CLAIM).filter(|uid| !uid.is_empty())
    }

    /// The claim's own tag, as [`tags`](Self::tags) writes it.
    pub fn claim_tag(&self) -> Option<String> {
        self.claim().map(|uid| format!("{CLAIM}:{uid}"))
    }

    pub(crate) fn launch_tag(&self, name: &str) -> Option<String> {
        Some(
            [
                LAUNCH,
                self.cluster()?,
                self.cluster_uid()?,
                self.claim()?,
                name,
            ]
            .join("_"),
        )
    }

    /// Returns the launch's name too.
    pub(crate) fn from_launch_tag(tag: &str) -> Option<(&str, Self)> {
        let [LAUNCH, cluster, uid, claim, name] = Vec::from_iter(tag.split('_'))[..] else {
            return None;
        };
        let marks = [
            (CLUSTER, cluster),
            (CLUSTER_UID, uid),
            (CLAIM, claim),
            (OWNER, KARPENTER),
        ];
        Some((name, Self::from_pairs(marks)))
    }

    pub(crate) fn has_owner(&self, owner: Owner) -> bool {
        self.get(OWNER) == Some(owner.as_str())
    }

    /// The marks of a machine in one of Cluster Autoscaler's groups.
    pub(crate) fn of_group(cluster: &str, cluster_uid: Option<&str>, group: &str) -> Self {
        let marks = [
            (CLUSTER, cluster),
            (OWNER, CLUSTER_AUTOSCALER),
            (GROUP, group),
        ];
        let uid = cluster_uid.map(|uid| (CLUSTER_UID, uid));
        Self::from_pairs(marks.into_iter().chain(uid))
    }

    /// The name of the cluster that the machine was made for, whichever that is.
    pub(crate) fn cluster(&self) -> Option<&str> {
        self.get(CLUSTER)
    }

    /// Absent on a group's machine that was made by a process with no cluster.
    pub(crate) fn cluster_uid(&self) -> Option<&str> {
        self.get(CLUSTER_UID)
    }

    /// The machine's group, if it belongs to this cluster's Cluster Autoscaler.
    pub(crate) fn group_in(&self, cluster: &str) -> Option<&str> {
        let get = |key| self.get(key);
        let ours = get(CLUSTER) == Some(cluster) && get(OWNER) == Some(CLUSTER_AUTOSCALER);
        get(GROUP).filter(|group| ours && !group.is_empty())
    }

    /// The marks of a machine that one of Karpenter's claims owns.
    pub(crate) fn of_claim(cluster: &str, claim: &ClaimMarks) -> Self {
        Self::from_pairs([
            (CLUSTER, cluster),
            (OWNER, KARPENTER),
            (CLUSTER_UID, &claim.cluster_uid),
            (CLASS, &claim.class),
            (CLAIM, &claim.claim_uid),
            (OFFERING, &claim.offering),
            (FINGERPRINT, &claim.fingerprint),
        ])
    }

    /// The machine's claim, if it belongs to the Karpenter of a cluster of this name.
    pub(crate) fn claim_in(&self, cluster: &str) -> Option<ClaimMarks> {
        let get = |key| {
            self.get(key)
                .filter(|value| !value.is_empty())
                .map(str::to_owned)
        };
        if get(CLUSTER)? != cluster || get(OWNER)? != KARPENTER {
            return None;
        }
        Some(ClaimMarks {
            cluster_uid: get(CLUSTER_UID)?,
            claim_uid: get(CLAIM)?,
            // These describe the machine, and losing one does not disown it.
            class: get(CLASS).unwrap_or_default(),
            offering: get(OFFERING).unwrap_or_default(),
            fingerprint: get(FINGERPRINT).unwrap_or_default(),
        })
    }

    /// Whether the machine was surely made for something else, as when a cloud reuses an ID.
    pub(crate) fn is_of_another_than(&self, claim_uid: &str) -> bool {
        match self.get(CLAIM) {
            Some(claim) => !claim.is_empty() && claim != claim_uid,
            None => self.get(GROUP).is_some(),
        }
    }
}

/// What the marks of one of Karpenter's machines say.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClaimMarks {
    pub cluster_uid: String,
    pub class: String,
    pub claim_uid: String,
    /// A digest of the type, zone and capacity type, whose own spellings may not fit in a mark.
    pub offering: String,
    /// A digest of the launch parameters.
    pub fingerprint: String,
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
        assert_eq!(Marks::of_group("demo", None, "web").tags(), STORED);
        let mut with_uid = Marks::of_group("demo", Some("1-2"), "web").tags();
        assert_eq!(with_uid.remove(1), "scalewright-cluster-uid:1-2");
        assert_eq!(with_uid, STORED);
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
