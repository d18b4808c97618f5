//! The `machines` command: lists a cluster's machines, and deletes the strays that are named.

use std::sync::Arc;

use super::{Provider, Services};
use crate::{
    Error, ErrorKind, Machine, Result, State,
    cloud::{
        inventory::Inventory,
        parts::{Gaps, Partial},
    },
    cluster::{Deletion, Served, Stray, StrayReason},
    metrics::class_as_group,
    text::redaction::printable,
};

const LONGEST_CELL: usize = 1024;

/// List the machines that carry this cluster's name, and delete chosen strays. Takes no Lease
#[derive(clap::Args)]
pub(super) struct MachinesCommand {
    /// Delete this stray, by its provider ID. May be repeated
    #[arg(long, value_name = "ID")]
    delete: Vec<String>,
    /// Let --delete take machines that carry this other cluster's UID. Their pods cannot be checked
    #[arg(long, value_name = "UID", requires = "delete")]
    of_cluster: Option<String>,
}

/// The machines with this cluster's name, and for each stray the reason.
pub(super) struct Listing {
    machines: Vec<(Machine, Option<Stray>)>,
    pub gaps: Gaps,
}

impl Provider {
    /// `None` where the provider has no single machines, or no account of its own.
    pub(super) async fn inventory(
        &self,
        services: &Services,
    ) -> Result<Option<Arc<dyn Inventory>>> {
        let version = services.version();
        match (&services.group_machines, self.machines) {
            (Some(shared), _) => Ok(Some(shared.clone())),
            (None, Some(machines)) if version.config.has_own_account() => {
                (machines.inventory)(&version, &services.cluster)
                    .await
                    .map(Some)
            }
            (None, _) => Ok(None),
        }
    }
}

impl Listing {
    pub async fn read(services: &Services, cloud: &dyn Inventory) -> Result<Self> {
        let Partial {
            items: mut machines,
            gaps,
        } = cloud.list().await?;
        machines.retain(|machine| machine.marks.cluster() == Some(&services.cluster.name));
        machines.sort_by(|one, other| one.id.cmp(&other.id));
        let judge = |machine| {
            let stray = judge(services, &machine);
            (machine, stray)
        };
        let machines = machines.into_iter().map(judge).collect();
        Ok(Self { machines, gaps })
    }

    pub fn strays(&self) -> impl Iterator<Item = &Stray> {
        self.machines.iter().filter_map(|(_, stray)| stray.as_ref())
    }

    fn table(&self, cluster: &str) -> String {
        if self.machines.is_empty() {
            return format!("no machine carries the name of the cluster `{cluster}`\n");
        }
        let header = ["ID", "NAME", "STATE", "GROUP", "CLUSTER UID", "STRAY"].map(str::to_owned);
        let row = |(machine, stray): &(Machine, Option<Stray>)| {
            let Machine {
                id,
                name,
                state,
                marks,
            } = machine;
            let class = || Some(class_as_group(&marks.claim_in(cluster)?.class));
            let group = marks.group_in(cluster).map(str::to_owned).or_else(class);
            let reason = stray.as_ref().map(|stray| stray.reason.to_string());
            let cells = [
                Some(id.as_str()),
                Some(name),
                Some(state_name(state)),
                group.as_deref(),
                marks.cluster_uid(),
                reason.as_deref(),
            ];
            cells.map(|cell| printable(cell.unwrap_or("-"), LONGEST_CELL))
        };
        let rows = Vec::from_iter([header].into_iter().chain(self.machines.iter().map(row)));
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let widths: [_; 6] = std::array::from_fn(|column| width(column).unwrap_or_default());
        let line = |row: &[String; 6]| {
            let cells = row
                .iter()
                .zip(widths)
                .map(|(cell, width)| format!("{cell:width$}"));
            format!("{}\n", Vec::from_iter(cells).join("  ").trim_end())
        };
        rows.iter().map(line).collect()
    }
}

