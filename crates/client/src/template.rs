//! A node group's template, in either generation of the wire format.

use prost::Message;
use scalewright_proto::externalgrpc::NodeGroupTemplateNodeInfoResponse;
use scalewright_proto::kubernetes::{Node, Quantity};

use crate::quantity;

/// An answer to NodeGroupTemplateNodeInfo. Its fields stay encoded, so that a bad Node can be told
/// from a bad message.
#[derive(Clone, PartialEq, Message)]
pub struct RawTemplate {
    /// `nodeInfo`
    #[prost(bytes = "vec", optional, tag = "1")]
    pub old: Option<Vec<u8>>,
    /// `nodeBytes`
    #[prost(bytes = "vec", tag = "2")]
    pub new: Vec<u8>,
}

impl RawTemplate {
    /// The Node in the newest field that is filled, or words for what the answer holds instead.
    pub fn node(&self) -> Result<Node, String> {
        match (self.new.as_slice(), &self.old) {
            ([], None) => Err("neither nodeInfo nor nodeBytes".to_owned()),
            ([], Some(old)) => decode(old),
            (new, _) => decode(new),
        }
    }
}

impl From<NodeGroupTemplateNodeInfoResponse> for RawTemplate {
    fn from(answer: NodeGroupTemplateNodeInfoResponse) -> Self {
        Self {
            old: answer.node_info.as_ref().map(Node::encode_to_vec),
            new: answer.node_bytes,
        }
    }
}

/// The Node in one field, or words for what the field holds instead.
pub fn decode(bytes: &[u8]) -> Result<Node, String> {
    if bytes.starts_with(b"k8s\0") {
        return Err("a Node inside the API server's `k8s` envelope".to_owned());
    }
    if bytes.starts_with(b"{") {
        return Err("a Node in JSON".to_owned());
    }
    let node =
        Node::decode(bytes).map_err(|error| format!("bytes that are not a Node ({error})"))?;
    let amounts = node
        .status
        .iter()
        .flat_map(|status| status.capacity.iter().chain(&status.allocatable));
    for (name, Quantity { string }) in amounts {
        if quantity::parse(string).is_none() {
            return Err(format!("{name} of {string:?}, which is not a quantity"));
        }
    }
    Ok(node)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_memory(amount: &str) -> Node {
        let mut node = Node::default();
        let capacity = &mut node.status.get_or_insert_default().capacity;
        capacity.entry("memory".into()).or_default().string = amount.into();
        node
    }

    fn read(node_info: Option<Node>, node_bytes: Vec<u8>) -> Result<Node, String> {
        RawTemplate::from(NodeGroupTemplateNodeInfoResponse {
            node_info,
            node_bytes,
        })
        .node()
    }

    #[test]
    fn the_new_field_wins_and_the_old_one_is_the_fallback() {
        let (old, new) = (with_memory("1Gi"), with_memory("2Gi"));
        assert_eq!(read(Some(old.clone()), new.encode_to_vec()), Ok(new));
        assert_eq!(read(Some(old.clone()), Vec::new()), Ok(old));
    }

    #[test]
    fn what_is_not_a_node_is_named() {
        for (outcome, expected) in [
            (read(None, Vec::new()), "neither nodeInfo nor nodeBytes"),
            (read(None, b"{}".into()), "in JSON"),
            (read(None, b"k8s\0".into()), "envelope"),
            (read(Some(with_memory("4GB")), Vec::new()), "not a quantity"),
        ] {
            let problem = outcome.unwrap_err();
            assert!(problem.contains(expected), "{problem}");
        }
    }
}
