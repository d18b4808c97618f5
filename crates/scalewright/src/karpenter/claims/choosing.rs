//! Which offering a claim gets.

use super::{Choice, Claim, Requirement, Stock};
use crate::{CapacityType, Error, ErrorKind, Resources, Result, model::labels::ZONE_LABEL};

/// Spot wins a tie.
pub(super) fn cheapest<'a>(stock: &'a Stock, claim: &Claim) -> Result<Choice<'a>> {
    let allowed = || stock.catalog.choices().filter(|it| allows(claim, *it));
    let fitting = || allowed().filter(|choice| fits(&claim.requests, *choice));
    let on_sale =
        fitting().filter(|it| it.offer.on_sale && !stock.sold_out.contains(&it.offer.key));
    let rank = |choice: &Choice<'a>| {
        let is_spot = choice.offer.capacity_type == CapacityType::Spot;
        (!is_spot, &choice.sold.name, &choice.offer.zone)
    };
    let best = on_sale.min_by(|one, other| {
        let by_price = one.offer.price.total_cmp(&other.offer.price);
        by_price.then_with(|| rank(one).cmp(&rank(other)))
    });
    best.ok_or_else(|| {
        let problem = if allowed().next().is_none() {
            "no offering meets the claim's requirements"
        } else if fitting().next().is_none() {
            "no type that meets the claim's requirements has room for its requests"
        } else {
            "every offering that fits the claim is sold out, has no price, or cannot boot the class's image"
        };
        Error::new(ErrorKind::OutOfStock, problem)
    })
}

/// Karpenter lays the claim's labels over the machine's, so the two must agree.
fn allows(claim: &Claim, choice: Choice<'_>) -> bool {
    let agrees =
        |(key, value): (&String, &String)| choice.label(key).is_none_or(|own| own == value);
    let holds = |requirement: &Requirement| {
        let of_claim = || claim.labels.get(&requirement.key).map(String::as_str);
        (requirement.test).passes(choice.label(&requirement.key).or_else(of_claim))
    };
    claim.requirements.iter().all(holds) && claim.labels.iter().all(agrees)
}

pub(super) fn fits(requests: &Resources, choice: Choice<'_>) -> bool {
    let room = |name| choice.sold.shape.allocatable.get(name).unwrap_or_default();
    requests.iter().all(|(name, amount)| amount <= room(name))
}

pub(super) fn allows_zone(claim: &Claim, zone: &str) -> bool {
    let mut on_zone = claim.requirements.iter().filter(|it| it.key == ZONE_LABEL);
    on_zone.all(|requirement| requirement.test.passes(Some(zone)))
}
