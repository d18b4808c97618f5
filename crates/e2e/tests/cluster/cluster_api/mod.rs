//! The Cluster API provider on a real API server, under the role that it ships.
//!
//! `SCALEWRIGHT_CAPI_CRDS` may name a folder of Cluster API's own CRDs, to use instead of the
//! minimal ones here.

mod controller;
pub mod crds;
mod discovery;
mod instances;
pub mod namespace;
mod provider;
mod real_autoscaler;
mod scaling;
mod server;
mod templates;
