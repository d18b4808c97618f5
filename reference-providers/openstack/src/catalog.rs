//! Flavors as instance types.

use scalewright::{Image, InstanceType, Offering, is_label_value};

use crate::model::{Flavor, Zone};

/// As the cloud controller manager labels a Node: by the flavor's ID if its name cannot be a label.
pub fn type_name(flavor: &Flavor) -> &str {
    if is_label_value(&flavor.name) {
        &flavor.name
    } else {
        &flavor.id
    }
}

/// Nova does not say which flavor fits in which zone, so each is offered in all, with no price.
pub fn instance_type(flavor: &Flavor, zones: &[Zone], region: &str) -> InstanceType {
    let written = flavor.extra_specs.get("capabilities:cpu_arch");
    let architecture = written.and_then(|it| architecture(it)).unwrap_or("amd64");
    let mut sold =
        Image::Ubuntu.instance_type(type_name(flavor), architecture, flavor.vcpus, flavor.ram);
    Image::Ubuntu.add_disk(&mut sold, flavor.disk);

    for zone in zones.iter().filter(|zone| is_label_value(&zone.zone_name)) {
        let mut offering = Offering::new(&zone.zone_name).with_available(zone.zone_state.available);
        offering.region = is_label_value(region).then(|| region.to_owned());
        sold.offerings.push(offering);
    }
    sold
}

/// Kubernetes' name for one of OpenStack's.
pub fn architecture(name: &str) -> Option<&'static str> {
    match name {
        "x86_64" => Some("amd64"),
        "aarch64" => Some("arm64"),
        "ppc64le" => Some("ppc64le"),
        "s390x" => Some("s390x"),
        _ => None,
    }
}
