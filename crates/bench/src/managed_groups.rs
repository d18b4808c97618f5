//! How long the Compute Engine provider takes to read many managed groups from a slow cloud.

use std::{fs, time::Instant};

use anyhow::{Result, ensure};
use gce_provider::ManagedGroups;
use scalewright::testing::Autoscaler;
use scalewright_sim::{Cloud, Group, Plant, Setting, Simulator};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::figures::{Samples, print_table};

const REPLY_SECONDS: f64 = 0.2;

struct Project {
    name: &'static str,
    /// Whether each group has a template of its own, and a running member.
    is_in_use: bool,
    /// The share of groups, in percent, that also have a member starting.
    growing: usize,
}

#[rustfmt::skip]
const PROJECTS: [Project; 3] = [
    Project { name: "empty, of one template", is_in_use: false, growing: 0 },
    Project { name: "each with a member and a template", is_in_use: true, growing: 0 },
    Project { name: "the same, and half are growing", is_in_use: true, growing: 50 },
];

pub async fn run(groups: usize, starts: usize) -> Result<()> {
    let mut rows = Vec::new();
    for project in &PROJECTS {
        let (mut seconds, mut requests) = (Samples::default(), Samples::default());
        for _ in 0..starts {
            let sim = project.simulate(groups).await?;
            seconds.add(project.seconds_until_ready(&sim, groups).await?);
            requests.add(sim.counters().total as f64);
        }
        let name = project.name.to_owned();
        rows.push(vec![name, seconds.to_string(), requests.to_string()]);
    }
    let subject = format!("{groups} managed groups, {REPLY_SECONDS} s a reply");
    print_table(&[&subject, "seconds until ready", "requests"], &rows);
    Ok(())
}

impl Project {
    fn size_of(&self, number: usize) -> usize {
        usize::from(self.is_in_use) + usize::from(number % 100 < self.growing)
    }

    async fn simulate(&self, groups: usize) -> Result<Simulator> {
        let sim = Simulator::start(Cloud::Gce).await?;
        sim.set(Setting::new("never-boots"))?;
        for number in 0..groups {
            let name = format!("pool-{number}");
            sim.add_group(Group::new(&name))?;
            if self.is_in_use {
                sim.change_template(&name, json!({}))?;
                sim.plant(Plant::new(1).group(&name))?;
            }
            sim.resize(&name, self.size_of(number))?;
        }
        sim.set(Setting::new("slow").value(REPLY_SECONDS))?;
        Ok(sim)
    }

    async fn seconds_until_ready(&self, sim: &Simulator, groups: usize) -> Result<f64> {
        let token = NamedTempFile::new()?;
        fs::write(&token, sim.token())?;
        let config = json!({
            "cluster": "bench",
            "credentials": {"token": {"file": token.path()}},
            "provider": {
                "apiUrl": sim.api_url(),
                "project": "demo",
                "zones": ["us-central1-a"],
                "discover": [{"namePrefix": "pool-", "maxSize": 10}],
            },
        });
        let began = Instant::now();
        let autoscaler = Autoscaler::<ManagedGroups>::node_groups(&config.to_string()).await?;
        let seconds = began.elapsed().as_secs_f64();
        for number in 0..groups {
            let name = format!("pool-{number}");
            autoscaler.template(&name).await?;
            let size = autoscaler.instances(&name).await?.len();
            ensure!(size == self.size_of(number), "{name} has {size} members");
        }
        Ok(seconds)
    }
}
