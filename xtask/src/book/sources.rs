//! Where a link to a file of the repository leads: to the web, or to a page inside the site.

use std::collections::BTreeSet;
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::html::escape;
use crate::git;
use crate::remote::Remote;
use crate::repo::{PAGES, Repo, url_path};

const FOLDER: &str = "source";
const TEMPLATE: &str = "book/theme/source.html";

/// The links of one rendering.
pub struct Sources {
    /// Where the files are on the web, if they are there as the pages quote them.
    on_web: Option<String>,
    /// The files and folders that need a page inside the site.
    linked: BTreeSet<PathBuf>,
}

impl Sources {
    pub fn new(repo: &Repo, remote: Option<&Remote>) -> Result<Self> {
        let mut on_web = remote.and_then(|it| Some(it.files_at(it.pushed_head.as_ref()?)));
        if on_web.is_some() && git::is_dirty(repo)? {
            on_web = None;
        }
        let linked = BTreeSet::new();
        Ok(Self { on_web, linked })
    }

    /// The address of a file or folder, as a page of the book links to it.
    pub fn url(&mut self, page: &Path, path: &Path) -> String {
        if let Some(files) = &self.on_web {
            return format!("{files}/{}", url_path(path));
        }
        self.linked.insert(path.to_owned());
        link(page.strip_prefix(PAGES).unwrap_or(page), path)
    }

    /// The fragment that leads to these lines of a file.
    pub fn fragment(&self, lines: &RangeInclusive<usize>) -> String {
        match self.on_web {
            Some(_) => format!("#L{}-L{}", lines.start(), lines.end()),
            None => format!("#L{}", lines.start()),
        }
    }

    /// Writes the pages that the links lead to. A dead link is for `book --check` to report.
    pub fn write(&self, repo: &Repo, site: &Path) -> Result<()> {
        let template = repo.read(TEMPLATE)?;
        let write = |path: &Path, body: String| {
            let page = page_of(path);
            let html = template
                .replace("@ROOT@", &way_to_root(&page))
                .replace("@TITLE@", &escape(&path.to_string_lossy()))
                .replace("@BODY@", &body);
            let file = site.join(page);
            fs::create_dir_all(file.parent().unwrap_or(site))?;
            fs::write(&file, html).with_context(|| format!("cannot write {}", file.display()))
        };
        let mut files = self.linked.clone();
        for folder in self.linked.iter().filter(|path| repo.path(path).is_dir()) {
            // Only what git tracks: a credential may lie beside it.
            let inside = git::tracked_files(repo, folder)?;
            write(folder, list_of_links(folder, &inside))?;
            files.extend(inside);
        }
        for file in files.iter().filter(|file| repo.path(file).is_file()) {
            write(file, numbered_lines(fs::read(repo.path(file))?))?;
        }
        Ok(())
    }
}

/// The page that shows a file or folder, from the site's root.
fn page_of(path: &Path) -> PathBuf {
    format!("{FOLDER}/{}.html", path.display()).into()
}

pub fn way_to_root(page: &Path) -> String {
    "../".repeat(page.components().skip(1).count())
}

fn link(from: &Path, path: &Path) -> String {
    // mdBook takes any link with `.md` in it for one to a page, and cuts it there.
    let target = url_path(&page_of(path)).replace(".md", "%2Emd");
    format!("{}{target}", way_to_root(from))
}

fn list_of_links(folder: &Path, files: &[PathBuf]) -> String {
    let items = files.iter().map(|file| {
        let url = link(&page_of(folder), file);
        let name = escape(&file.to_string_lossy());
        format!("<li><a href=\"{url}\">{name}</a></li>\n")
    });
    format!("<ul>\n{}</ul>", items.collect::<String>())
}

fn numbered_lines(contents: Vec<u8>) -> String {
    let Ok(text) = String::from_utf8(contents) else {
        return "<p>This file is not text.</p>".into();
    };
    let text = escape(&text);
    let lines = (1..).zip(text.lines());
    let lines = lines.map(|(number, line)| format!("<span id=\"L{number}\">{line}\n</span>"));
    format!("<pre>{}</pre>", lines.collect::<String>())
}
