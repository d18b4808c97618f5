//! Tools for testing a provider with no cluster and no network.
//!
//! [`Autoscaler`] makes Cluster Autoscaler's calls by hand. Everything runs on tokio's clock, so
//! a test with paused time never sleeps.

mod autoscaler;
mod instance;

pub use self::{
    autoscaler::Autoscaler,
    instance::{Instance, InstanceState},
};
