//! What the kit spends on each instance type and each group, as their number grows.
//!
//! The in-memory provider runs inside this process, on one thread, so its CPU time is the thread's.

use anyhow::{Result, ensure};
use in_memory_provider::InMemory;
use scalewright::testing::{Autoscaler, Karpenter, claim};
use serde_json::json;

use crate::{
    figures::{Samples, print_table, ratio},
    process::CpuClock,
};

const ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];
const WORK: [&str; 5] = [
    "starting for Cluster Autoscaler",
    "a reload",
    "each group's template and size",
    "starting for Karpenter, and its catalog",
    "Karpenter's choice for a claim",
];

/// For each of [`WORK`], microseconds of CPU for one type with its group.
type Costs = [Samples; WORK.len()];

pub async fn run(most: usize, rounds: usize) -> Result<()> {
    let sizes = [most.div_ceil(10), most];
    let mut costs = [Costs::default(), Costs::default()];
    for _ in 0..rounds {
        for (size, costs) in sizes.into_iter().zip(&mut costs) {
            round(size, costs).await?;
        }
    }
    let [small, large] = &costs;
    let row = |(work, (small, large)): (&str, (&Samples, &Samples))| {
        let growth = ratio(large.median(), small.median());
        vec![work.into(), small.to_string(), large.to_string(), growth]
    };
    let rows = Vec::from_iter(WORK.into_iter().zip(small.iter().zip(large)).map(row));
    let [small, large] = sizes.map(|size| format!("{size} types and groups"));
    print_table(&["CPU for each, µs", &small, &large, "ratio"], &rows);
    Ok(())
}

async fn round(size: usize, costs: &mut Costs) -> Result<()> {
    let (first, changed) = (config(size, 10), config(size, 11));
    let [start, reload, reads, catalog, choice] = costs;

    let autoscaler = timed(start, size, Autoscaler::<InMemory>::machines(&first)).await?;
    autoscaler.set_config(&changed);
    timed(reload, size, autoscaler.refresh()).await?;
    let groups = autoscaler.groups().await?;
    let reloaded = groups.iter().filter(|group| group.max_size == 11).count();
    ensure!(
        reloaded == size,
        "{reloaded} of {size} groups were reloaded"
    );
    let read_all = async {
        for group in &groups {
            autoscaler.template(&group.id).await?;
            autoscaler.target(&group.id).await?;
        }
        anyhow::Ok(())
    };
    timed(reads, size, read_all).await?;
    drop(autoscaler);

    let start_karpenter = async {
        let karpenter = Karpenter::<InMemory>::start(&first, "{}").await?;
        let types = karpenter.catalog().await?.len();
        ensure!(types >= size, "the catalog has {types} of {size} types");
        Ok(karpenter)
    };
    let karpenter = timed(catalog, size, start_karpenter).await?;
    let claim = claim("one", &[("cpu", "1")]);
    timed(choice, size, karpenter.create(&claim)).await?;
    Ok(())
}

async fn timed<T>(samples: &mut Samples, size: usize, work: impl Future<Output = T>) -> T {
    // The kernel brings a running thread's total up to date when it yields.
    std::thread::yield_now();
    let cpu = CpuClock::start(Some(std::process::id()));
    let result = work.await;
    std::thread::yield_now();
    samples.add(cpu.micros_per(size));
    result
}

fn config(size: usize, max_size: u32) -> String {
    let instance_type = |n: usize| {
        let resources = json!({"cpu": 2 + n % 64, "memory": format!("{}Gi", 4 + n % 256)});
        json!({"name": format!("type-{n}"), "resources": resources, "pricePerHour": 1 + n})
    };
    let group = |n: usize| {
        let (id, kind) = (format!("group-{n}"), format!("type-{n}"));
        json!({"id": id, "instanceType": kind, "zone": ZONES[n % ZONES.len()], "maxSize": max_size})
    };
    let config = json!({
        "cluster": "bench",
        "listLag": "0s",
        "instanceTypes": Vec::from_iter((0..size).map(instance_type)),
        "nodeGroups": Vec::from_iter((0..size).map(group)),
        "karpenter": {"zones": ZONES},
    });
    config.to_string()
}
