//! The site as one file, for reading offline.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use mdbook_driver::book::Chapter;

use crate::process::succeed;

/// The folder that the archive unpacks to.
pub const FOLDER: &str = "scalewright-book";
const FILE: &str = "scalewright-book.tar.gz";

pub fn chapter() -> Chapter {
    let text = format!(
        "# Download this book\n\n\
         {} It holds every page, the search and the API documentation, and needs no network.\n\n\
         ```sh\ntar -xzf {FILE}\n```\n\n\
         Then open `{FOLDER}/index.html` in a browser, or copy the folder to any web server.\n",
        link()
    );
    Chapter::new("Download this book", text, "download.md", Vec::new())
}

fn link() -> String {
    format!("<a href=\"{FILE}\" download=\"{FILE}\">Download the archive</a>.")
}

/// Packs the folder [`FOLDER`] of `staging`, and puts the archive inside it.
pub fn add(staging: &Path) -> Result<()> {
    let site = staging.join(FOLDER);
    // The archive cannot hold itself, so its own copy of the page has no link.
    let page = site.join("download.html");
    let html = fs::read_to_string(&page)?;
    fs::write(&page, html.replace(&link(), "This copy is the archive."))?;
    let mut tar = Command::new("tar");
    tar.args(["-czf", FILE, FOLDER]).current_dir(staging);
    succeed(&mut tar).context("cannot pack the site")?;
    fs::write(&page, html)?;
    Ok(fs::rename(staging.join(FILE), site.join(FILE))?)
}
