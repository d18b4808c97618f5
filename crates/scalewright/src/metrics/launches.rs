//! Counts each failed launch once, although every Refresh shows it again.

use std::sync::LazyLock;

use parking_lot::Mutex;

use super::LAUNCH_FAILURES;
use crate::{Error, model::recent::Recent};

static SEEN: LazyLock<Mutex<Recent>> = LazyLock::new(Mutex::default);

/// `id` is anything that tells this launch from the group's others.
pub(crate) fn launch_failed(group: &str, id: &str, error: &Error) {
    if SEEN.lock().is_new((group, id)) {
        LAUNCH_FAILURES.with(&[group, error.kind().code()]).inc();
    }
}
