//! The API documentation, which is the `api` folder of the site.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use cargo_metadata::Message;
use mdbook_driver::book::Chapter;
use regex::Regex;

use crate::cargo::{self, SELECTION};
use crate::metadata;
use crate::repo::{Repo, has_extension};

pub const FOLDER: &str = "api";

/// Where rustdoc works.
#[derive(Clone, Copy)]
pub enum Output {
    /// Not target/doc, where a plain `cargo doc` also leaves the documentation of every dependency.
    Published,
    /// Apart from every other build, so that no cargo command waits for `serve`.
    Served,
}

impl Output {
    fn target_dir(self) -> &'static str {
        match self {
            Self::Published => "target/api",
            Self::Served => "target/serve/api",
        }
    }
}

/// The entry in the table of contents. Rustdoc's front page for the kit replaces its text.
pub fn chapter() -> Chapter {
    let text = "# API documentation\n\nThis copy was built without it. Run `cargo xtask book`.\n";
    let path = format!("{FOLDER}/scalewright/index.md");
    Chapter::new("API documentation", text.into(), path, Vec::new())
}

/// Runs rustdoc on whatever has changed, and returns the number of its warnings.
pub fn document(repo: &Repo, output: Output) -> Result<usize> {
    let build_directory = match output {
        // Only the documentation is apart: the dependencies are shared with every other build.
        Output::Published => metadata::build_directory(&repo.root)?.into(),
        Output::Served => repo.path(output.target_dir()),
    };
    let output = cargo::cargo(&repo.root)
        .args(["doc", "--no-deps", "--keep-going", "--message-format=json"])
        .args(SELECTION)
        .args(["--target-dir", output.target_dir()])
        .env("CARGO_BUILD_BUILD_DIR", build_directory)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    let mut warnings = 0;
    for message in Message::parse_stream(output.stdout.as_slice()) {
        if let Message::CompilerMessage(report) = message? {
            eprint!("{}", report.message.rendered.unwrap_or_default());
            warnings += 1;
        }
    }
    ensure!(
        output.status.success(),
        "the API documentation does not build; cargo's messages say why"
    );
    Ok(warnings)
}

/// Copies what rustdoc last wrote into the site, and says whether there was anything.
pub fn copy(repo: &Repo, output: Output, site: &Path) -> Result<bool> {
    let docs = Path::new(output.target_dir()).join("doc");
    let files = repo.files(&docs)?;
    for file in &files {
        let name = file.strip_prefix(&docs)?;
        let copy = site.join(FOLDER).join(name);
        fs::create_dir_all(copy.parent().unwrap_or(site))?;
        // Rustdoc's fonts would be most of a page's weight, so the reader's own stand in.
        if has_extension(file, "html") {
            let html = without_font_preloads(fs::read_to_string(repo.path(file))?);
            fs::write(copy, with_link_to_book(html, name))?;
        } else if has_extension(file, "css") {
            let mut css = without_fonts(&repo.read(file)?);
            if css.contains(".sidebar-crate") {
                css += &repo.read("book/theme/api.css")?;
            }
            fs::write(copy, css)?;
        } else if !has_extension(file, "woff2") && name != ".lock" {
            fs::copy(repo.path(file), copy)?;
        }
    }
    Ok(!files.is_empty())
}

fn without_fonts(css: &str) -> String {
    static FONT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"@font-face\s*\{[^}]*\}").unwrap());
    FONT.replace_all(css, "").into_owned()
}

fn without_font_preloads(mut html: String) -> String {
    const END: &str = "</script>";
    if let Some(start) = html.find("<script>if(window.location.protocol")
        && let Some(length) = html[start..].find(END)
    {
        html.replace_range(start..start + length + END.len(), "");
    }
    html
}

fn with_link_to_book(mut html: String, page: &Path) -> String {
    if let Some(offset) = html.find("<div class=\"sidebar-crate\">") {
        let root = "../".repeat(page.components().count());
        let link = format!(
            "<a class=\"to-book\" href=\"{root}index.html\">← The book</a>\
             <script src=\"{root}book/theme/way-back.js\"></script>"
        );
        html.insert_str(offset, &link);
    }
    html
}
