//! `cargo xtask book`: builds the site, and checks that it tells the truth.

mod anchors;
pub mod api;
mod archive;
mod blocks;
mod command;
mod expand;
mod generated;
pub mod include;
mod links;
pub mod page;
pub mod site;
mod summary;

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};

pub use self::anchors::is_marker;
use self::generated::Mode;
use self::site::{Builder, Scope};
use crate::workspace::Workspace;
use crate::problem::fail_on;
use crate::repo::Repo;

pub const SITE: &str = "target/book";

/// Builds the whole site. The pages come first, so that a broken one is reported at once.
pub fn build(repo: &Repo) -> Result<()> {
    assemble(repo, || {
        println!("Documenting the API, which takes minutes the first time (--skip-api skips it).");
        api::document(repo).map(drop)
    })
}

/// Builds the site with whatever API documentation an earlier build left.
pub fn build_without_rustdoc(repo: &Repo) -> Result<()> {
    assemble(repo, || Ok(()))
}

fn assemble(repo: &Repo, document_api: impl FnOnce() -> Result<()>) -> Result<()> {
    // Built aside, so that a failure leaves the last site whole.
    fs::create_dir_all(repo.path("target"))?;
    let staging = tempfile::TempDir::with_prefix_in("book-", repo.path("target"))?;
    let site = staging.path().join(archive::FOLDER);
    let mut builder = Builder::new(repo);
    builder.read(&BTreeSet::new())?;
    builder.render(&site, Scope::Published)?;
    document_api()?;
    if !api::copy(repo, &site)? {
        println!("The API documentation is left out; `cargo xtask book` adds it.");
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

pub fn check(workspace: &Workspace) -> Result<()> {
    let repo = workspace.repo;
    let pages = page::load_all(repo)?;
    let mut problems = summary::check(repo, &pages)?;
    for page in &pages {
        problems.extend(page.problems.iter().cloned());
        problems.extend(blocks::check(page));
    }
    problems.extend(anchors::check(repo, &pages)?);
    problems.extend(links::check(repo, &pages)?);
    problems.extend(generated::check_used(repo, &pages)?);
    problems.extend(generated::rerun(workspace, Mode::Check)?);
    fail_on(problems)?;
    println!("Checked {} pages.", pages.len());
    build_without_rustdoc(repo)
}

pub fn update(workspace: &Workspace) -> Result<()> {
    fail_on(generated::rerun(workspace, Mode::Update)?)?;
    println!("Every transcript and table is up to date.");
    Ok(())
}
