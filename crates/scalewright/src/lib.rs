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

// Each module imports only from those above it. The blank lines keep rustfmt from sorting them.
mod text;

mod error;

mod yaml;

mod model;

mod metrics;

mod config;

mod cluster;

mod join;

mod cloud;

#[cfg(feature = "http")]
pub mod http;

mod autoscaler;

mod karpenter;

mod server;

mod program;

pub mod expander;

pub mod testing;

#[cfg(test)]
mod fuzz;

pub use cloud::{
    context::Context,
    leftovers::Leftover,
    machines::{Constraints, Launch, Machines, NoParameters},
    node_groups::{Change, Member, NodeGroup, NodeGroups},
    parts::{Part, read_parts},
    warnings::Warnings,
};
#[doc(hidden)]
pub use config::configuration_table;
pub use error::{Error, ErrorKind, Result, Scope};
pub use join::{NodeAddress, ProviderId};
#[doc(hidden)]
pub use metrics::metrics_table;
pub use model::{
    credentials::{Credential, Secret},
    duration,
    group_options::GroupOptions,
    image::Image,
    instance_type::{CapacityType, InstanceType, Offering},
    labels::{Taint, TaintEffect, is_label_value},
    machine::{Machine, State},
    marks::Marks,
    pacing::Pacing,
    quantity::Quantity,
    resources::Resources,
};
pub use program::Provider;
/// The wire types that [`testing`] hands out.
pub use scalewright_proto as proto;
pub use server::Security;
