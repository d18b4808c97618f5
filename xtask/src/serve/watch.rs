//! Notices changes by polling, which also works in containers, on network disks, and with
//! editors that save by renaming.

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, SystemTime};

use crate::book::page;
use crate::repo::Repo;

const INTERVAL: Duration = Duration::from_millis(150);

/// Each file with its time and size, if it exists.
type Snapshot = Vec<(PathBuf, Option<(SystemTime, u64)>)>;

pub struct Watcher<'a> {
    repo: &'a Repo,
    included: Vec<PathBuf>,
    seen: Snapshot,
}

impl<'a> Watcher<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        // The book's own files are stamped before the pages are read, so that no edit is missed.
        let mut watcher = Self {
            repo,
            included: Vec::new(),
            seen: Vec::new(),
        };
        let mut seen = watcher.snapshot();
        // A page that cannot be read fails the build, which reports it.
        let pages = page::load_all(repo).unwrap_or_default();
        watcher.included = pages
            .into_iter()
            .flat_map(|page| page.includes)
            .map(|include| include.file)
            .collect();
        seen.extend(watcher.stamp(watcher.included.clone()));
        watcher.seen = seen;
        watcher
    }

    /// Waits a moment, and says whether anything that the site is made from has changed.
    pub fn poll(&mut self) -> bool {
        thread::sleep(INTERVAL);
        let changed = self.snapshot() != self.seen;
        if changed {
            *self = Self::new(self.repo);
        }
        changed
    }

    fn snapshot(&self) -> Snapshot {
        let settings = vec!["book.toml".into(), "Cargo.toml".into()];
        let book = self.repo.files("book").unwrap_or_default();
        self.stamp([settings, book, self.included.clone()].concat())
    }

    fn stamp(&self, files: Vec<PathBuf>) -> Snapshot {
        let stamp = |file: PathBuf| {
            let metadata = self.repo.path(&file).metadata().ok();
            (
                file,
                metadata.and_then(|metadata| Some((metadata.modified().ok()?, metadata.len()))),
            )
        };
        files.into_iter().map(stamp).collect()
    }
}
