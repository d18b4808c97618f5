//! What every client of an HTTP cloud needs: a token that stays at home, a rate limit, retries
//! for reads only, and paging that ends. It needs the `http` feature.

mod api;
mod connector;
mod limiter;
mod numbered_pages;
mod paging;
mod rejection;
mod request;
mod sign_in;
mod token;

pub use self::{
    api::Api,
    connector::{Connector, is_loopback},
    numbered_pages::{NumberedPage, numbered_pages},
    paging::all_pages,
    rejection::Rejection,
    request::{Answer, Request},
    sign_in::SignIn,
    token::TokenSource,
};
