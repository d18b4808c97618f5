//! From an instance type and a place to a template: corrections, labels, price and checks.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    CapacityType, InstanceType, Offering, Quantity, Resources, Taint,
    config::{Config, GroupEntry, TypeEntry},
    model::{
        labels::{
            self, ARCH_LABEL, CAPACITY_TYPE_LABEL, INSTANCE_TYPE_LABEL, OS_LABEL, REGION_LABEL,
            TopologyKeys, ZONE_LABEL,
        },
        shape::NodeShape,
    },
};

/// The resources that Cluster Autoscaler counts as GPUs.
const GPUS: [&str; 5] = [
    "nvidia.com/gpu",
    "amd.com/gpu",
    "gpu.intel.com/xe",
    "habana.ai/gaudi",
    "microsoft.com/directx",
];
const DEFAULT_PODS: u64 = 110;

/// What a new machine of the group would be.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeTemplate {
    pub instance_type: String,
    pub zone: Option<String>,
    pub capacity_type: CapacityType,
    pub price_per_hour: Option<f64>,
    /// What the catalog says. A launch is tried regardless, since it may be out of date.
    pub on_sale: bool,
    pub shape: Arc<NodeShape>,
    /// The labels for the zone or the region to which the file gives another value.
    pub overruled: Vec<String>,
}

/// A template before the file's corrections and the checks.
pub(crate) struct TemplateBuilder {
    pub sold: InstanceType,
    pub zone: Option<String>,
    pub capacity_type: CapacityType,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub topology_keys: TopologyKeys,
}

