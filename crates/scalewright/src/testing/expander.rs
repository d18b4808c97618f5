//! A stand-in for Cluster Autoscaler's side of the expander protocol.

use std::{collections::BTreeMap, fmt, path::Path};

use prost::{Message, bytes::Bytes};
use scalewright_proto::{
    expander::{BestOptionsRequest, ExpansionOption},
    kubernetes as k8s,
};

use crate::{
    Error, ErrorKind, Result,
    expander::{self, Answer, Expander},
    model::labels::INSTANCE_TYPE_LABEL,
};

/// Calls an [`Expander`] inside a test, with no socket and no runtime. Requests meet the same
/// limits and get the same answer as in the server.
#[derive(Debug)]
pub struct ExpanderCaller<E>(E);

impl<E: Expander> ExpanderCaller<E> {
    /// Makes the policy from the text of a configuration file.
    ///
    /// # Errors
    ///
    /// Fails as `--validate` would.
    pub fn new(config: &str) -> Result<Self> {
        expander::load(Path::new("config.yaml"), config.as_bytes()).map(Self)
    }

    /// Offers these options.
    ///
    /// # Errors
    ///
    /// Fails with the policy's error.
    pub fn ask(&self, offers: &[Offer]) -> Result<Answer> {
        self.send(&Offer::request(offers))
    }

    /// Sends any request, such as a recorded or a damaged one.
    ///
    /// # Errors
    ///
    /// Fails with the policy's error, or when the request has too many parts.
    pub fn send(&self, request: &BestOptionsRequest) -> Result<Answer> {
        let checked = expander::LIMITS.check(&request.encode_to_vec());
        checked.map_err(|status| Error::new(ErrorKind::Invalid, status.message()))?;
        expander::answer(&self.0, request.clone())
    }
}

/// One option to offer, with its template and pods.
///
/// ```
/// use scalewright::testing::Offer;
///
/// let offer = Offer::new("web", 2)
///     .instance_type("small")
///     .pods(3, &[("cpu", "1"), ("memory", "1Gi")]);
/// assert_eq!(Offer::request(&[offer]).options[0].pod_bytes.len(), 3);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Offer {
    option: ExpansionOption,
    template: k8s::Node,
}

impl Offer {
    /// So many new nodes in a group, with an empty template and no pods.
    pub fn new(group: impl Into<String>, node_count: u16) -> Self {
        Self {
            option: ExpansionOption {
                node_group_id: group.into(),
                node_count: node_count.into(),
                ..Default::default()
            },
            template: k8s::Node::default(),
        }
    }

    /// Sets a label of the template.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let metadata = self.template.metadata.get_or_insert_default();
        metadata.labels.insert(key.into(), value.into());
        self
    }

    /// Sets the template's instance type label.
    pub fn instance_type(self, name: impl Into<String>) -> Self {
        self.label(INSTANCE_TYPE_LABEL, name)
    }

    /// Sets both the capacity and the allocatable resources of the template.
    pub fn resources(mut self, amounts: &[(&str, &str)]) -> Self {
        let status = self.template.status.get_or_insert_default();
        status.capacity = quantities(amounts);
        status.allocatable = quantities(amounts);
        self
    }

    /// Adds pods that each request these amounts.
    pub fn pods(mut self, count: usize, requests: &[(&str, &str)]) -> Self {
        let container = k8s::Container {
            resources: Some(k8s::ResourceRequirements {
                requests: quantities(requests),
                ..Default::default()
            }),
            ..Default::default()
        };
        for _ in 0..count {
            let name = format!("pod-{}", self.option.pod_bytes.len());
            self = self.pod(&k8s::Pod {
                metadata: Some(k8s::ObjectMeta {
                    uid: name.clone(),
                    name,
                    namespace: "default".to_owned(),
                    ..Default::default()
                }),
                spec: Some(k8s::PodSpec {
                    containers: vec![container.clone()],
                    ..Default::default()
                }),
            });
        }
        self
    }

    /// Adds any pod.
    pub fn pod(mut self, pod: &k8s::Pod) -> Self {
        self.option.pod_bytes.push(pod.encode_to_vec().into());
        self
    }

    /// The request that Cluster Autoscaler from 1.35 would send with these options.
    pub fn request(offers: &[Self]) -> BestOptionsRequest {
        let template = |offer: &Self| {
            let node = Bytes::from(offer.template.encode_to_vec());
            (offer.option.node_group_id.clone(), node)
        };
        BestOptionsRequest {
            options: offers.iter().map(|offer| offer.option.clone()).collect(),
            node_bytes_map: offers.iter().map(template).collect(),
            ..Default::default()
        }
    }
}

impl fmt::Debug for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Offer").field(&self.option).finish()
    }
}

fn quantities(amounts: &[(&str, &str)]) -> BTreeMap<String, k8s::Quantity> {
    let quantity = |(name, amount): &(&str, &str)| {
        let string = (*amount).to_owned();
        ((*name).to_owned(), k8s::Quantity { string })
    };
    amounts.iter().map(quantity).collect()
}
