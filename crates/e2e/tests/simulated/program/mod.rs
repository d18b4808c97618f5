//! The provider's real program, against a simulated cloud.

mod floods;
mod life;
mod metrics;
mod services;
mod strays;
mod support;
mod tls;
mod upkeep;
