//! The provider as the autoscaler and an operator meet it.

mod configuration;
mod contract;
mod descriptions;
mod prices;
mod program;
mod refresh;
mod scaling;
mod support;
