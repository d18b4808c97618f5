//! One way to scale up.

use std::fmt;

use prost::bytes::Bytes;

use super::{Pod, Stance, Template, Verdict};
use crate::{Error, ErrorKind, Result};

/// One of the autoscaler's options: so many new nodes in one group, for these pods.
///
/// The pods and the template stay slices of the request until they are asked for.
#[derive(Clone)]
pub struct Candidate {
    pub(super) group: String,
    pub(super) node_count: u32,
    pub(super) pods: Vec<Bytes>,
    pub(super) template: Option<Bytes>,
}

impl Candidate {
    /// The ID of the group that would grow.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// How many nodes the group would gain.
    pub fn node_count(&self) -> u32 {
        self.node_count
    }

    /// How many pending pods those nodes would hold. Options may differ in this. It decodes nothing.
    pub fn pod_count(&self) -> usize {
        self.pods.len()
    }

    /// Those pods, each decoded when the iterator reaches it. One that cannot be decoded is an
    /// error, and the rest follow.
    pub fn pods(&self) -> impl ExactSizeIterator<Item = Result<Pod>> {
        self.pods.iter().map(Pod::decode)
    }

    /// The Node that the group would gain, decoded at each call.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if the request has none, and [`ErrorKind::Invalid`] if it cannot
    /// be decoded.
    pub fn template(&self) -> Result<Template> {
        let missing = || Error::new(ErrorKind::NotFound, "the option has no template");
        Template::decode(self.template.as_ref().ok_or_else(missing)?)
    }

    /// Puts this option ahead of all that are not preferred.
    pub fn prefer(&self, reason: &'static str) -> Verdict {
        self.verdict(Stance::Prefer, reason)
    }

    /// Leaves this option in, unless another is preferred.
    pub fn no_preference(&self, reason: &'static str) -> Verdict {
        self.verdict(Stance::NoPreference, reason)
    }

    /// Takes this option out, even if the pods then stay pending.
    pub fn veto(&self, reason: &'static str) -> Verdict {
        self.verdict(Stance::Veto, reason)
    }

    fn verdict(&self, stance: Stance, reason: &'static str) -> Verdict {
        Verdict {
            group: self.group.clone(),
            stance,
            reason,
            detail: String::new(),
        }
    }
}

impl fmt::Debug for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Candidate")
            .field("group", &self.group)
            .field("node_count", &self.node_count)
            .field("pod_count", &self.pod_count())
            .finish_non_exhaustive()
    }
}
