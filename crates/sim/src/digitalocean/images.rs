//! Images and networks, which limit where a droplet can be made.

use serde_json::{Value, json};

use super::catalog::{NYC3, REGIONS, Region, Size};
use super::errors;
use crate::http::{Answer, Reply};
use crate::world::Call;

pub const SLUGS: &[&str] = &[
    "ubuntu-24-04-x64",
    "ubuntu-22-04-x64",
    "debian-12-x64",
    "debian-13-x64",
    "gpu-h100x1-base",
];

/// A snapshot of a droplet of the usual size, which has not been copied out of its region.
pub const LARGE_SNAPSHOT: u64 = 80;
const PUBLIC_ID: u64 = 160_000_001;
const NETWORKS_REGION: &Region = &NYC3;

#[derive(Clone, Copy)]
pub enum Image {
    Public(&'static str),
    /// Every number is one.
    Snapshot(u64),
}

impl Image {
    pub const USUAL: Self = Self::Public(SLUGS[0]);

    pub fn find(id_or_slug: &Value) -> Option<Self> {
        let slug = SLUGS.iter().copied().find(|slug| id_or_slug == slug);
        (slug.map(Self::Public)).or(id_or_slug.as_u64().map(Self::Snapshot))
    }

    fn min_disk_gib(self) -> u32 {
        match self {
            Self::Snapshot(LARGE_SNAPSHOT) => 80,
            _ => 20,
        }
    }

    fn is_in(self, region: &Region) -> bool {
        !matches!(self, Self::Snapshot(LARGE_SNAPSHOT)) || region.slug == NYC3.slug
    }

    pub fn check_boots(self, size: &Size, region: &Region) -> Result<(), Reply> {
        if !self.is_in(region) {
            return Err(errors::unprocessable(
                "The image is not available in this region.",
            ));
        }
        if size.disk_gib < self.min_disk_gib() {
            return Err(errors::unprocessable(
                "Cannot create a droplet with a smaller disk than the image.",
            ));
        }
        Ok(())
    }

    pub fn json(self) -> Value {
        let (id, slug, kind) = match self {
            Self::Public(slug) => (PUBLIC_ID, Some(slug), "base"),
            Self::Snapshot(id) => (id, None, "snapshot"),
        };
        let regions = REGIONS.iter().filter(|region| self.is_in(region));
        json!({
            "id": id,
            "slug": slug,
            "name": slug.unwrap_or(kind),
            "type": kind,
            "public": slug.is_some(),
            "status": "available",
            "min_disk_size": self.min_disk_gib(),
            "regions": Vec::from_iter(regions.map(|region| region.slug)),
        })
    }
}

pub fn get_image(call: &Call) -> Answer {
    let text = call.segment(0);
    let id_or_slug = text.parse::<u64>().map_or(json!(text), Value::from);
    let image = Image::find(&id_or_slug).ok_or_else(errors::not_found)?;
    Ok(Reply::json(200, json!({ "image": image.json() })))
}

/// Every ID names a network, and all are in one region.
pub fn get_network(call: &Call) -> Reply {
    let vpc = json!({
        "id": call.segment(0),
        "name": "simulated",
        "region": NETWORKS_REGION.slug,
        "ip_range": "10.108.0.0/16",
    });
    Reply::json(200, json!({ "vpc": vpc }))
}

pub fn check_has_networks(region: &Region) -> Result<(), Reply> {
    if region.slug != NETWORKS_REGION.slug {
        return Err(errors::unprocessable("The VPC is not in this region."));
    }
    Ok(())
}
