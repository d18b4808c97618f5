//! The catalog as Karpenter would see it, for a person to read.

use std::collections::BTreeSet;

use crate::{
    karpenter::claims::{CAPACITY_TYPE_LABEL, PriceList},
    model::labels::{ARCH_LABEL, ZONE_LABEL},
    text::rounded,
};

pub(super) fn offerings(catalog: &PriceList) -> String {
    let mut report = format!("Karpenter: {} instance types\n", catalog.types.len());
    for sold in &catalog.types {
        let prices = sold.offers.iter().filter(|offer| offer.on_sale);
        let prices = Vec::from_iter(prices.map(|offer| offer.price));
        let (name, all) = (&sold.name, sold.offers.len());
        report += &match prices.iter().copied().reduce(f64::min) {
            Some(least) => format!(
                "  {name}: {} of {all} offerings on sale, from {}\n",
                prices.len(),
                rounded(least)
            ),
            None => format!("  {name}: sold out, or without a price\n"),
        };
    }
    report + &requirements(catalog)
}

/// Karpenter does not say which of a NodePool's requirements no offering meets.
fn requirements(catalog: &PriceList) -> String {
    let on_sale = || catalog.choices().filter(|choice| choice.offer.on_sale);
    if on_sale().next().is_none() {
        return String::new();
    }
    let mut report = "A NodePool can require:\n".to_owned();
    for key in [ZONE_LABEL, ARCH_LABEL, CAPACITY_TYPE_LABEL] {
        let values = BTreeSet::from_iter(on_sale().filter_map(|choice| choice.label(key)));
        report += &format!("  {key}: {}\n", Vec::from_iter(values).join(", "));
    }
    if on_sale().all(|choice| !choice.offer.is_priced) {
        report += "No type has a price, so the prices above are estimates.\n";
    }
    report
}
