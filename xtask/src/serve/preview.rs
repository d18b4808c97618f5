//! Keeps a rendered copy of the book up to date, rendering only the pages that an edit touches.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::book::page::SUMMARY;
use crate::book::redirects::REDIRECTS;
use crate::book::site::{Builder, Scope};
use crate::repo::{PAGES, Repo, has_extension};

pub struct Preview<'a> {
    repo: &'a Repo,
    builder: Builder<'a>,
    folder: PathBuf,
    /// The last good build.
    site: Option<PathBuf>,
    /// The files that have changed since then.
    unshown: BTreeSet<PathBuf>,
}

impl<'a> Preview<'a> {
    pub fn new(repo: &'a Repo, folder: PathBuf) -> Self {
        Self {
            repo,
            builder: Builder::new(repo),
            folder,
            site: None,
            unshown: BTreeSet::new(),
        }
    }

    /// The files that the pages include, whether or not they exist.
    pub fn included(&self) -> BTreeSet<PathBuf> {
        let includes = self.builder.pages().iter().flat_map(|page| &page.includes);
        includes.map(|include| include.file.clone()).collect()
    }

    /// Returns the folder to serve. After a failure, the last one is as it was.
    pub fn update(&mut self, changed: BTreeSet<PathBuf>) -> Result<PathBuf> {
        self.unshown.extend(changed.iter().cloned());
        self.builder.read(&changed)?;
        let site = match self.site.clone() {
            Some(site) if !self.unshown.iter().any(|file| is_shared(file)) => {
                self.replace_pages(&site)?;
                site
            }
            served => {
                // Builds alternate between two folders, so that the one being served is whole.
                let [a, b] = ["a", "b"].map(|name| self.folder.join(name));
                let site = if served.as_ref() == Some(&a) { b } else { a };
                let sources = self.builder.render(&site, Scope::Preview)?;
                sources.write(self.repo, &site)?;
                site
            }
        };
        self.unshown.clear();
        Ok(self.site.insert(site).clone())
    }

    fn replace_pages(&mut self, site: &Path) -> Result<()> {
        let pages = self.builder.pages().iter();
        let touched = pages.filter(|page| page.is_made_from(&self.unshown));
        let touched: BTreeSet<_> = touched.map(|page| page.path.clone()).collect();
        let scratch = self.folder.join("pages");
        let sources = self.builder.render(&scratch, Scope::Pages(&touched))?;
        sources.write(self.repo, site)?;

        let mut files = Vec::new();
        for page in &touched {
            files.push(page.strip_prefix(PAGES)?.with_extension("html"));
        }
        // A page that the summary does not list has no file.
        for file in files.iter().filter(|file| scratch.join(file).exists()) {
            fs::rename(scratch.join(file), site.join(file))?;
        }
        Ok(())
    }
}

/// Whether any page may depend on the file, without including it.
fn is_shared(file: &Path) -> bool {
    let is_asset = file.starts_with(PAGES) && !has_extension(file, "md");
    let is_setting = file == "book.toml" || file == REDIRECTS;
    is_asset || is_setting || file == SUMMARY || file.starts_with("book/theme")
}
