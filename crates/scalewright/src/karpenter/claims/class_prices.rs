//! The price list as each class sees it, where its parameters change what a type provides.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use super::{PriceList, class::Recipe, setup::Setup};
use crate::{Machines, cloud::catalog::KnownTypes};

/// Every edit of a class adds one.
const MOST_KEPT: usize = 256;

/// By the fingerprint of the parameters.
#[derive(Default)]
pub(super) struct ClassPrices(Mutex<HashMap<String, Adjusted>>);

struct Adjusted {
    made_from: Arc<PriceList>,
    prices: Arc<PriceList>,
}

impl ClassPrices {
    /// `plain` is the price list of `types`, which most classes share.
    pub fn of<M: Machines>(
        &self,
        recipe: &Recipe<M::Parameters>,
        types: &KnownTypes,
        plain: Arc<PriceList>,
        setup: &Setup,
    ) -> Arc<PriceList> {
        let mut kept = self.0.lock();
        if let Some(adjusted) = kept.get(&recipe.fingerprint)
            && Arc::ptr_eq(&adjusted.made_from, &plain)
        {
            return adjusted.prices.clone();
        }
        let adjusted = types.adjusted(|sold| M::adjust_type(&recipe.parameters, sold));
        let prices = if adjusted == *types {
            plain.clone()
        } else {
            Arc::new(PriceList::new(&adjusted, setup))
        };
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        let adjusted = Adjusted {
            made_from: plain,
            prices: prices.clone(),
        };
        kept.insert(recipe.fingerprint.clone(), adjusted);
        prices
    }

    /// What the machines of these parameters were launched as, if a class has had them lately.
    pub fn last_of(&self, fingerprint: &str) -> Option<Arc<PriceList>> {
        Some(self.0.lock().get(fingerprint)?.prices.clone())
    }
}
