//! Keeps what a sign-in returned until it is due for renewal.

use std::{fmt, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

use super::token::token_error;
use crate::{Credential, Error, Result, Secret};

/// More would overflow a clock, sooner or later.
const LONGEST_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// The session that a credential was exchanged for: a token, and whatever came with it.
///
/// It signs in again when half of the session's life has passed, so that a token never runs out
/// in the middle of the cloud's own work, and at once when the credential changes. Callers that
/// arrive together share one sign-in, or its failure.
///
/// ```
/// use std::time::Duration;
///
/// use scalewright::{Credential, Secret, http::SignIn};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> scalewright::Result<()> {
/// let sign_in = SignIn::new(Credential::fixed(Secret::new("password")));
/// let hour = Duration::from_secs(3600);
/// assert_eq!(*sign_in.session(|_| async { Ok(("first", hour)) }).await?, "first");
/// assert_eq!(*sign_in.session(|_| async { Ok(("second", hour)) }).await?, "first");
///
/// sign_in.forget_if(|token| *token == "first");
/// assert_eq!(*sign_in.session(|_| async { Ok(("third", hour)) }).await?, "third");
/// # Ok(())
/// # }
/// ```
pub struct SignIn<S> {
    credential: Credential,
    held: Mutex<Option<Held<S>>>,
    /// Locked during a sign-in.
    last_failure: tokio::sync::Mutex<Option<Failure>>,
}

struct Held<S> {
    secret: Secret,
    session: Arc<S>,
    renew_at: Instant,
    ends_at: Instant,
}

struct Failure {
    secret: Secret,
    error: Error,
    /// Tells a caller whether it was already waiting when this happened.
    at: std::time::Instant,
}

impl<S> SignIn<S> {
    /// Sends nothing yet.
    pub fn new(credential: Credential) -> Self {
        Self {
            credential,
            held: Mutex::default(),
            last_failure: tokio::sync::Mutex::default(),
        }
    }

    /// The session of the credential as it is now. If there is none, `sign_in` gets the
    /// credential's text, and returns a new session and how long it lasts.
    ///
    /// # Errors
    ///
    /// Fails when the credential cannot be read, or the sign-in fails and the last session has
    /// ended. The kind is never one that speaks of a machine or of an unknown outcome.
    pub async fn session<F>(&self, sign_in: impl FnOnce(Secret) -> F) -> Result<Arc<S>>
    where
        F: Future<Output = Result<(S, Duration)>>,
    {
        let (secret, asked) = (self.credential.read().await?, std::time::Instant::now());
        if let Some(session) = self.held_until(&secret, |held| held.renew_at) {
            return Ok(session);
        }
        let mut last_failure = self.last_failure.lock().await;
        if let Some(session) = self.held_until(&secret, |held| held.renew_at) {
            return Ok(session);
        }
        let is_shared = |it: &&Failure| it.at > asked && it.secret.expose() == secret.expose();
        if let Some(failure) = last_failure.as_ref().filter(is_shared) {
            let old = self.held_until(&secret, |held| held.ends_at);
            return old.ok_or_else(|| failure.error.clone());
        }
        let began = Instant::now();
        match sign_in(secret.clone()).await {
            Ok((session, lifetime)) => Ok(self.hold(secret, session, began, lifetime)),
            Err(error) => {
                let error = token_error(error.during("signing in"));
                let old = self.postpone_renewal(&secret, &error);
                *last_failure = Some(Failure {
                    secret,
                    error: error.clone(),
                    at: std::time::Instant::now(),
                });
                old.ok_or(error)
            }
        }
    }

    /// Drops the session if it is the one that the cloud has refused. Another caller may have
    /// replaced that one already.
    pub fn forget_if(&self, was_refused: impl FnOnce(&S) -> bool) {
        self.held.lock().take_if(|held| was_refused(&held.session));
    }

    fn held_until(&self, secret: &Secret, limit: fn(&Held<S>) -> Instant) -> Option<Arc<S>> {
        let held = self.held.lock();
        let held = held.as_ref().filter(|held| Instant::now() < limit(held))?;
        (held.secret.expose() == secret.expose()).then(|| held.session.clone())
    }

    fn hold(&self, secret: Secret, session: S, began: Instant, lifetime: Duration) -> Arc<S> {
        let (session, lifetime) = (Arc::new(session), lifetime.min(LONGEST_LIFETIME));
        *self.held.lock() = Some(Held {
            secret,
            session: session.clone(),
            renew_at: began + lifetime / 2,
            ends_at: began + lifetime,
        });
        session
    }

    /// Returns the old session if it still works. The next try is halfway to its end, so that a
    /// sign-in service that hangs does not hold up every request.
    fn postpone_renewal(&self, secret: &Secret, error: &Error) -> Option<Arc<S>> {
        let old = self.held_until(secret, |held| held.ends_at)?;
        warn!("keeping the present token for now: {error}");
        if let Some(held) = &mut *self.held.lock() {
            let now = Instant::now();
            held.renew_at = now + held.ends_at.saturating_duration_since(now) / 2;
        }
        Some(old)
    }
}

impl<S> fmt::Debug for SignIn<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SignIn({:?})", self.credential)
    }
}
