//! Acme's droplets, behind the kit's `Machines` trait.

// ANCHOR: settings
use scalewright::{
    Context, Error, Image, InstanceType, Launch, Machine, Machines, Marks, Offering, ProviderId,
    Result, Secret, State,
};
use serde::Deserialize;
use serde_json::json;

use crate::api::{Client, Droplet, Size};

/// The configuration's top-level `provider` block.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    api_url: String,
}

/// A node group's `provider` block.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameters {
    image: String,
}
// ANCHOR_END: settings

// ANCHOR: machines
pub struct Acme {
    client: Client,
    cluster_tag: String,
}

impl Machines for Acme {
    type Settings = Settings;
    type Parameters = Parameters;

    async fn connect(settings: Settings, context: &Context) -> Result<Self> {
        Ok(Self {
            client: Client::new(&settings.api_url, context.credential("token")?)?,
            cluster_tag: Marks::of_cluster(context.cluster()).tags().concat(),
        })
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        let sizes = self.client.sizes().await?;
        Ok(sizes.iter().map(instance_type).collect())
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        let droplets = self.client.droplets(&self.cluster_tag).await?;
        Ok(droplets.into_iter().filter_map(machine).collect())
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        let droplet = self.client.droplet(droplet_id(id)?).await?;
        Ok(droplet.and_then(machine))
    }

    async fn create(&self, launch: &Launch<Parameters>) -> Result<Machine> {
        // ANCHOR: user-data
        let own_id = ProviderId::from_file(ID_PREFIX, "/var/lib/cloud/data/instance-id");
        let user_data = launch.user_data(own_id).await?;
        // ANCHOR_END: user-data
        let order = json!({
            "name": launch.name,
            "tags": launch.marks.tags(),
            "size": launch.instance_type,
            "region": launch.zone,
            "image": launch.parameters.image,
            "user_data": user_data.as_ref().map(Secret::expose),
        });
        let droplet = self.client.create(&order).await?;
        Ok(launch.machine(provider_id(droplet.id)))
    }

    async fn delete(&self, machine: &Machine) -> Result<()> {
        self.client.delete(droplet_id(&machine.id)?).await
    }
}
// ANCHOR_END: machines

// ANCHOR: conversions
const ID_PREFIX: &str = "acme://";

fn provider_id(droplet_id: u64) -> String {
    format!("{ID_PREFIX}{droplet_id}")
}

fn droplet_id(id: &str) -> Result<u64> {
    let number = id.strip_prefix(ID_PREFIX).and_then(|it| it.parse().ok());
    // `acme://007` parses too, but a droplet must have only one provider ID.
    let number = number.filter(|number| provider_id(*number) == id);
    number.ok_or_else(|| Error::invalid(format!("{id:?} is not {ID_PREFIX} and a number")))
}

fn machine(droplet: Droplet) -> Option<Machine> {
    let state = match droplet.status.as_str() {
        "new" => State::Creating,
        "active" => State::Running,
        "archive" => return None, // It is deleted, although the API still shows it.
        _ => State::Stopped,
    };
    let (id, marks) = (provider_id(droplet.id), Marks::from_tags(droplet.tags));
    Some(Machine::new(id, droplet.name, state, marks))
}

fn instance_type(size: &Size) -> InstanceType {
    let mut sold = Image::Ubuntu.instance_type(&size.slug, "amd64", size.vcpus, size.memory);
    Image::Ubuntu.add_disk(&mut sold, size.disk);
    let offering = |region| Offering::new(region).with_price_per_hour(size.price_hourly);
    sold.offerings = size.regions.iter().map(offering).collect();
    sold
}
// ANCHOR_END: conversions
