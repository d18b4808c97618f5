//! How a machine learns the provider ID and the address of its Node.

use std::net::IpAddr;

use super::escape::is_plain;
use crate::{Error, ErrorKind, Result, text::excerpt};

/// The provider ID that a new machine is to register with.
///
/// It must come out equal to the [`Machine::id`](crate::Machine::id) that `create` returns, byte
/// for byte. If it does not, Cluster Autoscaler deletes the machine as one that never joined.
///
/// ```
/// use scalewright::{NodeAddress, ProviderId};
///
/// // The caller picks the name, and the name is the id.
/// let by_name = ProviderId::known("acme://zone-a/web-x7k2");
/// // The cloud picks a number, which the machine looks up when it boots.
/// let by_number = ProviderId::from_metadata("acme://", "http://metadata.acme.example/id")
///     .with_node_address(NodeAddress::from_metadata("http://metadata.acme.example/private-ip"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderId {
    /// `None` where a cloud controller manager sets it.
    pub(super) lookup: Option<Lookup>,
    pub(super) address: Option<NodeAddress>,
}

/// The private address by which the control plane and other Nodes are to reach a new machine.
///
/// Without one, the kubelet takes the address of the default route, which may be public.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeAddress(pub(super) Lookup);

/// A prefix, and what the machine reads at boot and puts after it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Lookup {
    pub prefix: String,
    pub url: Option<String>,
    /// The way to a value in the URL's JSON.
    pub field: Vec<String>,
    pub file: Option<String>,
}

impl ProviderId {
    /// An ID that is known before the machine exists. It may hold ASCII letters, digits and
    /// `-_.,:/=+@`.
    pub fn known(id: impl Into<String>) -> Self {
        Self::of(id, Lookup::default())
    }

    /// `prefix`, followed by what the machine reads from `url` at boot, with `curl`.
    ///
    /// The answer must be ASCII letters, digits, `-`, `_` and `.`. The machine asks up to 30
    /// times, and does not join without one.
    pub fn from_metadata(prefix: impl Into<String>, url: impl Into<String>) -> Self {
        Self::of(prefix, Lookup::url(url, ""))
    }

    /// Likewise, for one field of a JSON answer, such as `uuid` or `instance.id`. The machine
    /// needs `python3`, as cloud-init does.
    pub fn from_json_metadata(
        prefix: impl Into<String>,
        url: impl Into<String>,
        field: &str,
    ) -> Self {
        Self::of(prefix, Lookup::url(url, field))
    }

    /// Likewise, for a file on the machine, such as `/var/lib/cloud/data/instance-id`.
    pub fn from_file(prefix: impl Into<String>, path: impl Into<String>) -> Self {
        Self::of(prefix, Lookup::file(path))
    }

    /// The kubelet registers with no ID, and waits for the cloud's controller manager to set it.
    pub fn from_cloud_controller() -> Self {
        Self {
            lookup: None,
            address: None,
        }
    }

    /// Says how the machine learns its private address too.
    #[must_use]
    pub fn with_node_address(mut self, address: NodeAddress) -> Self {
        self.address = Some(address);
        self
    }

    fn of(prefix: impl Into<String>, lookup: Lookup) -> Self {
        let prefix = prefix.into();
        Self {
            lookup: Some(Lookup { prefix, ..lookup }),
            address: None,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let address = self
            .address
            .as_ref()
            .map(|NodeAddress(it)| ("node address", it));
        let lookups = self
            .lookup
            .iter()
            .map(|it| ("provider ID", it))
            .chain(address);
        lookups
            .into_iter()
            .try_for_each(|(what, lookup)| lookup.check(what))
    }
}

impl NodeAddress {
    /// An address that is known before the machine exists.
    pub fn known(address: IpAddr) -> Self {
        Self(Lookup {
            prefix: address.to_string(),
            ..Lookup::default()
        })
    }

    /// What the machine reads from `url` at boot, as for [`ProviderId::from_metadata`].
    pub fn from_metadata(url: impl Into<String>) -> Self {
        Self(Lookup::url(url, ""))
    }

    /// One field of a JSON answer, such as `interfaces.0.address`.
    pub fn from_json_metadata(url: impl Into<String>, field: &str) -> Self {
        Self(Lookup::url(url, field))
    }

    /// What a file on the machine holds.
    pub fn from_file(path: impl Into<String>) -> Self {
        Self(Lookup::file(path))
    }
}

impl Lookup {
    fn url(url: impl Into<String>, field: &str) -> Self {
        Self {
            url: Some(url.into()),
            field: field.split_terminator('.').map(str::to_owned).collect(),
            ..Self::default()
        }
    }

    fn file(path: impl Into<String>) -> Self {
        Self {
            file: Some(path.into()),
            ..Self::default()
        }
    }

    /// The whole value, if the machine need not read any of it.
    pub fn known(&self) -> Option<&str> {
        (self.url.is_none() && self.file.is_none()).then_some(&self.prefix)
    }

    /// A template may pass the value on unquoted, as a kubelet's flag.
    fn check(&self, what: &str) -> Result<()> {
        let problem = match (&self.url, &self.file) {
            _ if !self.prefix.chars().all(is_plain) => format!(
                "the {what} {:?} may hold only ASCII letters, digits and `-_.,:/=+@`",
                excerpt(&self.prefix)
            ),
            (None, None) if self.prefix.is_empty() => format!("the {what} is empty"),
            (Some(url), _) if !url.starts_with("http://") && !url.starts_with("https://") => {
                format!("the {what}'s metadata URL must start with `http://` or `https://`")
            }
            (_, Some(path)) if !path.starts_with('/') => {
                format!("the path of the {what}'s file must start with `/`")
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Invalid, problem))
    }
}
