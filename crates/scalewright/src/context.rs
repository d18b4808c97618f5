//! What a provider is told when it connects.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::{Credential, Error, ErrorKind, Result, config::Config};

/// The cluster, and the credentials of the account to connect to.
#[derive(Clone, Debug)]
pub struct Context {
    cluster: String,
    folder: PathBuf,
    credentials: BTreeMap<String, Credential>,
}

impl Context {
    /// A context with no credentials, for tests that call a provider directly.
    pub fn new(cluster: impl Into<String>) -> Self {
        Self {
            cluster: cluster.into(),
            folder: PathBuf::new(),
            credentials: BTreeMap::new(),
        }
    }

    /// Adds a credential.
    #[must_use]
    pub fn with_credential(mut self, name: impl Into<String>, credential: Credential) -> Self {
        self.credentials.insert(name.into(), credential);
        self
    }

    pub(crate) fn of<P>(config: &Config<P>) -> Self {
        Self {
            cluster: config.cluster.clone(),
            folder: config.path.parent().map(Path::to_owned).unwrap_or_default(),
            credentials: config.credentials.clone(),
        }
    }

    /// The cluster's name.
    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    /// The credential of this name. Keep it and read it for each request, so that it can rotate.
    ///
    /// # Errors
    ///
    /// Fails, saying what to add to the configuration, when there is none.
    pub fn credential(&self, name: &str) -> Result<Credential> {
        self.credentials.get(name).cloned().ok_or_else(|| {
            let fix = format!("add `credentials: {{{name}: {{file: PATH}}}}` or `{{env: NAME}}`");
            Error::new(
                ErrorKind::Invalid,
                format!("the credential `{name}` is missing: {fix}"),
            )
        })
    }

    /// Resolves a path from the settings against the configuration file's folder.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.join(path)
    }
}
