//! Asks the cluster again about a delete whose request was held back.
//!
//! The kit reads a machine's Node and then calls the provider. The provider's request may still
//! wait for a rate limit, a token or a retry, and pods can return to the Node meanwhile.

use std::{future::pending, time::Duration};

use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use crate::{ErrorKind, Result};

/// A request that goes within this time has not been held back.
const STILL_FRESH: Duration = Duration::from_millis(100);

tokio::task_local! {
    // A channel, since the check borrows from its caller and so cannot be stored here itself.
    static GUARD: mpsc::UnboundedSender<oneshot::Sender<Result<()>>>;
}

/// Runs a delete that `check` has just allowed, and answers its calls of [`confirm`].
pub(crate) async fn guard<F: Future<Output = Result<()>>>(
    check: impl Fn() -> F,
    delete: impl Future<Output = Result<()>>,
) -> Result<()> {
    let (sender, mut questions) = mpsc::unbounded_channel::<oneshot::Sender<_>>();
    let mut allowed_at = Instant::now();
    let answers = async {
        while let Some(asker) = questions.recv().await {
            let mut verdict = Ok(());
            if allowed_at.elapsed() > STILL_FRESH {
                verdict = check().await.inspect(|()| allowed_at = Instant::now());
            }
            // The kit's next try begins with the same check, and ends the delete if it must.
            let _ = asker.send(verdict.map_err(|why| why.with_kind(ErrorKind::Unavailable)));
        }
        pending().await
    };
    tokio::select! {
        biased;
        result = GUARD.scope(sender, delete) => result,
        result = answers => result,
    }
}

/// Comes just before a request that may change the cloud. Outside a delete it does nothing.
#[cfg(feature = "http")]
pub(crate) async fn confirm() -> Result<()> {
    let (asker, verdict) = oneshot::channel();
    let _ = GUARD.try_with(|guard| guard.send(asker));
    verdict.await.unwrap_or(Ok(()))
}
