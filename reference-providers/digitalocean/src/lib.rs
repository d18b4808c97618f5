//! A provider of DigitalOcean droplets, for Cluster Autoscaler and for Karpenter.
//!
//! | File | Holds |
//! |---|---|
//! | `settings.rs` | the configuration's two `provider` blocks |
//! | `api.rs` | the cloud's HTTP calls |
//! | `model.rs` | their JSON types |
//! | `errors.rs` | [`map_error`], which says what each refusal means |
//! | `catalog.rs` | sizes as instance types |
//! | `constraints.rs` | the sizes and regions that an image and a network allow |
//! | `boots.rs` | the watch for creates that fail after they were accepted |
//! | `leftovers.rs` | the tags that a claim's droplet leaves behind |
//! | `machines.rs` | the kit's `Machines` trait |
//!
//! Connecting checks the settings, and sends nothing:
//!
//! ```
//! use digitalocean_provider::{DigitalOcean, Settings};
//! use scalewright::{Context, Credential, Machines};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let settings = || Settings { api_url: "http://127.0.0.1:8091".into(), ..Settings::default() };
//! let context = Context::new("demo");
//! let error = DigitalOcean::connect(settings(), &context).await.unwrap_err();
//! assert!(error.message().starts_with("the credential `token` is missing"));
//!
//! let context = context.with_credential("token", Credential::file("sim-token.txt"));
//! assert!(DigitalOcean::connect(settings(), &context).await.is_ok());
//! # }
//! ```

mod api;
mod boots;
mod catalog;
mod constraints;
mod errors;
mod leftovers;
mod machines;
mod model;
mod settings;

pub use errors::map_error;
pub use machines::DigitalOcean;
pub use settings::{Parameters, Settings};
