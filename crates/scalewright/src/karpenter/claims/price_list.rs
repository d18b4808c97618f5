//! All that an account can buy: the cloud's types with the file's corrections, zones and prices.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::de::IgnoredAny;

use super::{digest, setup::Setup};
use crate::{
    CapacityType, InstanceType, Offering, Quantity, Resources,
    cloud::{
        catalog::{KnownTypes, place},
        template::TemplateBuilder,
    },
    config::Config,
    join,
    model::{
        labels::{self, TopologyKeys},
        shape::NodeShape,
    },
};

pub(crate) const CAPACITY_TYPE_LABEL: &str = "karpenter.sh/capacity-type";
/// A type's labels that Karpenter knows without being told.
const WELL_KNOWN: [&str; 3] = [
    labels::INSTANCE_TYPE_LABEL,
    labels::ARCH_LABEL,
    labels::OS_LABEL,
];

pub(crate) struct PriceList {
    pub types: Vec<PricedType>,
    /// What is wrong with each type that is not in `types`.
    pub(super) left_out: Vec<String>,
    pub(super) revision: String,
    by_key: HashMap<String, (usize, usize)>,
}

#[derive(Debug)]
pub(crate) struct PricedType {
    pub name: String,
    /// With no label that depends on the offering. The overhead of memory covers huge pages.
    pub shape: NodeShape,
    pub offers: Vec<Offer>,
    pub(super) disk_gibibytes: Option<u32>,
    topology_keys: TopologyKeys,
}

#[derive(Debug)]
pub(crate) struct Offer {
    /// Stands for the type, zone and capacity type in a machine's marks.
    pub key: String,
    pub zone: String,
    pub region: Option<String>,
    pub capacity_type: CapacityType,
    pub price: f64,
    pub on_sale: bool,
    /// False if the price is an estimate.
    pub is_priced: bool,
}

/// One type, bought one way.
#[derive(Clone, Copy)]
pub(crate) struct Choice<'a> {
    pub sold: &'a PricedType,
    pub offer: &'a Offer,
}

impl<'a> Choice<'a> {
    fn offer_labels(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let labels = [
            (labels::ZONE_LABEL, Some(self.offer.zone.as_str())),
            (labels::REGION_LABEL, self.offer.region.as_deref()),
            (CAPACITY_TYPE_LABEL, Some(self.offer.capacity_type.as_str())),
        ];
        let Offer { zone, region, .. } = self.offer;
        let other_keys = self
            .sold
            .topology_keys
            .labels(Some(zone), region.as_deref());
        let labels = labels
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)));
        labels.chain(other_keys)
    }

    pub fn label(self, key: &str) -> Option<&'a str> {
        let of_type = || self.sold.shape.labels.get(key).map(String::as_str);
        let of_offer = self.offer_labels().find(|(own, _)| *own == key);
        of_offer.map(|(_, value)| value).or_else(of_type)
    }

    pub fn labels(self) -> BTreeMap<String, String> {
        let mut labels = self.sold.shape.labels.clone();
        labels.extend((self.offer_labels()).map(|(key, value)| (key.into(), value.into())));
        labels
    }
}

impl std::fmt::Display for Choice<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (name, terms) = (&self.sold.name, self.offer.capacity_type.as_str());
        write!(f, "{terms} {name} in {}", self.offer.zone)
    }
}

impl PriceList {
    pub(super) fn new(known: &KnownTypes, setup: &Setup) -> Self {
        let entries = setup.config.instance_types.iter();
        let added = entries.filter(|entry| known.get(&entry.name).is_none());
        let added = added.map(|entry| (InstanceType::new(&entry.name, Resources::new()), false));
        let listed = known
            .iter()
            .map(|known| (known.kind.clone(), known.withdrawn));

        let (mut types, mut left_out) = (Vec::new(), Vec::new());
        for (kind, withdrawn) in listed.chain(added) {
            match PricedType::new(kind, withdrawn, setup) {
                Ok(sold) => types.extend(sold),
                Err(problem) => left_out.push(problem),
            }
        }
        // An estimate beside real prices could make the most expensive machine look the cheapest.
        let any_priced = (types.iter().flat_map(|sold| &sold.offers)).any(|offer| offer.is_priced);
        let mut by_key = HashMap::new();
        for (row, sold) in types.iter_mut().enumerate() {
            for (column, offer) in sold.offers.iter_mut().enumerate() {
                offer.on_sale &= offer.is_priced || !any_priced;
                by_key.insert(offer.key.clone(), (row, column));
            }
        }
        Self {
            revision: digest([format!("{types:?}")]),
            types,
            left_out,
            by_key,
        }
    }

    pub fn choices(&self) -> impl Iterator<Item = Choice<'_>> {
        (self.types.iter())
            .flat_map(|sold| sold.offers.iter().map(move |offer| Choice { sold, offer }))
    }

    pub fn find(&self, key: &str) -> Option<Choice<'_>> {
        let (row, column) = self.by_key.get(key)?;
        let sold = self.types.get(*row)?;
        let offer = sold.offers.get(*column)?;
        Some(Choice { sold, offer })
    }

    pub(super) fn label_keys(&self) -> impl Iterator<Item = String> {
        let keys = self.types.iter().flat_map(|sold| sold.shape.labels.keys());
        keys.filter(|key| needs_declaring(key)).cloned()
    }
}

