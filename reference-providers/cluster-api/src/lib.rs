//! A Cluster Autoscaler provider for Cluster API.
//!
//! | File | Holds |
//! |---|---|
//! | `settings.rs`, `scope.rs` | the configuration's `provider` block, and its discovery specs |
//! | `home.rs` | which Cluster is ours |
//! | `keys.rs` | the names of annotations and labels |
//! | `api.rs`, `errors.rs` | the calls to the API server, and what each failure means |
//! | `watches.rs` | the stores that lists are answered from |
//! | `model.rs` | a group's objects, tied together by their owners |
//! | `pool.rs` | when a MachinePool can be trusted to remove the chosen Machine |
//! | `group.rs` | what the kit is told about a group |
//! | `members.rs` | the instance that each Machine is |
//! | `options.rs` | bounds and per-group options |
//! | `infrastructure.rs`, `template.rs` | the Node that a new Machine would make |
//! | `scale.rs` | what a change may do, and its steps |
//! | `node_groups.rs`, `node_groups/` | [`ClusterApi`]: the `NodeGroups` trait |
//!
//! Connecting checks the settings, and calls nothing:
//!
//! ```
//! use cluster_api_provider::ClusterApi;
//! use scalewright::{Context, NodeGroups};
//! use serde_json::json;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let settings = serde_json::from_value(json!({"management": {}}))?;
//! let refusal = ClusterApi::connect(settings, &Context::new("demo")).await;
//!
//! // With no kubeconfig, it does not go looking for one.
//! assert!(refusal.is_err_and(|error| error.message().contains("either `kubeconfig` or")));
//! # Ok(())
//! # }
//! ```

mod api;
mod errors;
mod group;
mod home;
mod infrastructure;
mod keys;
mod members;
mod model;
mod node_groups;
mod options;
mod pool;
mod scale;
mod scope;
mod settings;
mod template;
mod watches;

pub use node_groups::ClusterApi;
pub use scope::Spec;
pub use settings::{Connection, Settings};
