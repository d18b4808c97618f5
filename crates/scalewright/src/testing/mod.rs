//! Tools for testing a provider with no cluster and no network.
//!
//! [`Autoscaler`] makes Cluster Autoscaler's calls by hand, and [`Autoscaler::check_behaviour`] is a
//! whole suite in one call. Everything runs on tokio's clock, so a test with paused time never
//! sleeps.

mod autoscaler;
mod behaviour;
mod instance;

use serde::de::DeserializeOwned;

pub use self::{
    autoscaler::Autoscaler,
    behaviour::{Launches, Violation},
    instance::{Instance, InstanceState},
};
use crate::{Result, config};

/// Parses the text of a configuration file with a provider's two blocks, and returns the
/// top-level one. It connects to nothing, so it is safe on a file that names a real cloud.
///
/// # Errors
///
/// Fails on any mistake that can be seen without the cloud's catalogue.
pub fn parse_config<Settings: DeserializeOwned, Parameters: DeserializeOwned>(
    text: &str,
) -> Result<Settings> {
    Ok(config::parse::<Settings, Parameters>("config.yaml".as_ref(), text.as_bytes())?.1)
}
