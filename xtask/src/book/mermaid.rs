//! Diagrams, which Mermaid's script draws in the browser.

use std::fs;

use anyhow::{Context, Result};

use super::html::escape;
use crate::markdown::Block;
use crate::{metadata, repo};

pub const SCRIPT: &str = "mermaid.min.js";

pub fn is_diagram(block: &Block) -> bool {
    block.label == "mermaid"
}

/// The element that the script looks for.
pub fn element(diagram: &str) -> String {
    format!("<pre class=\"mermaid\">{}</pre>", escape(diagram))
}

/// The script ships in the mdbook-mermaid crate, but not in its API.
pub fn script() -> Result<Vec<u8>> {
    let sources = metadata::sources_of("mdbook-mermaid", &repo::xtask_dir())?;
    fs::read(sources.join("src/bin/assets").join(SCRIPT)).context("cannot read Mermaid's script")
}
