//! Zones, machine types and accelerators, and which zone has which.

use serde_json::{Value, json};

use super::link;

pub const ZONES: &[&str] = &[
    "europe-west4-a",
    "us-central1-a",
    "us-central1-b",
    "us-central1-c",
    "us-east1-b",
];
const ARM_ZONES: &[&str] = &["europe-west4-a", "us-central1-a", "us-central1-b"];
const GPU_ZONES: &[&str] = &["us-central1-a", "us-central1-c"];
const ACCELERATORS: &[&str] = &["nvidia-l4", "nvidia-tesla-a100", "nvidia-tesla-t4"];

#[derive(Clone, Copy)]
pub struct Shape {
    cpus: u32,
    memory_mib: u32,
    built_in_gpus: Option<(&'static str, u32)>,
}

pub const TYPES: &[(&str, Shape)] = &[
    (
        "a2-highgpu-1g",
        shape(12, 87_040).with_gpus("nvidia-tesla-a100", 1),
    ),
    ("e2-highmem-2", shape(2, 16_384)),
    ("e2-medium", shape(2, 4096)),
    ("e2-micro", shape(2, 1024)),
    ("e2-small", shape(2, 2048)),
    ("e2-standard-2", shape(2, 8192)),
    ("e2-standard-4", shape(4, 16_384)),
    ("e2-standard-8", shape(8, 32_768)),
    ("e2-standard-16", shape(16, 65_536)),
    ("g2-standard-4", shape(4, 16_384).with_gpus("nvidia-l4", 1)),
    (
        "g2-standard-24",
        shape(24, 98_304).with_gpus("nvidia-l4", 2),
    ),
    ("n1-standard-4", shape(4, 15_360)),
    ("n2-standard-2", shape(2, 8192)),
    ("n2-standard-8", shape(8, 32_768)),
    ("n2-standard-32", shape(32, 131_072)),
    ("t2a-standard-2", shape(2, 8192)),
    ("t2a-standard-4", shape(4, 16_384)),
];

const fn shape(cpus: u32, memory_mib: u32) -> Shape {
    Shape {
        cpus,
        memory_mib,
        built_in_gpus: None,
    }
}

pub fn has_offering_with(name: &str) -> bool {
    let is_in =
        |zone: &&str| [*zone, region_of(zone)].contains(&name) || find_type(zone, name).is_some();
    ["spot", "on-demand"].contains(&name) || ZONES.iter().any(is_in)
}

pub fn find_zone(name: &str) -> Option<&'static str> {
    ZONES.iter().copied().find(|zone| *zone == name)
}

pub fn region_of(zone: &str) -> &str {
    zone.rsplit_once('-').map_or(zone, |(region, _)| region)
}

pub fn accelerators(zone: &str) -> &'static [&'static str] {
    if GPU_ZONES.contains(&zone) {
        ACCELERATORS
    } else {
        &[]
    }
}

/// The named type, if the zone has it.
pub fn find_type(zone: &str, name: &str) -> Option<Shape> {
    let listed = TYPES
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, shape)| *shape);
    let shape = listed.or_else(|| custom_type(name))?;
    let has_processor = !is_arm(name) || ARM_ZONES.contains(&zone);
    (has_processor && (shape.built_in_gpus.is_none() || GPU_ZONES.contains(&zone))).then_some(shape)
}

fn custom_type(name: &str) -> Option<Shape> {
    let (family, rest) = name.split_once("custom-")?;
    let (cpus, memory_mib) = rest.split_once('-')?;
    let cpus: u16 = match (family, cpus) {
        ("e2-", "micro" | "small" | "medium") => 2,
        ("" | "e2-" | "n1-" | "n2-" | "n2d-", _) => cpus.parse().ok()?,
        _ => return None,
    };
    Some(shape(cpus.into(), memory_mib.parse().ok()?))
}

fn is_arm(name: &str) -> bool {
    name.starts_with("t2a-")
}

pub fn architecture(name: &str) -> &'static str {
    if is_arm(name) { "ARM64" } else { "X86_64" }
}

impl Shape {
    pub fn gpu_model(self) -> Option<&'static str> {
        self.built_in_gpus.map(|(model, _)| model)
    }

    const fn with_gpus(mut self, model: &'static str, count: u32) -> Self {
        self.built_in_gpus = Some((model, count));
        self
    }

    pub fn json(self, zone: &str, name: &str) -> Value {
        let gpus = self.built_in_gpus.map(|(model, count)| json!({ "guestAcceleratorType": model, "guestAcceleratorCount": count }));
        let is_shared = ["micro", "small", "medium"]
            .iter()
            .any(|size| name.contains(size));
        let mut body = json!({
            "kind": "compute#machineType",
            "id": (u64::from(self.cpus) * 1_000_000 + u64::from(self.memory_mib)).to_string(),
            "name": name,
            "zone": zone,
            "guestCpus": self.cpus,
            "memoryMb": self.memory_mib,
            "isSharedCpu": is_shared,
            "accelerators": gpus.as_slice(),
            "maximumPersistentDisksSizeGb": "263168",
            "selfLink": link(format_args!("zones/{zone}/machineTypes/{name}")),
        });
        // The field is optional, so one family goes without.
        if !name.starts_with("n1-") {
            body["architecture"] = json!(architecture(name));
        }
        body
    }
}
