//! Old addresses. mdBook's own redirects cannot lead to a source link, and nothing checks them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::html::escape;
use super::sources::{Sources, way_to_root};
use crate::problem::{Place, Problem};
use crate::repo::{self, PAGES, Repo, has_extension, url_path};

pub const REDIRECTS: &str = "book/redirects.toml";

/// Writes a page at each old address, unless the book has one there again.
pub(super) fn write(repo: &Repo, site: &Path, sources: &mut Sources) -> Result<()> {
    for (old, new) in read(repo)? {
        let url = match new.strip_prefix(PAGES) {
            Ok(page) => way_to_root(&old) + &url_path(&page.with_extension("html")),
            Err(_) => sources.url(&old, &new),
        };
        if !site.join(&old).exists() {
            write_page(&site.join(old), &url)?;
        }
    }
    Ok(())
}

/// The script keeps the reader's fragment, which `refresh` would drop.
pub(super) fn write_page(file: &Path, url: &str) -> Result<()> {
    let url = escape(url);
    let html = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>Moved</title>\n\
         <link rel=\"icon\" href=\"data:,\">\n\
         <noscript><meta http-equiv=\"refresh\" content=\"0; url={url}\"></noscript>\n\
         <a id=\"moved\" href=\"{url}\">This page has moved.</a>\n\
         <script>location.replace(document.links[0].href + location.search + location.hash)</script>\n\
         </html>\n"
    );
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    Ok(fs::write(file, html)?)
}

pub(super) fn check(repo: &Repo) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for (old, new) in read(repo)? {
        let page = Path::new(PAGES).join(&old).with_extension("md");
        let (cause, fix) = if repo.path(&page).exists() {
            ("is still a page".to_owned(), "remove this line")
        } else if !repo.path(&new).is_file() {
            let cause = format!("leads to {}, which does not exist", new.display());
            (cause, "name the file that now holds its subject")
        } else {
            continue;
        };
        let key = format!("\"{}\"", old.display());
        let index = repo.read(REDIRECTS)?.lines().position(|l| l.contains(&key));
        let place = Place::new(REDIRECTS, index.unwrap_or(0) + 1);
        problems.push(place.problem(format!("{} {cause}", old.display()), fix));
    }
    Ok(problems)
}

/// Each old address from the site's root, with the new file from the repository's.
fn read(repo: &Repo) -> Result<BTreeMap<PathBuf, PathBuf>> {
    if !repo.path(REDIRECTS).exists() {
        return Ok(BTreeMap::new());
    }
    let moves: BTreeMap<PathBuf, PathBuf> =
        toml::from_str(&repo.read(REDIRECTS)?).with_context(|| format!("in {REDIRECTS}"))?;
    let is_inside = |path: &Path| repo::normalize(path).as_deref() == Some(path);
    for (old, new) in &moves {
        ensure!(
            is_inside(old) && is_inside(new) && has_extension(old, "html"),
            "in {REDIRECTS}: write the line for {} as \"PART/OLD.html\" = \"{PAGES}/PART/NEW.md\"",
            old.display()
        );
    }
    Ok(moves)
}
