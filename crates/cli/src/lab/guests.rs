//! `--guests`: a simulated cloud whose machines really boot.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use scalewright_lab::{Guests, Installer};
use scalewright_sim::Simulator;
use tokio::net::TcpListener;

use crate::sim::CloudName;

#[derive(clap::Args)]
#[command(next_help_heading = "Guests")]
pub struct GuestFlags {
    /// Serve a simulated cloud, and boot each of its machines in QEMU, with a real kubelet
    #[arg(long, requires = "provider")]
    guests: bool,

    /// The cloud to simulate
    #[arg(long, value_name = "CLOUD", requires = "guests", default_value = "gce")]
    simulator: CloudName,

    /// Where that simulator listens [default: as for `scalewright sim`]
    #[arg(long, value_name = "IP:PORT", requires = "guests")]
    simulator_listen: Option<SocketAddr>,

    /// Load the images in this archive, such as `docker save` writes, into each guest. May be repeated
    #[arg(long, value_name = "FILE", requires = "guests")]
    load_images: Vec<PathBuf>,
}

impl GuestFlags {
    /// Checks the flags, and starts the simulator if they ask for guests.
    pub async fn serve_simulator(&self) -> Result<Option<Arc<Simulator>>> {
        if !self.guests {
            return Ok(None);
        }
        for archive in &self.load_images {
            Guests::check_images(archive)?;
        }
        let (cloud, usual_address) = self.simulator.with_usual_address();
        let address = self.simulator_listen.unwrap_or(usual_address.parse()?);
        ensure!(
            address.ip().is_loopback(),
            "{address} is not on loopback, and whoever reaches the simulator can read its join tokens"
        );
        let listener = TcpListener::bind(address).await.with_context(|| {
            format!("--guests serves a simulator of its own, and cannot listen on {address}")
        })?;
        Ok(Some(Arc::new(Simulator::serve(cloud, listener)?)))
    }

    pub async fn prepare(&self, installer: &Installer, cloud: &Arc<Simulator>) -> Result<Guests> {
        let guests = Guests::new(installer.guest_image().await?, cloud.clone());
        let mut archives = self.load_images.iter();
        archives.try_fold(guests, |guests, archive| guests.with_images(archive))
    }
}
