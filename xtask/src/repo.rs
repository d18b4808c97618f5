//! The repository's files. Paths elsewhere in the xtask are relative to its root.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub const PAGES: &str = "book/src";
pub const GENERATED: &str = "book/generated";
pub const RECORDED: &str = "book/recorded";
pub const PROVIDERS: &str = "reference-providers";

#[derive(Clone)]
pub struct Repo {
    pub root: PathBuf,
}

impl Repo {
    pub fn open(root: Option<PathBuf>) -> Result<Self> {
        let root = root.unwrap_or_else(|| xtask_dir().join(".."));
        let root = root
            .canonicalize()
            .with_context(|| format!("cannot open {}", root.display()))?;
        Ok(Self { root })
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    /// Reads a text file, with Unix line ends whatever the checkout has.
    pub fn read(&self, file: impl AsRef<Path>) -> Result<String> {
        let file = file.as_ref();
        let text = fs::read_to_string(self.path(file))
            .with_context(|| format!("cannot read {}", file.display()))?;
        Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    }

    /// Every file under a folder that git does not ignore, sorted. A missing folder has none.
    pub fn files(&self, folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let build_output = self.path("target");
        let walk = ignore::WalkBuilder::new(self.path(folder))
            .hidden(false)
            .git_global(false)
            .parents(false)
            .require_git(false)
            .filter_entry(move |entry| entry.file_name() != ".git" && entry.path() != build_output)
            .build();
        let mut files = Vec::new();
        for entry in walk {
            match entry {
                Ok(entry) if entry.path().is_file() => {
                    files.push(entry.path().strip_prefix(&self.root)?.to_owned());
                }
                Ok(_) => {}
                Err(error) if is_not_found(&error) => {}
                Err(error) => return Err(error.into()),
            }
        }
        files.sort();
        Ok(files)
    }

    /// Every README outside the book.
    pub fn readmes(&self) -> Result<Vec<PathBuf>> {
        let mut files = self.files("")?;
        files.retain(|file| file.ends_with("README.md") && !file.starts_with(PAGES));
        Ok(files)
    }
}

fn is_not_found(error: &ignore::Error) -> bool {
    error.io_error().map(io::Error::kind) == Some(io::ErrorKind::NotFound)
}

/// The xtask's own folder. Cargo's value at run time stays right when a checkout is moved.
pub fn xtask_dir() -> PathBuf {
    std::env::var_os("CARGO_MANIFEST_DIR").map_or(env!("CARGO_MANIFEST_DIR").into(), PathBuf::from)
}

/// The path that `target` means when `file` names it, unless that is outside the repository.
pub fn resolve(file: &Path, target: &str) -> Option<PathBuf> {
    normalize(&file.parent()?.join(target))
}

/// Removes `.` and `..` from a relative path, unless it climbs above its start.
pub fn normalize(path: &Path) -> Option<PathBuf> {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => normal.push(name),
            Component::CurDir => {}
            Component::ParentDir if normal.pop() => {}
            _ => return None,
        }
    }
    Some(normal)
}

pub fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|found| found == extension)
}

/// A path as a URL writes it.
pub fn url_path(path: &Path) -> String {
    const UNSAFE_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    utf8_percent_encode(&path.to_string_lossy(), UNSAFE_IN_PATH).to_string()
}
