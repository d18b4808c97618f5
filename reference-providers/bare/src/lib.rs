//! Cluster Autoscaler's 15 calls, written straight on tonic over a pretend cloud.
//!
//! Read the files in this order:
//!
//! | File | Job |
//! |---|---|
//! | `cloud.rs` | the pretend cloud: create, list, delete |
//! | `snapshot.rs` | what the autoscaler is told, and how a list updates it |
//! | `service.rs` | the 15 calls |
//! | `template.rs`, `price.rs` | the Node that a machine would become, and what things cost |
//! | `config.rs`, `quantity.rs` | the configuration file and its checks; skip them, as they hold none of the protocol |
//! | `server.rs`, `main.rs` | TLS, shutdown and flags |
//!
//! An increase shows at once, with no Refresh:
//!
//! ```
//! use bare_provider::Provider;
//! use scalewright_proto::externalgrpc::{cloud_provider_server::CloudProvider, *};
//! use scalewright_proto::tonic::Request;
//!
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! let provider = Provider::from_yaml(include_str!("../config.yaml"))?;
//!
//! let increase = NodeGroupIncreaseSizeRequest { id: "web".into(), delta: 2, ..Default::default() };
//! provider.node_group_increase_size(Request::new(increase)).await?;
//!
//! let web = NodeGroupTargetSizeRequest { id: "web".into(), ..Default::default() };
//! let answer = provider.node_group_target_size(Request::new(web)).await?;
//! assert_eq!(answer.get_ref().target_size, 2);
//! # Ok(())
//! # }
//! ```

mod cloud;
mod config;
mod price;
mod quantity;
mod server;
mod service;
mod snapshot;
mod template;

pub use cloud::{Cloud, Machine};
pub use server::serve;
pub use service::Provider;
