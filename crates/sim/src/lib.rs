//! Simulated DigitalOcean and Compute Engine APIs, for testing autoscaling providers.
//!
//! A [`Simulator`] serves one cloud's HTTP API, and a control API under `/_sim/` that does all that
//! the Rust handle does. Both simulators follow the vendors' published documents; neither has been
//! compared with the live cloud.
//!
//! ```
//! use scalewright_sim::{Cloud, Plant, Setting, Simulator};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let sim = Simulator::start(Cloud::DigitalOcean).await?;
//! sim.plant(Plant::new(3).tag("another-cluster"))?;
//! sim.set(Setting::new("lost-reply").route("create").times(1))?;
//!
//! // Point a provider at `sim.api_url()` with `sim.token()`, then judge what it did.
//! assert_eq!(sim.inventory().created, 0);
//! assert!(sim.inventory().deleted.is_empty());
//! # Ok(())
//! # }
//! ```
//!
//! All time is Tokio's, so a test may pause the clock. Start the simulator on the test's own runtime.

mod action;
mod clock;
mod cloud;
mod control;
mod digitalocean;
mod faults;
mod gce;
mod http;
mod inventory;
mod server;
mod simulator;
mod switch;
mod world;

pub use action::{Group, Plant};
pub use cloud::Cloud;
pub use inventory::{Actor, Counters, Inventory, Machine, State, Write};
pub use simulator::{Entrance, Simulator};
pub use switch::{Effect, Setting, Switch};

/// Why a simulator refused a switch or an action. Nothing has changed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
