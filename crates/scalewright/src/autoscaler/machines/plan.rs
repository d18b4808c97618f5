//! The configuration and the catalogue, and the groups that follow from the two.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::time::Instant;
use tracing::{error, warn};

use super::ledger::Order;
use crate::{
    InstanceType, Launch, Machines, Marks, Result,
    autoscaler::{
        Groups,
        group::Bounds,
        resolve::{Catalog, machine_groups},
    },
    cloud::{account::Client, version::Version},
    config::Config,
    join::Join,
    yaml::ConfigError,
};

const CATALOG_INTERVAL: Duration = Duration::from_secs(30 * 60);
/// After a failed read, and while a changed file waits for a type that we have not heard of.
const CATALOG_RETRY: Duration = Duration::from_secs(60);

pub(super) struct Plan<M: Machines> {
    config: Config<M::Parameters>,
    pub version: Arc<Version>,
    catalog: Option<Catalog>,
    catalog_read: Option<Instant>,
    catalog_failed: bool,
    /// The client of a file that did not fit the catalogue. Its settings may reach more types.
    candidate: Option<Arc<Client<M>>>,
    groups: Option<Arc<Groups>>,
    /// Whether the catalogue has changed since the groups were worked out.
    outdated: bool,
}

impl<M: Machines> Plan<M> {
    pub fn new(config: Config<M::Parameters>, version: Arc<Version>) -> Self {
        Self {
            config,
            version,
            catalog: None,
            catalog_read: None,
            catalog_failed: false,
            candidate: None,
            groups: None,
            outdated: true,
        }
    }

    /// Switches to a new configuration if it fits the catalogue.
    pub fn replace(
        &mut self,
        config: Config<M::Parameters>,
        version: &Arc<Version>,
        client: &Arc<Client<M>>,
    ) -> Result<()> {
        if let Some(catalog) = &self.catalog {
            let groups = resolve(&config, version.join.as_deref(), catalog)
                .inspect_err(|_| self.candidate = Some(client.clone()))?;
            self.groups = Some(Arc::new(groups));
        }
        (self.candidate, self.catalog_read) = (None, None);
        (self.config, self.version) = (config, version.clone());
        Ok(())
    }

    pub fn has_catalog(&self) -> bool {
        self.catalog.is_some()
    }

    /// The client to read the catalogue with, if it is time to.
    pub fn catalog_wanted(&mut self, own: Arc<Client<M>>, now: Instant) -> Option<Arc<Client<M>>> {
        let hurry = self.catalog_failed || self.candidate.is_some();
        let interval = if hurry {
            CATALOG_RETRY
        } else {
            CATALOG_INTERVAL
        };
        let due =
            self.catalog.is_none() || self.catalog_read.is_none_or(|read| now >= read + interval);
        due.then(|| self.candidate.take().unwrap_or(own))
    }

    /// Fails only while there is no earlier catalogue to go on with.
    pub fn catalog_answered(
        &mut self,
        read: Result<Vec<InstanceType>>,
        now: Instant,
    ) -> Result<()> {
        (self.catalog_read, self.catalog_failed) = (Some(now), read.is_err());
        match read {
            Ok(types) => {
                // A type that is no longer sold stays, since machines of it may still run.
                let by_name = types.into_iter().map(|sold| (sold.name.clone(), sold));
                self.catalog.get_or_insert_default().extend(by_name);
                self.outdated = true;
            }
            Err(error) if self.catalog.is_some() => {
                warn!("keeping the last good catalogue: {error}")
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub fn publish(&mut self) -> Result<Arc<Groups>> {
        if std::mem::take(&mut self.outdated) {
            let catalog = self.catalog.get_or_insert_default();
            match resolve(&self.config, self.version.join.as_deref(), catalog) {
                Ok(groups) => self.groups = Some(Arc::new(groups)),
                Err(problem) if self.groups.is_some() => {
                    error!(
                        "keeping the groups as they were, since the new catalogue does not fit: {problem}"
                    );
                }
                Err(problem) => return Err(problem.into()),
            }
        }
        Ok(self.groups.clone().unwrap_or_default())
    }

    /// What to send for an order, by the group as it is now. `None` once the group has left.
    pub fn launch(
        &self,
        order: &Order,
        cluster_uid: Option<&str>,
    ) -> Option<Launch<M::Parameters>> {
        let entry = self
            .config
            .node_groups
            .iter()
            .find(|entry| entry.id == order.group)?;
        let template = self
            .groups
            .as_ref()?
            .by_id
            .get(&order.group)?
            .template
            .as_ref()?;
        Some(Launch {
            name: order.name.clone(),
            marks: Marks::of_group(&self.config.cluster, cluster_uid, &order.group),
            instance_type: template.instance_type.clone(),
            zone: template.zone.clone()?,
            capacity_type: template.capacity_type,
            parameters: entry.provider.clone(),
            shape: template.shape.clone(),
            join: self.version.join.clone(),
        })
    }
}

pub(super) fn bounds<P>(config: &Config<P>) -> HashMap<String, Bounds> {
    let entries = config.node_groups.iter();
    entries.map(|it| (it.id.clone(), Bounds::of(it))).collect()
}

fn resolve<P>(
    config: &Config<P>,
    join: Option<&Join>,
    catalog: &Catalog,
) -> Result<Groups, ConfigError> {
    let mut groups = machine_groups(config, catalog)?;
    let Some(join) = join else {
        return Ok(groups);
    };
    for (index, entry) in config.node_groups.iter().enumerate() {
        // The groups were made just now, so nothing shares them.
        let group = groups.by_id.get_mut(&entry.id).and_then(Arc::get_mut);
        if let Some(template) = group.and_then(|group| group.template.as_mut()) {
            template.shape = Arc::new(join.fit(config, index, entry, &template.shape)?);
        }
    }
    Ok(groups)
}
