//! Joins the configuration with what the cloud says, to get the groups.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use super::{Group, Groups};
use crate::{
    Error, ErrorKind, InstanceType, NodeGroup, Resources,
    cloud::{
        catalog::KnownTypes,
        template::{NodeTemplate, TemplateBuilder},
    },
    config::{Config, GroupEntry, MAX_GROUP_SIZE, TypeEntry},
    join::{self, CloudRules, Join, Joins, Subject},
    model::labels::{TopologyKeys, is_label_value},
    text::suggest,
    yaml::ConfigError,
};

/// The groups of a `Machines` cloud, which are exactly those in the file.
pub(super) fn machine_groups<P>(
    config: &Config<P>,
    joins: &Joins,
    rules: &CloudRules,
    types: &KnownTypes,
    topology_keys: TopologyKeys,
    adjust_type: fn(&P, &mut InstanceType),
) -> Groups {
    let known_zones = types.iter().flat_map(|known| zones(&known.kind)).collect();
    let template = |entry: &GroupEntry<P>| -> Result<NodeTemplate, ConfigError> {
        let mistake = |key: &str, problem: String| entry.mistake(&config.path, key, problem);
        let zone_key = if entry.is_from_zones { "zones" } else { "zone" };
        let mut sold =
            find_type(config, types, entry).map_err(|text| mistake("instanceType", text))?;
        adjust_type(&entry.provider, &mut sold);
        let zone = find_zone(&known_zones, &sold, entry).map_err(|text| mistake(zone_key, text))?;
        let capacity_type = entry.capacity_type.unwrap_or_default();
        let mut terms = sold.offerings.iter().map(|it| it.capacity_type);
        if !sold.offerings.is_empty() && !terms.any(|it| it == capacity_type) {
            let (name, terms) = (&sold.name, capacity_type.as_str());
            let problem = format!("`{name}` is not sold as {terms}: choose another");
            return Err(mistake("capacityType", problem));
        }
        let builder = TemplateBuilder {
            sold,
            zone: Some(zone),
            capacity_type,
            labels: entry.labels.clone(),
            taints: entry.taints.clone(),
            topology_keys,
        };
        let mut template = (builder.finish(config)).map_err(|(key, text)| mistake(key, text))?;
        if let Some(join) = joins.of_group(entry) {
            fit(&mut template, config, entry, join, rules)?;
        }
        Ok(template)
    };
    let mut groups = Groups::new(&config.gpu_label);
    for entry in &config.node_groups {
        // What the catalog lacks may be in its gap, and no mistake.
        let gap = types.gaps.of_group(&entry.id, entry.zone.as_deref());
        let explain = |mistake: ConfigError| gap.cloned().unwrap_or_else(|| mistake.into());
        let group = Group::of(entry, template(entry).map_err(explain));
        groups.problems.extend(group.fault.clone());
        groups.by_id.insert(entry.id.clone(), Arc::new(group));
    }
    groups
}

/// Gives a template the shape that its Nodes have once they join this way. Fails if they could not.
fn fit<P>(
    template: &mut NodeTemplate,
    config: &Config<P>,
    entry: &GroupEntry<P>,
    join: &Join,
    rules: &CloudRules,
) -> Result<(), ConfigError> {
    let mistake = |key: &str, problem: String| entry.mistake(&config.path, key, problem);
    for key in template.shape.labels.keys() {
        join::check_label(key).map_err(|problem| mistake("labels", problem))?;
    }
    let shape = join::with_least_overhead(&template.shape);
    template.shape = Arc::new(shape.map_err(|problem| mistake("instanceType", problem))?);
    let subject = Subject {
        name: &entry.id,
        instance_type: &template.instance_type,
        zone: template.zone.as_deref().unwrap_or_default(),
        capacity_type: template.capacity_type,
        shape: &template.shape,
        parameters: &entry.parameters,
    };
    join.try_on(subject, rules)
}

/// The first mistake in a changed file. A group that was at fault before must not hold up a change
/// to the others.
pub(super) fn new_mistake<'a, P>(
    config: &Config<P>,
    groups: &'a Groups,
    old: &Groups,
) -> Option<&'a Error> {
    let mistake_in = |groups: &'_ Groups, id: &str| {
        let fault = groups.by_id.get(id).and_then(|group| group.fault.as_ref());
        fault.is_some_and(|fault| fault.kind() == ErrorKind::Invalid)
    };
    let mut ids = config.node_groups.iter().map(|entry| &entry.id);
    let id = ids.find(|id| mistake_in(groups, id) && !mistake_in(old, id))?;
    groups.by_id.get(id)?.fault.as_ref()
}

