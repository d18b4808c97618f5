//! A pretend cloud. Like a real one, it boots slowly, runs out of stock and lists late.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use crate::config::Config;

/// A handle to the cloud. Its clones all reach the same machines.
///
/// ```
/// let provider = bare_provider::Provider::from_yaml(include_str!("../config.yaml"))?;
/// let cloud = provider.cloud();
///
/// // The sample has one GPU machine in stock. Deleting it puts it back.
/// let made = cloud.create("train", "gpu", 3);
/// assert_eq!(made.len(), 1);
/// assert!(cloud.create("train", "gpu", 1).is_empty());
/// cloud.delete(&made[0]);
/// assert_eq!(cloud.create("train", "gpu", 1).len(), 1);
/// # anyhow::Ok(())
/// ```
#[derive(Clone)]
pub struct Cloud {
    config: Arc<Config>,
    records: Arc<Mutex<BTreeMap<String, Record>>>,
}

/// A machine as the cloud lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Machine {
    /// The node group that it was tagged with.
    pub group: String,
    /// Whether it has finished booting.
    pub running: bool,
}

struct Record {
    group: String,
    instance_type: String,
    created: Instant,
    deleted: Option<Instant>,
}

impl Cloud {
    pub(crate) fn new(config: Arc<Config>) -> Self {
        let records = Arc::default();
        Self { config, records }
    }

    /// Starts `count` machines, or as many as are in stock, and returns their provider IDs.
    pub fn create(&self, group: &str, instance_type: &str, count: usize) -> Vec<String> {
        let Some(on_sale) = self.config.instance_types.get(instance_type) else {
            return Vec::new();
        };
        let mut records = self.records();
        let in_use = records
            .values()
            .filter(|record| record.instance_type == instance_type && record.deleted.is_none())
            .count();
        let left = on_sale.stock.unwrap_or(usize::MAX).saturating_sub(in_use);

        let mut ids = Vec::new();
        for _ in 0..count.min(left) {
            // Random, so that a new machine never matches a Node left over from an earlier run.
            let id = format!("bare://machine/{:016x}", fastrand::u64(..));
            let record = Record {
                group: group.to_owned(),
                instance_type: instance_type.to_owned(),
                created: Instant::now(),
                deleted: None,
            };
            records.insert(id.clone(), record);
            ids.push(id);
        }
        ids
    }

    /// Lists the machines by provider ID, as they were `listLag` ago.
    pub fn list(&self) -> BTreeMap<String, Machine> {
        let lag = self.config.list_lag;
        let mut records = self.records();
        records.retain(|_, record| record.deleted.is_none_or(|at| at.elapsed() < lag));

        let as_listed = |(id, record): (&String, &Record)| {
            let age: Duration = record.created.elapsed().checked_sub(lag)?;
            let machine = Machine {
                group: record.group.clone(),
                running: age >= self.config.boot_time,
            };
            Some((id.clone(), machine))
        };
        records.iter().filter_map(as_listed).collect()
    }

    /// Deletes a machine. One that does not exist is already as it should be.
    pub fn delete(&self, id: &str) {
        if let Some(record) = self.records().get_mut(id) {
            record.deleted.get_or_insert_with(Instant::now);
        }
    }

    fn records(&self) -> MutexGuard<'_, BTreeMap<String, Record>> {
        self.records.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
