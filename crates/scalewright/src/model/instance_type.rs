//! What a cloud sells.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Quantity, Resources};

/// A kind of machine, and where it is sold.
///
/// ```
/// use scalewright::{InstanceType, Offering, Quantity, Resources};
///
/// let resources = Resources::new()
///     .with("cpu", Quantity::whole(2))
///     .with("memory", Quantity::gibibytes(4));
/// let mut small = InstanceType::new("small", resources);
/// small.offerings.push(Offering::new("zone-a").with_price_per_hour(0.03));
/// assert_eq!(small.architecture, "amd64");
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct InstanceType {
    /// The cloud's name for it, and the value of `node.kubernetes.io/instance-type`.
    pub name: String,
    /// A Node's capacity. `pods` is 110, the kubelet's default, unless it is given.
    pub resources: Resources,
    /// The part of the capacity that pods cannot use.
    pub overhead: Resources,
    /// The size of the boot disk, where the type fixes it.
    pub disk_gibibytes: Option<u32>,
    /// The value of `kubernetes.io/arch`.
    pub architecture: String,
    /// The value of the GPU label, for a type with GPUs. It defaults to the type's name.
    pub gpu_model: Option<String>,
    /// More labels that every Node of this type has.
    pub labels: BTreeMap<String, String>,
    /// Where it is sold. A type with none may be used in any zone, and has no price.
    pub offerings: Vec<Offering>,
}

impl InstanceType {
    /// An `amd64` type with no overhead and no offerings.
    pub fn new(name: impl Into<String>, resources: Resources) -> Self {
        Self {
            name: name.into(),
            resources,
            overhead: Resources::new(),
            disk_gibibytes: None,
            architecture: "amd64".to_owned(),
            gpu_model: None,
            labels: BTreeMap::new(),
            offerings: Vec::new(),
        }
    }

    /// Sets an overhead that leaves room for the kubelet, the container runtime and the system:
    /// 100m of CPU, and 356 MiB and 2% of the memory. A tiny type gives up less, so that it can
    /// still run a pod.
    ///
    /// ```
    /// use scalewright::{InstanceType, Quantity, Resources};
    ///
    /// let resources = Resources::new()
    ///     .with("cpu", Quantity::whole(2))
    ///     .with("memory", Quantity::mebibytes(5000));
    /// let mut sold = InstanceType::new("small", resources);
    /// sold.reserve_for_kubelet();
    /// assert_eq!(sold.overhead.get("memory"), Some(Quantity::mebibytes(456)));
    /// ```
    pub fn reserve_for_kubelet(&mut self) {
        let capacity = |name| self.resources.get(name).unwrap_or_default().as_f64();
        let millicores = (capacity("cpu") * 1000.0) as u64;
        let mebibytes = capacity("memory") as u64 >> 20;
        // 100 MiB of it is the kubelet's default eviction threshold.
        let memory = (356 + mebibytes / 50).min(mebibytes * 4 / 5);
        let cpu = (millicores / 10).min(100);
        self.overhead.insert("cpu", Quantity::milli(cpu));
        self.overhead.insert("memory", Quantity::mebibytes(memory));
    }

    /// Gives the type `count` GPUs of one model, which pods request as `resource`.
    ///
    /// ```
    /// use scalewright::{Image, Quantity};
    ///
    /// let mut sold = Image::Ubuntu.instance_type("train", "amd64", 8, 65536);
    /// sold.add_gpus("nvidia.com/gpu", "nvidia-l4", 2);
    /// assert_eq!(sold.resources.get("nvidia.com/gpu"), Some(Quantity::whole(2)));
    /// assert_eq!(sold.gpu_model.as_deref(), Some("nvidia-l4"));
    /// ```
    pub fn add_gpus(&mut self, resource: &str, model: &str, count: u32) {
        let count = Quantity::whole(count.into());
        self.resources.insert(resource, count);
        self.gpu_model = Some(model.to_owned());
    }
}

/// One place and way to buy an instance type.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Offering {
    /// The value of `topology.kubernetes.io/zone`. A cloud with no zones uses its region.
    pub zone: String,
    /// The value of `topology.kubernetes.io/region`.
    pub region: Option<String>,
    /// The terms of sale.
    pub capacity_type: CapacityType,
    /// The price of one machine for one hour, in any one currency.
    pub price_per_hour: Option<f64>,
    /// Whether it can be bought at the moment. Keep listing what is sold out, so that a group
    /// that uses it keeps its zone and its price.
    pub available: bool,
}

impl Offering {
    /// An available, on-demand offering with no region and no price.
    pub fn new(zone: impl Into<String>) -> Self {
        Self {
            zone: zone.into(),
            region: None,
            capacity_type: CapacityType::OnDemand,
            price_per_hour: None,
            available: true,
        }
    }

    /// Sets the region.
    #[must_use]
    pub fn with_region(mut self, region: impl Into<String>) -> Self {
        self.region = Some(region.into());
        self
    }

    /// Sets the terms of sale.
    #[must_use]
    pub fn with_capacity_type(mut self, capacity_type: CapacityType) -> Self {
        self.capacity_type = capacity_type;
        self
    }

    /// Sets whether it can be bought at the moment.
    #[must_use]
    pub fn with_available(mut self, available: bool) -> Self {
        self.available = available;
        self
    }

    /// Sets the price.
    #[must_use]
    pub fn with_price_per_hour(mut self, price: f64) -> Self {
        self.price_per_hour = Some(price);
        self
    }
}

/// The terms on which a machine is sold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CapacityType {
    /// Yours until you delete it.
    #[default]
    OnDemand,
    /// Cheaper, and the cloud may take it back.
    Spot,
}

impl CapacityType {
    /// The spelling in configuration files and labels.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::OnDemand => "on-demand",
            Self::Spot => "spot",
        }
    }
}
