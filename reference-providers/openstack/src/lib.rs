//! A provider of OpenStack servers, for Cluster Autoscaler and for Karpenter.
//!
//! | File | Holds |
//! |---|---|
//! | `settings.rs` | the configuration's two `provider` blocks |
//! | `clouds.rs` | `clouds.yaml`, and the sign-in request that follows from it |
//! | `auth.rs` | the sign-in, its token and its service catalog |
//! | `api.rs` | the calls to Nova, Neutron and Glance |
//! | `model.rs` | their JSON types |
//! | `errors.rs` | [`map_error`], which says what each refusal means |
//! | `catalog.rs` | flavors as instance types |
//! | `order.rs` | the request that makes a server, its ports and its volume |
//! | `machines.rs` | the kit's `Machines` trait |
//!
//! Connecting sends nothing:
//!
//! ```
//! use openstack_provider::{OpenStack, Settings};
//! use scalewright::{Context, Credential, Machines};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let context = Context::new("demo");
//! let error = OpenStack::connect(Settings::default(), &context).await.unwrap_err();
//! assert!(error.message().starts_with("the credential `clouds.yaml` is missing"));
//!
//! let context = context.with_credential("clouds.yaml", Credential::file("clouds.yaml"));
//! assert!(OpenStack::connect(Settings::default(), &context).await.is_ok());
//! # }
//! ```

mod api;
mod auth;
mod catalog;
mod clouds;
mod errors;
mod machines;
mod model;
mod order;
mod settings;

pub use errors::map_error;
pub use machines::OpenStack;
pub use settings::{Parameters, Settings};
