//! Adds a machine and deletes it, with the simulator's switches that the arguments name.

// ANCHOR: main
#[path = "../tests/simulated/mod.rs"]
mod simulated;

use std::{env, time::Duration};

use acme_provider::Acme;
use scalewright::testing::Autoscaler;
use scalewright_sim::{Setting, Simulator};
use simulated::Result;

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result {
    let (cloud, autoscaler) = simulated::start().await?;
    for switch in env::args().skip(1) {
        cloud.set(match switch.split_once('=') {
            Some((name, number)) => Setting::new(name).value(number.parse::<u64>()?),
            None => Setting::new(switch),
        })?;
    }

    println!("Add one machine.");
    autoscaler.increase("web", 1).await?;
    watch(&cloud, &autoscaler).await?;

    println!("Delete every instance.");
    let instances = autoscaler.instances("web").await?;
    autoscaler.delete("web", &instances).await?;
    watch(&cloud, &autoscaler).await
}
// ANCHOR_END: main

// ANCHOR: watch
/// For a minute, prints each change in what the cloud has and what the autoscaler is told.
async fn watch(cloud: &Simulator, autoscaler: &Autoscaler<Acme>) -> Result {
    let mut previous = String::new();
    for _ in 0..600 {
        let droplets = cloud.inventory().launched().count();
        let target = autoscaler.target("web").await?;
        let instances = autoscaler.instances("web").await?;
        let instances = Vec::from_iter(instances.iter().map(ToString::to_string)).join(", ");
        let line = format!("  droplets {droplets} | target {target} | [{instances}]");
        if line != previous {
            println!("{line}");
        }
        previous = line;
        tokio::time::sleep(Duration::from_millis(100)).await;
        autoscaler.refresh().await?;
    }
    Ok(())
}
// ANCHOR_END: watch
