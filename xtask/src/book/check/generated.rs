//! Transcripts and tables. Each file's first line is the command whose output is the rest.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::command::CargoRun;
use crate::book::links::linked_from_docs;
use crate::book::page::Page;
use crate::problem::{Place, Problem};
use crate::repo::{GENERATED, RECORDED, Repo, has_extension};
use crate::workspace::Workspace;

#[derive(Clone, Copy)]
pub enum Mode {
    Check,
    Update,
}

/// Checks that a page includes each generated or recorded file. For a recording, a link from docs/
/// counts too, since plain Markdown cannot include.
pub fn check_used(repo: &Repo, pages: &[Page]) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    let linked = linked_from_docs(repo)?;
    let mut recordings = repo.files(RECORDED)?;
    // A folder there holds the inputs of a table, which no page includes.
    recordings.retain(|file| file.parent() == Some(Path::new(RECORDED)));
    for file in [repo.files(GENERATED)?, recordings].concat() {
        let place = Place::new(&file, 1);
        let mut includes = pages.iter().flat_map(|page| &page.includes);
        let is_linked = file.starts_with(RECORDED) && linked.contains(&file);
        if !is_linked && !includes.any(|include| include.file == file) {
            problems.push(place.problem("no page includes this file", "include it, or delete it"));
        }
        if file.starts_with(RECORDED) && !repo.read(&file)?.starts_with("$ ") {
            problems.push(place.problem(
                "this recording does not name its command",
                "start it with `$ COMMAND`",
            ));
        }
    }
    Ok(problems)
}

/// Runs every generated file's command, and reports or rewrites the files that differ.
pub fn rerun(workspace: &Workspace, mode: Mode) -> Result<Vec<Problem>> {
    let repo = workspace.repo;
    let files = repo.files(GENERATED)?;
    if !files.is_empty()
        && let Err(error) = workspace.build_programs()
    {
        let cause = format!("no transcript or table was run: {error:#}");
        return Ok(vec![
            Place::new("Cargo.toml", 1).problem(cause, "repair the build"),
        ]);
    }
    let mut problems = Vec::new();
    for file in files {
        let old = repo.read(&file)?;
        match (generate(workspace, &file, &old), mode) {
            (Ok(new), _) if new == old => {}
            (Ok(new), Mode::Check) => problems.push(stale(&file, &old, &new)),
            (Ok(new), Mode::Update) => {
                fs::write(repo.path(&file), new)
                    .with_context(|| format!("cannot write {}", file.display()))?;
                println!("Updated {}", file.display());
            }
            (Err(error), _) => problems.push(Place::new(&file, 1).problem(
                format!("{error:#}"),
                "correct this line or its program, and run `cargo xtask book --update`",
            )),
        }
    }
    Ok(problems)
}

fn generate(workspace: &Workspace, file: &Path, old: &str) -> Result<String> {
    let header = old.lines().next().unwrap_or_default();
    let is_table = has_extension(file, "md");
    let command = if is_table {
        let command = header
            .strip_prefix("<!-- $ ")
            .and_then(|rest| rest.strip_suffix(" -->"));
        command.context("a table's first line must be `<!-- $ COMMAND -->`")?
    } else if has_extension(file, "txt") {
        header
            .strip_prefix("$ ")
            .context("a transcript's first line must be `$ COMMAND`")?
    } else {
        bail!("{GENERATED} holds only transcripts (.txt) and tables (.md)");
    };

    let (code, mut output) = CargoRun::parse(command)?.run(workspace)?;
    if !output.is_empty() && !output.ends_with('\n') {
        output.push('\n');
    }
    if code != 0 {
        ensure!(
            !is_table,
            "the table's command ended with exit status {code}:\n{output}"
        );
        // Otherwise `--update` would print a crash in the book, and call it current.
        let status = format!("[exit status {code}]");
        ensure!(
            old.lines().last() == Some(&status),
            "the command ended with exit status {code}. If the page shows that on purpose, end the file with `{status}`:\n{output}"
        );
        output += &format!("{status}\n");
    }
    Ok(format!("{header}\n{output}"))
}

fn stale(file: &Path, old: &str, new: &str) -> Problem {
    let same = old
        .lines()
        .zip(new.lines())
        .take_while(|(old, new)| old == new)
        .count();
    let [old, new] = [old, new].map(|text| text.lines().nth(same).unwrap_or("(nothing more)"));
    Place::new(file, same + 1).problem(
        format!("stale\nthe file has:       {old}\nthe command prints: {new}"),
        "run `cargo xtask book --update`",
    )
}
