//! Renders the book's pages with mdBook.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mdbook_driver::MDBook;
use mdbook_driver::book::{Book, BookItem, Chapter};
use mdbook_driver::config::Config;
use serde_json::json;

use super::expand::{apply, expand};
use super::kit::Kit;
use super::page::{self, Page};
use super::search::{self, Index};
use super::sources::Sources;
use super::{api, api_links, archive, mermaid, redirects};
use crate::problem::fail_on;
use crate::remote::Remote;
use crate::repo::{self, PAGES, Repo};

/// It is appended to the highlighter. As `additional-js` it would run after the first use.
const GRAMMAR: &str = "book/theme/protobuf.js";
/// Together these take the place of mdBook's searcher.js.
const SEARCH_SCRIPTS: [&str; 3] = [
    "book/theme/search/terms.js",
    "book/theme/search/ranking.js",
    "book/theme/search/box.js",
];

/// How much to render.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Every page, the search index, Mermaid's script, and the page that offers the archive.
    Published,
    /// Every page, and no search index.
    Preview,
    /// Only these pages come out right. The table of contents does not.
    Pages(&'a BTreeSet<PathBuf>),
}

/// Renders the pages as they were when it last read them.
pub struct Builder<'a> {
    repo: &'a Repo,
    remote: Option<Remote>,
    pages: Vec<Page>,
    /// Read once, as the API documentation is built once for each run of `serve`.
    kit: OnceCell<Kit>,
}

impl<'a> Builder<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self {
            repo,
            remote: Remote::find(repo),
            pages: Vec::new(),
            kit: OnceCell::new(),
        }
    }

    pub fn pages(&self) -> &[Page] {
        &self.pages
    }

    /// Reads the pages that are new, or made from one of the `changed` files.
    pub fn read(&mut self, changed: &BTreeSet<PathBuf>) -> Result<()> {
        self.pages.retain(|page| !page.is_made_from(changed));
        for file in page::files(self.repo)? {
            if !self.pages.iter().any(|page| page.path == file) {
                self.pages.push(Page::load(self.repo, file)?);
            }
        }
        Ok(())
    }

    /// Replaces what is in the folder `site`, and returns the sources that the pages link to.
    pub fn render(&self, site: &Path, scope: Scope) -> Result<Sources> {
        let mut sources = Sources::new(self.repo, self.remote.as_ref())?;
        let config = self.config(site)?;
        let mut book = MDBook::load_with_config(&self.repo.root, config)?;
        book.book.push_item(BookItem::Separator);
        if matches!(scope, Scope::Published) {
            book.book.push_item(archive::chapter());
        }
        book.book.push_item(api::chapter());
        if let Scope::Pages(wanted) = scope {
            keep_with_neighbours(&mut book.book, wanted);
        }

        let kit = self.kit()?;
        let mut problems = Vec::new();
        let mut has_diagram = false;
        book.book.for_each_mut(|item| {
            let BookItem::Chapter(chapter) = item else {
                return;
            };
            let path = source_of(chapter);
            let Some(page) = self.pages.iter().find(|p| Some(&p.path) == path.as_ref()) else {
                return;
            };
            problems.extend(page.problems.iter().cloned());
            let is_wanted = !matches!(scope, Scope::Pages(wanted) if !wanted.contains(&page.path));
            if is_wanted && page.problems.is_empty() {
                let text = expand(page, &mut sources);
                chapter.content = apply(&text, api_links::edits(kit, &page.path, &text));
                has_diagram |= page.has_diagram();
            } else {
                chapter.content.clear();
            }
        });
        fail_on(problems)?;

        book.build()?;
        if has_diagram && matches!(scope, Scope::Published) {
            fs::write(site.join(mermaid::SCRIPT), mermaid::script()?)?;
        }
        if matches!(scope, Scope::Published) {
            fs::write(site.join(search::INDEX), self.search_index()?)?;
        }
        self.add_theme_files(site)?;
        redirect_index(&book, site)?;
        redirects::write(self.repo, site, &mut sources)?;
        Ok(sources)
    }

    /// The script that holds the text of the summary's pages, in their order.
    pub fn search_index(&self) -> Result<String> {
        let book = MDBook::load_with_config(&self.repo.root, self.config(Path::new(""))?)?;
        let mut sources = Sources::new(self.repo, None)?;
        let mut index = Index::default();
        for path in book.book.chapters().filter_map(source_of) {
            if let Some(page) = self.pages.iter().find(|page| page.path == path) {
                index.add(path.strip_prefix(PAGES)?, &expand(page, &mut sources));
            }
        }
        Ok(index.script())
    }

    fn kit(&self) -> Result<&Kit> {
        if let Some(kit) = self.kit.get() {
            return Ok(kit);
        }
        let kit = Kit::read(self.repo)?;
        Ok(self.kit.get_or_init(|| kit))
    }

    fn config(&self, site: &Path) -> Result<Config> {
        let text = self.repo.read("book.toml")?;
        let mut config: Config = text.parse().context("in book.toml")?;
        config.build.build_dir = site.to_owned();
        config.build.use_default_preprocessors = false;
        if let Some(remote) = &self.remote {
            config.set("output.html.git-repository-url", &remote.url)?;
        }
        // Files keep their names, so that `serve` can replace one and leave the rest.
        config.set("output.html.hash-files", false)?;
        // The index is our own, but turning mdBook's search off would take its box off the pages.
        let chapters = json!({ "": { "enable": false } });
        config.set("output.html.search.chapter", chapters)?;
        Ok(config)
    }

    /// Adds what mdBook's theme has no place for.
    fn add_theme_files(&self, site: &Path) -> Result<()> {
        let not_found = self.repo.read("book/theme/404.html")?;
        fs::write(site.join("404.html"), not_found)?;
        let highlighter = site.join("highlight.js");
        let (bundled, grammar) = (fs::read_to_string(&highlighter)?, self.repo.read(GRAMMAR)?);
        fs::write(highlighter, format!("{bundled}\n;{grammar}"))?;
        let scripts = SEARCH_SCRIPTS.iter().map(|script| self.repo.read(script));
        let searcher: String = scripts.collect::<Result<_>>()?;
        fs::write(site.join("searcher.js"), searcher)?;
        Ok(())
    }
}

fn source_of(chapter: &Chapter) -> Option<PathBuf> {
    repo::normalize(&Path::new(PAGES).join(chapter.source_path.as_ref()?))
}

/// Has mdBook skip all but the wanted pages and those that their arrows name.
fn keep_with_neighbours(book: &mut Book, wanted: &BTreeSet<PathBuf>) {
    let order: Vec<_> = book.chapters().map(source_of).collect();
    let mut kept = BTreeSet::new();
    for (index, source) in order.iter().enumerate() {
        if source.as_ref().is_some_and(|file| wanted.contains(file)) {
            kept.extend(order.iter().take(index + 2).skip(index.saturating_sub(1)));
        }
    }
    // The first page decides what index.html is.
    kept.extend(order.first());
    book.for_each_mut(|item| {
        if let BookItem::Chapter(chapter) = item
            && !kept.contains(&source_of(chapter))
        {
            chapter.path = None;
        }
    });
}

/// mdBook copies the first page to index.html. From a subfolder, that breaks its relative links.
fn redirect_index(book: &MDBook, site: &Path) -> Result<()> {
    let first = book
        .book
        .chapters()
        .find_map(|chapter| repo::normalize(chapter.path.as_ref()?));
    let Some(first) = first.filter(|path| path.components().count() > 1) else {
        return Ok(());
    };
    let url = first.with_extension("html").display().to_string();
    redirects::write_page(&site.join("index.html"), &url)
}
