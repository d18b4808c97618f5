//! One guest's emulator.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use scalewright_sim::Machine;
use serde_json::json;
use tempfile::TempDir;

use super::Guests;
use super::agent::SOCKET;
use super::hardware::Hardware;
use crate::Cluster;
use crate::cluster::{GUESTS_SERVER, Process};
use crate::install::debian::{QEMU, SOCAT};

/// From `mitigations` on, these only save time under emulation.
const KERNEL_FLAGS: &str = "root=/dev/nvme0n1 rootwait rw rootflags=noinit_itable console=ttyS0 \
    quiet systemd.show_status=no mitigations=off norandmaps init_on_alloc=0 cryptomgr.notests audit=0";

/// Starts emulators for one cluster.
pub struct Launcher {
    guests: Guests,
    home: PathBuf,
    logs: PathBuf,
    api_port: u16,
}

/// Dropping it pulls the plug, and discards the disk.
pub struct Emulator {
    /// Its log is the guest's console.
    pub process: Process,
    pub folder: TempDir,
}

impl Launcher {
    pub fn new(guests: Guests, cluster: &Cluster) -> Self {
        Self {
            guests,
            home: cluster.folder().to_owned(),
            logs: cluster.logs.clone(),
            api_port: cluster.api_port,
        }
    }

    pub fn start(&self, machine: &Machine, user_data: &str, size: &Hardware) -> Result<Emulator> {
        let folder = TempDir::with_prefix_in("guest-", &self.home)?;
        let seed = folder.path().join("seed");
        let identity = json!({"instance-id": machine.id, "local-hostname": machine.name});
        fs::create_dir(&seed)?;
        fs::write(seed.join("meta-data"), identity.to_string())?;
        fs::write(seed.join("user-data"), user_data)?;

        let image = &self.guests.image;
        let mut qemu = Process::isolated(&QEMU.path()?, folder.path())?;
        // Software emulation needs no permission, and works inside a virtual machine.
        qemu.args(["-accel", "tcg,tb-size=512"]);
        qemu.args(["-machine", "q35,sata=off,smbus=off"]);
        // Without `svm`, the guest spends no time on becoming a hypervisor itself.
        qemu.args(["-cpu", "qemu64,svm=off"]);
        qemu.args(["-smp", &size.cpus.to_string()]);
        qemu.args(["-m", &size.mebibytes.to_string()]);
        qemu.args(["-nodefaults", "-no-user-config", "-display", "none"]);
        qemu.args(["-serial", "stdio", "-device", "virtio-rng-pci"]);
        qemu.arg("-kernel").arg(&image.kernel);
        qemu.args(["-append", KERNEL_FLAGS]);
        qemu.args(self.disks()).args(agent());
        qemu.args(network(&SOCAT.path()?, self.api_port));

        let log = self.logs.join(format!("guest-{}.log", machine.name));
        let process = Process::start("QEMU", &mut qemu, log)?;
        Ok(Emulator { process, folder })
    }

    fn disks(&self) -> Vec<String> {
        let root = escape(&self.guests.image.disk);
        let root = format!("file={root},format=qcow2,snapshot=on");
        // Debian's cloud kernel can boot from NVMe without an initial RAM disk.
        let mut flags = Vec::from(disk("nvme", "root", &root));
        // cloud-init's NoCloud source finds the user data by this label.
        let seed = "driver=vvfat,dir=seed,label=cidata,readonly=on";
        flags.extend(disk("virtio-blk-pci", "seed", seed));
        for (number, archive) in self.guests.archives.iter().enumerate() {
            let source = format!("file={},format=raw,readonly=on", escape(archive));
            let name = format!("archive-{number}");
            flags.extend(disk("virtio-blk-pci", &name, &source));
        }
        flags
    }
}

fn disk(device: &str, name: &str, source: &str) -> [String; 4] {
    [
        "-drive".to_owned(),
        format!("if=none,id={name},{source}"),
        "-device".to_owned(),
        format!("{device},drive={name},serial={name}"),
    ]
}

fn agent() -> [String; 6] {
    [
        "-chardev",
        &format!("socket,id=agent,path={SOCKET},server=on,wait=off"),
        "-device",
        "virtio-serial-pci",
        "-device",
        "virtserialport,chardev=agent,name=org.qemu.guest_agent.0",
    ]
    .map(String::from)
}

/// With `restrict=on`, QEMU passes on nothing but the one forward. That needs a program for each
/// connection, since a forward to a TCP port would carry only one.
fn network(socat: &Path, api_port: u16) -> [String; 4] {
    let (host, port) = GUESTS_SERVER;
    let relay = format!("'{}' STDIO TCP4:127.0.0.1:{api_port}", escape(socat));
    [
        "-netdev".to_owned(),
        format!("user,id=net,restrict=on,ipv6=off,guestfwd=tcp:{host}:{port}-cmd:{relay}"),
        "-device".to_owned(),
        "virtio-net-pci,netdev=net,romfile=".to_owned(),
    ]
}

/// A single comma would end the option's value.
fn escape(path: &Path) -> String {
    path.display().to_string().replace(',', ",,")
}
