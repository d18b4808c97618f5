//! Tools for testing a provider with no cluster and no network.
//!
//! [`Autoscaler`] makes Cluster Autoscaler's calls by hand, and [`Autoscaler::check_behaviour`] is a
//! whole suite in one call. Everything runs on tokio's clock, so a test with paused time never
//! sleeps.

mod autoscaler;
mod behaviour;
mod instance;

pub use self::{
    autoscaler::Autoscaler,
    behaviour::{Launches, Violation},
    instance::{Instance, InstanceState},
};