pub(super) fn configured_keys(
    config: &Config<IgnoredAny>,
    topology_keys: TopologyKeys,
) -> BTreeSet<String> {
    let keys = config.instance_types.iter().chain(&config.type_patterns);
    let keys = keys.flat_map(|entry| entry.labels.keys());
    (keys.chain([&config.gpu_label]))
        .filter(|key| needs_declaring(key) && !topology_keys.contains(key))
        .cloned()
        .collect()
}

fn needs_declaring(key: &str) -> bool {
    !WELL_KNOWN.contains(&key) && !belongs_to_offer(key)
}

fn belongs_to_offer(key: &str) -> bool {
    [
        labels::ZONE_LABEL,
        labels::REGION_LABEL,
        labels::CAPACITY_TYPE_LABEL,
        CAPACITY_TYPE_LABEL,
    ]
    .contains(&key)
}

impl PricedType {
    /// `None` for a type that is sold in none of the chosen zones.
    fn new(kind: InstanceType, withdrawn: bool, setup: &Setup) -> Result<Option<Self>, String> {
        let (config, topology_keys) = (&setup.config, setup.topology_keys);
        let (mut shape, mut offers) = (None, Vec::new());
        for offering in offerings(&kind, setup) {
            let builder = TemplateBuilder {
                sold: kind.clone(),
                zone: Some(offering.zone.clone()),
                capacity_type: offering.capacity_type,
                labels: BTreeMap::new(),
                taints: Vec::new(),
                topology_keys,
            };
            let template = builder.finish(config).map_err(|(_, problem)| problem)?;
            let estimate = || estimate(&template.shape.capacity, offering.capacity_type);
            offers.push(Offer {
                key: digest([&kind.name, &offering.zone, offering.capacity_type.as_str()]),
                region: template.shape.labels.get(labels::REGION_LABEL).cloned(),
                capacity_type: offering.capacity_type,
                price: template.price_per_hour.unwrap_or_else(estimate),
                on_sale: offering.available && !withdrawn,
                is_priced: template.price_per_hour.is_some(),
                zone: offering.zone,
            });
            shape = Some(template.shape);
        }
        let Some(shape) = shape else {
            return Ok(None);
        };
        let named = |problem| format!("type `{}`: {problem}", kind.name);
        let mut shape = if setup.joins.has_default() || setup.joins.has_named() {
            join::with_least_overhead(&shape).map_err(named)?
        } else {
            less_huge_pages(&shape).map_err(named)?
        };
        shape
            .labels
            .retain(|key, _| !belongs_to_offer(key) && !topology_keys.contains(key));
        if config.karpenter.require_secret {
            // Keys are declared before any class has brought an account.
            let declared = &setup.configured_keys;
            (shape.labels).retain(|key, _| !needs_declaring(key) || declared.contains(key));
        }
        Ok(Some(Self {
            name: kind.name,
            shape,
            offers,
            disk_gibibytes: kind.disk_gibibytes,
            topology_keys,
        }))
    }
}

/// A type's offerings in the chosen zones, each once.
fn offerings(kind: &InstanceType, setup: &Setup) -> Vec<Offering> {
    let chosen = &setup.config.karpenter.zones;
    let mut offerings = kind.offerings.clone();
    if offerings.is_empty() {
        let mut corrections = setup.config.corrections(&kind.name).into_iter();
        let spot_price = corrections.find_map(|entry| entry.spot_price_per_hour);
        let spot = spot_price.map(|_| CapacityType::Spot);
        for zone in &setup.configured_zones {
            let terms = [CapacityType::OnDemand].into_iter().chain(spot);
            offerings.extend(terms.map(|terms| Offering::new(zone).with_capacity_type(terms)));
        }
    }
    let mut places = BTreeSet::new();
    offerings.retain(|offering| {
        (chosen.is_empty() || chosen.contains(&offering.zone))
            && !offering.zone.is_empty()
            && places.insert(place(offering))
    });
    offerings
}

/// Karpenter takes huge pages off memory, whatever the overhead says.
fn less_huge_pages(shape: &NodeShape) -> Result<NodeShape, String> {
    let (mut shape, huge_pages) = (shape.clone(), shape.huge_pages());
    if huge_pages > shape.overhead.get("memory").unwrap_or_default() {
        let memory = shape.capacity.get("memory").unwrap_or_default();
        let left = memory
            .checked_sub(huge_pages)
            .filter(|left| !left.is_zero());
        let left = left.ok_or("huge pages leave no `memory` for pods")?;
        shape.overhead.insert("memory", huge_pages);
        shape.allocatable.insert("memory", left);
    }
    Ok(shape)
}

/// A price for a cloud that has none. It need only make the smaller machine the cheaper one.
fn estimate(capacity: &Resources, capacity_type: CapacityType) -> f64 {
    let amount = |name| capacity.get(name).unwrap_or_default().as_f64();
    let gibibytes = amount("memory") / Quantity::gibibytes(1).as_f64();
    let devices = capacity.iter().filter(|(name, _)| name.contains('/'));
    let devices: f64 = devices.map(|(_, count)| count.as_f64()).sum();
    let on_demand = 0.03 * amount("cpu") + 0.004 * gibibytes + devices;
    match capacity_type {
        CapacityType::OnDemand => on_demand,
        CapacityType::Spot => on_demand / 2.0,
    }
}
