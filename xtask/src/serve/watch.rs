//! Notices changes by polling, which also works in containers, on network disks, and with
//! editors that save by renaming.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use crate::repo::Repo;

const INTERVAL: Duration = Duration::from_millis(150);

/// A file's time and size.
type Stamp = (SystemTime, u64);

pub struct Watcher<'a> {
    repo: &'a Repo,
    included: BTreeSet<PathBuf>,
    /// The watched files that existed at the last look.
    seen: BTreeMap<PathBuf, Stamp>,
}

impl<'a> Watcher<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        let mut watcher = Self {
            repo,
            included: BTreeSet::new(),
            seen: BTreeMap::new(),
        };
        watcher.seen = watcher.look();
        watcher
    }

    /// Watches these files beside the book's own. They were read after `read_at`.
    pub fn follow(&mut self, included: BTreeSet<PathBuf>, read_at: SystemTime) {
        for file in included.difference(&self.included) {
            // One that may have been written since it was read stays unseen, and so is a change.
            if let Some(stamp) = self.stamp(file).filter(|(time, _)| *time < read_at) {
                self.seen.entry(file.clone()).or_insert(stamp);
            }
        }
        self.included.extend(included);
    }

    /// Waits a moment, and returns the files that have changed, come or gone.
    pub fn poll(&mut self) -> BTreeSet<PathBuf> {
        thread::sleep(INTERVAL);
        let now = self.look();
        let files = now.keys().chain(self.seen.keys());
        let changed = files.filter(|file| now.get(*file) != self.seen.get(*file));
        let changed = changed.cloned().collect();
        self.seen = now;
        changed
    }

    fn look(&self) -> BTreeMap<PathBuf, Stamp> {
        let mut files = self.repo.files("book").unwrap_or_default();
        files.push("book.toml".into());
        files.extend(self.included.iter().cloned());
        let stamped = |file: PathBuf| self.stamp(&file).map(|stamp| (file, stamp));
        files.into_iter().filter_map(stamped).collect()
    }

    fn stamp(&self, file: &Path) -> Option<Stamp> {
        let metadata = self.repo.path(file).metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len()))
    }
}
