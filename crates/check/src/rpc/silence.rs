//! Tells a provider that has died from one that is slow, or is being restarted.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use super::Kind;

const LONGEST: Duration = Duration::from_secs(20);

/// Since when every call has gone unanswered. Its clones share one state.
#[derive(Clone, Default)]
pub(crate) struct Silence(Arc<Mutex<Option<Instant>>>);

impl Silence {
    pub(super) fn hear<T>(&self, answer: &Result<T, Kind>) {
        match answer {
            Err(Kind::NotSent) => {}
            Err(Kind::Disconnected(_) | Kind::TimedOut(_)) => {
                self.since().get_or_insert_with(Instant::now);
            }
            _ => self.forget(),
        }
    }

    pub fn forget(&self) {
        *self.since() = None;
    }

    pub fn is_too_long(&self) -> bool {
        self.since().is_some_and(|since| since.elapsed() >= LONGEST)
    }

    fn since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
