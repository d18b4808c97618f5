//! The folder that a copy goes to. Nothing that is there already is ever changed.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{self, Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use glob::{MatchOptions, Pattern};
use toml_edit::{DocumentMut, Item, Value};

use super::Files;

pub struct Destination {
    dir: PathBuf,
    /// The workspace whose `members` take in this folder. Cargo would refuse all of that
    /// workspace if the copy declared one of its own.
    pub member_of: Option<PathBuf>,
}

impl Destination {
    pub fn new(given: &Path) -> Result<Self> {
        let dir = resolve(given)?;
        match fs::read_dir(&dir) {
            // A fresh clone of an empty repository holds only `.git`.
            Ok(mut entries) => ensure!(
                entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == ".git")),
                "{} is not empty; give --dir a new or empty folder",
                given.display()
            ),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => bail!(
                "cannot use {}: {error}; give --dir a new or empty folder",
                given.display()
            ),
        }
        let member_of = workspace_with_member(&dir);
        Ok(Self { dir, member_of })
    }

    pub fn write(&self, files: &Files) -> Result<()> {
        write_files(&self.dir, files)
    }
}

/// Writes all of the files, or none.
pub fn write_files(dir: &Path, files: &Files) -> Result<()> {
    let mut made = Vec::new();
    let result = files.iter().try_for_each(|(path, text)| {
        let file = dir.join(path);
        write_new(&file, text, &mut made)
            .with_context(|| format!("cannot write {}", file.display()))
    });
    if result.is_err() {
        for path in made.iter().rev() {
            // The first error is the one to report.
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
    }
    result
}

fn write_new(file: &Path, text: &str, made: &mut Vec<PathBuf>) -> Result<()> {
    let folders = file.ancestors().skip(1);
    let missing: Vec<_> = folders.take_while(|folder| !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        made.push(folder.to_owned());
    }
    let mut new = File::create_new(file)?;
    made.push(file.to_owned());
    Ok(new.write_all(text.as_bytes())?)
}

/// An absolute path with no links and no `..`, although its end may not exist yet.
fn resolve(given: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in path::absolute(given)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    Ok(resolved)
}

fn workspace_with_member(dir: &Path) -> Option<PathBuf> {
    let (root, workspace) = dir.ancestors().skip(1).find_map(|root| {
        let manifest = fs::read_to_string(root.join("Cargo.toml")).ok()?;
        Some((
            root,
            manifest.parse::<DocumentMut>().ok()?.remove("workspace")?,
        ))
    })?;
    let within = dir.strip_prefix(root).ok()?;
    let list = |key| {
        let entries = workspace.get(key).and_then(Item::as_array);
        let entries = entries.into_iter().flatten().filter_map(Value::as_str);
        entries.map(|entry| entry.trim_start_matches("./").trim_end_matches('/'))
    };
    let options = MatchOptions {
        require_literal_separator: true,
        ..MatchOptions::new()
    };
    let matches =
        |member| Pattern::new(member).is_ok_and(|it| it.matches_path_with(within, options));
    let is_excluded = list("exclude").any(|excluded| within.starts_with(excluded));
    (list("members").any(matches) && !is_excluded).then(|| root.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_takes_back_only_what_it_made() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("z"), "theirs").unwrap();
        let files = Files::from(["a", "src/deep/b", "z"].map(|path| (path.into(), "ours".into())));

        assert!(write_files(dir.path(), &files).is_err());
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(dir.path().join("z")).unwrap(), "theirs");
    }
}
