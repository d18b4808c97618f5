//! Real machines for a simulator's pretended ones, in place of the kubelets that the lab plays.

mod agent;
mod boot;
mod diagnosis;
mod hardware;
mod hypervisor;
mod nodes;
mod qemu;
mod user_data;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, ensure};
use scalewright_sim::{Inventory, Simulator};
use tokio::time::sleep;

pub use self::diagnosis::waiting_pods;
use self::hypervisor::Hypervisor;
use crate::state::TICK;
use crate::{GuestImage, Lab};

/// Emulated computers that boot with the user data of a simulator's machines.
///
/// A guest can reach the lab's API server and nothing else. It has `kube-proxy` too, not started.
pub struct Guests {
    image: GuestImage,
    inventory: ReadInventory,
    archives: Vec<PathBuf>,
}

type ReadInventory = Arc<dyn Fn() -> Inventory + Send + Sync>;

/// What the rest of the lab knows of the guests.
#[derive(Default)]
pub struct Seen {
    /// Each running guest's folder, by provider ID.
    folders: BTreeMap<String, PathBuf>,
    /// Whether a guest is booting, or has only just joined and is slowly starting its pods.
    pub is_starting: bool,
    /// Why the first machine that failed to join did so.
    failure: Option<String>,
}

impl Guests {
    /// Guests for the machines of `simulator`, which must be the cloud of the lab's provider.
    pub fn new(image: GuestImage, simulator: Arc<Simulator>) -> Self {
        Self::of_inventory(image, move || simulator.inventory())
    }

    /// Guests for the machines of another cloud, which `read` gives in a simulator's form.
    pub fn of_inventory(
        image: GuestImage,
        read: impl Fn() -> Inventory + Send + Sync + 'static,
    ) -> Self {
        Self {
            archives: vec![image.pause.clone()],
            image,
            inventory: Arc::new(read),
        }
    }

    /// Loads the images of an uncompressed OCI or `docker save` archive into each guest before its
    /// user data runs.
    pub fn with_images(mut self, archive: &Path) -> Result<Self> {
        Self::check_images(archive)?;
        self.archives.push(path::absolute(archive)?);
        Ok(self)
    }

    /// Fails if [`with_images`](Self::with_images) would, so that a caller can find out early.
    pub fn check_images(archive: &Path) -> Result<()> {
        let has_manifest = || -> io::Result<bool> {
            let mut tar = tar::Archive::new(File::open(archive)?);
            let mut entries = tar.entries_with_seek()?.map_while(Result::ok);
            Ok(entries.any(|entry| {
                let path = entry.path().unwrap_or_default();
                path.ends_with("index.json") || path.ends_with("manifest.json")
            }))
        };
        let shown = archive.display();
        ensure!(
            has_manifest().with_context(|| format!("cannot read {shown}"))?,
            "{shown} is not an uncompressed archive of images, such as `docker save` writes"
        );
        Ok(())
    }
}

impl Lab {
    /// From now on, boots a guest for each of the provider's machines, and plays no kubelet.
    ///
    /// The cluster must [accept joins](crate::Cluster::accept_joins). A guest's progress goes on
    /// the timeline, and so does its boot log if it does not join.
    pub fn boot_guests(&self, guests: Guests) {
        self.shared.state.lock().guests = Some(Seen::default());
        let hypervisor = Hypervisor::new(self, guests);
        self.tasks.lock().spawn(hypervisor.run());
    }

    /// Runs a shell script as root in the guest of that machine, and gives what it printed.
    ///
    /// The guest must have begun its user data. If the script fails, the error has its complaint.
    pub async fn run_in_guest(&self, provider_id: &str, script: &str) -> Result<String> {
        let folder = self.of_guests(|seen| seen.folders.get(provider_id).cloned());
        let folder = folder.with_context(|| format!("{provider_id} has no guest"))?;
        agent::run(&folder, script).await
    }

    /// Waits until a machine has failed to join, which without guests is for ever.
    pub async fn failed_join(&self) -> Error {
        loop {
            if let Some(failure) = self.of_guests(|seen| seen.failure.clone()) {
                return anyhow!(failure);
            }
            sleep(TICK).await;
        }
    }

    pub(crate) fn of_guests<T>(&self, read: impl FnOnce(&Seen) -> Option<T>) -> Option<T> {
        self.shared.state.lock().guests.as_ref().and_then(read)
    }
}
