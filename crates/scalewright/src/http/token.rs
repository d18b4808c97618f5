//! Where a request's token comes from.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};

use crate::{Credential, Error, ErrorKind, Result, Secret};

/// Where an [`Api`](super::Api) gets its token. It asks before every request, so a token can
/// rotate. For tokens that come from a sign-in, keep them in a [`SignIn`](super::SignIn).
pub trait TokenSource: Send + Sync + 'static {
    /// The token to send now.
    fn token(&self) -> impl Future<Output = Result<Secret>> + Send;

    /// The cloud has answered 401 to this token. Return `true` if [`token`](Self::token) can now
    /// give a better one: the request, which had no effect, is then sent once more.
    fn refused(&self, token: &Secret) -> bool {
        let _ = token;
        false
    }
}

impl TokenSource for Credential {
    async fn token(&self) -> Result<Secret> {
        self.read().await
    }
}

impl<T: TokenSource> TokenSource for Arc<T> {
    async fn token(&self) -> Result<Secret> {
        T::token(self).await
    }

    fn refused(&self, token: &Secret) -> bool {
        T::refused(self, token)
    }
}

/// [`TokenSource`] in a form that can be stored without a type parameter.
pub(super) trait AnyTokenSource: Send + Sync {
    fn boxed_token(&self) -> BoxFuture<'_, Result<Secret>>;
    fn has_another_than(&self, token: &Secret) -> bool;
}

impl<T: TokenSource> AnyTokenSource for T {
    fn boxed_token(&self) -> BoxFuture<'_, Result<Secret>> {
        async { self.token().await.map_err(token_error) }.boxed()
    }

    fn has_another_than(&self, token: &Secret) -> bool {
        self.refused(token)
    }
}

/// A failure to get a token must say nothing about the request that was never sent.
pub(super) fn token_error(error: Error) -> Error {
    match error.kind() {
        // It would be taken for the cloud's word that the thing asked about is gone.
        ErrorKind::NotFound => error.with_kind(ErrorKind::Denied),
        ErrorKind::OutcomeUnknown => error.with_kind(ErrorKind::Unavailable),
        _ => error,
    }
}
