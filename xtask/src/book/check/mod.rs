//! `cargo xtask book --check` and `--update`.

mod blocks;
mod command;
mod generated;
mod go_listings;
mod summary;

use anyhow::Result;

use self::generated::Mode;
use super::kit::Kit;
use super::{anchors, api_links, build_without_rustdoc, links, page, redirects};
use crate::problem::fail_on;
use crate::workspace::Workspace;

pub fn check(workspace: &Workspace) -> Result<()> {
    let repo = workspace.repo;
    let pages = page::load_all(repo)?;
    let mut problems = summary::check(repo, &pages)?;
    let kit = Kit::read(repo)?;
    for page in &pages {
        problems.extend(page.problems.iter().cloned());
        problems.extend(blocks::check(page));
        problems.extend(go_listings::check(repo, page));
        problems.extend(api_links::check_members(&kit, page));
    }
    problems.extend(anchors::check(repo, &pages)?);
    problems.extend(links::check(repo, &pages)?);
    problems.extend(redirects::check(repo)?);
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
