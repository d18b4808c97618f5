//! Renders the book's pages with mdBook.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mdbook_driver::MDBook;
use mdbook_driver::book::{Book, BookItem, Chapter};
use mdbook_driver::config::Config;
use serde_json::json;

use super::expand::expand;
use super::page::{self, Page};
use super::sources::Sources;
use super::{api, archive, mermaid};
use crate::problem::fail_on;
use crate::remote::Remote;
use crate::repo::{self, PAGES, Repo};

/// Scripts to append to mdBook's libraries. As `additional-js` they would run after the first use.
const EXTENSIONS: [(&str, &str); 2] = [
    ("highlight.js", "book/theme/protobuf.js"),
    ("elasticlunr.min.js", "book/theme/ranking.js"),
];

/// How much to render. The search index takes longer than all of the pages together.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Every page, the search index, Mermaid's script, and the page that offers the archive.
    Published,
    /// Every page, and the search index.
    Indexed,
    /// Every page, and an empty index.
    Unindexed,
    /// Only these pages come out right. The table of contents does not.
    Pages(&'a BTreeSet<PathBuf>),
}

/// Renders the pages as they were when it last read them.
pub struct Builder<'a> {
    repo: &'a Repo,
    remote: Option<Remote>,
    pages: Vec<Page>,
}

impl<'a> Builder<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self {
            repo,
            remote: Remote::find(repo),
            pages: Vec::new(),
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
        let config = self.config(site, scope)?;
        let mut book = MDBook::load_with_config(&self.repo.root, config)?;
        book.book.push_item(BookItem::Separator);
        if matches!(scope, Scope::Published) {
            book.book.push_item(archive::chapter());
        }
        book.book.push_item(api::chapter());
        if let Scope::Pages(wanted) = scope {
            keep_with_neighbours(&mut book.book, wanted);
        }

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
                chapter.content = expand(page, &mut sources);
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
        self.add_theme_files(site)?;
        redirect_index(&book, site)?;
        Ok(sources)
    }

    fn config(&self, site: &Path, scope: Scope) -> Result<Config> {
        let text = self.repo.read("book.toml")?;
        let mut config: Config = text.parse().context("in book.toml")?;
        config.build.build_dir = site.to_owned();
        config.build.use_default_preprocessors = false;
        if let Some(remote) = &self.remote {
            config.set("output.html.git-repository-url", &remote.url)?;
        }
        // Files keep their names, so that `serve` can replace one and leave the rest.
        config.set("output.html.hash-files", false)?;
        let unindexed_folder = match scope {
            Scope::Published | Scope::Indexed => api::FOLDER,
            // Turning search off would take its box off the pages too.
            Scope::Unindexed | Scope::Pages(_) => "",
        };
        let chapters = json!({ unindexed_folder: { "enable": false } });
        config.set("output.html.search.chapter", chapters)?;
        Ok(config)
    }

    /// Adds what mdBook's theme has no place for.
    fn add_theme_files(&self, site: &Path) -> Result<()> {
        let not_found = self.repo.read("book/theme/404.html")?;
        fs::write(site.join("404.html"), not_found)?;
        for (library, extension) in EXTENSIONS {
            let bundled = fs::read_to_string(site.join(library))?;
            let extension = self.repo.read(extension)?;
            fs::write(site.join(library), format!("{bundled}\n;{extension}"))?;
        }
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
    let title = book.config.book.title.as_deref().unwrap_or_default();
    let html = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{title}</title>\n\
         <meta http-equiv=\"refresh\" content=\"0; url={url}\">\n<a href=\"{url}\">{title}</a>\n</html>\n"
    );
    Ok(fs::write(site.join("index.html"), html)?)
}
