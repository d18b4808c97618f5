//! Where the configuration comes from.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(crate) enum Source {
    File(PathBuf),
    /// Text that a test can change.
    Text(Arc<Mutex<String>>),
}

impl Source {
    pub fn path(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::Text(_) => Path::new("config.yaml"),
        }
    }

    /// Reads by path each time: a ConfigMap update swaps a symlink, which no timestamp shows.
    pub async fn read(&self) -> Result<Vec<u8>> {
        match self.clone() {
            Self::File(path) => tokio::task::spawn_blocking(move || Ok(crate::yaml::read(&path)?))
                .await
                .map_err(|error| Error::new(ErrorKind::Other, error.to_string()))?,
            Self::Text(text) => Ok(text.lock().clone().into_bytes()),
        }
    }
}
