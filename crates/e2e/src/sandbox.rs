//! A simulated cloud, and the files with which a provider reaches it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use scalewright_sim::{Cloud, Plant, Setting, Simulator};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Sandbox {
    pub sim: Simulator,
    /// The provider's configuration, for the cluster `demo`.
    pub config: Value,
    folder: TempDir,
}

impl Sandbox {
    /// Adds to `config` the cluster's name, the simulator's address, and its token in the file `token`.
    pub async fn new(cloud: Cloud, mut config: Value) -> Self {
        let sim = Simulator::start(cloud).await.unwrap();
        let folder = tempfile::tempdir().unwrap();
        config["cluster"] = json!("demo");
        if config["credentials"].is_null() {
            config["credentials"] = json!({"token": {"file": folder.path().join("token")}});
        }
        config["provider"]["apiUrl"] = json!(sim.api_url());
        let sandbox = Self {
            sim,
            config,
            folder,
        };
        sandbox.write("token", &sandbox.sim.token());
        sandbox.save();
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        replace_file(&self.path(name), content).unwrap();
    }

    /// Writes the configuration to `config.json`.
    pub fn save(&self) {
        self.write("config.json", &self.config.to_string());
    }

    pub fn set(&self, setting: Setting) {
        self.sim.set(setting).unwrap();
    }

    /// The provider IDs of the machines that the provider has created and that still exist, sorted.
    pub fn launched(&self) -> Vec<String> {
        let inventory = self.sim.inventory();
        let mut ids = Vec::from_iter(inventory.launched().map(|it| it.provider_id.clone()));
        ids.sort();
        ids
    }
}

/// In one step, as a kubelet updates a mounted Secret.
pub fn replace_file(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    let next = path.with_added_extension("new");
    fs::write(&next, content)?;
    fs::rename(next, path)
}

/// Running droplets with the tags of a node group's members.
pub fn members(count: usize, cluster: &str, group: &str) -> Plant {
    Plant::new(count)
        .tag(format!("scalewright-cluster:{cluster}"))
        .tag("scalewright-owner:cluster-autoscaler")
        .tag(format!("scalewright-group:{group}"))
}
