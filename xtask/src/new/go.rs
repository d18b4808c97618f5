//! A copy of a Go provider. It needs nothing from this repository, and making it needs no Go.
//!
//! Such a provider spells its module, API group and provider IDs with the name of its folder, so
//! one replacement renames it.

use std::path::Path;

use anyhow::{Context, Result};

use super::Files;
use super::name::Name;
use crate::anchor_marker::is_marker;
use crate::repo::{PROVIDERS, Repo};

const TEMPLATES: [(&str, &str); 4] = [
    ("Dockerfile", include_str!("templates/go/Dockerfile")),
    (".dockerignore", include_str!("templates/go/dockerignore")),
    (".gitignore", include_str!("templates/go/gitignore")),
    (
        ".github/workflows/ci.yml",
        include_str!("templates/go/ci.yml"),
    ),
];
const README: &str = include_str!("templates/go/project.md");
const STEPS: &str = "Make it yours";

pub fn is_provider(repo: &Repo, from: &str) -> bool {
    let is_plain = !from.contains(['/', '.']);
    is_plain && repo.path(PROVIDERS).join(from).join("go.mod").is_file()
}

pub fn files(repo: &Repo, from: &str, name: &Name) -> Result<Files> {
    let dir = Path::new(PROVIDERS).join(from);
    let mut files = Files::from([("LICENSE".into(), repo.read("LICENSE")?)]);
    for file in repo.files(&dir)? {
        let text = without_markers(&repo.read(&file)?).replace(from, name.as_str());
        files.insert(file.strip_prefix(&dir)?.to_owned(), text);
    }

    let text_of = |file: &str| files.get(Path::new(file)).map_or("", String::as_str);
    let mut directives = text_of("go.mod").lines();
    let version = directives.find_map(|line| line.strip_prefix("go "));
    // The introduction is about the original, and holds all the links into this repository.
    let sections = text_of("README.md").split_once("\n## ");
    let sections = sections.context("its README has no sections")?.1;
    let values = [
        ("@PACKAGE@", name.package()),
        ("@FROM@", from.to_owned()),
        ("@GO@", version.context("go.mod has no version")?.to_owned()),
        ("@SECTIONS@", format!("## {}", sections.trim_end())),
    ];
    for (path, template) in TEMPLATES.into_iter().chain([("README.md", README)]) {
        let fill = |text: String, (key, value): &(&str, String)| text.replace(key, value);
        files.insert(path.into(), values.iter().fold(template.to_owned(), fill));
    }
    Ok(files)
}

/// What to edit, as the copy's README says it.
pub fn steps(files: &Files) -> Option<&str> {
    let mut sections = files.get(Path::new("README.md"))?.split("\n## ");
    let steps = sections.find_map(|section| section.strip_prefix(STEPS))?;
    Some(steps.trim())
}

/// gofmt sets a closing marker apart with blank lines, and would not accept both of them without it.
fn without_markers(text: &str) -> String {
    let mut kept = String::new();
    let mut follows_marker = false;
    for line in text.split_inclusive('\n') {
        let is_surplus = follows_marker && line == "\n" && kept.ends_with("\n\n");
        follows_marker = is_marker(line);
        if !follows_marker && !is_surplus {
            kept += line;
        }
    }
    if follows_marker && kept.ends_with("\n\n") {
        kept.pop();
    }
    kept
}
