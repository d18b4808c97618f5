//! The copy's Cargo.toml, with the provider's comments and order kept.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use toml_edit::{Array, DocumentMut, InlineTable, Item, TableLike, Value, value};

use super::kit::Kit;
use super::name::Name;
use super::provider::Provider;
use super::rename::Renamer;
use crate::repo::{self, Repo};

const OWN_WORKSPACE: &str = "
# A workspace of its own, so that it builds inside another workspace's folder too.
[workspace]
";

pub fn rewrite(
    repo: &Repo,
    provider: &Provider,
    name: &Name,
    kit: &Kit,
    is_root: bool,
) -> Result<String> {
    let renamed = Renamer::new(provider, name)?.text(&provider.manifest.to_string());
    let mut manifest: DocumentMut = renamed.parse()?;
    manifest["package"]["description"] = value(name.description(provider));
    manifest["package"]["rust-version"] = value(rust_version(repo)?);
    manifest.remove("example");
    // A pretend cloud builds faster without it. A copy will delete real machines.
    if let Some(features) = manifest
        .get_mut("features")
        .filter(|it| it.get("kube").is_some())
    {
        features["default"] = value(Array::from_iter(["kube"]));
    }

    let own_manifest = provider.dir().join("Cargo.toml");
    for (dependency, entry) in dependencies(&mut manifest) {
        let Some(table) = entry.as_table_like() else {
            continue;
        };
        let Some(path) = table.get("path").and_then(Item::as_str) else {
            continue;
        };
        let folder = repo::resolve(&own_manifest, path)
            .with_context(|| format!("the dependency `{dependency}` is outside the repository"))?;
        let mut pointed = source(kit, &folder)?;
        let rest = table.iter().filter(|(key, _)| *key != "path");
        pointed.extend(rest.filter_map(|(key, item)| Some((key, item.as_value()?.clone()))));
        pointed.fmt();
        *entry = value(pointed);
    }
    // Cargo reads profiles only in a workspace's root.
    Ok(match is_root {
        true => format!("{manifest}{}{OWN_WORKSPACE}", release_profile(repo)?),
        false => manifest.to_string(),
    })
}

/// The settings that the kit is measured with.
fn release_profile(repo: &Repo) -> Result<String> {
    let mut root = root_manifest(repo)?;
    root.retain(|key, _| key == "profile");
    if let Some(profiles) = root.get_mut("profile").and_then(Item::as_table_mut) {
        profiles.retain(|name, _| name == "release");
    }
    Ok(root.to_string())
}

fn root_manifest(repo: &Repo) -> Result<DocumentMut> {
    repo.read("Cargo.toml")?.parse().context("in Cargo.toml")
}

/// The keys that say where the repository's crate in `folder` comes from.
fn source(kit: &Kit, folder: &Path) -> Result<InlineTable> {
    let keys: Vec<(&str, Value)> = match kit {
        Kit::Git { url, revision } => vec![("git", url.into()), ("rev", revision.into())],
        Kit::Path(checkout) => {
            let path = checkout.join(folder);
            ensure!(
                path.join("Cargo.toml").is_file(),
                "{} has no {}; give --kit-path the root of a checkout of this repository",
                checkout.display(),
                folder.display()
            );
            let path = path
                .to_str()
                .context("cargo needs the kit's path to be UTF-8")?;
            vec![("path", path.into())]
        }
    };
    Ok(keys.into_iter().collect())
}

/// Every dependency of every kind, for every platform.
pub fn dependencies(manifest: &mut DocumentMut) -> Vec<(String, &mut Item)> {
    dependencies_in(manifest.as_table_mut())
}

fn dependencies_in(table: &mut dyn TableLike) -> Vec<(String, &mut Item)> {
    let mut found = Vec::new();
    for (key, item) in table.iter_mut() {
        let Some(inner) = item.as_table_like_mut() else {
            continue;
        };
        if key.ends_with("dependencies") {
            found.extend(
                inner
                    .iter_mut()
                    .map(|(name, entry)| (name.get().to_owned(), entry)),
            );
        } else {
            found.extend(dependencies_in(inner));
        }
    }
    found
}

pub fn rust_version(repo: &Repo) -> Result<String> {
    let manifest = root_manifest(repo)?;
    let version = manifest
        .get("workspace")
        .and_then(|workspace| workspace.get("package")?.get("rust-version")?.as_str())
        .context("a copy needs `rust-version` under [workspace.package] in Cargo.toml")?;
    Ok(version.to_owned())
}
