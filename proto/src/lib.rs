//! Rust types, clients and servers for the protocols that a provider speaks.
//!
//! One definition of Cluster Autoscaler's `externalgrpc` serves every release from 1.25 to 1.37. Where a value has an old and a new
//! field, write both, and read the new one first:
//!
//! ```
//! use prost::Message;
//! use scalewright_proto::{externalgrpc::NodeGroupTemplateNodeInfoResponse, kubernetes::Node};
//!
//! let node = Node { metadata: Some(Default::default()), ..Default::default() };
//! let answer = NodeGroupTemplateNodeInfoResponse {
//!     node_bytes: node.encode_to_vec(),
//!     node_info: Some(node),
//!     ..Default::default()
//! };
//! // The same two bytes, once as field 1 and once as field 2.
//! assert_eq!(answer.encode_to_vec(), [0x0a, 2, 0x0a, 0, 0x12, 2, 0x0a, 0]);
//! ```
//!
//! Messages gain fields when upstream's do, so end each struct literal with `..Default::default()`.
//! Take [`prost`] and [`tonic`] from here, and their versions will always match these types'.

pub use generated::clusterautoscaler::cloudprovider::v1::externalgrpc;
pub use generated::grpcplugin as expander;
pub use generated::scalewright::{karpenter::v1 as karpenter, kubernetes};
pub use {prost, prost_types, tonic};

/// The encoded `FileDescriptorSet` of `externalgrpc` and its imports, for gRPC reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] =
    include_bytes!(concat!(env!("OUT_DIR"), "/externalgrpc.bin"));

impl std::fmt::Display for karpenter::Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}: {}", self.kind(), self.message)
    }
}

impl std::error::Error for karpenter::Error {}

impl std::fmt::Debug for karpenter::Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Credentials")
            .field("keys", &self.data.keys())
            .finish_non_exhaustive()
    }
}

/// Pods hold their environment's values, so only their number shows.
impl std::fmt::Debug for expander::ExpansionOption {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ExpansionOption")
            .field("node_group_id", &self.node_group_id)
            .field("node_count", &self.node_count)
            .field("pods", &self.pod.len().max(self.pod_bytes.len()))
            .finish_non_exhaustive()
    }
}

// Generated code refers to other packages by relative path, so the modules mirror the packages.
#[allow(missing_docs)]
mod generated {
    pub mod clusterautoscaler {
        pub mod cloudprovider {
            pub mod v1 {
                /// The `CloudProvider` service and its messages.
                pub mod externalgrpc {
                    tonic::include_proto!("clusterautoscaler.cloudprovider.v1.externalgrpc");
                }
            }
        }
    }
    /// The `Expander` service and its messages.
    pub mod grpcplugin {
        tonic::include_proto!("grpcplugin");

        /// The encoded `FileDescriptorSet` of this protocol, for gRPC reflection.
        pub const FILE_DESCRIPTOR_SET: &[u8] =
            include_bytes!(concat!(env!("OUT_DIR"), "/expander.bin"));
    }
    pub mod scalewright {
        pub mod karpenter {
            /// The `Provider` service that the Karpenter bridge calls, and its messages.
            pub mod v1 {
                tonic::include_proto!("scalewright.karpenter.v1");

                /// The encoded `FileDescriptorSet` of this protocol, for gRPC reflection.
                pub const FILE_DESCRIPTOR_SET: &[u8] =
                    include_bytes!(concat!(env!("OUT_DIR"), "/karpenter.bin"));
            }
        }
        /// The parts of Kubernetes' Node and Pod that travel inside the protocol.
        pub mod kubernetes {
            tonic::include_proto!("scalewright.kubernetes");
        }
    }
}
