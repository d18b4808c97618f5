//! Warnings about problems that every list finds again.

use std::collections::HashMap;

use parking_lot::Mutex;

/// Logs each problem once, and not at every list.
///
/// ```
/// let warnings = scalewright::Warnings::default();
/// for _list in 0..3 {
///     warnings.warn("the group web is left alone: it has several templates");
///     warnings.forget_resolved();
/// }
/// ```
#[derive(Debug, Default)]
pub struct Warnings {
    /// Each logged problem, and whether it has come up since the last `forget_resolved`.
    logged: Mutex<HashMap<String, bool>>,
}

impl Warnings {
    /// Logs a warning, unless the same text has been logged and not forgotten.
    pub fn warn(&self, problem: impl Into<String>) {
        let problem = problem.into();
        if self.logged.lock().insert(problem.clone(), true).is_none() {
            tracing::warn!("{problem}");
        }
    }

    /// Forgets the problems that have not come up since the last call, so that one that returns is
    /// logged again. Call it at the end of each list that succeeds.
    pub fn forget_resolved(&self) {
        self.logged
            .lock()
            .retain(|_, has_come_up| std::mem::take(has_come_up));
    }
}
