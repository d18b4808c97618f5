//! The soak: a provider's real program under faults, kills and hasty callers.
//!
//! `plan` and `weather` turn the seed into steps, and `run` follows them. `stage` sets up the
//! cloud, `program` runs one process of the provider, and `crew` replaces one with the next.
//! `autoscaler` and `karpenter` call them, `kubelets` plays the Nodes and pods, and `leases` watches
//! who may write. All of them take notes in a [`Record`], which `judge` compares with the
//! simulator's inventory.

mod autoscaler;
mod callers;
mod crew;
mod fault;
mod judge;
mod karpenter;
mod kubelets;
mod leases;
mod line;
mod plan;
mod program;
mod proxy;
mod report;
mod run;
mod stage;
mod weather;

use std::{fmt, time::Duration};

use scalewright_sim::Cloud;

pub use self::{
    judge::{Finding, Harm, Owner, Record},
    report::Report,
};

/// One run's settings.
#[derive(Clone, Copy, Debug)]
pub struct Soak {
    /// The provider.
    pub mode: Mode,
    /// Decides the plan, together with the mode and the two counts.
    pub seed: u64,
    /// How many calls the provider gets.
    pub operations: usize,
    /// How often it is killed.
    pub kills: usize,
    /// Its `listLag`.
    pub list_lag: Duration,
}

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

    /// The name of the provider's executable.
    pub fn program(self) -> String {
        format!("{}-provider{}", self.cloud(), std::env::consts::EXE_SUFFIX)
    }

    fn cloud(self) -> Cloud {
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
