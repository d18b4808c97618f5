//! A Cluster Autoscaler and Karpenter provider for a cloud that exists only in memory.
//!
//! `settings.rs` has the configuration's `provider` block, and `machines.rs` the cloud.
//!
//! ```
//! use in_memory_provider::{InMemory, SAMPLE_CONFIG};
//! use scalewright::testing::Autoscaler;
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let autoscaler = Autoscaler::<InMemory>::machines(SAMPLE_CONFIG).await?;
//!
//! autoscaler.increase("web", 2).await?;
//! let instances = autoscaler.settle("web").await?;
//! assert_eq!(instances[0].to_string(), "in-memory://1 running");
//!
//! autoscaler.delete("web", &instances).await?;
//! assert_eq!(autoscaler.target("web").await?, 0);
//! # Ok(())
//! # }
//! ```

mod machines;
mod settings;

pub use machines::InMemory;
pub use settings::Settings;

/// The text of `config.yaml`, for tests and examples.
pub const SAMPLE_CONFIG: &str = include_str!("../config.yaml");

/// The text of `config.karpenter.yaml`.
pub const KARPENTER_CONFIG: &str = include_str!("../config.karpenter.yaml");
