//! Single instances, behind the kit's `Machines` trait.
//!
//! | File | Holds |
//! |---|---|
//! | `mod.rs` | the trait |
//! | `launch.rs` | a launch's parameters, and the request that they make |
//! | `constraints.rs` | which types and zones suit a template |
//! | `api.rs`, `model.rs` | the HTTP calls, and their JSON |

mod api;
mod constraints;
mod launch;
mod model;

use std::collections::BTreeMap;

use scalewright::{
    Constraints, Context, Error, ErrorKind, Image, InstanceType, Launch, Machine, Machines, Marks,
    Pacing, Part, Result, State, read_parts,
};

pub use self::launch::Parameters;
use self::model::Instance;
use crate::{
    Settings,
    api::{Compute, Zone},
    catalog::{ZONE_LABELS, custom_type, instance_type, offerings},
    errors::outcome_unknown,
    model::is_stopped,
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

    const ZONE_LABELS: &[&str] = ZONE_LABELS;
    const MAX_USER_DATA: usize = 256 << 10;

    async fn connect(settings: Settings, context: &Context) -> Result<Self> {
        let mut custom = settings.custom_types.iter();
        if let Some(name) = custom.find(|name| custom_type(name).is_none()) {
            let form = "FAMILY-custom-CPUS-MEBIBYTES";
            return Err(Error::invalid(format!(
                "`{name}` in `customTypes` is not {form}"
            )));
        }
        let marks = Marks::of_cluster(context.cluster());
        let term = |(key, value)| format!("labels.{key} = \"{value}\"");
        Ok(Self {
            compute: Compute::new(settings, context)?,
            filter: marks.pairs().map(term).collect::<Vec<_>>().join(" AND "),
        })
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        let reads = self.compute.zones().map(|zone| {
            let read = async move { Ok((zone, self.compute.machine_types(zone).await?)) };
            (Part::zone(zone.name), read)
        });
        let mut types = BTreeMap::new();
        for (zone, mut sold) in read_parts(reads).await? {
            let custom = &self.compute.settings.custom_types;
            sold.extend(custom.iter().filter_map(|name| custom_type(name)));
            for machine in sold {
                // Groups share a type but not a template, so no image, disk or attached GPU is known.
                let bare = || instance_type(&machine, Image::Ubuntu, &[]);
                let entry = types.entry(machine.name.clone()).or_insert_with(bare);
                entry.offerings.extend(offerings(zone.name));
            }
        }
        Ok(types.into_values().collect())
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        let reads = self.compute.zones().map(|zone| {
            let read = async move { Ok((zone, self.compute.instances(zone, &self.filter).await?)) };
            (Part::zone(zone.name), read)
        });
        let mut machines = Vec::new();
        for (zone, instances) in read_parts(reads).await? {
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
            None => Ok(launch.machine(id)),
            // The name is in use, perhaps by an earlier try of this very launch.
            Some(error) if error.kind() == ErrorKind::Refused => {
                match self.get(&id).await.map_err(outcome_unknown)? {
                    Some(machine) if machine.marks == launch.marks => Ok(machine),
                    Some(_) => Err(error),
                    None => Err(outcome_unknown(error)),
                }
            }
            Some(error) => Err(self.narrowed(error, zone)),
        }
    }
    // ANCHOR_END: create

    async fn delete(&self, machine: &Machine) -> Result<()> {
        let (zone, name) = Zone::of_provider_id(&machine.id)?;
        let accepted = self.compute.delete(zone, name).await?;
        self.compute.finish(accepted).await?.map_or(Ok(()), Err)
    }

    async fn constraints(&self, parameters: &Parameters) -> Result<Constraints> {
        self.constraints_of(&parameters.template).await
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

fn machine(zone: Zone, instance: Instance) -> Machine {
    let state = match instance.status.as_str() {
        "PENDING" | "PROVISIONING" | "STAGING" => State::Creating,
        status if is_stopped(status) => State::Stopped,
        _ => State::Running,
    };
    let id = zone.provider_id(&instance.name);
    Machine::new(id, instance.name, state, Marks::from_pairs(instance.labels))
}
