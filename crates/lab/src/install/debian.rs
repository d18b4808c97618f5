//! What guests need from the user's own system, which the lab cannot install.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

/// A file, and the package of Debian and Ubuntu that has it.
#[derive(Clone, Copy)]
pub struct Need {
    /// A program's name, or a whole path.
    file: &'static str,
    package: &'static str,
}

pub const QEMU: Need = need("qemu-system-x86_64", "qemu-system-x86");
pub const QEMU_IMG: Need = need("qemu-img", "qemu-utils");
pub const SOCAT: Need = need("socat", "socat");
pub const MMDEBSTRAP: Need = need("mmdebstrap", "mmdebstrap");
pub const NEWUIDMAP: Need = need("newuidmap", "uidmap");
pub const FAKEROOT: Need = need("fakeroot", "fakeroot");
pub const MKE2FS: Need = need("mke2fs", "e2fsprogs");
pub const KEYRING: Need = need(
    "/usr/share/keyrings/debian-archive-keyring.gpg",
    "debian-archive-keyring",
);

const fn need(file: &'static str, package: &'static str) -> Need {
    Need { file, package }
}

impl Need {
    pub fn path(self) -> Result<PathBuf> {
        let search_path = env::var_os("PATH").unwrap_or_default();
        // An ordinary user's PATH lacks the folder of mke2fs.
        let folders = env::split_paths(&search_path).chain(["/usr/sbin".into()]);
        let mut files = folders.map(|folder| folder.join(self.file));
        let found = files.find(|file| file.is_absolute() && file.is_file());
        found.with_context(|| format!("{} is not installed", self.file))
    }
}

/// Fails with one command that installs all that is missing.
pub fn require(needs: &[Need]) -> Result<()> {
    let (os, arch) = (env::consts::OS, env::consts::ARCH);
    ensure!(
        (os, arch) == ("linux", "x86_64"),
        "guests need x86-64 Linux, and this is {arch} {os}"
    );
    let missing = needs.iter().filter(|need| need.path().is_err());
    let (files, packages): (Vec<_>, Vec<_>) = missing.map(|it| (it.file, it.package)).unzip();
    ensure!(
        files.is_empty(),
        "guests need {}. On Debian or Ubuntu, run:\n  sudo apt-get install --no-install-recommends {}",
        files.join(", "),
        packages.join(" ")
    );
    Ok(())
}
