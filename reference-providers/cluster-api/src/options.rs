//! Bounds and per-group options, from a group's annotations.

use std::time::Duration;

use kube::ResourceExt;
use scalewright::{GroupOptions, NodeGroup, duration};

use crate::{keys::Keys, model::Family};

/// `None` for an object that is not meant to be scaled. A missing bound is 0, as upstream has it.
pub fn bounds(family: &Family, keys: &Keys) -> Result<Option<(u32, u32)>, String> {
    let read = |key: &str| {
        let text = family.annotation(key).unwrap_or("0");
        let size = text.trim().parse::<u32>();
        size.map_err(|_| format!("`{key}` is `{text}`: write a whole number"))
    };
    match (read(&keys.min_size)?, read(&keys.max_size)?) {
        (0, 0) => Ok(None),
        (min, max) if min > max => Err(format!(
            "its minimum of {min} is above its maximum of {max}: correct `{}`",
            keys.max_size
        )),
        // A larger maximum is another way to write "no limit".
        (min, max) => Ok(Some((min, max.min(NodeGroup::MAX_SIZE)))),
    }
}

/// An annotation that cannot be used keeps the autoscaler's default, and adds to `notes`.
pub fn options(family: &Family, keys: &Keys, notes: &mut Vec<String>) -> GroupOptions {
    let mut options = GroupOptions::default();
    for (key, value) in family.object.annotations() {
        if let Some(name) = key.strip_prefix(&keys.option_prefix)
            && let Err(problem) = set(&mut options, name, &value.trim().to_lowercase())
        {
            notes.push(format!("`{key}` is ignored: {problem}"));
        }
    }
    options
}

fn set(options: &mut GroupOptions, name: &str, value: &str) -> Result<(), String> {
    let time = || duration::parse(value).map_err(|error| error.to_string());
    match name {
        "scaledownutilizationthreshold" => {
            options.scale_down_utilization_threshold = Some(share(value)?);
        }
        "scaledowngpuutilizationthreshold" => {
            options.scale_down_gpu_utilization_threshold = Some(share(value)?);
        }
        "scaledownunneededtime" => options.scale_down_unneeded_time = Some(time()?),
        "scaledownunreadytime" => options.scale_down_unready_time = Some(time()?),
        "maxnodeprovisiontime" => match time()? {
            Duration::ZERO => return Err("no machine joins in no time".to_owned()),
            time => options.max_node_provision_time = Some(time),
        },
        _ => return Err("the externalgrpc protocol has no such option".to_owned()),
    }
    Ok(())
}

fn share(text: &str) -> Result<f64, String> {
    let share = text
        .parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| format!("`{text}` is not a share from 0 to 1, such as `0.5`"))
}
