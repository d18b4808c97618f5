//! The `browser` step: builds the whole site, and runs book/tests on it in headless Chromium.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::book;
use crate::javascript::{self, TESTS};
use crate::process::succeed;
use crate::workspace::Workspace;

const BROWSERS: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];

pub fn run(workspace: &Workspace) -> Result<()> {
    let repo = workspace.repo;
    let chromium = chromium().context(
        "this step needs Chromium: put `chromium` on PATH, or set CHROMIUM to the program's path",
    )?;
    let mut tests = repo.files(TESTS)?;
    tests.retain(|file| file.to_string_lossy().ends_with(".test.js"));
    ensure!(!tests.is_empty(), "{TESTS} has no tests");
    book::build(repo)?;

    let mut node = javascript::node(repo)?;
    node.args(["--test", "--test-reporter=spec"]).args(tests);
    succeed(node.env("CHROMIUM", chromium))
}

fn chromium() -> Option<PathBuf> {
    if let Some(program) = env::var_os("CHROMIUM") {
        return Some(program.into());
    }
    let path = env::var_os("PATH")?;
    let in_each_folder = |name| env::split_paths(&path).map(move |folder| folder.join(name));
    let mut candidates = BROWSERS.into_iter().flat_map(in_each_folder);
    candidates.find(|program| program.is_file())
}
