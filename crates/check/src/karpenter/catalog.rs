//! A catalog, and the rules that can be read off it.

use std::collections::{BTreeMap, BTreeSet};

use scalewright_client::quantity;
use scalewright_proto::karpenter as pb;

use crate::{Labels, findings::Findings, rules::*};

pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const ARCH: &str = "kubernetes.io/arch";
pub const OS: &str = "kubernetes.io/os";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const REGION: &str = "topology.kubernetes.io/region";
pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
pub const SPOT: &str = "spot";
pub const WELL_KNOWN: [&str; 7] = [
    INSTANCE_TYPE,
    ARCH,
    OS,
    ZONE,
    REGION,
    CAPACITY_TYPE,
    "node.kubernetes.io/windows-build",
];
const SENT: &str = "GetCatalog()";

pub type Amounts = BTreeMap<String, f64>;

#[derive(Clone)]
pub struct Catalog {
    pub revision: String,
    pub types: Vec<pb::InstanceType>,
}

/// One type, in one zone, with one capacity type.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub kind: &'a pb::InstanceType,
    pub offering: &'a pb::Offering,
}

impl From<pb::GetCatalogResponse> for Catalog {
    fn from(reply: pb::GetCatalogResponse) -> Self {
        Self {
            revision: reply.revision,
            types: reply.instance_types,
        }
    }
}

impl Catalog {
    pub fn offers(&self) -> impl Iterator<Item = Offer<'_>> {
        self.types.iter().flat_map(|kind| {
            let offerings = kind.offerings.iter();
            offerings.map(move |offering| Offer { kind, offering })
        })
    }

    pub fn on_sale(&self) -> impl Iterator<Item = Offer<'_>> {
        self.offers().filter(|offer| offer.offering.available)
    }

    pub fn sells(&self, offer: Offer<'_>) -> bool {
        self.on_sale().any(|own| own.key() == offer.key())
    }

    /// Holds a later catalog to this one.
    pub fn check_kept(&self, later: &Self, findings: &mut Findings, sent: &str) {
        findings.tested(KARP_TYPES_1);
        let kept: BTreeSet<_> = later.offers().map(Offer::key).collect();
        let mut lost = self.offers().filter(|offer| !kept.contains(&offer.key()));
        if let Some(first) = lost.next() {
            let got = match lost.count() {
                0 => format!("a catalog that has lost {first}"),
                more => format!("a catalog that has lost {first}, and {more} more"),
            };
            findings.broken(KARP_TYPES_1, sent, got);
        }
    }

    pub fn check(&self, findings: &mut Findings, declared: &[String]) {
        if self.revision.is_empty() {
            findings.broken(KARP_TYPES_1, SENT, "an empty revision");
        }
        for rule in [KARP_TYPES_2, KARP_TYPES_3, KARP_TYPES_4] {
            findings.tested(rule);
        }
        let mut names = BTreeSet::new();
        for kind in &self.types {
            let mut report = |rule, flaw: String| {
                findings.broken(rule, SENT, format!("type {:?}, {flaw}", kind.name));
            };
            if !names.insert(&kind.name) {
                report(KARP_TYPES_2, "more than once".into());
            }
            for flaw in label_flaws(kind).into_iter().chain(resource_flaws(kind)) {
                report(KARP_TYPES_2, flaw);
            }
            for flaw in offering_flaws(kind) {
                report(KARP_TYPES_3, flaw);
            }
            for key in kind.labels.keys() {
                if !WELL_KNOWN.contains(&key.as_str()) && !declared.contains(key) {
                    let flaw = format!("with the label {key}, which Handshake does not declare");
                    report(KARP_TYPES_4, flaw);
                }
            }
        }
    }
}

impl<'a> Offer<'a> {
    pub fn key(self) -> [&'a str; 3] {
        let Self { kind, offering } = self;
        [&kind.name, &offering.zone, &offering.capacity_type]
    }

    pub fn price(self) -> f64 {
        self.offering.price
    }

    pub fn is_called(self, type_or_zone: &str) -> bool {
        self.kind.name == type_or_zone || self.offering.zone == type_or_zone
    }

