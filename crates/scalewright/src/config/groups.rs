//! The `nodeGroups` section.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use serde::de::DeserializeOwned;

use super::{
    MAX_GROUP_SIZE, MAX_GROUPS, Taken,
    block::Block,
    join::{self, GroupJoin, Surroundings},
    keys,
    opaque::as_written,
    read_labels,
};
use crate::{
    CapacityType, GroupOptions, Taint,
    model::labels,
    yaml::{ConfigError, error::Mistake, field::Field},
};

/// A node group as written. A cloud that has groups of its own supplies the type and the zone.
#[derive(Clone, Debug)]
pub(crate) struct GroupEntry<P> {
    pub line: Option<u64>,
    /// The entry's position in the file's list.
    pub index: usize,
    pub id: String,
    /// Whether it is one of the groups that `zones` makes.
    pub is_from_zones: bool,
    pub instance_type: Option<String>,
    pub zone: Option<String>,
    pub capacity_type: Option<CapacityType>,
    pub min_size: u32,
    pub max_size: u32,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub options: GroupOptions,
    pub join: Option<GroupJoin>,
    pub provider: P,
    /// The `provider` block again, for a join template.
    pub parameters: Arc<serde_json::Value>,
}

impl<P> GroupEntry<P> {
    /// A mistake at one of the entry's keys.
    pub fn mistake(&self, path: &Path, key: &str, problem: impl Into<String>) -> ConfigError {
        let key = format!("nodeGroups[{}].{key}", self.index);
        ConfigError::new(path, self.line, key, problem)
    }
}

/// Checks a group's ID. The error holds the fix.
pub(super) type IdRule = fn(&str) -> Result<(), String>;

/// The cloud chose the ID of a group of its own, so nearly anything goes.
pub(super) fn check_managed_id(id: &str) -> Result<(), String> {
    if id.is_empty() || id.trim() != id || id.contains(char::is_control) {
        return Err("write the group's ID as `--validate` prints it, on one line and with no space at either end".to_owned());
    }
    Ok(())
}

pub(super) fn read<P: DeserializeOwned>(
    list: &Field,
    id_rule: IdRule,
    around: &Surroundings<'_>,
) -> Result<Vec<GroupEntry<P>>, Mistake> {
    let items = list.items()?;
    let check_count = |count: usize| match count {
        0..=MAX_GROUPS => Ok(()),
        _ => Err(list.mistake(format!(
            "{count} groups are over the limit of {MAX_GROUPS}; merge or remove some"
        ))),
    };
    check_count(items.len())?;
    let (mut ids, mut entries) = (Taken::default(), Vec::new());
    for (index, item) in items.iter().enumerate() {
        let block = item.block(&keys::NODE_GROUP)?;
        let places = places(&block, id_rule, &mut ids)?;
        check_count(entries.len() + places.len())?;
        for place in places {
            entries.push(entry(&block, item.line, index, place, around)?);
        }
    }
    Ok(entries)
}

/// What tells the groups of one entry apart.
struct Place {
    id: String,
    zone: Option<String>,
    is_from_zones: bool,
}

/// The group of `zone` keeps the entry's own ID, so adding `zones` beside it disowns no machine.
fn places(block: &Block<'_>, id_rule: IdRule, ids: &mut Taken) -> Result<Vec<Place>, Mistake> {
    let id_field = block.required("id")?;
    let id = id_field.text(id_rule)?;
    let own_zone = block.optional("zone", |field| field.text(labels::check_value))?;
    let zones = block.optional("zones", |list| match list.items()? {
        items if items.is_empty() => Err(list.mistake("name at least one zone")),
        items => Ok(items),
    })?;
    let mut places = Vec::new();
    if own_zone.is_some() || zones.is_none() {
        ids.claim(&id, id_field)?;
        places.push(Place {
            id: id.clone(),
            zone: own_zone.clone(),
            is_from_zones: false,
        });
    }
    for item in zones.into_iter().flatten() {
        let zone = item.text(labels::check_value)?;
        if own_zone.as_ref() == Some(&zone) {
            continue;
        }
        let id = format!(
            "{id}-{}",
            zone.to_ascii_lowercase().replace(['.', '_'], "-")
        );
        id_rule(&id).map_err(|problem| item.mistake(format!("this zone's group: {problem}")))?;
        ids.claim(&id, &item)?;
        places.push(Place {
            id,
            zone: Some(zone),
            is_from_zones: true,
        });
    }
    Ok(places)
}

fn entry<P: DeserializeOwned>(
    block: &Block<'_>,
    line: u64,
    index: usize,
    place: Place,
    around: &Surroundings<'_>,
) -> Result<GroupEntry<P>, Mistake> {
    let max_size = size(block.required("maxSize")?)?;
    let min_size = block.optional("minSize", |field| match size(field)? {
        min_size if min_size > max_size => Err(field.mistake(format!(
            "{min_size} is above maxSize, which is {max_size}; lower minSize or raise maxSize"
        ))),
        min_size => Ok(min_size),
    })?;

    Ok(GroupEntry {
        line: Some(line),
        index,
        id: place.id,
        is_from_zones: place.is_from_zones,
        instance_type: block.optional("instanceType", |field| field.text(|_| Ok(())))?,
        zone: place.zone,
        capacity_type: block.optional("capacityType", Field::read)?,
        min_size: min_size.unwrap_or(0),
        max_size,
        labels: block.optional("labels", read_labels)?.unwrap_or_default(),
        taints: block.optional("taints", taints)?.unwrap_or_default(),
        options: block.optional("options", options)?.unwrap_or_default(),
        join: block.optional("join", |field| join::of_group(field, around))?,
        provider: block.provider()?,
        parameters: Arc::new(as_written(block.get("provider").map(|it| &it.value))),
    })
}

pub(super) fn size(field: &Field) -> Result<u32, Mistake> {
    let expected = format!("a whole number from 0 to the limit of {MAX_GROUP_SIZE}");
    let size = Some(field.integer(&expected)?).filter(|size| *size <= MAX_GROUP_SIZE);
    size.ok_or_else(|| field.expected(&expected))
}

fn taints(list: &Field) -> Result<Vec<Taint>, Mistake> {
    // The API server refuses a Node with two taints of one key and effect.
    let mut taken = Taken::default();
    let read = |item: &Field| {
        let taint: Taint = item.read()?;
        taken.claim(&format!("{}:{}", taint.key, taint.effect.as_str()), item)?;
        Ok(taint)
    };
    list.items()?.iter().map(read).collect()
}

fn options(field: &Field) -> Result<GroupOptions, Mistake> {
    let block = field.block(&keys::OPTIONS)?;
    let share = |key| {
        block.optional(key, |field| {
            let fix = "write a share from 0 to 1, such as `0.5` for 50%";
            field.read_if(|share| (0.0..=1.0).contains(share), fix)
        })
    };
    Ok(GroupOptions {
        scale_down_utilization_threshold: share("scaleDownUtilizationThreshold")?,
        scale_down_gpu_utilization_threshold: share("scaleDownGpuUtilizationThreshold")?,
        scale_down_unneeded_time: block.optional("scaleDownUnneededTime", Field::duration)?,
        scale_down_unready_time: block.optional("scaleDownUnreadyTime", Field::duration)?,
        max_node_provision_time: block
            .optional("maxNodeProvisionTime", Field::positive_duration)?,
        zero_or_max_node_scaling: block.optional("zeroOrMaxNodeScaling", Field::read)?,
        ignore_daemon_sets_utilization: block
            .optional("ignoreDaemonSetsUtilization", Field::read)?,
    })
}
