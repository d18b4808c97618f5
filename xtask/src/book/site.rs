//! Renders the site with mdBook.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mdbook_driver::MDBook;
use mdbook_driver::book::BookItem;
use mdbook_driver::config::Config;
use mdbook_mermaid::Mermaid;

use super::expand::expand;
use super::page;
use crate::cargo;
use crate::problem::fail_on;
use crate::repo::{self, PAGES, Repo};

/// Builds the site, as often as asked.
pub struct Builder<'a> {
    repo: &'a Repo,
    mermaid_script: Option<PathBuf>,
}

impl<'a> Builder<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self {
            repo,
            mermaid_script: None,
        }
    }

    /// Replaces what is in the folder `site` with the book.
    pub fn build(&mut self, site: &Path) -> Result<()> {
        let repository = self.repo.url()?;
        let mut config: Config = self
            .repo
            .read("book.toml")?
            .parse()
            .context("in book.toml")?;
        config.build.build_dir = site.to_owned();
        config.build.use_default_preprocessors = false;
        config.set("output.html.git-repository-url", &repository)?;
        let mut book = MDBook::load_with_config(&self.repo.root, config)?;

        let pages = page::load_all(self.repo)?;
        let mut problems = Vec::new();
        let mut has_diagram = false;
        book.book.for_each_mut(|item| {
            let BookItem::Chapter(chapter) = item else {
                return;
            };
            let path = chapter
                .path
                .as_ref()
                .and_then(|path| repo::normalize(&Path::new(PAGES).join(path)));
            let Some(page) = pages.iter().find(|page| Some(&page.path) == path.as_ref()) else {
                return;
            };
            problems.extend(page.problems.iter().cloned());
            if page.problems.is_empty() {
                chapter.content = expand(page, &repository);
                has_diagram |= chapter.content.contains("mermaid");
            }
        });
        fail_on(problems)?;

        book.with_preprocessor(Mermaid).build()?;
        if has_diagram {
            fs::copy(self.mermaid_script()?, site.join("mermaid.min.js"))
                .context("cannot copy Mermaid's script")?;
        }
        redirect_index(&book, site)
    }

    /// The script ships in the mdbook-mermaid crate, but not in its API.
    fn mermaid_script(&mut self) -> Result<&Path> {
        let script = match self.mermaid_script.take() {
            Some(script) => script,
            None => {
                let packages =
                    cargo::metadata(&repo::xtask_dir(), &["--filter-platform", &cargo::host()?])?;
                let package = packages
                    .iter()
                    .find(|package| package.name == "mdbook-mermaid");
                let package = package.context("cargo does not know mdbook-mermaid")?;
                package.dir().join("src/bin/assets/mermaid.min.js")
            }
        };
        Ok(self.mermaid_script.insert(script))
    }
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
