//! The `instanceTypes` section.

use std::collections::BTreeMap;

use super::{Taken, keys, read_labels};
use crate::{
    Quantity, Resources,
    model::labels,
    yaml::{error::Mistake, field::Field},
};

/// Each is tried against every type of the catalog.
pub(super) const MAX_PATTERNS: usize = 100;

/// An instance type to add to the cloud's catalog, or a correction to one that is in it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TypeEntry {
    pub line: Option<u64>,
    pub name: String,
    /// For a name with `*`, which corrects every type that it matches.
    pub pattern: Option<glob::Pattern>,
    pub resources: Resources,
    pub overhead: Resources,
    pub price_per_hour: Option<f64>,
    pub spot_price_per_hour: Option<f64>,
    pub architecture: Option<String>,
    pub labels: BTreeMap<String, String>,
}

impl TypeEntry {
    pub fn matches(&self, name: &str) -> bool {
        (self.pattern.as_ref()).is_some_and(|pattern| pattern.matches(name))
    }
}

pub(super) fn read(list: &Field) -> Result<Vec<TypeEntry>, Mistake> {
    let mut names = Taken::default();
    let items = list.items()?;
    let entries = items.iter().map(|item| entry(item, &mut names));
    let entries = entries.collect::<Result<Vec<_>, _>>()?;
    if entries.iter().filter(|it| it.pattern.is_some()).count() > MAX_PATTERNS {
        let problem = format!("over {MAX_PATTERNS} names have a `*`; merge some");
        return Err(list.mistake(problem));
    }
    Ok(entries)
}

fn pattern(name: &str) -> Result<Option<glob::Pattern>, String> {
    if !name.contains('*') {
        return labels::check_value(name).map(|()| None);
    }
    let is_plain = labels::check_value(&name.replace('*', "x")).is_ok();
    // As a regular expression, `n2-.*` would match nothing.
    let pattern = glob::Pattern::new(name).ok();
    let pattern = pattern.filter(|_| is_plain && !name.starts_with('.') && !name.contains("-.*"));
    pattern.map(Some).ok_or_else(|| {
        format!(
            "`{}` is no pattern: write a type's name with one `*` for each part that may differ, as in `n2-*`",
            super::excerpt(name)
        )
    })
}

fn entry(item: &Field, names: &mut Taken) -> Result<TypeEntry, Mistake> {
    let block = item.block(&keys::INSTANCE_TYPE)?;
    let name_field = block.required("name")?;
    let name = name_field.text(|_| Ok(()))?;
    let pattern = pattern(&name).map_err(|problem| name_field.mistake(problem))?;
    names.claim(&name, name_field)?;
    let capacity = block.optional("resources", resources)?.unwrap_or_default();
    let overhead = block.optional("overhead", |field| overhead(field, &capacity))?;
    Ok(TypeEntry {
        line: Some(item.line),
        name,
        pattern,
        resources: capacity,
        overhead: overhead.unwrap_or_default(),
        price_per_hour: block.optional("pricePerHour", price)?,
        spot_price_per_hour: block.optional("spotPricePerHour", price)?,
        architecture: block.optional("architecture", |field| field.text(check_architecture))?,
        labels: block.optional("labels", read_labels)?.unwrap_or_default(),
    })
}

fn price(field: &Field) -> Result<f64, Mistake> {
    field.read_if(|price| *price >= 0.0, "write a price of zero or more")
}

fn check_architecture(name: &str) -> Result<(), String> {
    let meant = match name.to_ascii_lowercase().as_str() {
        "amd64" | "x86_64" | "x86-64" | "x64" => "amd64",
        "arm64" | "aarch64" => "arm64",
        _ => return labels::check_value(name),
    };
    if name == meant {
        Ok(())
    } else {
        Err(format!("Kubernetes calls `{name}` `{meant}`; write that"))
    }
}

fn resources(field: &Field) -> Result<Resources, Mistake> {
    let resources = field.read()?;
    for (name, amount) in field.entries()? {
        let written: String = amount.read()?;
        check_plausible(&name, amount.read()?, &super::excerpt(written.trim()))
            .map_err(|problem| amount.mistake(problem))?;
    }
    Ok(resources)
}

fn overhead(field: &Field, capacity: &Resources) -> Result<Resources, Mistake> {
    let overhead = resources(field)?;
    for (name, amount) in field.entries()? {
        if let (Some(taken), Some(all)) = (overhead.get(&name), capacity.get(&name))
            && taken > all
        {
            return Err(amount.mistake(format!(
                "`{taken}` is more than the `{all}` in `resources`; check its unit"
            )));
        }
    }
    Ok(overhead)
}

/// Refuses amounts that are valid quantities, but that no machine has. With one of them the
/// autoscaler would quietly decide that no pod fits, or that every pod does.
fn check_plausible(name: &str, amount: Quantity, written: &str) -> Result<(), String> {
    let is_bytes = matches!(name, "memory" | "ephemeral-storage") || name.starts_with("hugepages-");
    let number = written.trim_end_matches(char::is_alphabetic);
    let unit = &written[number.len()..];
    let is_tiny = !amount.is_zero() && amount < Quantity::whole(1_000_000);

    if is_bytes && is_tiny && matches!(unit, "" | "m" | "u" | "n") {
        let meaning = if unit.is_empty() {
            "bytes"
        } else {
            "fractions of a byte"
        };
        return Err(format!(
            "`{written}` counts {meaning}; write `{number}Mi` or `{number}Gi`"
        ));
    }
    if name == "cpu" && amount >= Quantity::whole(1_000_000) {
        return Err(format!(
            "`{written}` is a million cores or more; write cores, as in `2`, or thousandths, as \
             in `500m`"
        ));
    }
    if !is_bytes && name != "cpu" && !amount.is_whole() {
        return Err("Kubernetes counts this resource in whole units; write a whole number".into());
    }
    Ok(())
}
