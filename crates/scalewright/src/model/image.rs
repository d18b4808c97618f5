//! From the size that a cloud advertises to the capacity that a Node reports.

use crate::{InstanceType, Quantity, Resources};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// An operating system, which keeps some memory and disk from the kubelet.
///
/// The figures start from the estimates that Cluster Autoscaler uses for its own templates. Compare
/// them with a real Node, and correct them in the configuration's `instanceTypes`.
///
/// ```
/// use scalewright::Image;
///
/// let sold = Image::Ubuntu.instance_type("medium", "amd64", 2, 8192);
/// let mebibytes = sold.resources.get("memory").unwrap().as_f64() / 1024.0 / 1024.0;
/// assert_eq!(mebibytes.round(), 7942.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Image {
    /// Ubuntu or Debian. They keep the most memory, so this is the safe guess for any other Linux.
    Ubuntu,
    /// Container-Optimized OS.
    Cos,
}

impl Image {
    /// The type that this system makes of a machine sold with these CPUs and mebibytes of memory.
    /// Its overhead is that of [`InstanceType::reserve_for_kubelet`].
    pub fn instance_type(
        self,
        name: &str,
        architecture: &str,
        cpus: u32,
        mebibytes: u32,
    ) -> InstanceType {
        let memory = u64::from(mebibytes) * MIB;
        let memory = memory.saturating_sub(self.reserved_memory(memory, architecture == "arm64"));
        let resources = Resources::new()
            .with("cpu", Quantity::whole(cpus.into()))
            .with("memory", Quantity::bytes(memory));
        let mut sold = InstanceType::new(name, resources);
        sold.architecture = architecture.to_owned();
        sold.reserve_for_kubelet();
        sold
    }

    /// Gives a type the `ephemeral-storage` that this system leaves of a boot disk, with the
    /// kubelet's default eviction threshold of a tenth as its overhead.
    pub fn add_disk(self, sold: &mut InstanceType, gibibytes: u32) {
        let (share, fixed) = match self {
            Self::Cos => (0.015635, 4.148),
            Self::Ubuntu => (0.03083, 0.171),
        };
        sold.disk_gibibytes = Some(gibibytes);
        let disk = f64::from(gibibytes);
        let margin = (disk / 1000.0).min(100.0 / 1024.0);
        let bytes = ((disk - share * disk - fixed - margin) * GIB as f64) as u64;
        sold.resources
            .insert("ephemeral-storage", Quantity::bytes(bytes));
        sold.overhead
            .insert("ephemeral-storage", Quantity::bytes(bytes / 10));
    }

    fn reserved_memory(self, memory: u64, is_arm: bool) -> u64 {
        let kernel = memory / 64 + 16 * MIB;
        let bounce_buffer = if memory > 3 * GIB { 64 * MIB } else { 0 };
        let small_machine = if memory <= 8 * GIB { 8 * MIB } else { 0 };
        let correction = (memory.saturating_mul(175) / 100_000).min(248 * MIB);
        let sum = kernel + bounce_buffer + small_machine + correction;
        match self {
            Self::Cos if is_arm => sum * 9971 / 10_000,
            Self::Cos => sum,
            // Ubuntu's kernel keeps 4 MiB more, and Debian 13's 14.
            Self::Ubuntu => sum + 20 * MIB,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reserved_memory_matches_the_autoscalers_estimate() {
        let reserved = |gibibytes: u64| Image::Cos.reserved_memory(gibibytes * GIB, false);
        assert_eq!(
            [4, 8, 16].map(reserved),
            [166_899_744, 241_524_801, 382_386_307]
        );
    }

    #[test]
    fn absurd_sizes_give_zero_and_no_panic() {
        let mut sold = Image::Cos.instance_type("tiny", "arm64", 0, 1);
        Image::Cos.add_disk(&mut sold, 1);
        assert!(
            sold.resources
                .iter()
                .all(|(_, quantity)| quantity.is_zero())
        );
        let mut huge = Image::Cos.instance_type("huge", "arm64", u32::MAX, u32::MAX);
        Image::Cos.add_disk(&mut huge, u32::MAX);
        assert!(huge.resources.less(&huge.overhead).is_ok());
    }
}
