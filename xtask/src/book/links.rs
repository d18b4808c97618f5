//! Checks the relative links, fragments and images of pages, READMEs and docs/.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use percent_encoding::percent_decode_str;
use regex::Regex;

use super::api;
use super::page::Page;
use crate::markdown::{self, Document, Flavor, Link};
use crate::problem::{Place, Problem};
use crate::repo::{self, PAGES, Repo, has_extension};

const DOCS: &str = "docs";

pub enum Destination {
    /// Another site, which is not asked.
    Web,
    /// An absolute path, or one that climbs out of the repository.
    Outside,
    Local {
        path: PathBuf,
        fragment: String,
    },
}

pub fn destination(from: &Path, target: &str) -> Destination {
    static WEB: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([a-zA-Z][a-zA-Z0-9+.-]*:|//)").unwrap());
    if WEB.is_match(target) {
        return Destination::Web;
    }
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (path, fragment) = target.split_once('#').unwrap_or((target, ""));
    let path = match path.split_once('?').map_or(path, |(path, _query)| path) {
        "" => Some(from.to_owned()),
        path => repo::resolve(from, &decode(path)),
    };
    path.map_or(Destination::Outside, |path| Destination::Local {
        path,
        fragment: decode(fragment),
    })
}

pub fn check(repo: &Repo, pages: &[Page]) -> Result<Vec<Problem>> {
    let checker = Checker { repo, pages };
    let mut problems = Vec::new();
    for page in pages {
        problems.extend(checker.document(&page.document, |line| page.at(line)));
        for (include, table) in page.tables() {
            problems.extend(checker.document(&table, |_| include.place.clone()));
        }
    }
    for file in [repo.readmes()?, docs(repo)?].concat() {
        let document = markdown::parse(&repo.read(&file)?, Flavor::GitHub);
        problems.extend(checker.document(&document, |line| Place::new(&file, line)));
    }
    Ok(problems)
}

/// The files of the repository that a page in docs/ links to.
pub fn linked_from_docs(repo: &Repo) -> Result<BTreeSet<PathBuf>> {
    let mut linked = BTreeSet::new();
    for file in docs(repo)? {
        for link in markdown::parse(&repo.read(&file)?, Flavor::GitHub).links {
            if let Destination::Local { path, .. } = destination(&file, &link.target) {
                linked.insert(path);
            }
        }
    }
    Ok(linked)
}

fn docs(repo: &Repo) -> Result<Vec<PathBuf>> {
    let mut files = repo.files(DOCS)?;
    files.retain(|file| has_extension(file, "md"));
    Ok(files)
}

struct Checker<'a> {
    repo: &'a Repo,
    pages: &'a [Page],
}

impl Checker<'_> {
    fn document(&self, document: &Document, at: impl Fn(usize) -> Place) -> Vec<Problem> {
        let undefined = document.undefined_labels.iter().map(|(line, label)| {
            let fix = format!("add a line `[{label}]: TARGET`");
            at(*line).problem(format!("the link label `{label}` is not defined"), fix)
        });
        let dead = document.links.iter().filter_map(|link| {
            let place = at(link.line);
            let (cause, fix) = self.link(&place.file, link).err()?;
            let kind = if link.is_image { "image" } else { "link" };
            Some(place.problem(format!("dead {kind} `{}`: {cause}", link.target), fix))
        });
        undefined.chain(dead).collect()
    }

    /// Fails with the cause and the fix.
    fn link(&self, from: &Path, link: &Link) -> Result<(), (String, String)> {
        let correct_it = || "correct the path, which is relative to this file".to_owned();
        let (mut path, fragment) = match destination(from, &link.target) {
            Destination::Web => return Ok(()),
            Destination::Outside => {
                return Err((
                    "it is absolute, or leaves the repository".into(),
                    correct_it(),
                ));
            }
            Destination::Local { .. } if link.target.is_empty() => {
                return Err(("it has no target".into(), correct_it()));
            }
            Destination::Local { path, fragment } => (path, fragment),
        };
        let within_site = from.starts_with(PAGES) && path.starts_with(PAGES);
        // Rustdoc has not run yet. A full build follows these links.
        if within_site && path.starts_with(Path::new(PAGES).join(api::FOLDER)) {
            return Ok(());
        }
        if within_site && has_extension(&path, "html") && !self.repo.path(&path).exists() {
            path.set_extension("md");
        }
        let on_disk = self.repo.path(&path);
        if !on_disk.exists() {
            return Err((format!("{} does not exist", path.display()), correct_it()));
        }
        if link.is_image && from.starts_with(PAGES) && !within_site {
            return Err((
                "it is not a part of the site".into(),
                format!("move it under {PAGES}"),
            ));
        }

        let ids = match self.pages.iter().find(|page| page.path == path) {
            Some(page) if within_site => ids_on_site(page),
            None if within_site && (on_disk.is_dir() || has_extension(&path, "md")) => {
                return Err(("it is not a page".into(), "link to a page".into()));
            }
            _ if has_extension(&path, "md") => {
                let text = self
                    .repo
                    .read(&path)
                    .map_err(|error| (format!("{error:#}"), correct_it()))?;
                markdown::parse(&text, Flavor::GitHub).ids
            }
            _ => return Ok(()),
        };
        if fragment.is_empty() || ids.contains(&fragment) {
            return Ok(());
        }
        let ids: Vec<_> = ids.into_iter().collect();
        Err((
            format!("{} has no heading `#{fragment}`", path.display()),
            format!("use one of: {}", ids.join(", ")),
        ))
    }
}

fn ids_on_site(page: &Page) -> BTreeSet<String> {
    let in_tables = page.tables().flat_map(|(_, table)| table.ids);
    page.document.ids.iter().cloned().chain(in_tables).collect()
}
