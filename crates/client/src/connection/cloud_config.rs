//! The file that the autoscaler's `--cloud-config` names.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::Target;
use crate::{InputError, text::excerpt};

const KEYS: [&str; 5] = ["address", "cert", "key", "cacert", "grpc_timeout"];

/// The autoscaler's own file. Its paths are those of the autoscaler's pod, so each can be replaced
/// before it is opened.
#[must_use]
pub struct CloudConfig {
    path: PathBuf,
    entries: BTreeMap<String, Value>,
    /// Files to use in place of those that the keys name.
    replaced: BTreeMap<&'static str, PathBuf>,
}

impl CloudConfig {
    /// Reads the file, and none that it names.
    ///
    /// # Errors
    ///
    /// Fails when it cannot be read, or is not a YAML mapping.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let path = path.as_ref();
        let entries: Option<_> =
            serde_saphyr::from_slice(&super::read(path)?).map_err(|error| {
                // Later lines quote the file, which may be the wrong one and hold a secret.
                problem(path, error.to_string().lines().next().unwrap_or_default())
            })?;
        Ok(Self {
            path: path.to_owned(),
            entries: entries.unwrap_or_default(),
            replaced: BTreeMap::new(),
        })
    }

    /// Uses this client certificate in place of `cert`.
    pub fn cert(mut self, path: impl Into<PathBuf>) -> Self {
        self.replaced.insert("cert", path.into());
        self
    }

    /// Uses this private key in place of `key`.
    pub fn key(mut self, path: impl Into<PathBuf>) -> Self {
        self.replaced.insert("key", path.into());
        self
    }

    /// Uses this certificate authority in place of `cacert`.
    pub fn cacert(mut self, path: impl Into<PathBuf>) -> Self {
        self.replaced.insert("cacert", path.into());
        self
    }

    /// A line for each key that the autoscaler would ignore.
    pub fn warnings(&self) -> Vec<String> {
        let is_unknown = |name: &&String| !KEYS.iter().any(|key| key.eq_ignore_ascii_case(name));
        let warn = |name| {
            excerpt(&format!(
                "{}: the autoscaler silently ignores the key {name:?}; it knows {}",
                self.path.display(),
                KEYS.join(", ")
            ))
        };
        self.entries.keys().filter(is_unknown).map(warn).collect()
    }

    /// The provider that the file describes. As in the autoscaler, only `cert` turns TLS on.
    ///
    /// # Errors
    ///
    /// Fails when a value, or a file that it names, cannot be used.
    pub fn target(&self) -> Result<Target, InputError> {
        let bad = |text: &str| problem(&self.path, text);
        let address = self
            .value("address")
            .ok_or_else(|| bad("there is no `address`"))?;
        let mut target = Target::new(address);
        if let Some(text) = self.value("grpc_timeout") {
            let deadline = humantime::parse_duration(&text).map_err(|_| {
                bad(&format!(
                    "`grpc_timeout` is {text:?}, not a time such as 30s"
                ))
            })?;
            target = target.deadline(deadline);
        }
        match ["cert", "key", "cacert"].map(|key| self.file(key)) {
            [Some(cert), Some(key), Some(ca)] => target.mutual_tls(cert, key, ca),
            [Some(_), ..] => Err(bad("`cert` needs `key` and `cacert` too")),
            [None, ..] if self.replaced.is_empty() => Ok(target),
            [None, ..] => Err(bad(
                "there is no `cert`, so TLS is off: give a client certificate too",
            )),
        }
    }

    /// The autoscaler matches keys in any case, and takes an empty value for none.
    fn value(&self, key: &str) -> Option<String> {
        let (_, value) = self
            .entries
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(key))?;
        match value {
            Value::Null => None,
            Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
            other => Some(other.to_string()),
        }
    }

    fn file(&self, key: &str) -> Option<PathBuf> {
        let replacement = self.replaced.get(key).cloned();
        replacement.or_else(|| self.value(key).map(PathBuf::from))
    }
}

fn problem(path: &Path, text: &str) -> InputError {
    InputError::new(format!("{}: {text}", path.display()))
}