fn judge(services: &Services, machine: &Machine) -> Option<Stray> {
    let version = services.version();
    // A cloud's own groups have members with no marks.
    let groups = version.config.node_groups.iter();
    let groups = groups.filter(|_| services.group_machines.is_some());
    let served = Served {
        has_group: &|id| groups.clone().any(|group| group.id == id),
        karpenter: services.karpenter.as_ref().is_some_and(|it| it.is_on()),
    };
    services.cluster.stray(machine, &served)
}

fn state_name(state: &State) -> &'static str {
    match state {
        State::Creating => "creating",
        State::Running => "running",
        State::Stopped => "stopped",
        State::Deleting => "deleting",
        State::Failed(_) => "failed",
    }
}

impl MachinesCommand {
    pub fn deletes(&self) -> bool {
        !self.delete.is_empty()
    }

    /// Hands each finished part of its report to `print`, since a later delete may fail.
    pub async fn run(
        &self,
        provider: &Provider,
        services: &Services,
        print: impl Fn(&str) -> Result<()>,
    ) -> Result<()> {
        let Some(cloud) = provider.inventory(services).await? else {
            let problem = "this command lists single machines in the provider's own account, and \
                           this provider, as it is configured, has none";
            return Err(Error::new(ErrorKind::Invalid, problem));
        };
        let listing = Listing::read(services, &*cloud).await?;
        if !self.deletes() {
            print(&listing.table(&services.cluster.name))?;
            return (listing.gaps.check()).map_err(|gap| gap.during("the list is incomplete"));
        }
        // All are checked before any goes, and each once more when its turn comes.
        for id in &self.delete {
            let checked = self.read_stray(services, &*cloud, &listing, id).await;
            checked.map_err(|error| error.during("nothing was deleted"))?;
        }
        for (index, id) in self.delete.iter().enumerate() {
            if !self.delete[..index].contains(id) {
                let machine = self.read_stray(services, &*cloud, &listing, id).await?;
                let deleted = cloud.delete(&machine).await;
                deleted.map_err(|error| error.during(format_args!("deleting {id}")))?;
                print(&format!("deleted {id}\n"))?;
            }
        }
        Ok(())
    }

    async fn read_stray(
        &self,
        services: &Services,
        cloud: &dyn Inventory,
        listing: &Listing,
        id: &str,
    ) -> Result<Machine> {
        let refuse =
            |why: &str| Error::new(ErrorKind::Refused, format!("{id} is not deleted: {why}"));
        let listed = listing
            .machines
            .iter()
            .find(|(machine, _)| machine.id == id);
        let (listed, _) = listed.ok_or_else(|| {
            refuse("no machine of this cluster has that ID: copy one from the list's first column")
        })?;
        let read = cloud.get(id).await?;
        let machine = read.filter(|it| (&it.id, &it.name) == (&listed.id, &listed.name));
        let machine = machine.ok_or_else(|| refuse("it is gone"))?;
        let stray = judge(services, &machine);
        let stray = stray.ok_or_else(|| refuse("it is no stray, so leave it to its autoscaler"))?;
        let uid = machine.marks.cluster_uid();
        let is_foreign = stray.reason == StrayReason::OtherCluster
            || (uid.is_some() && services.cluster.uid().is_none());
        if is_foreign && self.of_cluster.as_deref() != uid {
            return Err(refuse(
                "it may be at work for another cluster. If you are sure that it is not, add \
                 --of-cluster and the UID from the list",
            ));
        }
        let deletion = Deletion {
            id,
            name: &machine.name,
            // The operator vouches for it, but not for its pods.
            is_proven_ours: true,
            was_launched_here: true,
            running: &|| {
                listing
                    .machines
                    .iter()
                    .map(|(it, _)| it.id.clone())
                    .collect()
            },
        };
        match services.cluster.check_delete(&deletion).await {
            Err(error) if error.kind() == ErrorKind::Refused => {
                let problem = format!("{error}: drain that Node first");
                Err(Error::new(ErrorKind::Refused, problem))
            }
            checked => checked.map(|()| machine),
        }
    }
}
