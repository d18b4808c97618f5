//! How a machine learns the provider ID of its Node.

use super::escape::is_plain;
use crate::{Error, ErrorKind, Result, text::excerpt};

/// The provider ID that a new machine is to register with.
///
/// It must come out equal to the [`Machine::id`](crate::Machine::id) that `create` returns, byte
/// for byte. If it does not, Cluster Autoscaler deletes the machine as one that never joined.
///
/// ```
/// use scalewright::ProviderId;
///
/// // The caller picks the name, and the name is the id.
/// let by_name = ProviderId::known("acme://zone-a/web-x7k2");
/// // The cloud picks a number, which the machine looks up when it boots.
/// let by_number = ProviderId::from_metadata("acme://", "http://metadata.acme.example/id");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderId {
    /// The whole ID, when there is no URL.
    pub(super) prefix: String,
    pub(super) url: Option<String>,
}

impl ProviderId {
    /// An ID that is known before the machine exists. It may hold ASCII letters, digits and
    /// `-_.,:/=+@`.
    pub fn known(id: impl Into<String>) -> Self {
        Self {
            prefix: id.into(),
            url: None,
        }
    }

    /// `prefix`, followed by what the machine reads from `url` at boot, with `curl`.
    ///
    /// The answer must be ASCII letters, digits, `-`, `_` and `.`. The machine asks up to 30
    /// times, and does not join without one.
    pub fn from_metadata(prefix: impl Into<String>, url: impl Into<String>) -> Self {
        Self {
            prefix: prefix.into(),
            url: Some(url.into()),
        }
    }

    /// kubeadm writes the ID unquoted into a file that systemd splits into the kubelet's flags.
    pub(super) fn check(&self) -> Result<()> {
        let problem = match &self.url {
            _ if !self.prefix.chars().all(is_plain) => format!(
                "the provider ID {:?} may hold only ASCII letters, digits and `-_.,:/=+@`",
                excerpt(&self.prefix)
            ),
            None if self.prefix.is_empty() => "the provider ID is empty".to_owned(),
            Some(url) if !url.starts_with("http://") && !url.starts_with("https://") => {
                "the provider ID's metadata URL must start with `http://` or `https://`".to_owned()
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Invalid, problem))
    }
}
