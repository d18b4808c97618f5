//! Single instances, behind the kit's `Machines` trait.

use std::collections::BTreeMap;

use scalewright::{
    CapacityType, Context, ErrorKind, InstanceType, Launch, Machine, Machines, Marks, Pacing,
    ProviderId, Result, State,
};
use serde_json::{Value, json};

use crate::{
    Parameters, Settings,
    api::{Compute, Zone},
    catalog::{custom_type, instance_type, offerings},
    errors::{invalid, outcome_unknown},
    model::{Instance, MetadataItem, Template},
};

/// A project's instances, of which the kit makes groups by their labels.
pub struct Instances {
    compute: Compute,
    /// Picks this cluster's instances out of a list.
    filter: String,
}

impl Machines for Instances {
    type Settings = Settings;
    type Parameters = Parameters;

    async fn connect(settings: Settings, context: &Context) -> Result<Self> {
        let mut custom = settings.custom_types.iter();
        if let Some(name) = custom.find(|name| custom_type(name).is_none()) {
            let form = "FAMILY-custom-CPUS-MEBIBYTES";
            return Err(invalid(format!("`{name}` in `customTypes` is not {form}")));
        }
        let marks = Marks::of_cluster(context.cluster());
        let term = |(key, value)| format!("labels.{key} = \"{value}\"");
        Ok(Self {
            compute: Compute::new(settings, context)?,
            filter: marks.pairs().map(term).collect::<Vec<_>>().join(" AND "),
        })
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        let mut types = BTreeMap::new();
        for zone in self.compute.zones() {
            let mut sold = self.compute.machine_types(zone).await?;
            let custom = &self.compute.settings.custom_types;
            sold.extend(custom.iter().filter_map(|name| custom_type(name)));
            for machine in sold {
                // Groups share a type but not a template, so no disk or attached GPU is known.
                let bare = || instance_type(&machine, &Template::default());
                let entry = types.entry(machine.name.clone()).or_insert_with(bare);
                entry.offerings.extend(offerings(zone.name));
            }
        }
        Ok(types.into_values().collect())
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        let mut machines = Vec::new();
        for zone in self.compute.zones() {
            let instances = self.compute.instances(zone, &self.filter).await?;
            machines.extend(instances.into_iter().map(|each| machine(zone, each)));
        }
        Ok(machines)
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        let (zone, name) = Zone::of_provider_id(id)?;
        let instance = self.compute.instance(zone, name).await?;
        Ok(instance.map(|instance| machine(zone, instance)))
    }

    // ANCHOR: create
    async fn create(&self, launch: &Launch<Parameters>) -> Result<Machine> {
        let zone = self.zone_of(launch)?;
        let id = zone.provider_id(&launch.name);
        let body = self.insert_body(zone, launch).await?;
        let template = &launch.parameters.template;
        let failure = match self.compute.insert(zone, template, &body).await {
            Ok(accepted) => self.compute.finish(accepted).await?,
            Err(refusal) => Some(refusal),
        };
        match failure {
            None => Ok(Machine::new(
                id,
                &launch.name,
                State::Creating,
                launch.marks.clone(),
            )),
            // The name is in use, perhaps by an earlier try of this very launch.
            Some(error) if error.kind() == ErrorKind::Refused => {
                match self.get(&id).await.map_err(outcome_unknown)? {
                    Some(machine) if machine.marks == launch.marks => Ok(machine),
                    Some(_) => Err(error),
                    None => Err(outcome_unknown(error)),
                }
            }
            Some(error) => Err(error),
        }
    }
    // ANCHOR_END: create

    async fn delete(&self, machine: &Machine) -> Result<()> {
        let (zone, name) = Zone::of_provider_id(&machine.id)?;
        let accepted = self.compute.delete(zone, name).await?;
        self.compute.finish(accepted).await?.map_or(Ok(()), Err)
    }

    async fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.compute.settings.project.clone()))
    }

    fn pacing() -> Pacing {
        let mut pacing = Pacing::default();
        // A create spends nearly all of its time waiting for its operation.
        pacing.max_concurrency = 32;
        pacing
    }
}

impl Instances {
    /// A machine in any other zone would be in no list, and a restart would lose it.
    fn zone_of(&self, launch: &Launch<Parameters>) -> Result<Zone<'_>> {
        let zone = self.compute.zones().find(|zone| zone.name == launch.zone);
        zone.ok_or_else(|| invalid(format!("add {} to the provider's `zones`", launch.zone)))
    }

    /// The cloud lays this over the template, replacing all of its labels and all of its
    /// metadata. So the template's own are merged in here.
    async fn insert_body(&self, zone: Zone<'_>, launch: &Launch<Parameters>) -> Result<Value> {
        let template = self.compute.template(&launch.parameters.template).await?;
        let machine = self.compute.machine_type(zone, &launch.instance_type);
        let has_gpus = !machine.await?.accelerators.is_empty();
        let is_spot = launch.capacity_type == CapacityType::Spot;
        if template.is_spot() && !is_spot {
            return Err(invalid(
                "the template is for Spot: set `capacityType: spot`",
            ));
        }
        if template.boot_disk().is_some_and(|disk| !disk.auto_delete) {
            return Err(invalid(
                "the template's boot disk would outlive its VM: set `autoDelete`",
            ));
        }

        let (mut labels, mut items) = (template.labels, template.metadata.items);
        labels.extend(launch.marks.pairs().map(|(k, v)| (k.into(), v.into())));
        let id = ProviderId::known(zone.provider_id(&launch.name));
        if let Some(script) = launch.user_data(id).await? {
            let key = launch.parameters.user_data_key.clone();
            if items.iter().any(|item| item.key == key) {
                let fix = "remove it there, or set another `userDataKey`";
                return Err(invalid(format!(
                    "the template has a `{key}` already: {fix}"
                )));
            }
            let value = script.expose().to_owned();
            items.push(MetadataItem { key, value });
        }

        let mut body = json!({
            "name": launch.name,
            "machineType": format!("zones/{}/machineTypes/{}", zone.name, launch.instance_type),
            "labels": labels,
            "metadata": { "items": items },
        });
        if is_spot {
            // By default a preempted VM only stops, and would keep its place in the group.
            body["scheduling"] = json!({
                "provisioningModel": "SPOT",
                "instanceTerminationAction": "DELETE",
                "automaticRestart": false,
            });
        }
        if is_spot || has_gpus || !template.guest_accelerators.is_empty() {
            body["scheduling"]["onHostMaintenance"] = json!("TERMINATE");
        }
        Ok(body)
    }
}

fn machine(zone: Zone, instance: Instance) -> Machine {
    let (id, marks) = (
        zone.provider_id(&instance.name),
        Marks::from_pairs(instance.labels),
    );
    Machine::new(id, instance.name, state_of(&instance.status), marks)
}

/// No status means "deleted": `TERMINATED` is stopped, and `STOPPING` may be either.
pub fn state_of(status: &str) -> State {
    match status {
        "PENDING" | "PROVISIONING" | "STAGING" => State::Creating,
        "STOPPING" | "STOPPED" | "DEPROVISIONING" | "TERMINATED" => State::Stopped,
        "SUSPENDING" | "SUSPENDED" => State::Stopped,
        _ => State::Running,
    }
}