/// A cloud's own group, with its entry in the file if it has one. `None` when nobody gave bounds.
pub(super) fn managed_group<P>(
    config: &Config<P>,
    managed: &NodeGroup,
    topology_keys: TopologyKeys,
) -> Result<Option<Group>, ConfigError> {
    let entry = config.group(&managed.id);
    let problem = |key: &str, problem: String| match entry {
        Some(entry) => entry.mistake(&config.path, key, problem),
        None => ConfigError::new(
            &config.path,
            None,
            format!("discovered group {}", managed.id),
            problem,
        ),
    };
    let Some((min_size, max_size)) = entry
        .map(|entry| (entry.min_size, entry.max_size))
        .or(managed.bounds)
    else {
        return Ok(None);
    };
    if managed.id.is_empty() {
        return Err(problem(
            "id",
            "the provider listed a group with no ID".to_owned(),
        ));
    }
    if min_size > max_size || max_size > MAX_GROUP_SIZE {
        let rule = format!("bounds must rise from 0 to at most {MAX_GROUP_SIZE}");
        return Err(problem(
            "maxSize",
            format!("discovered as {min_size} to {max_size}, but {rule}"),
        ));
    }

    let sold = match (&managed.instance_type, entry) {
        (
            Some(sold),
            Some(GroupEntry {
                instance_type: Some(named),
                ..
            }),
        ) if !sold.name.is_empty() && *named != sold.name => {
            let text = format!(
                "the cloud's group makes `{}`, not `{named}`: remove this key",
                sold.name
            );
            return Err(problem("instanceType", text));
        }
        (Some(sold), _) => {
            let mut sold = sold.clone();
            // An entry may name a type that the cloud only describes, to give it a price.
            if let Some(named) = entry.and_then(|entry| entry.instance_type.as_ref()) {
                sold.name.clone_from(named);
            }
            Some(sold)
        }
        (None, Some(entry)) if entry.instance_type.is_some() => Some(
            find_type(config, &KnownTypes::default(), entry)
                .map_err(|text| problem("instanceType", text))?,
        ),
        (None, _) => None,
    };
    let builder = sold.map(|sold| {
        let mut builder = TemplateBuilder {
            sold,
            zone: managed.zone.clone(),
            capacity_type: managed.capacity_type,
            labels: managed.labels.clone(),
            taints: managed.taints.clone(),
            topology_keys,
        };
        if let Some(entry) = entry {
            builder.add(entry);
        }
        builder
    });
    let template = builder.map(|builder| builder.finish(config)).transpose();
    // The protocol has no other way to keep the autoscaler from draining a group's nodes.
    let floor = managed.hold.as_ref().map_or(0, |_| managed.target);
    Ok(Some(Group {
        id: managed.id.clone(),
        min_size: min_size.max(floor),
        max_size: max_size.max(floor),
        options: entry.map_or_else(
            || managed.options.clone(),
            |entry| entry.options.or(&managed.options),
        ),
        hold: managed.hold.clone(),
        fault: None,
        template: template.map_err(|(key, text)| problem(key, text))?,
    }))
}

fn find_type<P>(
    config: &Config<P>,
    types: &KnownTypes,
    entry: &GroupEntry<P>,
) -> Result<InstanceType, String> {
    let Some(name) = &entry.instance_type else {
        return Err(
            "this key is missing: name the type of machine that the group creates".to_owned(),
        );
    };
    if let Some(sold) = types.get(name) {
        return Ok(sold.clone());
    }
    if config.type_entry(name).is_some() {
        let gives_cpu = |entry: &&TypeEntry| entry.resources.get("cpu").is_some();
        if types.iter().next().is_some() && !config.corrections(name).iter().any(gives_cpu) {
            return Err(format!(
                "the cloud has no type `{name}`, and `instanceTypes` only corrects it: choose another type"
            ));
        }
        return Ok(InstanceType::new(name, Resources::new()));
    }
    if !is_label_value(name) {
        return Err(format!(
            "`{name}` cannot be a label's value, so no type has that name: the provider may list it by its ID"
        ));
    }
    let listed = types.iter().map(|known| known.kind.name.as_str());
    let configured = config.instance_types.iter().map(|it| it.name.as_str());
    Err(format!(
        "unknown instance type `{name}`, which neither the cloud nor `instanceTypes` has; {}",
        suggest(name, BTreeSet::from_iter(listed.chain(configured)))
    ))
}

/// A zone that sells only other types passes: clouds unlist what is sold out, and that must not
/// keep the provider from starting.
fn find_zone<P>(
    known_zones: &HashSet<&str>,
    sold: &InstanceType,
    entry: &GroupEntry<P>,
) -> Result<String, String> {
    let Some(zone) = &entry.zone else {
        return Err(
            "this key is missing: name the zone of the group's machines, or list `zones`"
                .to_owned(),
        );
    };
    if sold.offerings.is_empty() || known_zones.contains(zone.as_str()) {
        return Ok(zone.clone());
    }
    Err(format!(
        "unknown zone `{zone}`; {}",
        suggest(zone, zones(sold).collect::<BTreeSet<_>>())
    ))
}

fn zones(sold: &InstanceType) -> impl Iterator<Item = &str> {
    sold.offerings.iter().map(|offering| offering.zone.as_str())
}
