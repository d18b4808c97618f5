//! A Compute Engine provider, for Cluster Autoscaler and for Karpenter. It has not been run against
//! the live cloud.
//!
//! It is two providers in one program. Neither folder uses the other, so read or keep either alone.
//!
//! | Path | Holds |
//! |---|---|
//! | `instances/` | `Instances`: the `Machines` trait, over single instances |
//! | `managed_groups/` | `ManagedGroups`: the `NodeGroups` trait, over managed instance groups |
//! | `settings.rs` | the configuration's top-level `provider` block |
//! | `auth.rs` | where tokens come from |
//! | `api.rs`, `model.rs` | the client that both use, and its JSON |
//! | `errors.rs` | what each of the cloud's errors means |
//! | `catalog.rs` | machine types as instance types |
//! | `disks.rs` | which disks a template may have |

mod api;
mod auth;
mod catalog;
mod disks;
mod errors;
mod instances;
mod managed_groups;
mod model;
mod settings;

pub use errors::map_error;
pub use instances::{Instances, Parameters};
pub use managed_groups::ManagedGroups;
pub use settings::{Auth, Discovery, Settings};
