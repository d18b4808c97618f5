//! The kit for writing a Kubernetes node-autoscaling provider.
//!
//! Implement [`Machines`] for a cloud that sells single machines, or [`NodeGroups`] for one that
//! keeps groups at a size by itself. [`Provider`] turns either into a program that serves Cluster
//! Autoscaler, and the first serves Karpenter too. [`testing`] calls it as they would.
//!
//! ```no_run
//! # fn main_of<MyCloud: scalewright::Machines>() -> std::process::ExitCode {
//! scalewright::Provider::machines::<MyCloud>().run()
//! # }
//! ```
//!
//! | You supply | The kit does |
//! |---|---|
//! | list, get, create, delete | groups, target sizes, retries, lost replies, stale lists |
//! | [`InstanceType`]s | templates for scale from zero, prices, GPU labels |
//! | an [`ErrorKind`] for each failure | gRPC statuses, stock-out reports, backoff |
//! | nothing | one writer, the cluster's identity, no delete under running pods |
//! | a settings type | the configuration file, reloading, flags, TLS, health, logs, shutdown |

// Nothing that a caller or a cloud sends may stop a provider.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used))]

mod account;
mod autoscaler;
mod claims;
mod cluster;
mod config;
mod context;
mod credentials;
mod dead_nodes;
pub mod duration;
mod error;
pub mod expander;
#[cfg(test)]
mod fuzz;
mod group_options;
mod groups;
#[cfg(feature = "http")]
pub mod http;
mod image;
mod instance_type;
mod inventory;
mod join;
mod karpenter;
mod labels;
mod logging;
mod machine;
mod machines;
mod marks;
mod metrics;
mod node_groups;
mod pacing;
mod program;
mod quantity;
mod recent;
mod redaction;
mod resources;
mod shape;
pub mod testing;
mod version;
mod wire;

#[doc(hidden)]
pub use config::configuration_table;
pub use context::Context;
pub use credentials::{Credential, Secret};
pub use error::{Error, ErrorKind, Result};
pub use group_options::GroupOptions;
pub use image::Image;
pub use instance_type::{CapacityType, InstanceType, Offering};
pub use join::ProviderId;
pub use labels::{Taint, TaintEffect};
pub use machine::{Machine, State};
pub use machines::{Launch, Machines, NoParameters};
pub use marks::Marks;
#[doc(hidden)]
pub use metrics::metrics_table;
pub use node_groups::{Change, Member, NodeGroup, NodeGroups};
pub use pacing::Pacing;
pub use program::{Provider, Security};
pub use quantity::Quantity;
pub use resources::Resources;
/// The wire types that [`testing`] hands out.
pub use scalewright_proto as proto;
