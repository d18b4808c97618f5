//! What differs between the clouds: the configuration, the classes and the foreign machines.

use std::{fs, path::Path, time::Duration};

use anyhow::Result;
use scalewright_proto::karpenter::{Class, Credentials};
use scalewright_sim::{Plant, Simulator};
use serde_json::{Value, json};

use super::Mode;

pub const MOST_PER_GROUP: i32 = 10;
const CLUSTER: &str = "demo";
const CLUSTER_UID: &str = "11111111-aaaa-4000-8000-000000000000";
/// The claim that the foreign machines which look like Karpenter's are marked with.
pub const FOREIGN_CLAIM: &str = "foreign-claim";

pub fn groups(mode: Mode) -> [&'static str; 2] {
    match mode {
        Mode::GceGroups => ["demo-web", "demo-spot"],
        _ => ["web", "batch"],
    }
}

/// What a claim may require as its instance type.
pub fn instance_types(mode: Mode) -> [&'static str; 3] {
    match mode {
        Mode::Digitalocean => ["s-2vcpu-4gb", "s-4vcpu-8gb", "gpu-4000adax1-20gb"],
        _ => ["e2-medium", "e2-standard-2", "g2-standard-4"],
    }
}

fn parameters(mode: Mode) -> Value {
    match mode {
        Mode::Digitalocean => json!({"image": "ubuntu-24-04-x64"}),
        _ => json!({"template": "global/instanceTemplates/demo-node"}),
    }
}

/// Writes the token's file, and returns the provider's configuration.
pub fn config(mode: Mode, sim: &Simulator, folder: &Path, list_lag: Duration) -> Result<String> {
    let token = folder.join("token");
    fs::write(&token, sim.token())?;
    let (url, plenty) = (sim.api_url(), 1_000_000);
    let (provider, zones) = match mode {
        Mode::Digitalocean => (
            json!({"apiUrl": url, "requestsPerMinute": plenty, "requestsPerHour": plenty}),
            ["nyc3", "tor1"].as_slice(),
        ),
        _ => (
            json!({"apiUrl": url, "requestsPerMinute": plenty, "project": "demo", "zones": ["us-central1-a"]}),
            ["us-central1-a"].as_slice(),
        ),
    };
    let [small, _, gpu] = instance_types(mode);
    let group = |(id, instance_type)| match mode {
        Mode::GceGroups => json!({"id": id, "maxSize": MOST_PER_GROUP}),
        _ => json!({
            "id": id, "maxSize": MOST_PER_GROUP,
            "instanceType": instance_type, "zone": zones[0], "provider": parameters(mode),
        }),
    };
    let groups = groups(mode).into_iter().zip([small, gpu]).map(group);
    let mut config = json!({
        "cluster": CLUSTER,
        "credentials": {"token": {"file": token}},
        "provider": provider,
        "nodeGroups": groups.collect::<Vec<_>>(),
        "karpenter": {"zones": zones, "soldOutFor": "200ms"},
        "listInterval": "2s",
        "listLag": format!("{}ms", list_lag.as_millis()),
        "maxStaleness": "5s",
        "cloudTimeout": "10s",
    });
    if mode == Mode::GceInstances {
        config["nativeGroups"] = json!(false);
    }
    Ok(serde_json::to_string_pretty(&config)?)
}

/// A class with the provider's own credentials, and one with a Secret. On DigitalOcean that is
/// another account's.
pub fn classes(mode: Mode, sim: &Simulator) -> Result<[Class; 2]> {
    let token = match mode {
        Mode::Digitalocean => sim.add_account("tenant")?,
        _ => sim.token(),
    };
    let class = |name: &str, credentials| Class {
        cluster_uid: CLUSTER_UID.into(),
        name: name.into(),
        parameters: parameters(mode).to_string(),
        credentials,
    };
    let secret = Credentials {
        data: [("token".into(), token.into_bytes())].into(),
        version: "1".into(),
    };
    Ok([class("own", None), class("tenant", Some(secret))])
}

/// Adds machines that are each one mark away from being ours. Returns the provider IDs of these
/// and of the simulator's own foreign machines.
pub fn plant_foreign_machines(mode: Mode, sim: &Simulator) -> Result<Vec<String>> {
    let [group, _] = groups(mode);
    let of_group = [("owner", "cluster-autoscaler"), ("group", group)];
    let of_claim = |cluster_uid| {
        [
            ("owner", "karpenter"),
            ("cluster-uid", cluster_uid),
            ("class", "own"),
            ("claim", FOREIGN_CLAIM),
            ("offering", "0"),
            ("launch", "0"),
        ]
    };
    let near_misses: [(_, _, &[_]); 4] = [
        ("other-clusters-node", "other", &of_group),
        ("ownerless-node", CLUSTER, &[("group", group)]),
        ("other-clusters-claim", "other", &of_claim(CLUSTER_UID)),
        ("namesakes-claim", CLUSTER, &of_claim("another-uid")),
    ];
    for (name, cluster, marks) in near_misses {
        let mut plant = Plant::new(1).name(name);
        for (key, value) in marks.iter().chain(&[("cluster", cluster)]) {
            plant = match mode {
                Mode::Digitalocean => plant.tag(format!("scalewright-{key}:{value}")),
                _ => plant.label(format!("scalewright-{key}"), *value),
            };
        }
        sim.plant(plant)?;
    }
    let machines = sim.inventory().machines.into_iter();
    Ok(machines.map(|machine| machine.provider_id).collect())
}
