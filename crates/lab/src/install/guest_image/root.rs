//! What turns a plain Debian into a machine that is ready for `kubeadm join`.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

pub const FILES: [(&str, &str); 13] = [
    (
        "etc/cloud/cloud.cfg.d/99-lab.cfg",
        include_str!("files/cloud.cfg"),
    ),
    (
        "etc/cni/net.d/pods.conflist",
        include_str!("files/pods.conflist"),
    ),
    (
        "etc/containerd/config.toml",
        include_str!("files/containerd.toml"),
    ),
    (
        "etc/systemd/network/guest.network",
        include_str!("files/guest.network"),
    ),
    (
        "etc/systemd/system/cloud-final.service.d/lab.conf",
        include_str!("files/cloud-final.conf"),
    ),
    (
        "etc/systemd/system/kubelet.service",
        include_str!("files/kubelet.service"),
    ),
    ("usr/local/lib/lab-stage", include_str!("files/lab-stage")),
    ("etc/modules-load.d/pods.conf", "overlay\nbr_netfilter\n"),
    ("etc/sysctl.d/pods.conf", "net.ipv4.ip_forward = 1\n"),
    ("etc/hosts", "127.0.0.1 localhost\n"),
    // mmdebstrap copies these two from the user's computer.
    ("etc/hostname", "guest\n"),
    ("etc/resolv.conf", ""),
    // Empty, so that each guest makes up its own.
    ("etc/machine-id", ""),
];

/// Each link's folder under /etc/systemd/system, and its unit.
pub const ENABLED: [(&str, &str); 2] = [
    (
        "multi-user.target.wants",
        "/etc/systemd/system/kubelet.service",
    ),
    (
        "multi-user.target.wants",
        "/usr/lib/systemd/system/systemd-networkd.service",
    ),
];

/// These cost seconds under emulation, or write to the console, and no guest needs them.
pub const MASKED: [&str; 13] = [
    "apt-daily.timer",
    "apt-daily-upgrade.timer",
    "dpkg-db-backup.timer",
    "e2scrub_all.timer",
    "e2scrub_reap.service",
    "fstrim.timer",
    "getty.target",
    "ldconfig.service",
    "modprobe@.service",
    "serial-getty@.service",
    "systemd-hwdb-update.service",
    "systemd-journal-catalog-update.service",
    "systemd-logind.service",
];

pub fn configure(root: &Path) -> io::Result<()> {
    for (path, content) in FILES {
        let file = vacate(root.join(path))?;
        fs::write(&file, content)?;
        let mode = if content.starts_with("#!") {
            0o755
        } else {
            0o644
        };
        fs::set_permissions(file, Permissions::from_mode(mode))?;
    }
    let units = root.join("etc/systemd/system");
    for (folder, unit) in ENABLED {
        let name = Path::new(unit).file_name().unwrap_or_default();
        symlink(unit, vacate(units.join(folder).join(name))?)?;
    }
    for unit in MASKED {
        symlink("/dev/null", vacate(units.join(unit))?)?;
    }
    Ok(())
}

/// A link that is left in place would lead out of the guest's files and into the user's.
fn vacate(path: PathBuf) -> io::Result<PathBuf> {
    if path.symlink_metadata().is_ok() {
        fs::remove_file(&path)?;
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(path)
}
