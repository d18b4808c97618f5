//! The catalog as Karpenter would see it, for a person to read.

use crate::karpenter::claims::PriceList;

pub(super) fn offerings(catalog: &PriceList) -> String {
    let mut report = format!("Karpenter: {} instance types\n", catalog.types.len());
    for sold in &catalog.types {
        let prices = sold.offers.iter().filter(|offer| offer.on_sale);
        let prices = Vec::from_iter(prices.map(|offer| offer.price));
        let (name, all) = (&sold.name, sold.offers.len());
        report += &match prices.iter().copied().reduce(f64::min) {
            Some(least) => format!(
                "  {name}: {} of {all} offerings on sale, from {least}\n",
                prices.len()
            ),
            None => format!("  {name}: sold out, or without a price\n"),
        };
    }
    report
}
