//! Droplets, behind the kit's `Machines` trait.

use scalewright::{
    Constraints, Context, Error, ErrorKind, InstanceType, Launch, Leftover, Machine, Machines,
    Marks, NodeAddress, ProviderId, Result, Secret, State,
};
use serde_json::{Value, json};

use crate::{
    Parameters, Settings,
    api::Client,
    boots::Boots,
    catalog::instance_type,
    constraints, leftovers,
    model::{Droplet, Status},
    settings::LONGEST_TAG,
};

/// The same form as DigitalOcean's cloud controller manager uses.
const ID_PREFIX: &str = "digitalocean://";
/// Where a droplet reads about itself as it boots. The provider never calls it.
const METADATA: &str = "http://169.254.169.254/metadata/v1";

/// One cluster's droplets in one DigitalOcean team.
#[derive(Debug)]
pub struct DigitalOcean {
    client: Client,
    cluster_tag: String,
    boots: Boots,
}

impl Machines for DigitalOcean {
    /// DigitalOcean's storage driver pins each volume to its region with this label.
    const REGION_LABELS: &[&str] = &["region"];
    const MAX_USER_DATA: usize = 64 << 10;

    // ANCHOR: connect
    type Settings = Settings;
    type Parameters = Parameters;

    async fn connect(settings: Settings, context: &Context) -> Result<Self> {
        Ok(Self {
            client: Client::new(&settings, context.credential("token")?)?,
            cluster_tag: Marks::of_cluster(context.cluster()).tags().concat(),
            boots: Boots::default(),
        })
    }
    // ANCHOR_END: connect

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        let (sizes, regions) = (self.client.sizes().await?, self.client.regions().await?);
        let types = sizes.iter().map(|size| instance_type(size, &regions));
        Ok(types.collect())
    }

    async fn constraints(&self, parameters: &Parameters) -> Result<Constraints> {
        constraints::read(&self.client, parameters).await
    }

    // ANCHOR: list
    async fn list(&self) -> Result<Vec<Machine>> {
        let tag = self.cluster_tag.as_str();
        let mut droplets = self.client.droplets("tag_name", tag).await?;
        // A token without `tag:read` gets one of these two answers, and no error.
        if droplets.is_empty() || droplets.iter().any(|droplet| droplet.tags.is_empty()) {
            self.client.check_tags_are_visible(tag).await?;
        }
        // The API does not promise GPU droplets in that list, and cannot combine the two filters.
        droplets.extend(self.client.droplets("type", "gpus").await?);
        droplets.retain(|droplet| droplet.tags.iter().any(|own| own.eq_ignore_ascii_case(tag)));
        droplets.sort_by_key(|droplet| droplet.id);
        droplets.dedup_by_key(|droplet| droplet.id);

        let new = droplets.iter().filter(|it| it.status == Status::New);
        let new: Vec<_> = new.map(|droplet| droplet.id).collect();
        self.boots.watch(&self.client, &new).await;

        let mut machines = Vec::new();
        for droplet in droplets {
            machines.extend(self.describe(droplet).await);
        }
        Ok(machines)
    }
    // ANCHOR_END: list

    // ANCHOR: get
    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        let Some(droplet) = self.client.droplet(droplet_id(id)?).await? else {
            return Ok(None);
        };
        // With no marks it would leave its group, so make sure that they are not just hidden.
        if droplet.tags.is_empty() {
            let tag = &self.cluster_tag;
            self.client.check_tags_are_visible(tag).await?;
        }
        Ok(self.describe(droplet).await)
    }
    // ANCHOR_END: get

    // ANCHOR: create
    async fn create(&self, launch: &Launch<Parameters>) -> Result<Machine> {
        let user_data = launch.user_data(own_id()).await?;
        let group = &launch.parameters;
        let mut tags = launch.marks.tags();
        tags.extend(Leftover::tag_of(launch).filter(|tag| tag.len() <= LONGEST_TAG));
        tags.extend(group.tags.iter().map(|tag| tag.0.clone()));

        let order = json!({
            "name": launch.name,
            "size": launch.instance_type,
            "region": launch.zone,
            "image": id_or_text(&group.image),
            "ssh_keys": Value::from_iter(group.ssh_keys.iter().map(|key| id_or_text(key))),
            "tags": tags,
            "user_data": user_data.as_ref().map(Secret::expose),
            "vpc_uuid": group.vpc_uuid,
            "ipv6": group.ipv6,
            "monitoring": group.monitoring,
            "public_networking": group.public_networking,
        });
        let droplet = self.client.create(&order).await?;
        // The cloud may apply the tags after it answers, so the marks are the launch's.
        Ok(launch.machine(provider_id(droplet.id)))
    }
    // ANCHOR_END: create

    fn sample_provider_id() -> ProviderId {
        own_id()
    }

    // ANCHOR: delete
    async fn delete(&self, machine: &Machine) -> Result<()> {
        self.client.delete(droplet_id(&machine.id)?).await
    }
    // ANCHOR_END: delete

    async fn leftovers(&self) -> Result<Vec<Leftover>> {
        leftovers::list(&self.client).await
    }

    async fn delete_leftover(&self, leftover: &Leftover) -> Result<()> {
        leftovers::delete(&self.client, leftover).await
    }

    async fn account(&self) -> Result<Option<String>> {
        // Droplets belong to the team. The user is the owner only of an account that has no team.
        let account = self.client.account().await?;
        Ok(account.map(|account| account.team.map_or(account.uuid, |team| team.uuid)))
    }
}

impl DigitalOcean {
    // ANCHOR: describe
    async fn describe(&self, droplet: Droplet) -> Option<Machine> {
        let state = match droplet.status {
            Status::New if self.boots.has_errored(droplet.id).await => {
                let problem = "the droplet's create action errored; the cloud gives no reason";
                State::Failed(Error::new(ErrorKind::Other, problem))
            }
            Status::New => State::Creating,
            Status::Active => State::Running,
            // A droplet in a state that we have never heard of still exists.
            Status::Off | Status::Unknown => State::Stopped,
            Status::Archive => return None,
        };
        let (id, marks) = (provider_id(droplet.id), Marks::from_tags(droplet.tags));
        Some(Machine::new(id, droplet.name, state, marks))
    }
    // ANCHOR_END: describe
}

/// A droplet's default route is its public one, so it must be told its private address.
fn own_id() -> ProviderId {
    let address = format!("{METADATA}/interfaces/private/0/ipv4/address");
    ProviderId::from_metadata(ID_PREFIX, format!("{METADATA}/id"))
        .with_node_address(NodeAddress::from_metadata(address))
}

fn provider_id(droplet_id: u64) -> String {
    format!("{ID_PREFIX}{droplet_id}")
}

fn droplet_id(id: &str) -> Result<u64> {
    let number = id.strip_prefix(ID_PREFIX).and_then(|it| it.parse().ok());
    // `+7` and `007` parse too, but a droplet must have only one ID.
    let number = number.filter(|it| provider_id(*it) == id);
    number.ok_or_else(|| Error::invalid(format!("{id:?} is not {ID_PREFIX} and a number")))
}

/// The API takes an ID as a JSON number, and a slug or a fingerprint as a string.
fn id_or_text(text: &str) -> Value {
    text.parse::<u64>()
        .map_or_else(|_| text.into(), Value::from)
}
