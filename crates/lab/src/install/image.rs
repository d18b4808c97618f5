//! Cluster Autoscaler out of its release image, with no container engine.

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use futures_util::StreamExt;
use indicatif::ProgressBar;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::manifest::OciDescriptor;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use ring::digest;
use scalewright_client::is_loopback;
use scalewright_client::text::printable;
use tokio::io::AsyncWriteExt;

use super::cache::Staging;
use super::layers::Filesystem;
use super::{STALL, progress};
use crate::pki;

/// Its name, both in the image's root folder and in the cache.
const PROGRAM: &str = "cluster-autoscaler";

pub async fn install(cache: &Path, repository: &str, version: &str) -> Result<PathBuf> {
    let number = version.strip_prefix('v').unwrap_or(version);
    let is_release = number.starts_with(|first: char| first.is_ascii_digit())
        && number.split('.').count() >= 3
        && number
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-');
    ensure!(
        is_release,
        "{version:?} is not a release of Cluster Autoscaler, such as 1.36.1"
    );
    let image: Reference = format!("{repository}:v{number}")
        .parse()
        .with_context(|| format!("{repository:?} is not an image repository"))?;

    let source = digest::digest(&digest::SHA256, repository.as_bytes());
    let name = format!(
        "{PROGRAM}-{number}-{}-{}",
        env::consts::ARCH,
        pki::hex(&source.as_ref()[..6])
    );
    if let Some(staging) = Staging::begin(cache, &name, &[PROGRAM]).await? {
        let layers = pull(&image, &staging)
            .await
            .with_context(|| format!("cannot pull {image}"))?;
        tokio::task::spawn_blocking(move || extract(&layers, staging))
            .await?
            .with_context(|| format!("cannot take /{PROGRAM} out of {image}"))?;
    }
    Ok(path::absolute(cache.join(name).join(PROGRAM))?)
}

/// Downloads this platform's layers, lowest first. The client checks each digest.
async fn pull(image: &Reference, staging: &Staging) -> Result<Vec<PathBuf>> {
    pki::use_ring();
    let registry: http::uri::Authority = image.resolve_registry().parse()?;
    let client = Client::try_from(ClientConfig {
        protocol: if is_loopback(registry.host()) {
            ClientProtocol::Http
        } else {
            ClientProtocol::Https
        },
        connect_timeout: Some(STALL),
        read_timeout: Some(STALL),
        ..ClientConfig::default()
    })?;
    let (manifest, digest) = client
        .pull_image_manifest(image, &RegistryAuth::Anonymous)
        .await?;
    let sizes = manifest
        .layers
        .iter()
        .map(|layer| layer.size.unsigned_abs());
    let bar = progress(
        &printable(&format!("{image}@{digest}")),
        sizes.fold(0, u64::saturating_add),
    )?;
    let mut files = Vec::new();
    for (index, layer) in manifest.layers.iter().enumerate() {
        let file = staging.scratch(&format!("layer-{index}"));
        pull_layer(&client, image, layer, &file, &bar)
            .await
            .with_context(|| format!("layer {}", layer.digest))?;
        files.push(file);
    }
    Ok(files)
}

async fn pull_layer(
    client: &Client,
    image: &Reference,
    layer: &OciDescriptor,
    to: &Path,
    bar: &ProgressBar,
) -> Result<()> {
    let mut file = tokio::fs::File::create(to).await?;
    let mut blob = client.pull_blob_stream(image, layer).await?;
    let mut received = 0;
    while let Some(chunk) = blob.next().await {
        let chunk = chunk?;
        received += chunk.len() as u64;
        ensure!(
            received <= layer.size.unsigned_abs(),
            "it is longer than its manifest says"
        );
        bar.inc(chunk.len() as u64);
        file.write_all(&chunk).await?;
    }
    Ok(file.flush().await?)
}

fn extract(layers: &[PathBuf], staging: Staging) -> Result<()> {
    let mut filesystem = Filesystem::default();
    for layer in layers {
        filesystem.add_layer(layer)?;
    }
    staging.add_program(PROGRAM, &mut filesystem.open(Path::new(PROGRAM))?)?;
    Ok(staging.finish()?)
}
