//! The provider's real program, against a simulated cloud.

mod lifecycle;
mod limits;
mod metrics;
mod routine_changes;
mod services;
mod strays;
mod tls;
