//! A Cluster Autoscaler expander that chooses the cheapest option, with priorities and vetoes.
//!
//! `settings.rs` has the configuration file, `patterns.rs` its names for groups, and `policy.rs`
//! the choice.
//!
//! ```
//! use expander_provider::Cheapest;
//! use scalewright::testing::{ExpanderCaller, Offer};
//!
//! let caller = ExpanderCaller::<Cheapest>::new("prices: {groups: {small: 0.04, large: 0.14}}")?;
//! let offer = |group, nodes| Offer::new(group, nodes).pods(4, &[("cpu", "1500m")]);
//!
//! let answer = caller.ask(&[offer("small", 4), offer("large", 1)])?;
//! assert_eq!(answer.groups, ["large"]);
//! # Ok::<(), scalewright::Error>(())
//! ```

mod patterns;
mod policy;
mod settings;

pub use policy::Cheapest;
pub use settings::Settings;

/// The text of `config.yaml`, for tests and examples.
pub const SAMPLE_CONFIG: &str = include_str!("../config.yaml");
