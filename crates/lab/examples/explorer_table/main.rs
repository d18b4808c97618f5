//! Prints one run of the book's loop explorer as a Markdown table, from a saved timeline.
//!
//! The table is all that a reader without scripts gets, and the only data that the script has.

mod markup;
mod steps;
mod world;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use scalewright_lab::timeline::Timeline;
use serde::Deserialize;

/// A stretch of a timeline, and what to learn from it. Entries are named by a part of the line
/// that the lab prints for them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Run {
    /// Relative to this run's file.
    timeline: PathBuf,
    /// The first entry to show. What came before it is summed up in one step.
    from: Option<String>,
    /// The first entry to leave out.
    until: Option<String>,
    /// In the order of their entries.
    notes: Vec<Note>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Note {
    /// The note belongs to the first such entry after that of the note before.
    at: String,
    /// Markdown.
    why: String,
    rule: Option<String>,
}

fn main() -> Result<()> {
    let file = PathBuf::from(env::args_os().nth(1).context("name a run's YAML file")?);
    let run: Run = serde_saphyr::from_str(&read(&file)?)?;
    let timeline = Timeline::from_json(&read(&file.with_file_name(&run.timeline))?)?;
    print!("{}", markup::table(&steps::of(&run, &timeline.entries)?));
    Ok(())
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
}
