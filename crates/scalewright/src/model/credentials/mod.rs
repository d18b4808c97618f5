//! Secrets, and the places that they are read from.

mod snapshot;

use std::{
    env, fmt,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use tokio::io::AsyncReadExt;

use crate::{
    Error, ErrorKind, Result,
    text::redaction::{Origin, remember},
    yaml::{decode, error::Mistake, field::Field},
};

pub(crate) use self::snapshot::Snapshot;

pub(crate) const MAX_SECRET_BYTES: usize = 1 << 20;

/// Text that must stay out of logs. It has no `Display`, and its `Debug` hides it.
///
/// ```
/// let secret = scalewright::Secret::new("s3cret");
/// assert_eq!(format!("{secret:?}"), "Secret(redacted)");
/// assert_eq!(secret.expose(), "s3cret");
/// ```
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// Wraps the text.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text, for the request that needs it.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Parses a credential that is a YAML or JSON document, such as a key file. As in the
    /// configuration, a struct refuses unknown keys unless it has a `#[serde(flatten)]` map for them.
    ///
    /// ```
    /// use std::collections::BTreeMap;
    ///
    /// let secret = scalewright::Secret::new("user: ann\npin: s3cret");
    /// assert_eq!(secret.parse::<BTreeMap<String, String>>()?["user"], "ann");
    /// let error = secret.parse::<BTreeMap<String, bool>>().unwrap_err();
    /// assert_eq!(error.message(), "the credential is not in the expected form at line 1");
    /// # Ok::<(), scalewright::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails with [`ErrorKind::Denied`]. The message gives only the line, and whether the syntax
    /// is at fault, since a parser's own words could quote the secret.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let refuse = |problem: &str, mistake: Mistake| {
            let line = mistake.in_file(Path::new("")).line;
            let place = line.map_or_else(String::new, |line| format!(" at line {line}"));
            Error::new(
                ErrorKind::Denied,
                format!("the credential {problem}{place}"),
            )
        };
        Field::parse(self.0.as_bytes(), "")
            .map_err(|it| refuse("is not valid YAML or JSON", it))?
            .read()
            .map_err(|it| refuse("is not in the expected form", it))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(redacted)")
    }
}

/// Where a secret is kept. Read it for each request, and a rotated one needs no restart.
///
/// ```
/// use scalewright::Credential;
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("token");
/// let token = Credential::file(&path);
/// std::fs::write(&path, "first\n")?;
/// assert_eq!(token.read().await?.expose(), "first");
/// std::fs::write(&path, "second\n")?;
/// assert_eq!(token.read().await?.expose(), "second");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Credential {
    source: Source,
    /// The key of the configuration that gave the path or the variable's name.
    key: Option<String>,
}

#[derive(Clone)]
enum Source {
    File(PathBuf),
    Env(String),
    Fixed(Secret),
}

impl Credential {
    fn of(source: Source) -> Self {
        Self { source, key: None }
    }

    /// A path or a name that leads nowhere may be the secret itself, typed in the wrong place. So
    /// messages call it by its key.
    pub(crate) fn set_by(mut self, key: &str) -> Self {
        self.key = Some(key.to_owned());
        self
    }

