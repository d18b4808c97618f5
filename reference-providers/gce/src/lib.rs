//! A Compute Engine provider, for Cluster Autoscaler and for Karpenter. It has not been run against
//! the live cloud.
//!
//! | File | Holds |
//! |---|---|
//! | `settings.rs` | the configuration's `provider` blocks |
//! | `auth.rs` | where tokens come from |
//! | `api.rs`, `model.rs` | the HTTP calls, and their JSON |
//! | `errors.rs` | what each of the cloud's errors means |
//! | `catalog.rs` | the Node that a machine type and a template make |
//! | `node_groups.rs` | [`ManagedGroups`]: the `NodeGroups` trait, over managed instance groups |
//! | `ownership.rs`, `node_groups/` | which cluster a discovered group belongs to |
//! | `machines.rs` | [`Instances`]: the `Machines` trait, over single instances |
//!
//! Connecting checks the settings, and calls nothing:
//!
//! ```
//! use gce_provider::ManagedGroups;
//! use scalewright::{Context, NodeGroups};
//! use serde_json::json;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let settings = json!({"project": "demo", "zones": ["us-central1-a"]});
//! let no_credentials = Context::new("demo");
//! let refusal = ManagedGroups::connect(serde_json::from_value(settings)?, &no_credentials).await;
//!
//! // With no token, it does not go looking for other credentials.
//! assert!(refusal.is_err_and(|error| error.message().contains("`token` is missing")));
//! # Ok(())
//! # }
//! ```

mod api;
mod auth;
mod catalog;
mod errors;
mod instances;
mod managed_groups;
mod model;
mod settings;

pub use errors::map_error;
pub use instances::Instances;
pub use managed_groups::ManagedGroups;
pub use settings::{Auth, Discovery, Parameters, Settings};
