//! Builds the disk from which every guest boots. No step needs root.

mod pause;
mod root;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use ring::digest::{SHA256, digest};
use rustix::process::geteuid;

pub use self::pause::PAUSE_IMAGE;
use super::cache::Staging;
use super::conda::{self, KUBERNETES_NODE};
use super::debian::{
    self, FAKEROOT, KEYRING, MKE2FS, MMDEBSTRAP, NEWUIDMAP, QEMU, QEMU_IMG, SOCAT,
};
use crate::cluster::Process;
use crate::{Installer, pki};

const RELEASE: &str = "trixie";
const PACKAGES: [&str; 17] = [
    "ca-certificates",
    "catatonit",
    "cloud-init",
    "conntrack",
    "containerd",
    "containernetworking-plugins",
    "curl",
    "dbus",
    "iproute2",
    "iptables",
    "linux-image-cloud-amd64",
    "mount",
    "nftables",
    "procps",
    "qemu-guest-agent",
    "systemd-sysv",
    "udev",
];

/// Larger than most instance types' disks. Only what is written takes room.
const DISK_SIZE: &str = "256G";

const KERNEL: &str = "vmlinuz";
const DISK: &str = "disk.qcow2";
const PAUSE: &str = "pause.tar";

/// Debian 13 with cloud-init, containerd, kubeadm and the kubelet, which [`Installer`] builds.
#[derive(Clone, Debug)]
pub struct GuestImage {
    pub(crate) kernel: PathBuf,
    pub(crate) disk: PathBuf,
    pub(crate) pause: PathBuf,
}

impl Installer {
    /// The image for [`Guests`](crate::Guests), which is built the first time. That takes minutes.
    ///
    /// It fails at once if building or booting the image needs a program that is not installed.
    pub async fn guest_image(&self) -> Result<GuestImage> {
        let cache = path::absolute(&self.cache)?;
        let folder = cache.join(entry_name());
        let is_built = || {
            [KERNEL, DISK, PAUSE]
                .iter()
                .all(|file| folder.join(file).is_file())
        };
        let mut needs = vec![QEMU, SOCAT];
        if !is_built() {
            needs.extend([MMDEBSTRAP, KEYRING, FAKEROOT, MKE2FS, QEMU_IMG]);
            needs.extend((!geteuid().is_root()).then_some(NEWUIDMAP));
        }
        debian::require(&needs)?;
        if let Some(staging) = Staging::unless(&cache, &entry_name(), is_built).await? {
            let programs = conda::install(&cache, &self.channel, &KUBERNETES_NODE).await?;
            eprintln!("Building the guests' image. This takes a few minutes, and happens once.");
            build(&staging, &self.debian_mirror, &programs)
                .await
                .context("cannot build the guests' image")?;
            staging.finish()?;
        }
        Ok(GuestImage {
            kernel: folder.join(KERNEL),
            disk: folder.join(DISK),
            pause: folder.join(PAUSE),
        })
    }
}

/// It changes with the recipe, so that a newer lab never boots an older lab's image.
fn entry_name() -> String {
    let recipe = (RELEASE, PACKAGES, DISK_SIZE, super::KUBERNETES_VERSION);
    let recipe = format!("{:?}", (recipe, root::FILES, root::ENABLED, root::MASKED));
    let hash = pki::hex(&digest(&SHA256, recipe.as_bytes()).as_ref()[..6]);
    format!("guest-image-{hash}")
}

async fn build(staging: &Staging, mirror: &str, programs: &Path) -> Result<()> {
    let (tar, root) = (staging.scratch("root.tar"), staging.scratch("root"));
    install_debian(staging, mirror, &tar).await?;

    // fakeroot remembers each file's owner from one command to the next.
    let owners = staging.scratch("owners");
    let mut unpack = Command::new(FAKEROOT.path()?);
    unpack.arg("-s").arg(&owners).args(["--", "tar", "-xf"]);
    fs::create_dir(&root)?;
    unpack.arg(&tar).arg("-C").arg(&root);
    run(staging, "2 of 4: adding Kubernetes", &mut unpack).await?;
    root::configure(&root)?;
    for name in KUBERNETES_NODE.programs {
        fs::copy(programs.join(name), root.join("usr/bin").join(name))?;
    }
    fs::copy(root.join(KERNEL), staging.kept(KERNEL))?;
    let catatonit = fs::read(root.join("usr/bin/catatonit"))?;
    fs::write(staging.kept(PAUSE), pause::archive(&catatonit)?)?;

    let raw = staging.scratch("disk.raw");
    let mut format = Command::new(FAKEROOT.path()?);
    format.arg("-i").arg(&owners).arg("--").arg(MKE2FS.path()?);
    // A throw-away disk needs no journal, and fewer inodes are quicker to write.
    format.args(["-t", "ext4", "-O", "^has_journal", "-N", "500000", "-d"]);
    format.arg(&root).arg(&raw).arg(DISK_SIZE);
    run(staging, "3 of 4: making the disk", &mut format).await?;

    let mut pack = Command::new(QEMU_IMG.path()?);
    pack.args(["convert", "-f", "raw", "-O", "qcow2"]);
    pack.arg(&raw).arg(staging.kept(DISK));
    run(staging, "4 of 4: packing the disk", &mut pack).await
}

async fn install_debian(staging: &Staging, mirror: &str, tar: &Path) -> Result<()> {
    // mmdebstrap works under other user IDs, which may not be able to enter the cache.
    let scratch = tempfile::tempdir()?;
    fs::set_permissions(&scratch, Permissions::from_mode(0o711))?;
    let mut install = Command::new(MMDEBSTRAP.path()?);
    if geteuid().is_root() {
        // Without a user namespace, its mounts could spread to the whole computer.
        install = Command::new("unshare");
        install.args(["--mount", "--propagation=private"]);
        install.arg(MMDEBSTRAP.path()?);
    }
    // The kernel has the drivers for its root disk built in.
    install.env("INITRD", "No");
    install.env("TMPDIR", scratch.path()).args([
        "--mode=unshare",
        "--variant=apt",
        "--architectures=amd64",
        "--dpkgopt=force-unsafe-io",
        "--dpkgopt=path-exclude=/usr/share/doc/*",
        "--dpkgopt=path-exclude=/usr/share/locale/*",
        "--dpkgopt=path-exclude=/usr/share/man/*",
    ]);
    install.arg("--keyring").arg(KEYRING.path()?);
    install.arg("--include").arg(PACKAGES.join(","));
    install.arg(RELEASE).arg(tar).arg(mirror);
    run(staging, "1 of 4: installing Debian 13", &mut install).await
}

/// On a terminal, the program's latest line shows that it is at work.
async fn run(staging: &Staging, step: &str, command: &mut Command) -> Result<()> {
    eprintln!("Step {step}");
    let style = ProgressStyle::with_template("{elapsed} {wide_msg}")?;
    let progress = ProgressBar::new_spinner().with_style(style);
    let name = Path::new(command.get_program()).display().to_string();
    let mut process = Process::start(&name, command, staging.scratch("log"))?;
    while !process.has_succeeded()? {
        progress.set_message(process.recent_log().pop().unwrap_or_default());
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    progress.finish_and_clear();
    Ok(())
}
