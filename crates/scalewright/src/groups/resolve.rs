//! Joins the configuration with what the cloud says, to get each group's blueprint.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Blueprint, Group, Groups};
use crate::{
    CapacityType, InstanceType, NodeGroup, Offering, Quantity, Resources, Taint,
    config::{Config, ConfigError, GroupEntry, MAX_GROUP_SIZE, TypeEntry, suggest},
    labels,
    shape::NodeShape,
};

pub(crate) const INSTANCE_TYPE_LABEL: &str = "node.kubernetes.io/instance-type";
pub(crate) const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
pub(crate) const CAPACITY_TYPE_LABEL: &str = "scalewright.dev/capacity-type";
const REGION_LABEL: &str = "topology.kubernetes.io/region";
const ARCH_LABEL: &str = "kubernetes.io/arch";
const OS_LABEL: &str = "kubernetes.io/os";

/// The resources that Cluster Autoscaler counts as GPUs.
const GPUS: [&str; 5] = [
    "nvidia.com/gpu",
    "amd.com/gpu",
    "gpu.intel.com/xe",
    "habana.ai/gaudi",
    "microsoft.com/directx",
];
const DEFAULT_PODS: u64 = 110;

pub(super) type Catalog = BTreeMap<String, InstanceType>;

/// The groups of a `Machines` cloud, which are exactly those in the file.
pub(super) fn machine_groups<P>(
    config: &Config<P>,
    catalog: &Catalog,
) -> Result<Groups, ConfigError> {
    let groups = config.node_groups.iter().enumerate().map(|(index, entry)| {
        let problem = |key: &str, problem: String| {
            ConfigError::new(
                &config.path,
                entry.line,
                format!("nodeGroups[{index}].{key}"),
                problem,
            )
        };
        let sold =
            find_type(config, catalog, entry).map_err(|text| problem("instanceType", text))?;
        let zone = find_zone(catalog, &sold, entry).map_err(|text| problem("zone", text))?;
        let capacity_type = entry.capacity_type.unwrap_or_default();
        if !sold.offerings.is_empty()
            && !sold
                .offerings
                .iter()
                .any(|o| o.capacity_type == capacity_type)
        {
            let (name, terms) = (&sold.name, capacity_type.as_str());
            return Err(problem(
                "capacityType",
                format!("`{name}` is not sold as {terms}: choose another"),
            ));
        }
        let draft = Draft {
            sold,
            zone: Some(zone),
            capacity_type,
            labels: entry.labels.clone(),
            taints: entry.taints.clone(),
        };
        let blueprint = draft
            .finish(config)
            .map_err(|(key, text)| problem(key, text))?;
        Ok(Group {
            id: entry.id.clone(),
            min_size: entry.min_size,
            max_size: entry.max_size,
            options: entry.options.clone(),
            blueprint: Some(blueprint),
        })
    });
    Ok(Groups::new(
        groups.collect::<Result<Vec<_>, _>>()?,
        &config.gpu_label,
    ))
}

/// A cloud's own group with its entry in the file, if it has one. `None` when nobody gave bounds.
pub(super) fn native_group<P>(
    config: &Config<P>,
    native: &NodeGroup,
) -> Result<Option<Group>, ConfigError> {
    let found = config
        .node_groups
        .iter()
        .enumerate()
        .find(|(_, entry)| entry.id == native.id);
    let entry = found.map(|(_, entry)| entry);
    let problem = |key: &str, problem: String| match found {
        Some((index, entry)) => ConfigError::new(
            &config.path,
            entry.line,
            format!("nodeGroups[{index}].{key}"),
            problem,
        ),
        None => ConfigError::new(
            &config.path,
            None,
            format!("discovered group {}", native.id),
            problem,
        ),
    };
    let Some((min_size, max_size)) = entry
        .map(|entry| (entry.min_size, entry.max_size))
        .or(native.bounds)
    else {
        return Ok(None);
    };
    if native.id.is_empty() {
        return Err(problem(
            "id",
            "the provider listed a group with no id".to_owned(),
        ));
    }
    if min_size > max_size || u64::from(max_size) > MAX_GROUP_SIZE as u64 {
        let rule = format!("bounds must rise from 0 to at most {MAX_GROUP_SIZE}");
        return Err(problem(
            "maxSize",
            format!("discovered as {min_size} to {max_size}, but {rule}"),
        ));
    }

    let sold = match (&native.instance_type, entry) {
        (
            Some(sold),
            Some(GroupEntry {
                instance_type: Some(named),
                ..
            }),
        ) if *named != sold.name => {
            let text = format!(
                "the cloud's group makes `{}`, not `{named}`: remove this key",
                sold.name
            );
            return Err(problem("instanceType", text));
        }
        (Some(sold), _) => Some(sold.clone()),
        (None, Some(entry)) if entry.instance_type.is_some() => Some(
            find_type(config, &Catalog::new(), entry)
                .map_err(|text| problem("instanceType", text))?,
        ),
        (None, _) => None,
    };
    let draft = sold.map(|sold| {
        let mut draft = Draft {
            sold,
            zone: native.zone.clone(),
            capacity_type: native.capacity_type,
            labels: native.labels.clone(),
            taints: native.taints.clone(),
        };
        if let Some(entry) = entry {
            draft.add(entry);
        }
        draft
    });
    let blueprint = draft.map(|draft| draft.finish(config)).transpose();
    Ok(Some(Group {
        id: native.id.clone(),
        min_size,
        max_size,
        options: entry.map(|entry| entry.options.clone()).unwrap_or_default(),
        blueprint: blueprint.map_err(|(key, text)| problem(key, text))?,
    }))
}

