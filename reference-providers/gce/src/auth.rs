//! Where tokens come from: a file, or Google's auth library.

use std::sync::Arc;

use google_cloud_auth::credentials::{self, AccessTokenCredentials, service_account};
use scalewright::{
    Context, Credential, Error, ErrorKind, Result, Secret,
    http::{TokenSource, is_loopback},
};
use tokio::sync::Mutex;

use crate::{Auth, Settings};

#[derive(Clone)]
pub struct Tokens {
    source: Source,
    /// Renews its token in the background. It is made at first use, as `connect` may call nothing.
    library: Arc<Mutex<Option<AccessTokenCredentials>>>,
}

#[derive(Clone)]
enum Source {
    Token(Credential),
    Key(Credential),
    ApplicationDefault,
}

impl Tokens {
    pub fn new(settings: &Settings, context: &Context) -> Result<Self> {
        let source = match settings.auth {
            Auth::Token => Source::Token(context.credential("token")?),
            Auth::Key => Source::Key(context.credential("key")?),
            Auth::ApplicationDefault if is_loopback(&settings.api_url) => {
                return Err(Error::invalid(
                    "`auth: application-default` would hand this machine's real credentials to \
                     a loopback `apiUrl`: use `auth: token`",
                ));
            }
            Auth::ApplicationDefault => Source::ApplicationDefault,
        };
        let library = Arc::default();
        Ok(Self { source, library })
    }

    /// Makes the next request read the key again, and get a new token.
    pub async fn forget(&self) {
        self.library.lock().await.take();
    }

    async fn ask_library(&self, key: Option<&Credential>) -> Result<Secret> {
        let mut kept = self.library.lock().await;
        let library = match kept.take() {
            Some(library) => library,
            None => start_library(key).await?,
        };
        // After some failures the library never tries again, so only one that works is kept.
        let token = library.access_token().await.map_err(|error| {
            let kind = if error.is_transient() {
                ErrorKind::Unavailable
            } else {
                ErrorKind::Denied
            };
            Error::new(kind, format!("cannot get a token: {error}"))
        })?;
        *kept = Some(library);
        Ok(Secret::new(token.token))
    }
}

impl TokenSource for Tokens {
    async fn token(&self) -> Result<Secret> {
        match &self.source {
            Source::Token(token) => token.read().await,
            Source::Key(key) => self.ask_library(Some(key)).await,
            Source::ApplicationDefault => self.ask_library(None).await,
        }
    }
}

async fn start_library(key: Option<&Credential>) -> Result<AccessTokenCredentials> {
    let denied = |message: String| Error::new(ErrorKind::Denied, message);
    let Some(key) = key else {
        let found = credentials::Builder::default().build_access_token_credentials();
        return found.map_err(|error| denied(format!("no default credentials: {error}")));
    };
    // A parser's message could quote the key.
    serde_json::from_str(key.read().await?.expose())
        .ok()
        .map(service_account::Builder::new)
        .and_then(|builder| builder.build_access_token_credentials().ok())
        .ok_or_else(|| denied("the credential `key` is not a service account's JSON key".into()))
}