    /// The contents of a file, such as a mounted Kubernetes Secret.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::of(Source::File(path.into()))
    }

    /// The value of an environment variable.
    pub fn env(name: impl Into<String>) -> Self {
        Self::of(Source::Env(name.into()))
    }

    /// A secret that is already at hand.
    pub fn fixed(secret: Secret) -> Self {
        Self::of(Source::Fixed(secret))
    }

    /// Reads the secret afresh, without a byte-order mark or white space around it. From then
    /// on the kit blanks it in every [`Error`] and log line.
    ///
    /// Fails with [`ErrorKind::Denied`] if it is missing, empty, not text or over 1 MiB. The
    /// message says which file or variable, and never holds the value.
    pub async fn read(&self) -> Result<Secret> {
        if let Some(held) = self.path().and_then(snapshot::held) {
            return held;
        }
        let bytes = match &self.source {
            Source::File(path) => read_bounded(path)
                .await
                .map_err(|error| self.missing(&format!("cannot be read: {error}")))?,
            Source::Env(name) => env::var_os(name)
                .ok_or_else(|| self.missing("is not set"))?
                .into_encoded_bytes(),
            Source::Fixed(secret) => secret.expose().into(),
        };
        if bytes.len() > MAX_SECRET_BYTES {
            return Err(self.denied(&format!("is over {} MiB", MAX_SECRET_BYTES >> 20)));
        }
        let text = decode(&bytes).map_err(|_| self.denied("is not text: save it as UTF-8"))?;
        match text.trim() {
            "" => Err(self.denied("is empty")),
            text => {
                remember(text, Origin::Stored);
                Ok(Secret::new(text))
            }
        }
    }

    fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::File(path) => Some(path),
            _ => None,
        }
    }

    /// In words that hold no secret, whatever was written in the configuration.
    fn describe(&self) -> String {
        match (&self.source, &self.key) {
            (Source::File(_), Some(key)) => format!("the file that `{key}` names"),
            (Source::Env(_), Some(key)) => format!("the environment variable that `{key}` names"),
            (source, _) => source.describe(),
        }
    }

    /// Safe to show only once the source is known to exist.
    pub(crate) fn source_name(&self) -> String {
        self.source.describe()
    }

    fn missing(&self, problem: &str) -> Error {
        Error::new(ErrorKind::Denied, format!("{} {problem}", self.describe()))
    }

    fn denied(&self, problem: &str) -> Error {
        let message = format!("{} {problem}", self.source_name());
        Error::new(ErrorKind::Denied, message)
    }
}

impl Source {
    fn describe(&self) -> String {
        match self {
            Self::File(path) => format!("the credential file {}", path.display()),
            Self::Env(name) => format!("the environment variable {name}"),
            Self::Fixed(_) => "the credential".to_owned(),
        }
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Credential({})", self.describe())
    }
}

async fn read_bounded(path: &Path) -> std::io::Result<Vec<u8>> {
    let file = tokio::fs::File::open(path).await?;
    let mut bytes = Vec::new();
    file.take(MAX_SECRET_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .await?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn denial(credential: Credential) -> String {
        let error = credential.read().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Denied);
        error.to_string()
    }

    #[tokio::test]
    async fn a_file_is_read_however_it_was_saved() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = "\u{feff} s3cret\r\n";
        for saved in [
            text.into(),
            text.encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>(),
        ] {
            std::fs::write(&file, saved).unwrap();
            assert_eq!(
                Credential::file(file.path()).read().await.unwrap().expose(),
                "s3cret"
            );
        }
    }

    #[tokio::test]
    async fn a_useless_file_is_named_and_not_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("token");
        let start = format!("the credential file {}", path.display());
        assert!(
            denial(Credential::file(&path))
                .await
                .starts_with(&format!("{start} cannot be read"))
        );
        for (contents, problem) in [
            (b" \n".to_vec(), "is empty"),
            (b"s3cret\xff".to_vec(), "is not text: save it as UTF-8"),
            (vec![b'a'; MAX_SECRET_BYTES + 1], "is over 1 MiB"),
        ] {
            std::fs::write(&path, contents).unwrap();
            assert_eq!(
                denial(Credential::file(&path)).await,
                format!("{start} {problem}")
            );
        }
    }

    #[tokio::test]
    async fn a_variable_is_read_or_named() {
        // Cargo sets this one for the tests that it runs.
        let set = Credential::env("CARGO_PKG_NAME").read().await.unwrap();
        assert_eq!(set.expose(), env!("CARGO_PKG_NAME"));
        let unset = denial(Credential::env("SCALEWRIGHT_UNSET")).await;
        assert_eq!(
            unset,
            "the environment variable SCALEWRIGHT_UNSET is not set"
        );
    }

    #[test]
    fn debug_hides_a_fixed_secret() {
        assert!(!format!("{:?}", Credential::fixed(Secret::new("s3cret"))).contains("s3cret"));
    }
}
