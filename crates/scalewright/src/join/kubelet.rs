//! What a kubelet holds back, and what it refuses.
//!
//! Its allocatable is the machine's capacity less `kube-reserved`, the hard eviction threshold
//! and, for memory, huge pages.

use crate::{Quantity, model::shape::NodeShape};

const DISK: &str = "ephemeral-storage";
/// The kubelet's default.
const MEMORY_THRESHOLD: Quantity = Quantity::mebibytes(100);
/// The kubelet's defaults that leave allocatable alone. Naming one threshold turns off the rest.
const OTHER_THRESHOLDS: &str = "nodefs.inodesFree<5%,imagefs.available<15%,imagefs.inodesFree<5%";

const KUBERNETES_DOMAINS: [&str; 2] = ["kubernetes.io", "k8s.io"];
const OPEN_DOMAINS: [&str; 2] = ["node.kubernetes.io", "kubelet.kubernetes.io"];
const OPEN_LABELS: [&str; 11] = [
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "node.kubernetes.io/instance-type",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

/// A kubelet exits when it is given a label of Kubernetes' own that is not open to it.
pub(crate) fn check_label(key: &str) -> Result<(), String> {
    let (domain, name) = key.split_once('/').unwrap_or_default();
    let within = |parent: &&str| {
        let subdomain = domain.strip_suffix(parent);
        subdomain.is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
    };
    if !KUBERNETES_DOMAINS.iter().any(within)
        || OPEN_DOMAINS.iter().any(within)
        || OPEN_LABELS.contains(&key)
    {
        return Ok(());
    }
    Err(format!(
        "a kubelet refuses to start with the label `{key}`: use a domain of your own, as in \
         `example.com/{name}`"
    ))
}

/// The shape with at least the overhead that a kubelet takes unasked.
pub(crate) fn with_least_overhead(shape: &NodeShape) -> Result<NodeShape, String> {
    let stuck = shape.overhead.iter().find(|(name, amount)| {
        !amount.is_zero() && !["cpu", "memory", DISK, "pods"].contains(name)
    });
    if let Some((name, _)) = stuck {
        return Err(format!(
            "a kubelet cannot reserve `{name}`: in `instanceTypes`, set its `overhead` to 0"
        ));
    }

    let mut shape = shape.clone();
    let memory = Some(("memory", unreserved_memory(&shape)));
    let disk = disk_threshold(&shape).map(|threshold| (DISK, threshold));
    for (name, least) in memory.into_iter().chain(disk) {
        if shape.overhead.get(name).unwrap_or_default() >= least {
            continue;
        }
        let capacity = shape.capacity.get(name).unwrap_or_default();
        let Some(left) = capacity.checked_sub(least).filter(|left| !left.is_zero()) else {
            return Err(format!(
                "huge pages and the eviction threshold take {least} of `{name}`, which leaves \
                 none for pods: in `instanceTypes`, give it more"
            ));
        };
        shape.overhead.insert(name, least);
        shape.allocatable.insert(name, left);
    }
    Ok(shape)
}

/// The kubelet's settings that lead to a shape's allocatable.
pub(super) struct Settings {
    pub max_pods: u64,
    pub eviction_hard: String,
    pub reserved_cpu: Quantity,
    /// The bytes not to reserve. A machine has less than its type advertises, so it works out the
    /// reservation at boot.
    pub memory: u64,
    /// Likewise, if the type states its disk.
    pub disk: Option<u64>,
    /// What to reserve on a machine that has exactly the type's capacity.
    pub reserved: Vec<(&'static str, Quantity)>,
}

impl Settings {
    pub fn of(shape: &NodeShape) -> Self {
        let allocatable = |name| whole(shape.allocatable.get(name).unwrap_or_default());
        let threshold = disk_threshold(shape);
        let nodefs = threshold.map_or("10%".to_owned(), |threshold| threshold.to_string());
        let reserved = |(name, threshold): (_, Quantity)| {
            let overhead = shape.overhead.get(name).unwrap_or_default();
            (name, overhead.checked_sub(threshold).unwrap_or_default())
        };
        let thresholds = [
            ("cpu", Quantity::default()),
            ("memory", unreserved_memory(shape)),
        ];
        let thresholds = thresholds.into_iter().chain(threshold.map(|it| (DISK, it)));
        Self {
            reserved: thresholds.map(reserved).collect(),
            max_pods: allocatable("pods"),
            eviction_hard: format!(
                "memory.available<{MEMORY_THRESHOLD},nodefs.available<{nodefs},{OTHER_THRESHOLDS}"
            ),
            reserved_cpu: shape.overhead.get("cpu").unwrap_or_default(),
            memory: allocatable("memory").saturating_add(whole(unreserved_memory(shape))),
            disk: threshold.map(|threshold| allocatable(DISK).saturating_add(whole(threshold))),
        }
    }
}

/// The memory that pods lose with nothing reserved.
fn unreserved_memory(shape: &NodeShape) -> Quantity {
    MEMORY_THRESHOLD.saturating_add(shape.huge_pages())
}

/// The kubelet's default of a tenth, as an amount, so that the template can be exact.
fn disk_threshold(shape: &NodeShape) -> Option<Quantity> {
    let mebibytes = (whole(shape.capacity.get(DISK)?) / 10) >> 20;
    (mebibytes > 0).then(|| Quantity::mebibytes(mebibytes))
}

fn whole(quantity: Quantity) -> u64 {
    quantity.as_f64().ceil() as u64
}
