//! The configuration and the catalog, and the groups that follow from the two.

use std::{collections::HashMap, sync::Arc};

use super::ledger::Order;
use crate::{
    Launch, Machines, Marks, Result,
    autoscaler::{
        Groups,
        group::Bounds,
        resolve::{machine_groups, new_mistake},
    },
    cloud::{
        catalog::KnownTypes,
        client::Client,
        machines::{cloud_rules, topology_keys},
        version::Version,
    },
    cluster::Cluster,
    config::Config,
    join::Joining,
};

pub(super) struct Plan<M: Machines> {
    config: Config<M::Parameters>,
    pub version: Arc<Version>,
    types: Option<Arc<KnownTypes>>,
    waiting: Option<Waiting<M>>,
    groups: Option<Arc<Groups>>,
    /// Whether the types have changed since the groups were worked out.
    outdated: bool,
}

/// A changed file that did not fit the catalog. Its own settings may reach more types.
struct Waiting<M> {
    version: Arc<Version>,
    client: Arc<Client<M>>,
    /// Whether the file has been tried since its client last read the catalog.
    wishes_for_types: bool,
}

impl<M: Machines> Plan<M> {
    pub fn new(config: Config<M::Parameters>, version: Arc<Version>) -> Self {
        Self {
            config,
            version,
            types: None,
            waiting: None,
            groups: None,
            outdated: true,
        }
    }

    /// Switches to a new configuration if it brings no new mistake.
    pub fn replace(
        &mut self,
        config: Config<M::Parameters>,
        version: &Arc<Version>,
        client: &Arc<Client<M>>,
    ) -> Result<()> {
        if let Some(old) = self.types.clone() {
            let types = client.catalog.known().unwrap_or(old);
            let groups = resolve::<M>(&config, version, &types);
            if let Some(mistake) = new_mistake(&config, &groups, &self.publish()) {
                self.waiting = Some(Waiting {
                    version: version.clone(),
                    client: client.clone(),
                    wishes_for_types: true,
                });
                return Err(mistake.clone());
            }
            (self.groups, self.types) = (Some(Arc::new(groups)), Some(types));
        }
        (self.config, self.version, self.waiting) = (config, version.clone(), None);
        Ok(())
    }

    /// The client from an earlier try of the same file.
    pub fn waiting_client(&self, version: &Version) -> Option<Arc<Client<M>>> {
        let waiting = self.waiting.as_ref()?;
        (waiting.version.bytes == version.bytes).then(|| waiting.client.clone())
    }

    pub fn take_wish_for_types(&mut self) -> Option<Arc<Client<M>>> {
        let waiting = self.waiting.as_mut()?;
        std::mem::take(&mut waiting.wishes_for_types).then(|| waiting.client.clone())
    }

    pub fn has_types(&self) -> bool {
        self.types.is_some()
    }

    /// Takes in what was read under `version`, unless a reload has overtaken the read.
    pub fn set_types(&mut self, types: Arc<KnownTypes>, version: &Version) {
        let is_news =
            |old: &Arc<_>| version.number == self.version.number && !Arc::ptr_eq(old, &types);
        if self.types.as_ref().is_none_or(is_news) {
            (self.types, self.outdated) = (Some(types), true);
        }
    }

    pub fn publish(&mut self) -> Arc<Groups> {
        if std::mem::take(&mut self.outdated) {
            let types = self.types.clone().unwrap_or_default();
            self.groups = Some(Arc::new(resolve::<M>(&self.config, &self.version, &types)));
        }
        self.groups.clone().unwrap_or_default()
    }

    /// What to send for an order, by the group as it is now. `None` once it has left, or
    /// has no template.
    pub fn launch(&self, order: &Order, cluster: &Arc<Cluster>) -> Option<Launch<M::Parameters>> {
        let entry = self.config.group(&order.group)?;
        let template = self
            .groups
            .as_ref()?
            .by_id
            .get(&order.group)?
            .template
            .as_ref()?;
        Some(Launch {
            name: order.name.clone(),
            marks: Marks::of_group(&self.config.cluster, cluster.uid(), &order.group),
            instance_type: template.instance_type.clone(),
            zone: template.zone.clone()?,
            capacity_type: template.capacity_type,
            parameters: entry.provider.clone(),
            shape: template.shape.clone(),
            join: self.version.joins.of_group(entry).map(|join| Joining {
                join: join.clone(),
                cluster: cluster.clone(),
                parameters: entry.parameters.clone(),
                most_bytes: M::MAX_USER_DATA,
            }),
        })
    }
}

pub(super) fn bounds<P>(config: &Config<P>) -> HashMap<String, Bounds> {
    let entries = config.node_groups.iter();
    entries.map(|it| (it.id.clone(), Bounds::of(it))).collect()
}

pub(super) fn zones<P>(config: &Config<P>) -> HashMap<String, String> {
    let entries = config.node_groups.iter();
    (entries.filter_map(|it| Some((it.id.clone(), it.zone.clone()?)))).collect()
}

fn resolve<M: Machines>(
    config: &Config<M::Parameters>,
    version: &Version,
    types: &KnownTypes,
) -> Groups {
    machine_groups(
        config,
        &version.joins,
        &cloud_rules::<M>(),
        types,
        topology_keys::<M>(),
        M::adjust_type,
    )
}