    /// What a machine that is created from it has.
    pub fn labels(self) -> Labels {
        let mut labels = self.kind.labels.clone();
        labels.insert(ZONE.into(), self.offering.zone.clone());
        labels.insert(CAPACITY_TYPE.into(), self.offering.capacity_type.clone());
        if !self.offering.region.is_empty() {
            labels.insert(REGION.into(), self.offering.region.clone());
        }
        labels
    }
}

impl std::fmt::Display for Offer<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [name, zone, capacity_type] = self.key();
        write!(f, "{capacity_type} {name:?} in {zone:?}")
    }
}

/// Leaves out what is not a quantity.
pub fn amounts(resources: &Labels) -> Amounts {
    let parse = |(name, text): (&String, &String)| Some((name.clone(), quantity::parse(text)?));
    resources.iter().filter_map(parse).collect()
}

pub fn amount(amounts: &Amounts, name: &str) -> f64 {
    amounts.get(name).copied().unwrap_or_default()
}

pub fn allocatable(kind: &pb::InstanceType) -> Amounts {
    let capacity = amounts(&kind.capacity);
    let huge_pages = capacity
        .iter()
        .filter(|(name, _)| name.starts_with("hugepages-"))
        .map(|(_, amount)| ("memory".to_owned(), *amount));
    let mut left = capacity.clone();
    for (name, taken) in amounts(&kind.overhead).into_iter().chain(huge_pages) {
        *left.entry(name).or_default() -= taken;
    }
    left
}

pub fn is_label_value(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || "-_.".contains(c))
}

fn label_flaws(kind: &pb::InstanceType) -> Vec<String> {
    let mut flaws = Vec::new();
    for key in [INSTANCE_TYPE, ARCH, OS] {
        if kind.labels.get(key).is_none_or(String::is_empty) {
            flaws.push(format!("with no label {key}"));
        }
    }
    for (key, value) in &kind.labels {
        if !value.is_empty() && !is_label_value(value) {
            flaws.push(format!("whose {key} is {value:?}, which no label can hold"));
        } else if key == INSTANCE_TYPE && *value != kind.name {
            flaws.push(format!("whose {key} is {value:?}"));
        }
    }
    flaws
}

fn resource_flaws(kind: &pb::InstanceType) -> Vec<String> {
    let mut flaws = Vec::new();
    for (name, text) in kind.capacity.iter().chain(&kind.overhead) {
        if !quantity::parse(text).is_some_and(|amount| amount >= 0.0) {
            flaws.push(format!("with {text:?} as an amount of {name}"));
        }
    }
    if !flaws.is_empty() {
        return flaws;
    }
    let capacity = amounts(&kind.capacity);
    for name in ["cpu", "memory", "pods"] {
        if amount(&capacity, name) <= 0.0 {
            flaws.push(format!("with no {name}"));
        }
    }
    for (name, left) in allocatable(kind) {
        if left < -1e-9 {
            flaws.push(format!("whose allocatable {name} comes to {left}"));
        }
    }
    flaws
}

fn offering_flaws(kind: &pb::InstanceType) -> Vec<String> {
    let mut flaws = Vec::new();
    let mut seen = BTreeSet::new();
    for offering in &kind.offerings {
        let pb::Offering {
            zone,
            region,
            capacity_type,
            price,
            ..
        } = offering;
        let mut flaw = |what: String| {
            flaws.push(format!("offered {capacity_type:?} in {zone:?}, {what}"));
        };
        if !is_label_value(zone) {
            flaw("which no zone label can hold".into());
        }
        if !region.is_empty() && !is_label_value(region) {
            flaw(format!("in the region {region:?}, which no label can hold"));
        }
        if !["on-demand", SPOT].contains(&capacity_type.as_str()) {
            flaw("which is neither on-demand nor spot".into());
        }
        if !price.is_finite() || *price < 0.0 {
            flaw(format!("at the price {price}"));
        }
        if !seen.insert((zone, capacity_type)) {
            flaw("more than once".into());
        }
        for (key, value) in (Offer { kind, offering }).labels() {
            if let Some(own) = kind.labels.get(&key).filter(|own| **own != value) {
                flaw(format!("though the type's {key} is {own:?}"));
            }
        }
    }
    flaws
}
