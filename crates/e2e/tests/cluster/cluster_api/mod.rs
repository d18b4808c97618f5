//! The Cluster API provider on a real API server, under the role that it ships.
//!
//! The tests in `live` run under Cluster API's own controllers, and check what becomes of a write.
//! The others check what the provider reads and refuses. Their objects are fixtures, which can be
//! in any state and under any API group.

mod crds;
mod discovery;
mod fixtures;
mod instances;
pub mod live;
mod namespace;
mod provider;
mod scaling;
mod templates;
