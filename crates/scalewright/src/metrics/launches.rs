//! Counts each failed launch once, although every Refresh shows it again.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use parking_lot::Mutex;

use super::LAUNCH_FAILURES;
use crate::Error;

const GENERATION: usize = 16_384;

static SEEN: LazyLock<Mutex<Recent>> = LazyLock::new(Mutex::default);

/// `id` is anything that tells this launch from the group's others.
pub(crate) fn launch_failed(group: &str, id: &str, error: &Error) {
    let mut hasher = DefaultHasher::new();
    (group, id).hash(&mut hasher);
    if SEEN.lock().is_new(hasher.finish()) {
        LAUNCH_FAILURES.with(&[group, error.kind().code()]).inc();
    }
}

/// A set that forgets what has not been mentioned for a generation.
#[derive(Default)]
struct Recent {
    young: HashSet<u64>,
    old: HashSet<u64>,
}

impl Recent {
    fn is_new(&mut self, item: u64) -> bool {
        if self.young.len() >= GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.insert(item) && !self.old.contains(&item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_still_mentioned_is_remembered_and_the_rest_is_not_kept() {
        let mut recent = Recent::default();
        assert!(recent.is_new(0));
        for item in 1..5 * GENERATION as u64 {
            assert!(recent.is_new(item));
            assert!(!recent.is_new(0));
        }
        assert!(recent.young.len() + recent.old.len() <= 2 * GENERATION);
    }
}
