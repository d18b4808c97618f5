//! Machine types as the kit's instance types.

use scalewright::{CapacityType, Image, InstanceType, Offering};

use crate::model::{Accelerator, MachineType};

/// Persistent disks are tied to a zone by this label, which their CSI driver puts on Nodes.
pub const ZONE_LABELS: &[&str] = &["topology.gke.io/zone"];

/// For types that do not state their architecture.
const ARM_FAMILIES: [&str; 3] = ["c4a-", "n4a-", "t2a-"];

/// `attached` are the GPUs that an instance template adds.
pub fn instance_type(
    machine: &MachineType,
    image: Image,
    attached: &[Accelerator],
) -> InstanceType {
    let is_arm = machine.architecture == "ARM64"
        || ARM_FAMILIES.iter().any(|arm| machine.name.starts_with(arm));
    let architecture = if is_arm { "arm64" } else { "amd64" };
    let (cpus, memory) = (machine.guest_cpus, machine.memory_mb);
    let mut node = image.instance_type(&machine.name, architecture, cpus, memory);

    // Some types have GPUs built in. A template may repeat those, so the two are never added up.
    let mut gpus = attached.iter().chain(&machine.accelerators);
    if let Some(gpu) = gpus.find(|gpu| gpu.accelerator_type.starts_with("nvidia-")) {
        node.add_gpus(
            "nvidia.com/gpu",
            &gpu.accelerator_type,
            gpu.accelerator_count,
        );
    }
    node
}

/// Machine types carry no price. The configuration's `instanceTypes` can give one.
pub fn offerings(zone: &str) -> [Offering; 2] {
    let on_demand = Offering::new(zone).with_region(region_of(zone));
    let spot = on_demand.clone().with_capacity_type(CapacityType::Spot);
    [on_demand, spot]
}

pub fn region_of(zone: &str) -> &str {
    zone.rsplit_once('-').map_or(zone, |(region, _)| region)
}

/// Reads a name such as `n2-custom-4-8192`. No list holds these types.
pub fn custom_type(name: &str) -> Option<MachineType> {
    let (_family, size) = name.split_once("custom-")?;
    let (cpus, memory) = size.trim_end_matches("-ext").split_once('-')?;
    let guest_cpus = match cpus {
        "micro" | "small" | "medium" => 2,
        _ => cpus.parse().ok()?,
    };
    Some(MachineType {
        name: name.to_owned(),
        guest_cpus,
        memory_mb: memory.parse().ok()?,
        ..MachineType::default()
    })
}
