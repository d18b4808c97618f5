//! Programs out of conda packages. These are statically linked, so nothing needs solving.

mod helm;

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ring::digest;
use tokio::io::AsyncWriteExt;

use super::cache::Staging;
use super::{STALL, progress};
use crate::pki;

/// One file of the channel's `linux-64` folder.
#[derive(Clone, Copy)]
pub struct Package {
    file: &'static str,
    sha256: &'static str,
    bytes: u64,
    pub programs: &'static [&'static str],
}

pub const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    bytes: 23_939_076,
    programs: &["etcd"],
};

/// The version of the next two packages.
pub const KUBERNETES_VERSION: &str = "1.34.3";

pub const KUBERNETES: Package = Package {
    file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
    sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    bytes: 62_080_794,
    programs: &[
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
    ],
};

/// These run only in guests.
pub const KUBERNETES_NODE: Package = Package {
    file: "kubernetes-node-1.34.3-h6950dcc_0.conda",
    sha256: "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
    bytes: 41_702_021,
    programs: &["kube-proxy", "kubeadm", "kubelet"],
};

/// The folder that holds the package's programs.
pub async fn install(cache: &Path, channel: &str, package: &Package) -> Result<PathBuf> {
    let stem = package
        .file
        .trim_end_matches(".conda")
        .trim_end_matches(".tar.bz2");
    let name = format!("{stem}-linux-64");
    if let Some(staging) = Staging::begin(cache, &name, package.programs).await? {
        let url = format!("{channel}/linux-64/{}", package.file);
        let archive = staging.scratch(package.file);
        download(&url, package, &archive)
            .await
            .with_context(|| format!("cannot download {url}"))?;
        let package = *package;
        tokio::task::spawn_blocking(move || unpack(&archive, &package, staging))
            .await?
            .with_context(|| format!("cannot unpack {}", package.file))?;
    }
    Ok(cache.join(name))
}

async fn download(url: &str, package: &Package, to: &Path) -> Result<()> {
    pki::use_ring();
    let client = reqwest::Client::builder()
        .connect_timeout(STALL)
        .read_timeout(STALL)
        .build()?;
    let bar = progress(package.file, package.bytes)?;
    let mut response = client.get(url).send().await?.error_for_status()?;
    let mut file = tokio::fs::File::create(to).await?;
    let mut hash = digest::Context::new(&digest::SHA256);
    while let Some(chunk) = response.chunk().await? {
        bar.inc(chunk.len() as u64);
        ensure!(
            bar.position() <= package.bytes,
            "it is longer than the pinned file"
        );
        hash.update(&chunk);
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    let sha256 = pki::hex(hash.finish().as_ref());
    ensure!(
        sha256 == package.sha256,
        "its SHA-256 is {sha256}, not the pinned {}",
        package.sha256
    );
    Ok(())
}

fn unpack(archive: &Path, package: &Package, staging: Staging) -> Result<()> {
    let file = BufReader::new(File::open(archive)?);
    if let Some(stem) = package.file.strip_suffix(".conda") {
        let mut zip = zip::ZipArchive::new(file)?;
        let payload = zip.by_name(&format!("pkg-{stem}.tar.zst"))?;
        take_programs(&mut zstd::Decoder::new(payload)?, package, &staging)?;
    } else {
        take_programs(&mut bzip2::bufread::BzDecoder::new(file), package, &staging)?;
    }
    Ok(staging.finish()?)
}

fn take_programs(tar: &mut dyn Read, package: &Package, staging: &Staging) -> Result<()> {
    let mut missing = package.programs.to_vec();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if let Some(index) = missing
            .iter()
            .position(|name| path == Path::new("bin").join(name))
        {
            staging.add_program(missing.remove(index), &mut entry)?;
        }
        if missing.is_empty() {
            return Ok(());
        }
    }
    bail!("it has no {}", missing.join(" and no "))
}

#[cfg(test)]
mod tests;
