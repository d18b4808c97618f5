//! A set of bounded size, which forgets what has not been mentioned for a long time.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

const GENERATION: usize = 16_384;

#[derive(Default)]
pub(crate) struct Recent {
    young: HashSet<u64>,
    old: HashSet<u64>,
}

impl Recent {
    pub fn is_new(&mut self, item: impl Hash) -> bool {
        let mut hasher = DefaultHasher::new();
        item.hash(&mut hasher);
        let item = hasher.finish();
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
        assert!(recent.is_new(0_u64));
        for item in 1..5 * GENERATION as u64 {
            assert!(recent.is_new(item));
            assert!(!recent.is_new(0_u64));
        }
        assert!(recent.young.len() + recent.old.len() <= 2 * GENERATION);
    }
}
