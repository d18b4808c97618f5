//! Finds the Rust listings in pages and READMEs, and tells programs from excerpts.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use crate::book::include::{Include, Quote};
use crate::book::page;
use crate::markdown::{self, Block, Flavor};
use crate::problem::{Place, Problem};
use crate::repo::{Repo, has_extension};

static MAIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\s*(pub )?(async )?fn main\(").unwrap());

pub struct Listing {
    /// Where the reader sees it.
    pub place: Place,
    /// The file that holds the code.
    pub file: PathBuf,
    pub name: String,
    pub kind: Kind,
}

/// A program's code follows enough blank lines to keep the line numbers of its file.
pub enum Kind {
    Program(String),
    NoRun(String),
    Excerpt,
    Untestable(&'static str),
}

impl Kind {
    pub fn fix(&self) -> &'static str {
        match self {
            Self::Program(_) | Self::NoRun(_) => {
                "make its assertions hold; it is compiled alone as edition 2021, and runs in an empty folder"
            }
            Self::Excerpt => {
                "quote code that its crate compiles, and make that crate's tests run and pass"
            }
            Self::Untestable(_) => {
                "make it a whole program in a `rust` block, or include it from a provider"
            }
        }
    }
}

/// Returns the listings, and the problems of includes that could not be read.
pub fn collect(repo: &Repo) -> Result<(Vec<Listing>, Vec<Problem>)> {
    let mut listings = Vec::new();
    let mut problems = Vec::new();
    for page in page::load_all(repo)? {
        for block in &page.document.blocks {
            match page.include_in(block) {
                Some(include) if block.is_rust() || has_extension(&include.file, "rs") => {
                    if let Some(quote) = &include.quote {
                        listings.push(included(repo, include, quote)?);
                    }
                }
                None if block.is_rust() => listings.push(written(page.at(block.line), block)),
                _ => {}
            }
        }
        for (include, table) in page.tables() {
            let blocks = table.blocks.iter().filter(|block| block.is_rust());
            listings.extend(
                blocks.map(|block| written(Place::new(&include.file, block.line + 1), block)),
            );
        }
        problems.extend(page.problems);
    }
    for readme in repo.readmes()? {
        let document = markdown::parse(&repo.read(&readme)?, Flavor::GitHub);
        let blocks = document.blocks.iter().filter(|block| block.is_rust());
        listings.extend(blocks.map(|block| written(Place::new(&readme, block.line), block)));
    }
    Ok((listings, problems))
}

fn included(repo: &Repo, include: &Include, quote: &Quote) -> Result<Listing> {
    let source = repo.read(&include.file)?;
    let is_code = |line: &str| !line.trim().is_empty() && !line.trim().starts_with("//");
    let lines = || (1..).zip(source.lines());
    let is_whole_file =
        lines().all(|(number, line)| quote.lines.contains(&number) || !is_code(line));
    let claims_program = include.anchor.as_deref() == Some("program");
    let has_main = MAIN.is_match(&quote.text);

    let kind = if !has_extension(&include.file, "rs") {
        Kind::Untestable("it is not from a Rust file")
    } else if include.file.ends_with("src/main.rs") {
        // A provider's main is a server, which would never end.
        Kind::Excerpt
    } else if has_main && (claims_program || is_whole_file) {
        let shown = lines().map(|(number, line)| {
            if quote.lines.contains(&number) {
                line
            } else {
                ""
            }
        });
        Kind::Program(shown.collect::<Vec<_>>().join("\n"))
    } else if claims_program {
        Kind::Untestable("its anchor is named `program`, but it has no `fn main`")
    } else {
        Kind::Excerpt
    };
    Ok(Listing {
        place: include.place.clone(),
        file: include.file.clone(),
        name: include.name(),
        kind,
    })
}

/// A block whose code stands in the Markdown file itself.
fn written(place: Place, block: &Block) -> Listing {
    let code = "\n".repeat(place.line) + &block.text;
    let attributes: Vec<_> = block.words().skip(1).collect();
    let kind = match attributes.as_slice() {
        [] | ["no_run"] if !MAIN.is_match(&code) => Kind::Untestable("it has no `fn main`"),
        [] => Kind::Program(code),
        ["no_run"] => Kind::NoRun(code),
        _ => Kind::Untestable("it has an attribute other than `no_run`"),
    };
    Listing {
        file: place.file.clone(),
        name: format!("the block at {place}"),
        place,
        kind,
    }
}
