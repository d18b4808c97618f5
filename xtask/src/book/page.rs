//! A page as its author wrote it, with its includes looked up.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::include::{self, Include};
use super::mermaid;
use crate::markdown::{self, Block, Document, Flavor};
use crate::problem::{Place, Problem};
use crate::repo::{PAGES, Repo, has_extension};

pub const SUMMARY: &str = "book/src/SUMMARY.md";

pub struct Page {
    pub path: PathBuf,
    pub text: String,
    pub document: Document,
    pub includes: Vec<Include>,
    /// What is wrong with the includes. The page cannot be built until this is empty.
    pub problems: Vec<Problem>,
}

/// The file of every page, whether or not the summary lists it.
pub fn files(repo: &Repo) -> Result<Vec<PathBuf>> {
    let mut files = repo.files(PAGES)?;
    files.retain(|file| has_extension(file, "md") && file != SUMMARY);
    Ok(files)
}

pub fn load_all(repo: &Repo) -> Result<Vec<Page>> {
    let files = files(repo)?.into_iter();
    files.map(|file| Page::load(repo, file)).collect()
}

impl Page {
    pub fn load(repo: &Repo, path: PathBuf) -> Result<Self> {
        let text = repo.read(&path)?;
        let document = markdown::parse(&text, Flavor::MdBook);
        let (includes, problems) = include::find(repo, &path, &text, &document);
        Ok(Self {
            path,
            text,
            document,
            includes,
            problems,
        })
    }

    /// Whether the page is one of these files, or includes one.
    pub fn is_made_from(&self, files: &BTreeSet<PathBuf>) -> bool {
        let mut included = self.includes.iter().map(|include| &include.file);
        files.contains(&self.path) || included.any(|file| files.contains(file))
    }

    pub fn has_diagram(&self) -> bool {
        let mut blocks = self.document.blocks.iter();
        blocks.any(mermaid::is_diagram)
    }

    pub fn at(&self, line: usize) -> Place {
        Place::new(&self.path, line)
    }

    pub fn include_in(&self, block: &Block) -> Option<&Include> {
        self.includes
            .iter()
            .find(|include| block.range.contains(&include.range.start))
    }

    pub fn block_around(&self, include: &Include) -> Option<&Block> {
        let blocks = &self.document.blocks;
        blocks
            .iter()
            .find(|block| block.range.contains(&include.range.start))
    }

    /// The includes that stand outside any code block, each with its Markdown.
    pub fn tables(&self) -> impl Iterator<Item = (&Include, Document)> {
        let bare = self
            .includes
            .iter()
            .filter(|include| self.block_around(include).is_none());
        bare.filter_map(|include| {
            let text = &include.quote.as_ref()?.text;
            Some((include, markdown::parse(text, Flavor::MdBook)))
        })
    }
}
