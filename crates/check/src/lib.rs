//! Checks a Cluster Autoscaler `externalgrpc` provider, written in any language, against the
//! rules that the autoscaler relies on. It needs the provider's address and no cluster.
//!
//! In a provider's tests, serve it over a fake cloud and call [`verify`]:
//!
//! ```no_run
//! # async fn test(address: std::net::SocketAddr) -> Result<(), scalewright_check::Error> {
//! scalewright_check::verify(address).await?;
//! # Ok(())
//! # }
//! ```
//!
//! [`Check`] has the settings, and is read-only unless it is given a [`Mutation`]. [`rules`] is
//! the table that every message comes from.
//!
//! [`KarpenterCheck`] and [`verify_karpenter`] do the same for the service that the Karpenter
//! bridge calls, and [`ExpanderCheck`] and [`verify_expander`] for a gRPC expander.

mod autoscaler;
#[cfg(feature = "doctor")]
mod doctor;
mod error;
mod expander;
mod findings;
mod karpenter;
mod mutation;
mod release;
mod report;
mod rpc;
pub mod rules;

pub use autoscaler::{Check, verify};
#[cfg(feature = "doctor")]
pub use doctor::Doctor;
pub use error::Error;
pub use expander::{ExpanderCheck, verify_expander};
pub use karpenter::{KarpenterCheck, verify_karpenter};
pub use mutation::{Interrupt, Mutation};
pub use release::{Release, Releases};
pub use report::{Evidence, Limit, Outcome, Report, Status, Verdict};
pub use scalewright_client::{CloudConfig, InputError, Parameters, Target};

type Labels = std::collections::BTreeMap<String, String>;
