//! A cache entry is a folder that appears whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::is_executable;

/// An entry that is being made. Only one process at a time holds it.
pub struct Staging {
    partial: PathBuf,
    entry: PathBuf,
    /// The kernel releases this when its holder dies.
    _lock: File,
}

impl Staging {
    /// Waits for its turn. Gives `None` if the entry has its programs by then.
    pub async fn begin(cache: &Path, name: &str, programs: &[&str]) -> Result<Option<Self>> {
        let entry = cache.join(name);
        let complete = || {
            programs
                .iter()
                .all(|program| is_executable(&entry.join(program)))
        };
        Self::unless(cache, name, complete).await
    }

    /// Like [`begin`](Self::begin), for an entry that holds something else than programs.
    pub async fn unless(
        cache: &Path,
        name: &str,
        complete: impl Fn() -> bool,
    ) -> Result<Option<Self>> {
        if complete() {
            return Ok(None);
        }
        let entry = cache.join(name);
        let unwritable = || format!("cannot write to the cache {}", cache.display());
        fs::create_dir_all(cache).with_context(unwritable)?;
        let lock = lock(&cache.join(format!("{name}.lock")))
            .await
            .with_context(unwritable)?;
        if complete() {
            return Ok(None);
        }
        let partial = cache.join(format!("{name}.partial"));
        for remains in [&partial, &entry] {
            if remains.exists() {
                fs::remove_dir_all(remains).with_context(unwritable)?;
            }
        }
        fs::create_dir_all(partial.join("programs")).with_context(unwritable)?;
        Ok(Some(Self {
            partial,
            entry,
            _lock: lock,
        }))
    }

    /// A place for a file that is not kept.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.partial.join(name)
    }

    /// A place for a file of the entry.
    pub fn kept(&self, name: &str) -> PathBuf {
        self.partial.join("programs").join(name)
    }

    pub fn add_program(&self, name: &str, content: &mut dyn Read) -> io::Result<()> {
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o755)
            .open(self.kept(name))?;
        io::copy(content, &mut file)?;
        file.sync_all()
    }

    pub fn finish(self) -> io::Result<()> {
        fs::rename(self.partial.join("programs"), &self.entry)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // Whatever stays is removed by the next installation.
        fs::remove_dir_all(&self.partial).ok();
    }
}

async fn lock(path: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    let mut announced = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if announced => {}
            Err(TryLockError::WouldBlock) => {
                eprintln!("Waiting for another lab's download");
                announced = true;
            }
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
