//! The requests that the DigitalOcean provider sends in an hour, while a large cluster grows.
//!
//! The provider and its simulator share one paused clock, so the hours pass without waiting, and
//! the counts do not depend on the computer's speed.

use std::{fs, thread, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use digitalocean_provider::DigitalOcean;
use scalewright::testing::{Autoscaler, Karpenter, claim};
use scalewright_sim::{Cloud, Plant, Setting, Simulator};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::time::interval;

use crate::figures::{number, print_table};

const LOOP: Duration = Duration::from_secs(10);
const LOOPS_PER_MINUTE: usize = 6;
const LOOPS_PER_LAUNCH: usize = 3;
const REPLY_SECONDS: f64 = 0.2;
const BOOT_SECONDS: f64 = 45.0;
const IMAGE: &str = "ubuntu-24-04-x64";
/// The claim whose droplet's tags the planted droplets copy.
const MODEL: &str = "model";

enum Caller {
    ClusterAutoscaler(Autoscaler<DigitalOcean>),
    Karpenter(Karpenter<DigitalOcean>),
}

pub fn run(sizes: &[usize], minutes: usize) -> Result<()> {
    let mut rows = Vec::new();
    for is_karpenter in [false, true] {
        for &droplets in sizes {
            // A thread of its own, since this one's clock is not paused.
            let row = thread::spawn(move || measure(is_karpenter, droplets, minutes)).join();
            rows.push(row.map_err(|_| anyhow!("the run with {droplets} droplets panicked"))??);
        }
    }
    let heading = [
        "droplets",
        "autoscaler",
        "launches",
        "most requests in an hour",
        "longest wait of a launch, s",
    ];
    print_table(&heading, &rows);
    Ok(())
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn measure(is_karpenter: bool, droplets: usize, minutes: usize) -> Result<Vec<String>> {
    let (sim, token) = (
        Simulator::start(Cloud::DigitalOcean).await?,
        NamedTempFile::new()?,
    );
    fs::write(&token, sim.token())?;
    sim.set(Setting::new("slow").value(REPLY_SECONDS))?;
    sim.set(Setting::new("boot-time").value(BOOT_SECONDS))?;
    let mut config = json!({
        "cluster": "bench",
        "credentials": {"token": {"file": token.path()}},
        "provider": {"apiUrl": sim.api_url()},
    });
    let (name, caller) = if is_karpenter {
        config["karpenter"] = json!({"zones": ["nyc3"]});
        let caller = Caller::karpenter(&sim, &config.to_string(), droplets).await?;
        ("karpenter", caller)
    } else {
        config["nodeGroups"] = json!([{
            "id": "web", "instanceType": "s-2vcpu-4gb", "zone": "nyc3",
            "maxSize": droplets + 2 * minutes, "provider": {"image": IMAGE},
        }]);
        let caller = Caller::cluster_autoscaler(&sim, &config.to_string(), droplets).await?;
        ("cluster-autoscaler", caller)
    };

    let (began, mut loops) = (sim.now(), interval(LOOP));
    let (mut totals, mut asked_at) = (vec![0], Vec::new());
    for count in 0..minutes * LOOPS_PER_MINUTE {
        loops.tick().await;
        let failed = || format!("{name} with {droplets} droplets, in loop {count}");
        if count % LOOPS_PER_LAUNCH == 0 {
            // When it was due, so that a slow call before it counts as waiting too.
            asked_at.push(began + LOOP.as_secs_f64() * count as f64);
            caller.launch(count).await.with_context(failed)?;
        }
        caller.read().await.with_context(failed)?;
        totals.push(sim.counters().total);
    }

    let inventory = sim.inventory();
    let sent_at = inventory.launched().filter(|it| !it.name.contains(MODEL));
    let sent_at = Vec::from_iter(sent_at.map(|droplet| droplet.ordered_at));
    let (asked, sent) = (asked_at.len(), sent_at.len());
    ensure!(
        sent == asked,
        "{name}: {sent} of {asked} launches were sent"
    );
    let waits = sent_at
        .iter()
        .zip(asked_at)
        .map(|(sent, asked)| sent - asked);
    Ok(vec![
        droplets.to_string(),
        name.to_owned(),
        sent.to_string(),
        busiest_hour(&totals).to_string(),
        number(waits.reduce(f64::max)),
    ])
}

/// `totals` has the count of requests after each loop.
fn busiest_hour(totals: &[u64]) -> u64 {
    let an_hour_before = |index: usize| totals[index.saturating_sub(60 * LOOPS_PER_MINUTE)];
    let hours = totals.iter().enumerate();
    let hours = hours.map(|(index, total)| total - an_hour_before(index));
    hours.max().unwrap_or_default()
}

impl Caller {
    async fn cluster_autoscaler(sim: &Simulator, config: &str, droplets: usize) -> Result<Self> {
        let members = Plant::new(droplets)
            .tag("scalewright-cluster:bench")
            .tag("scalewright-owner:cluster-autoscaler")
            .tag("scalewright-group:web");
        sim.plant(members)?;
        Ok(Self::ClusterAutoscaler(Autoscaler::machines(config).await?))
    }

    async fn karpenter(sim: &Simulator, config: &str, droplets: usize) -> Result<Self> {
        let parameters = json!({"image": IMAGE}).to_string();
        let mut karpenter = Karpenter::start(config, &parameters).await?;
        karpenter.create(&claim(MODEL, &[])).await?;
        let inventory = sim.inventory();
        let model = inventory.launched().next().context("no droplet was made")?;
        for index in 1..droplets {
            let name = format!("planted-{index}");
            let tags = model.tags.iter().map(|tag| tag.replace(MODEL, &name));
            sim.plant(tags.fold(Plant::new(1), Plant::tag))?;
        }
        karpenter.restart().await?;
        let found = karpenter.list().await?.len();
        ensure!(found == droplets, "{found} of {droplets} are Karpenter's");
        Ok(Self::Karpenter(karpenter))
    }

    async fn launch(&self, serial: usize) -> Result<()> {
        match self {
            Self::ClusterAutoscaler(autoscaler) => autoscaler.increase("web", 1).await?,
            Self::Karpenter(karpenter) => {
                let claim = claim(&format!("claim-{serial}"), &[]);
                karpenter.create(&claim).await?;
            }
        }
        Ok(())
    }

    /// The call that depends on the cloud's list. The bridge repeats it while a droplet boots.
    async fn read(&self) -> Result<()> {
        match self {
            Self::ClusterAutoscaler(autoscaler) => autoscaler.refresh().await?,
            Self::Karpenter(karpenter) => drop(karpenter.list().await?),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_busiest_hour_may_begin_at_any_loop() {
        let mut totals = vec![0; 300];
        totals.extend([5; 200].into_iter().chain([12; 200]).chain([13; 400]));
        assert_eq!(busiest_hour(&totals), 12);
    }
}
