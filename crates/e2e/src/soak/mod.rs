//! The parts of the soak that do no I/O, so that the default tests can check them.
//!
//! `plan` and `fault_schedule` turn a seed into steps, which the program in `src/bin/soak` follows.
//! It takes notes in a [`Record`], which `judge` compares with the simulator's inventory.

pub mod fault_schedule;
mod judge;
pub mod plan;

use std::fmt;

use scalewright_sim::Cloud;

pub use self::judge::{Finding, Harm, Owner, Record, mark};

/// A provider, and how it makes Cluster Autoscaler's groups. Claims always get single machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Droplets
    Digitalocean,
    /// Compute Engine's single instances
    GceInstances,
    /// Compute Engine's managed groups
    GceGroups,
}

impl Mode {
    /// Every mode.
    pub const ALL: [Self; 3] = [Self::Digitalocean, Self::GceInstances, Self::GceGroups];

    pub fn cloud(self) -> Cloud {
        match self {
            Self::Digitalocean => Cloud::DigitalOcean,
            Self::GceInstances | Self::GceGroups => Cloud::Gce,
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Digitalocean => "digitalocean",
            Self::GceInstances => "gce-instances",
            Self::GceGroups => "gce-groups",
        })
    }
}
