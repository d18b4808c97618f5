//! Tools for testing a provider with no cluster and no network.
//!
//! [`Autoscaler`] makes Cluster Autoscaler's calls by hand, and [`Autoscaler::check_behaviour`] is a
//! whole suite in one call, which [`check_account`] runs on a real account.
//! [`Karpenter`] makes the bridge's calls. Everything runs on tokio's
//! clock, so a test with paused time never sleeps.

mod account;
mod autoscaler;
mod behaviour;
mod cluster;
mod expander;
mod instance;
mod karpenter;
mod process;

use serde::de::DeserializeOwned;

#[doc(hidden)]
pub use self::cluster::Cluster;
pub use self::{
    account::check_account,
    autoscaler::Autoscaler,
    behaviour::{Launches, Violation},
    expander::{ExpanderCaller, Offer},
    instance::{Instance, InstanceState},
    karpenter::{Karpenter, claim},
};
use crate::{Result, config};

/// Parses the text of a configuration file with a provider's two blocks, and returns the
/// top-level one. It connects to nothing, so it is safe on a file that names a real cloud.
///
/// # Errors
///
/// Fails on any mistake that can be seen without the cloud's catalog, except for a group ID
/// that would not fit in a machine's marks.
pub fn parse_config<Settings: DeserializeOwned, Parameters: DeserializeOwned>(
    text: &str,
) -> Result<Settings> {
    Ok(config::parse_managed::<Settings, Parameters>("config.yaml".as_ref(), text.as_bytes())?.1)
}
