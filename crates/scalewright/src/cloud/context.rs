//! What a provider is told when it connects.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::{Credential, Error, ErrorKind, Result, Secret, config::Config, model::crypto};

/// The cluster, and the credentials of the account to connect to.
#[derive(Clone, Debug)]
pub struct Context {
    cluster: String,
    folder: PathBuf,
    credentials: BTreeMap<String, Credential>,
    /// For a NodeClass's Secret: whether the provider has asked for anything in it.
    secret_read: Option<Arc<AtomicBool>>,
}

impl Context {
    /// A context with no credentials, for tests that call a provider directly.
    pub fn new(cluster: impl Into<String>) -> Self {
        // Every `connect` has a context, and may build an HTTP client of its own.
        crypto::install();
        Self {
            cluster: cluster.into(),
            folder: PathBuf::new(),
            credentials: BTreeMap::new(),
            secret_read: None,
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
            folder: config.path.parent().map(Path::to_owned).unwrap_or_default(),
            credentials: config.credentials.clone(),
            ..Self::new(&config.cluster)
        }
    }

    /// With a Secret's credentials in place of the file's, never beside them.
    pub(crate) fn of_secret<P>(config: &Config<P>, values: &BTreeMap<String, Secret>) -> Self {
        let fixed =
            |(name, value): (&String, &Secret)| (name.clone(), Credential::fixed(value.clone()));
        Self {
            credentials: values.iter().map(fixed).collect(),
            secret_read: Some(Arc::default()),
            ..Self::of(config)
        }
    }

    pub(crate) fn is_of_secret(&self) -> bool {
        self.secret_read.is_some()
    }

    pub(crate) fn has_credentials(&self) -> bool {
        !self.credentials.is_empty()
    }

    pub(crate) fn credentials(&self) -> impl Iterator<Item = &Credential> {
        self.credentials.values()
    }

    pub(crate) fn was_asked(&self) -> bool {
        let read = self.secret_read.as_ref();
        read.is_some_and(|read| read.load(Ordering::Relaxed))
    }

    /// The cluster's name.
    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    /// The credential of this name, from the configuration or from a NodeClass's Secret. Take it
    /// in `connect`, and read it for each request, so that it can rotate.
    ///
    /// # Errors
    ///
    /// Fails, saying what to add to the configuration, when there is none.
    pub fn credential(&self, name: &str) -> Result<Credential> {
        if let Some(read) = &self.secret_read {
            read.store(true, Ordering::Relaxed);
        }
        self.credentials.get(name).cloned().ok_or_else(|| {
            let fix = match self.secret_read {
                Some(_) => format!("add the key `{name}` to the class's Secret"),
                None => format!("add `credentials: {{{name}: {{file: PATH}}}}` or `{{env: NAME}}`"),
            };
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
