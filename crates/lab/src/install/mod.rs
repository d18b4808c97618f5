//! Finds or downloads the programs that a lab runs.

mod cache;
mod conda;
pub mod debian;
mod guest_image;
mod image;
mod layers;

use std::env;
use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

pub use self::conda::KUBERNETES_VERSION;
use self::conda::{ETCD, KUBERNETES, Package};
pub use self::guest_image::{GuestImage, PAUSE_IMAGE};
use crate::ControlPlane;

/// Where the control plane's packages come from, unless a mirror is named.
pub const CONDA_FORGE: &str = "https://conda.anaconda.org/conda-forge";

/// Where Cluster Autoscaler's release images are published.
pub const AUTOSCALER_REPOSITORY: &str = "registry.k8s.io/autoscaling/cluster-autoscaler";

/// Where the packages of the guests' image come from, unless a mirror is named.
pub const DEBIAN_MIRROR: &str = "http://deb.debian.org/debian";

/// How long a download may make no progress.
const STALL: Duration = Duration::from_secs(60);

/// Installs programs into a cache folder, which any number of processes may share.
///
/// Progress goes to standard error. Downloads use the system's trust roots and proxy variables.
#[derive(Clone, Debug)]
pub struct Installer {
    cache: PathBuf,
    channel: String,
    debian_mirror: String,
}

impl Installer {
    /// An installer that keeps its programs in `cache`.
    pub fn new(cache: impl Into<PathBuf>) -> Self {
        Self {
            cache: cache.into(),
            channel: CONDA_FORGE.to_owned(),
            debian_mirror: DEBIAN_MIRROR.to_owned(),
        }
    }

    /// `$XDG_CACHE_HOME/scalewright`, or else `~/.cache/scalewright`.
    pub fn default_cache() -> Result<PathBuf> {
        let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let base = named
            .filter(|folder| folder.is_absolute())
            .or_else(|| Some(env::home_dir()?.join(".cache")))
            .context("there is no home folder to keep a cache in")?;
        Ok(base.join("scalewright"))
    }

    /// Downloads from a mirror of conda-forge. The pinned digests still apply.
    #[must_use]
    pub fn with_channel(mut self, url: &str) -> Self {
        url.trim_end_matches('/').clone_into(&mut self.channel);
        self
    }

    /// Builds the guests' image from this mirror of Debian. Debian's signatures still apply.
    #[must_use]
    pub fn with_debian_mirror(mut self, url: &str) -> Self {
        url.clone_into(&mut self.debian_mirror);
        self
    }

    /// The control plane's programs: those on `PATH`, or else the pinned ones.
    ///
    /// Kubernetes' three programs are taken from `PATH` only together, so that versions match.
    pub async fn control_plane(&self) -> Result<ControlPlane> {
        self.search_or_install(&env::var_os("PATH").unwrap_or_default())
            .await
    }

    /// The pinned programs, whatever is on `PATH`.
    pub async fn pinned_control_plane(&self) -> Result<ControlPlane> {
        self.search_or_install(OsStr::new("")).await
    }

    /// Cluster Autoscaler, taken out of the release image for `version`, such as `1.36.1`.
    ///
    /// `repository` is [`AUTOSCALER_REPOSITORY`] or a mirror. One on loopback is spoken to without TLS.
    pub async fn autoscaler(&self, repository: &str, version: &str) -> Result<PathBuf> {
        image::install(&self.cache, repository, version).await
    }

    async fn search_or_install(&self, search_path: &OsStr) -> Result<ControlPlane> {
        let etcd = self.folder_with(&ETCD, search_path).await?;
        let kubernetes = self.folder_with(&KUBERNETES, search_path).await?;
        Ok(ControlPlane {
            etcd: etcd.join("etcd"),
            ..ControlPlane::in_folder(&kubernetes)
        })
    }

    async fn folder_with(&self, package: &Package, search_path: &OsStr) -> Result<PathBuf> {
        let has_all = |folder: &PathBuf| {
            folder.is_absolute()
                && package
                    .programs
                    .iter()
                    .all(|name| is_executable(&folder.join(name)))
        };
        if let Some(folder) = env::split_paths(search_path).find(has_all) {
            return Ok(folder);
        }
        let (os, arch) = (env::consts::OS, env::consts::ARCH);
        ensure!(
            (os, arch) == ("linux", "x86_64"),
            "the lab installs its control plane only on x86-64 Linux, and this is {arch} {os}: \
             put {} in a folder on PATH, or use a linux/amd64 container",
            package.programs.join(", ")
        );
        Ok(path::absolute(
            conda::install(&self.cache, &self.channel, package).await?,
        )?)
    }
}

pub fn is_executable(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0)
}

/// Announces a download. The bar is drawn only on a terminal.
fn progress(what: &str, bytes: u64) -> Result<ProgressBar> {
    eprintln!("Downloading {what} ({} MB)", bytes.div_ceil(1_000_000));
    let style = ProgressStyle::with_template(
        "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
    )?;
    Ok(ProgressBar::new(bytes).with_style(style))
}