fn find_type<P>(
    config: &Config<P>,
    catalog: &Catalog,
    entry: &GroupEntry<P>,
) -> Result<InstanceType, String> {
    let configured = || {
        config
            .instance_types
            .iter()
            .map(|entry| entry.name.as_str())
    };
    let known = || {
        catalog
            .keys()
            .map(String::as_str)
            .chain(configured())
            .collect::<BTreeSet<_>>()
    };
    let Some(name) = &entry.instance_type else {
        return Err("this key is missing: name the type of machine that the group buys".to_owned());
    };
    if let Some(sold) = catalog.get(name) {
        return Ok(sold.clone());
    }
    if configured().any(|configured| configured == name) {
        return Ok(InstanceType::new(name, Resources::new()));
    }
    Err(format!(
        "unknown instance type `{name}`, which neither the cloud nor `instanceTypes` has; {}",
        suggest(name, known())
    ))
}

/// A zone that sells only other types passes: clouds unlist what is sold out, and that must not
/// keep the provider from starting.
fn find_zone<P>(
    catalog: &Catalog,
    sold: &InstanceType,
    entry: &GroupEntry<P>,
) -> Result<String, String> {
    fn zones(sold: &InstanceType) -> impl Iterator<Item = &str> {
        sold.offerings.iter().map(|offering| offering.zone.as_str())
    }
    let Some(zone) = &entry.zone else {
        return Err("this key is missing: name the zone that the group buys in".to_owned());
    };
    if sold.offerings.is_empty() || catalog.values().flat_map(zones).any(|known| known == zone) {
        return Ok(zone.clone());
    }
    Err(format!(
        "unknown zone `{zone}`; {}",
        suggest(zone, zones(sold).collect::<BTreeSet<_>>())
    ))
}

/// A blueprint before the file's corrections and the checks.
struct Draft {
    sold: InstanceType,
    zone: Option<String>,
    capacity_type: CapacityType,
    labels: BTreeMap<String, String>,
    taints: Vec<Taint>,
}

/// The key at fault, and what is wrong with it.
type Problem = (&'static str, String);

impl Draft {
    fn add<P>(&mut self, entry: &GroupEntry<P>) {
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

    fn finish<P>(mut self, config: &Config<P>) -> Result<Blueprint, Problem> {
        let correction = config
            .instance_types
            .iter()
            .find(|entry| entry.name == self.sold.name);
        if let Some(correction) = correction {
            self.correct(correction);
        }
        if self.sold.resources.get("pods").is_none() {
            self.sold
                .resources
                .insert("pods", Quantity::whole(DEFAULT_PODS));
        }
        let allocatable = self.allocatable().map_err(|text| ("instanceType", text))?;
        let labels = self
            .node_labels(&allocatable, &config.gpu_label)
            .map_err(|text| ("labels", text))?;
        let configured_price = correction.and_then(|entry| match self.capacity_type {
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
        Ok(Blueprint {
            instance_type: name,
            zone: self.zone,
            capacity_type: self.capacity_type,
            price_per_hour,
            on_sale,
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
            self.sold.overhead.insert(name, quantity);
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
            (INSTANCE_TYPE_LABEL, Some(self.sold.name.as_str())),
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
        for (key, value) in &all {
            let checked = labels::check_key(key).and_then(|()| labels::check_value(value));
            checked.map_err(|problem| format!("`{key}`: {problem}"))?;
        }
        Ok(all)
    }
}
