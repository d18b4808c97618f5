//! `cargo xtask book`: builds the site, and checks that it tells the truth.

mod anchors;
pub mod api;
mod api_links;
mod archive;
#[cfg(feature = "checks")]
pub mod check;
mod expand;
mod html;
pub mod include;
mod kit;
mod links;
pub mod mermaid;
pub mod page;
pub mod redirects;
pub mod search;
pub mod site;
mod sources;

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};

use self::api::Output;
use self::site::{Builder, Scope};
use crate::repo::Repo;

pub const SITE: &str = "target/book";

/// Builds the whole site. The pages come first, so that a broken one is reported at once.
pub fn build(repo: &Repo) -> Result<()> {
    assemble(repo, Rustdoc::Run)
}

/// Builds the site with whatever API documentation an earlier build left.
pub fn build_without_rustdoc(repo: &Repo) -> Result<()> {
    assemble(repo, Rustdoc::Skip)
}

#[derive(PartialEq)]
enum Rustdoc {
    Run,
    Skip,
}

fn assemble(repo: &Repo, rustdoc: Rustdoc) -> Result<()> {
    // Built aside, so that a failure leaves the last site whole.
    fs::create_dir_all(repo.path("target"))?;
    let staging = tempfile::TempDir::with_prefix_in("book-", repo.path("target"))?;
    let site = staging.path().join(archive::FOLDER);
    let mut builder = Builder::new(repo);
    builder.read(&BTreeSet::new())?;
    builder
        .render(&site, Scope::Published)?
        .write(repo, &site)?;
    if rustdoc == Rustdoc::Run {
        println!("Documenting the API, which takes minutes the first time (--skip-api skips it).");
        api::document(repo, Output::Published)?;
    }
    if !api::copy(repo, Output::Published, &site)? {
        println!("The API documentation is left out; `cargo xtask book` adds it.");
    }
    // What an earlier build left may be older than the pages.
    if rustdoc == Rustdoc::Run {
        api_links::check_rendered(&site, builder.pages())?;
    }
    archive::add(staging.path())?;

    let published = repo.path(SITE);
    if published.exists() {
        fs::remove_dir_all(&published).with_context(|| format!("cannot replace {SITE}"))?;
    }
    fs::rename(site, published)?;
    println!("The book is in {SITE}; open {SITE}/index.html.");
    Ok(())
}
