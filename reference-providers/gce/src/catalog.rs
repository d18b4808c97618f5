//! The Node that a machine type and a template make.

use scalewright::{CapacityType, InstanceType, Offering, Quantity, Resources};

use crate::model::{MachineType, Template};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
/// For types that do not state their architecture.
const ARM_FAMILIES: [&str; 3] = ["c4a-", "n4a-", "t2a-"];

/// An operating system, which keeps some memory and disk from the kubelet.
///
/// The figures are those of Cluster Autoscaler's own Compute Engine provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image {
    /// Container-Optimized OS.
    Cos,
    /// Ubuntu, and any image that is not recognised, since it keeps the most memory.
    Ubuntu,
}

impl Image {
    /// The bytes of a machine's memory that never show in its Node's capacity.
    ///
    /// ```
    /// use gce_provider::Image;
    ///
    /// let reserved = |gibibytes: u64| Image::Cos.reserved_memory(gibibytes << 30, false);
    /// assert_eq!(reserved(4), 166_899_744);
    /// assert_eq!(reserved(8), 241_524_801);
    /// assert_eq!(reserved(16), 382_386_307);
    /// ```
    pub fn reserved_memory(self, memory: u64, is_arm: bool) -> u64 {
        let kernel = memory / 64 + 16 * MIB;
        let bounce_buffer = if memory > 3 * GIB { 64 * MIB } else { 0 };
        let small_machine = if memory <= 8 * GIB { 8 * MIB } else { 0 };
        let correction = (memory.saturating_mul(175) / 100_000).min(248 * MIB);
        let sum = kernel + bounce_buffer + small_machine + correction;
        match self {
            Self::Cos if is_arm => sum.saturating_mul(9971) / 10_000,
            Self::Cos => sum,
            Self::Ubuntu => sum + 4 * MIB,
        }
    }

    /// The bytes of a boot disk that do show.
    fn storage(self, gibibytes: u32) -> u64 {
        let (share, fixed) = match self {
            Self::Cos => (0.015635, 4.148),
            Self::Ubuntu => (0.03083, 0.171),
        };
        let disk = f64::from(gibibytes);
        let margin = (disk / 1000.0).min(100.0 / 1024.0);
        ((disk - share * disk - fixed - margin) * GIB as f64) as u64
    }
}

// ANCHOR: instance-type
pub fn instance_type(machine: &MachineType, template: &Template) -> InstanceType {
    let disk = template.boot_disk().map(|disk| &disk.initialize_params);
    let image = match disk {
        Some(disk) if disk.source_image.contains("/cos-") => Image::Cos,
        _ => Image::Ubuntu,
    };
    let is_arm = machine.architecture == "ARM64"
        || ARM_FAMILIES.iter().any(|arm| machine.name.starts_with(arm));
    let memory = u64::from(machine.memory_mb) * MIB;
    let memory = memory.saturating_sub(image.reserved_memory(memory, is_arm));
    let resources = Resources::new()
        .with("cpu", Quantity::whole(machine.guest_cpus.into()))
        .with("memory", Quantity::bytes(memory));

    let mut node = InstanceType::new(&machine.name, resources);
    node.architecture = if is_arm { "arm64" } else { "amd64" }.to_owned();
    // The overhead is the kubelet's default eviction thresholds: 100 MiB, and a tenth of the disk.
    node.overhead.insert("memory", Quantity::mebibytes(100));
    if let Some(size) = disk.and_then(|disk| disk.disk_size_gb.parse().ok()) {
        let (name, bytes) = ("ephemeral-storage", image.storage(size));
        node.resources.insert(name, Quantity::bytes(bytes));
        node.overhead.insert(name, Quantity::bytes(bytes / 10));
    }
    // Some types have GPUs built in. A template may repeat those, so the two are never added up.
    let mut gpus = template
        .guest_accelerators
        .iter()
        .chain(&machine.accelerators);
    if let Some(gpu) = gpus.find(|gpu| gpu.accelerator_type.starts_with("nvidia-")) {
        let count = Quantity::whole(gpu.accelerator_count.into());
        node.resources.insert("nvidia.com/gpu", count);
        node.gpu_model = Some(gpu.accelerator_type.clone());
    }
    node
}
// ANCHOR_END: instance-type

/// Machine types carry no price. The configuration's `instanceTypes` can give one.
pub fn offerings(zone: &str) -> [Offering; 2] {
    let region = zone.rsplit_once('-').map_or(zone, |(region, _)| region);
    let on_demand = Offering::new(zone).with_region(region);
    let spot = on_demand.clone().with_capacity_type(CapacityType::Spot);
    [on_demand, spot]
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
