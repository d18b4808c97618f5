//! The Cluster API provider on a real API server, under the role that it ships.
//!
//! `SCALEWRIGHT_CAPI_CRDS` may name a folder of Cluster API's own CRDs, to use instead of the
//! minimal ones here.

mod controller;
mod discovery;
mod instances;
mod plane;
mod provider;
mod scaling;
mod templates;
mod whole;
mod world;
