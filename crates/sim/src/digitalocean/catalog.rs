//! Sizes and regions. The prices are plausible, not current.

use serde_json::{Value, json};

pub struct Size {
    pub slug: &'static str,
    pub vcpus: u32,
    pub memory_mib: u32,
    pub disk_gib: u32,
    monthly: f64,
    pub gpus: Option<Gpus>,
}

pub struct Gpus {
    count: u32,
    model: &'static str,
    vram_gib: u32,
    regions: &'static [&'static str],
}

pub struct Region {
    pub slug: &'static str,
    name: &'static str,
    pub available: bool,
}

pub const NYC3: Region = Region {
    slug: "nyc3",
    name: "New York 3",
    available: true,
};
pub const REGIONS: &[Region] = &[
    NYC3,
    Region {
        slug: "nyc1",
        name: "New York 1",
        available: true,
    },
    Region {
        slug: "sfo3",
        name: "San Francisco 3",
        available: true,
    },
    Region {
        slug: "tor1",
        name: "Toronto 1",
        available: true,
    },
    Region {
        slug: "ams3",
        name: "Amsterdam 3",
        available: true,
    },
    Region {
        slug: "fra1",
        name: "Frankfurt 1",
        available: true,
    },
    Region {
        slug: "lon1",
        name: "London 1",
        available: true,
    },
    Region {
        slug: "sgp1",
        name: "Singapore 1",
        available: true,
    },
    Region {
        slug: "ams2",
        name: "Amsterdam 2",
        available: false,
    },
];

/// DigitalOcean bills at most this many hours a month.
const BILLED_HOURS: f64 = 672.0;

pub const USUAL_SIZE: Size = size("s-2vcpu-4gb", 2, 4, 80, 24.0);

/// More than the 20 of a default page, with the GPU sizes on the second.
pub const SIZES: &[Size] = &[
    size("s-1vcpu-1gb", 1, 1, 25, 5.0),
    size("s-1vcpu-2gb", 1, 2, 50, 12.0),
    size("s-2vcpu-2gb", 2, 2, 60, 18.0),
    USUAL_SIZE,
    size("s-4vcpu-8gb", 4, 8, 160, 48.0),
    size("s-8vcpu-16gb", 8, 16, 320, 96.0),
    size("c-2", 2, 4, 25, 42.0),
    size("c-4", 4, 8, 50, 84.0),
    size("c-8", 8, 16, 100, 168.0),
    size("c-16", 16, 32, 200, 336.0),
    size("c-32", 32, 64, 400, 672.0),
    size("g-2vcpu-8gb", 2, 8, 25, 63.0),
    size("g-4vcpu-16gb", 4, 16, 50, 126.0),
    size("g-8vcpu-32gb", 8, 32, 100, 252.0),
    size("g-16vcpu-64gb", 16, 64, 200, 504.0),
    size("g-32vcpu-128gb", 32, 128, 400, 1008.0),
    size("m-2vcpu-16gb", 2, 16, 50, 84.0),
    size("m-4vcpu-32gb", 4, 32, 100, 168.0),
    size("m-8vcpu-64gb", 8, 64, 200, 336.0),
    size("m-16vcpu-128gb", 16, 128, 400, 672.0),
    size("gpu-4000adax1-20gb", 8, 32, 500, 510.72).with_gpus(
        1,
        "nvidia_rtx4000_ada",
        20,
        &["nyc3", "tor1"],
    ),
    size("gpu-h100x1-80gb", 20, 240, 720, 4529.28).with_gpus(1, "nvidia_h100", 80, &["tor1"]),
    size("gpu-h100x8-640gb", 160, 1920, 2046, 32_000.0).with_gpus(8, "nvidia_h100", 640, &["tor1"]),
    size("gpu-mi350x1-288gb", 24, 256, 720, 2956.8).with_gpus(1, "amd_mi350x", 288, &["tor1"]),
];

const fn size(
    slug: &'static str,
    vcpus: u32,
    memory_gib: u32,
    disk_gib: u32,
    monthly: f64,
) -> Size {
    Size {
        slug,
        vcpus,
        memory_mib: memory_gib * 1024,
        disk_gib,
        monthly,
        gpus: None,
    }
}

pub fn has_offering_with(name: &str) -> bool {
    find_size(name).is_some() || REGIONS.iter().any(|region| region.slug == name)
}

pub fn find_size(slug: &str) -> Option<&'static Size> {
    SIZES.iter().find(|size| size.slug == slug)
}

/// Says whether a size is to be shown as on sale in a region.
pub type Offered<'a> = &'a dyn Fn(&Size, &Region) -> bool;

impl Size {
    const fn with_gpus(
        mut self,
        count: u32,
        model: &'static str,
        vram_gib: u32,
        regions: &'static [&'static str],
    ) -> Self {
        self.gpus = Some(Gpus {
            count,
            model,
            vram_gib,
            regions,
        });
        self
    }

    pub fn is_sold_in(&self, region: &Region) -> bool {
        region.available
            && self
                .gpus
                .as_ref()
                .is_none_or(|gpus| gpus.regions.contains(&region.slug))
    }

    pub fn json(&self, offered: Offered) -> Value {
        let regions: Vec<_> = REGIONS
            .iter()
            .filter(|region| offered(self, region))
            .map(|r| r.slug)
            .collect();
        let description = match self.slug.split('-').next() {
            Some("c") => "CPU-Optimized",
            Some("g") => "General Purpose",
            Some("m") => "Memory-Optimized",
            Some("gpu") => "GPU",
            _ => "Basic",
        };
        let mut size = json!({
            "slug": self.slug,
            "vcpus": self.vcpus,
            "memory": self.memory_mib,
            "disk": self.disk_gib,
            "disk_info": [{ "type": "local", "size": { "amount": self.disk_gib, "unit": "gib" } }],
            "transfer": 4.0,
            "price_monthly": self.monthly,
            "price_hourly": (self.monthly / BILLED_HOURS * 1e5).round() / 1e5,
            "available": !regions.is_empty(),
            "regions": regions,
            "description": description,
        });
        if let Some(gpus) = &self.gpus {
            size["gpu_info"] = gpus.json();
        }
        size
    }
}

impl Gpus {
    pub fn json(&self) -> Value {
        json!({ "count": self.count, "model": self.model, "vram": { "amount": self.vram_gib, "unit": "gib" } })
    }
}

impl Region {
    pub fn json(&self, offered: Offered) -> Value {
        let sizes: Vec<_> = SIZES
            .iter()
            .filter(|size| offered(size, self))
            .map(|size| size.slug)
            .collect();
        json!({
            "slug": self.slug,
            "name": self.name,
            "available": !sizes.is_empty(),
            "sizes": sizes,
            "features": ["backups", "ipv6", "metadata"],
        })
    }
}
