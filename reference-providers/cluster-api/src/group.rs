//! From a group's objects to what the kit is told. Nothing here does I/O.

use kube::ResourceExt;
use scalewright::{NodeGroup, Result};
use serde_json::Value;

use crate::{
    keys::{CAPACITY, Keys},
    members::{self, NodeIds, Place},
    model::Family,
    options, template,
};

/// What describes a group besides its own objects.
pub struct Sources<'a> {
    pub keys: &'a Keys,
    pub node_ids: &'a NodeIds,
    pub template_status: Result<Value>,
    pub default_architecture: &'a str,
    /// Whether the configuration has an entry for it, which may give bounds and a type.
    pub is_named: bool,
}

/// `None` for a group that must not be served. `notes` gets what the operator should know.
pub fn describe(family: &Family, sources: &Sources, notes: &mut Vec<String>) -> Option<NodeGroup> {
    let described = try_describe(family, sources, notes);
    described.unwrap_or_else(|problem| {
        notes.push(format!("it is not served, because {problem}"));
        None
    })
}

fn try_describe(
    family: &Family,
    sources: &Sources,
    notes: &mut Vec<String>,
) -> Result<Option<NodeGroup>, String> {
    let bounds = match options::bounds(family, sources.keys) {
        bounds if sources.is_named => bounds.unwrap_or_default(),
        Ok(None) => return Ok(None),
        bounds => bounds?,
    };
    let replicas = family.replicas().ok_or("it has no `spec.replicas`")?;
    let places = members::places(family, sources.node_ids);
    notes.extend(places.iter().filter_map(missing_id));
    notes.extend(family.broken_promise());

    // The autoscaler could pick that very node, drain it, and only then be refused.
    let lacks_machine = places.iter().any(|place| place.machine.is_none());
    let no_victim = lacks_machine.then_some("one of its instances has no Machine");

    let members = places.into_iter().map(|place| place.member).collect();
    let mut group = NodeGroup::new(&family.id, replicas, members);
    group.bounds = bounds;
    group.options = options::options(family, sources.keys, notes);
    group.hold = family
        .obstacle()
        .or(no_victim)
        .map(str::to_owned)
        .or_else(|| family.doubt());

    let status = sources.template_status.as_ref().unwrap_or(&Value::Null);
    template::describe(
        &mut group,
        family,
        status,
        sources.default_architecture,
        notes,
    );
    if group.instance_type.is_none() && !sources.is_named {
        let unknown = unknown_size(&sources.template_status);
        if replicas == 0 {
            return Err(format!("it is empty, and {unknown}"));
        }
        // The autoscaler copies a group's Nodes, and has nothing to copy once the last has gone.
        if let Some((min @ 0, _)) = &mut group.bounds {
            *min = 1;
            notes.push(format!(
                "its minimum is 1 and not 0, because it could never grow from zero: {unknown}"
            ));
        }
    }
    Ok(Some(group))
}

fn unknown_size(template_status: &Result<Value>) -> String {
    let cause = match template_status {
        Ok(_) => "its infrastructure template does not say".to_owned(),
        Err(error) => error.to_string(),
    };
    format!(
        "the size of a new Node is unknown ({cause}): annotate it with `{CAPACITY}/cpu` and \
         `{CAPACITY}/memory`"
    )
}

fn missing_id(place: &Place) -> Option<String> {
    let machine = place.machine.filter(|_| place.member.id.is_empty())?;
    Some(format!(
        "Machine {} has no `spec.providerID`, so its Node is left alone: `provider.workload` lets \
         the provider read the ID from the Node",
        machine.name_any()
    ))
}
