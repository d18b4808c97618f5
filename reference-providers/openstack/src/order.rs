//! The one request that makes a server, its ports and its volume.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use scalewright::{Error, Launch, Result, Scope, Secret};
use serde_json::{Value, json};

use crate::{Parameters, api::Client, catalog::type_name, model::Image};

/// What the parameters' names stand for. They are looked up for each launch, since an
/// administrator who changes an image or a flavor makes a new one under the old name.
pub struct References {
    pub image: Image,
    networks: Vec<String>,
    server_group: Option<String>,
}

impl References {
    pub async fn look_up(client: &Client, parameters: &Parameters) -> Result<Self> {
        let mut networks = Vec::new();
        for network in &parameters.networks {
            networks.push(client.network(network).await?.id);
        }
        let server_group = match &parameters.server_group {
            Some(group) => Some(client.server_group(group).await?.id),
            None => None,
        };
        let image = client.image(&parameters.image).await?;
        Ok(Self {
            image,
            networks,
            server_group,
        })
    }
}

pub async fn write(
    client: &Client,
    launch: &Launch<Parameters>,
    user_data: Option<Secret>,
) -> Result<Value> {
    let parameters = &launch.parameters;
    let found = References::look_up(client, parameters).await?;
    let mut server = json!({
        "name": launch.name,
        // Nova's tags are too short for some of these.
        "metadata": BTreeMap::from_iter(launch.marks.pairs()),
        "flavorRef": flavor_id(client, &launch.instance_type).await?,
        "availability_zone": launch.zone,
        "security_groups": Value::from_iter(parameters.security_groups.iter().map(|it| json!({"name": it}))),
        "config_drive": parameters.config_drive,
    });
    // ANCHOR: owned
    // Given a network, Nova makes the port and deletes it. Given a port, it would leave it behind.
    server["networks"] = found
        .networks
        .iter()
        .map(|id| json!({"uuid": id}))
        .collect();
    match &parameters.boot_volume {
        None => server["imageRef"] = json!(found.image.id),
        Some(volume) => {
            server["block_device_mapping_v2"] = json!([{
                "boot_index": 0,
                "source_type": "image",
                "uuid": found.image.id,
                "destination_type": "volume",
                "volume_size": volume.gibibytes,
                "volume_type": volume.r#type,
                "delete_on_termination": true,
            }]);
        }
    }
    // ANCHOR_END: owned
    if let Some(name) = &parameters.key_name {
        server["key_name"] = json!(name);
    }
    if let Some(script) = user_data {
        server["user_data"] = json!(BASE64_STANDARD.encode(script.expose()));
    }
    Ok(match found.server_group {
        Some(id) => json!({"server": server, "os:scheduler_hints": {"group": id}}),
        None => json!({"server": server}),
    })
}

async fn flavor_id(client: &Client, instance_type: &str) -> Result<String> {
    let mut flavors = client.flavors().await?.into_iter();
    let flavor = flavors.find(|flavor| type_name(flavor) == instance_type);
    let gone =
        || Error::invalid(format!("there is no flavor {instance_type}")).with_scope(Scope::Type);
    Ok(flavor.ok_or_else(gone)?.id)
}