/// The key at fault, and what is wrong with it.
type Problem = (&'static str, String);

impl TemplateBuilder {
    pub fn add<P>(&mut self, entry: &GroupEntry<P>) {
        self.zone = self.zone.take().or_else(|| entry.zone.clone());
        self.capacity_type = entry.capacity_type.unwrap_or(self.capacity_type);
        self.labels.extend(entry.labels.clone());
        self.taints.retain(|old| {
            !entry
                .taints
                .iter()
                .any(|new| (&new.key, new.effect) == (&old.key, old.effect))
        });
        self.taints.extend(entry.taints.iter().cloned());
    }

    pub fn finish<P>(mut self, config: &Config<P>) -> Result<NodeTemplate, Problem> {
        labels::check_value(&self.sold.name).map_err(|problem| {
            let problem =
                format!("a type's name is the value of `{INSTANCE_TYPE_LABEL}`, and {problem}");
            ("instanceType", problem)
        })?;
        if self.sold.resources.get("pods").is_none() {
            self.sold
                .resources
                .insert("pods", Quantity::whole(DEFAULT_PODS));
        }
        let corrections = config.corrections(&self.sold.name);
        for correction in &corrections {
            self.correct(correction);
        }
        let allocatable = self.allocatable().map_err(|text| ("instanceType", text))?;
        let mut labels = self
            .node_labels(&allocatable, &config.gpu_label)
            .map_err(|text| ("labels", text))?;
        let overruled = self.add_topology(&mut labels);
        check_labels(&labels).map_err(|text| ("labels", text))?;
        let configured_price =
            corrections
                .iter()
                .rev()
                .find_map(|entry| match self.capacity_type {
                    CapacityType::OnDemand => entry.price_per_hour,
                    CapacityType::Spot => entry.spot_price_per_hour,
                });
        let price_per_hour = configured_price.or_else(|| self.listed_price());
        let on_sale = self.sold.offerings.is_empty()
            || self.offerings_here().any(|offering| offering.available);
        let InstanceType {
            name,
            resources: capacity,
            overhead,
            ..
        } = self.sold;
        Ok(NodeTemplate {
            instance_type: name,
            zone: self.zone,
            capacity_type: self.capacity_type,
            price_per_hour,
            on_sale,
            overruled,
            shape: Arc::new(NodeShape {
                labels,
                taints: self.taints,
                capacity,
                overhead,
                allocatable,
            }),
        })
    }

    fn correct(&mut self, correction: &TypeEntry) {
        for (name, quantity) in correction.resources.iter() {
            self.sold.resources.insert(name, quantity);
        }
        for (name, quantity) in correction.overhead.iter() {
            // A pattern also matches types that lack the resource.
            if correction.pattern.is_none() || self.sold.resources.get(name).is_some() {
                self.sold.overhead.insert(name, quantity);
            }
        }
        if let Some(architecture) = &correction.architecture {
            self.sold.architecture.clone_from(architecture);
        }
        self.sold.labels.extend(correction.labels.clone());
    }

    fn allocatable(&self) -> Result<Resources, String> {
        let name = &self.sold.name;
        let allocatable = self.sold.resources.less(&self.sold.overhead);
        let allocatable = allocatable.map_err(|error| format!("type `{name}`: {error}"))?;
        for needed in ["cpu", "memory", "pods"] {
            if allocatable
                .get(needed)
                .is_none_or(|quantity| quantity.is_zero())
            {
                return Err(format!(
                    "type `{name}` leaves no `{needed}` for pods, so none would ever fit: in \
                     `instanceTypes`, give it more `resources` than `overhead`"
                ));
            }
        }
        Ok(allocatable)
    }

    fn offerings_here(&self) -> impl Iterator<Item = &Offering> {
        self.sold
            .offerings
            .iter()
            .filter(|offering| Some(&offering.zone) == self.zone.as_ref())
    }

    fn listed_price(&self) -> Option<f64> {
        let nearest_first = self.offerings_here().chain(&self.sold.offerings);
        nearest_first
            .filter(|offering| offering.capacity_type == self.capacity_type)
            .filter_map(|offering| offering.price_per_hour)
            .find(|price| price.is_finite() && *price >= 0.0)
    }

    fn node_labels(
        &self,
        allocatable: &Resources,
        gpu_label: &str,
    ) -> Result<BTreeMap<String, String>, String> {
        let has_gpu = GPUS
            .iter()
            .any(|gpu| allocatable.get(gpu).is_some_and(|count| !count.is_zero()));
        let region = self
            .offerings_here()
            .find_map(|offering| offering.region.as_deref());
        let gpu_model = self.sold.gpu_model.as_deref().unwrap_or(&self.sold.name);
        let defaults = [
            (OS_LABEL, Some("linux")),
            (REGION_LABEL, region),
            (gpu_label, has_gpu.then_some(gpu_model)),
        ];
        let mut all: BTreeMap<String, String> = defaults
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned())))
            .collect();
        all.extend(self.sold.labels.clone());
        all.extend(self.labels.clone());

        // Only Spot is labelled: a label that differs keeps similar groups from being balanced.
        let spot =
            (self.capacity_type == CapacityType::Spot).then_some(self.capacity_type.as_str());
        let facts = [
            (
                INSTANCE_TYPE_LABEL,
                Some(self.sold.name.as_str()).filter(|name| !name.is_empty()),
            ),
            (ARCH_LABEL, Some(self.sold.architecture.as_str())),
            (ZONE_LABEL, self.zone.as_deref()),
            (CAPACITY_TYPE_LABEL, spot),
        ];
        for (key, fact) in facts
            .into_iter()
            .filter_map(|(key, fact)| Some((key, fact?)))
        {
            if let Some(claimed) = all.insert(key.to_owned(), fact.to_owned())
                && claimed != fact
            {
                return Err(format!(
                    "`{key}` is `{fact}` on these machines, not `{claimed}`: remove the label"
                ));
            }
        }
        if !has_gpu && all.contains_key(gpu_label) {
            return Err(format!(
                "`{gpu_label}` is the GPU label, and Cluster Autoscaler counts a node with it and \
                 no GPU as unready: remove the label"
            ));
        }
        Ok(all)
    }

    /// Returns the labels that it corrected. A volume would follow a false one to the wrong zone.
    fn add_topology(&self, all: &mut BTreeMap<String, String>) -> Vec<String> {
        let [zone, region] = [ZONE_LABEL, REGION_LABEL].map(|key| all.get(key).cloned());
        let mut overruled = Vec::new();
        for (key, fact) in self
            .topology_keys
            .labels(zone.as_deref(), region.as_deref())
        {
            let claimed = all.insert(key.to_owned(), fact.to_owned());
            overruled.extend(
                claimed
                    .filter(|it| it != fact)
                    .map(|it| format!("{key}={it}")),
            );
        }
        overruled
    }
}

fn check_labels(all: &BTreeMap<String, String>) -> Result<(), String> {
    for (key, value) in all {
        let checked = labels::check_key(key).and_then(|()| labels::check_value(value));
        checked.map_err(|problem| format!("`{key}`: {problem}"))?;
    }
    Ok(())
}
