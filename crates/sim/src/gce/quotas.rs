//! Which launches count against which of a project's quotas.

use super::catalog;
use super::spec::Spec;

/// The quota in a value of `spent-quota`, if this launch needs some of it.
pub fn spent<'a>(value: &'a str, zone: &str, spec: &Spec) -> Option<&'a str> {
    let here = catalog::region_of(zone);
    let (quota, region) = value.split_once('@').unwrap_or((value, here));
    (region == here && counts_against(quota, zone, spec)).then_some(quota)
}

fn counts_against(quota: &str, zone: &str, spec: &Spec) -> bool {
    if let Some(quota) = quota.strip_prefix("PREEMPTIBLE_") {
        return spec.is_spot() && counts_against(quota, zone, spec);
    }
    let attached = spec.guest_accelerators.first();
    let attached = attached.and_then(|gpu| gpu.accelerator_type.rsplit('/').next());
    let built_in = catalog::find_type(zone, &spec.machine_type).and_then(catalog::Shape::gpu_model);
    let gpu = attached.or(built_in);
    if let Some(family) = quota.strip_suffix("_CPUS") {
        let own = spec.machine_type.split('-').next();
        own.is_some_and(|own| own.eq_ignore_ascii_case(family))
    } else if let Some(model) = quota.strip_suffix("_GPUS") {
        gpu.is_some_and(|gpu| {
            gpu.replace("tesla-", "")
                .replace('-', "_")
                .eq_ignore_ascii_case(model)
        })
    } else {
        quota != "GPUS_ALL_REGIONS" || gpu.is_some()
    }
}
