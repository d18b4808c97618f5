//! `cargo xtask book`: builds the site, and checks that it tells the truth.

mod anchors;
mod blocks;
mod command;
mod expand;
mod generated;
pub mod include;
mod links;
pub mod page;
pub mod site;
mod summary;

use anyhow::Result;

pub use self::anchors::is_marker;
use self::generated::Mode;
use self::site::Builder;
use crate::cargo::Workspace;
use crate::problem::fail_on;
use crate::repo::Repo;

const SITE: &str = "target/book";

pub fn build(repo: &Repo) -> Result<()> {
    Builder::new(repo).build(&repo.path(SITE))?;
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
    build(repo)
}

pub fn update(workspace: &Workspace) -> Result<()> {
    fail_on(generated::rerun(workspace, Mode::Update)?)?;
    println!("Every transcript and table is up to date.");
    Ok(())
}
