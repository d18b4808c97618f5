//! Helm, for trying a chart on a [`Cluster`](crate::Cluster).

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::Result;

use super::Package;
use crate::Installer;

const HELM: Package = Package {
    file: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
    sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
    bytes: 14_583_884,
    programs: &["helm"],
};

impl Installer {
    /// The pinned `helm`, whatever is on `PATH`.
    pub async fn pinned_helm(&self) -> Result<PathBuf> {
        Ok(self.folder_with(&HELM, OsStr::new("")).await?.join("helm"))
    }
}
