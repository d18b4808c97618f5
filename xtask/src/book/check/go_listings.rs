//! A Go listing must come from a module, because `go-checks` compiles and tests every module.

use crate::book::page::Page;
use crate::problem::Problem;
use crate::repo::{Repo, has_extension};

pub fn check(repo: &Repo, page: &Page) -> Vec<Problem> {
    let mut problems = Vec::new();
    for block in &page.document.blocks {
        let Some(file) = page.include_in(block).map(|include| &include.file) else {
            continue;
        };
        let mut folders = file.ancestors().skip(1);
        let is_in_module = folders.any(|folder| repo.path(folder).join("go.mod").is_file());
        let (fault, fix) = match (has_extension(file, "go"), block.language() == "go") {
            (true, false) => ("is Go, under another label", "label the block `go`"),
            (false, true) => ("is not a Go file", "label the block with its language"),
            (true, true) if !is_in_module => (
                "is in no Go module, so nothing compiles it",
                "quote a file from a folder that has a go.mod",
            ),
            _ => continue,
        };
        let cause = format!("{} {fault}", file.display());
        problems.push(page.at(block.line).problem(cause, fix));
    }
    problems
}
