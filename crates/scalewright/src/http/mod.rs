//! What every client of an HTTP cloud needs: a token that stays at home, a rate limit, retries
//! for reads only, and paging that ends. It needs the `http` feature.

mod api;
mod limiter;
mod numbered_pages;
mod paging;
mod rejection;
mod request;

use futures_util::{FutureExt, future::BoxFuture};

pub use self::{
    api::{Api, is_loopback},
    numbered_pages::{NumberedPage, numbered_pages},
    paging::all_pages,
    rejection::Rejection,
    request::Request,
};
use crate::{Credential, Result, Secret};

/// Where an [`Api`] gets its token. It asks before every request, so a token can rotate.
pub trait TokenSource: Send + Sync + 'static {
    /// The token to send now.
    fn token(&self) -> impl Future<Output = Result<Secret>> + Send;
}

impl TokenSource for Credential {
    async fn token(&self) -> Result<Secret> {
        self.read().await
    }
}

/// [`TokenSource`] in a form that can be stored without a type parameter.
trait AnyTokenSource: Send + Sync {
    fn boxed_token(&self) -> BoxFuture<'_, Result<Secret>>;
}

impl<T: TokenSource> AnyTokenSource for T {
    fn boxed_token(&self) -> BoxFuture<'_, Result<Secret>> {
        self.token().boxed()
    }
}
