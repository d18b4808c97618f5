//! What differs between the clouds: the configuration, the classes and the foreign machines.

use std::{path::Path, time::Duration};

use anyhow::Result;
use scalewright_e2e::soak::Mode;
use scalewright_proto::karpenter::{Class, Credentials};
use scalewright_sim::{Plant, Simulator};
use serde_json::{Value, json};

pub const MOST_PER_GROUP: i32 = 10;
pub const CLUSTER: &str = "demo";
/// Of a second cluster that has the same name, in the same account.
pub const SECOND_CLUSTER_UID: &str = "22222222-bbbb-4000-8000-000000000000";
/// The second cluster's managed group. A copied configuration names it in ours too.
const SECOND_CLUSTERS_GROUP: &str = "demo-gpu";
/// The account, or project, that swapped credentials lead to.
pub const SWAPPED_ACCOUNT: &str = "swapped";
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

/// What decides the account that a provider works in.
#[derive(Clone)]
pub struct Access {
    pub token: String,
    project: &'static str,
}

impl Access {
    pub fn own(sim: &Simulator) -> Self {
        let (token, project) = (sim.token(), "demo");
        Self { token, project }
    }

    /// Another account's token on DigitalOcean, and another project on Compute Engine.
    pub fn swapped(mode: Mode, sim: &Simulator) -> Result<Self> {
        let token = match mode {
            Mode::Digitalocean => sim.add_account(SWAPPED_ACCOUNT)?,
            _ => sim.token(),
        };
        let project = SWAPPED_ACCOUNT;
        Ok(Self { token, project })
    }
}

/// The configuration of one process, which reads its token from the file `token`.
pub fn config(mode: Mode, url: &str, access: &Access, token: &Path, list_lag: Duration) -> String {
    let plenty = 1_000_000;
    let (provider, zones) = match mode {
        Mode::Digitalocean => (
            json!({"apiUrl": url, "requestsPerMinute": plenty, "requestsPerHour": plenty}),
            ["nyc3", "tor1"].as_slice(),
        ),
        _ => (
            json!({"apiUrl": url, "requestsPerMinute": plenty, "project": access.project, "zones": ["us-central1-a"]}),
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
    let mut groups = Vec::from_iter(groups(mode).into_iter().zip([small, gpu]).map(group));
    if mode == Mode::GceGroups {
        groups.push(group((SECOND_CLUSTERS_GROUP, gpu)));
    }
    let mut config = json!({
        "cluster": CLUSTER,
        "credentials": {"token": {"file": token}},
        "provider": provider,
        "nodeGroups": groups,
        "karpenter": {"zones": zones, "soldOutFor": "200ms"},
        "listInterval": "2s",
        "listLag": format!("{}ms", list_lag.as_millis()),
        "maxStaleness": "5s",
        "cloudTimeout": "10s",
    });
    if mode == Mode::GceInstances {
        config["nativeGroups"] = json!(false);
    }
    format!("{config:#}")
}

/// A class with the provider's own credentials, and one with a Secret. On DigitalOcean that is
/// another account's.
pub fn classes(mode: Mode, sim: &Simulator, cluster_uid: &str) -> Result<[Class; 2]> {
    let token = match mode {
        Mode::Digitalocean => sim.add_account("tenant")?,
        _ => sim.token(),
    };
    let class = |name: &str, credentials| Class {
        cluster_uid: cluster_uid.into(),
        name: name.into(),
        parameters: parameters(mode).to_string(),
        credentials,
    };
    Ok([class("own", None), class("tenant", Some(secret(&token)))])
}

pub fn secret(token: &str) -> Credentials {
    Credentials {
        data: [("token".into(), token.into())].into(),
        version: "1".into(),
    }
}

/// Adds machines that are each one mark away from being ours. Returns the provider IDs of these
/// and of the simulator's own foreign machines.
pub fn plant_foreign_machines(mode: Mode, sim: &Simulator, uid: &str) -> Result<Vec<String>> {
    let [group, _] = groups(mode);
    let near_misses: [(_, _, &[_]); 3] = [
        ("other-clusters-node", "other", &of_group(uid, group)),
        ("ownerless-node", CLUSTER, &[("group", group)]),
        ("other-clusters-claim", "other", &of_claim(uid)),
    ];
    for (name, cluster, marks) in near_misses {
        sim.plant(marked(mode, name, cluster, marks))?;
    }
    let machines = sim.inventory().machines.into_iter();
    Ok(machines.map(|machine| machine.provider_id).collect())
}

/// A machine of the second cluster, and the group in which Cluster Autoscaler would name it.
pub struct SecondClusterMachine {
    pub provider_id: String,
    pub group: &'static str,
}

/// Adds the second cluster's machines. None of them has a Node in ours.
pub fn plant_second_cluster(mode: Mode, sim: &Simulator) -> Result<Vec<SecondClusterMachine>> {
    let [first, second] = groups(mode);
    let claim = marked(
        mode,
        "second-clusters-claim",
        CLUSTER,
        &of_claim(SECOND_CLUSTER_UID),
    );
    let mut plants = vec![(claim, first)];
    for group in [first, second] {
        let name = format!("second-clusters-{group}");
        plants.push(match mode {
            Mode::GceGroups => (
                Plant::new(1).name(name).group(SECOND_CLUSTERS_GROUP),
                SECOND_CLUSTERS_GROUP,
            ),
            _ => (
                marked(mode, &name, CLUSTER, &of_group(SECOND_CLUSTER_UID, group)),
                group,
            ),
        });
    }
    let mut second_cluster = Vec::new();
    for (plant, group) in plants {
        let ids = sim.plant(plant)?;
        let planted = sim.existing().into_iter().filter(|it| ids.contains(&it.id));
        second_cluster.extend(planted.map(|machine| SecondClusterMachine {
            provider_id: machine.provider_id,
            group,
        }));
    }
    Ok(second_cluster)
}

fn of_group<'a>(cluster_uid: &'a str, group: &'a str) -> [(&'a str, &'a str); 3] {
    [
        ("owner", "cluster-autoscaler"),
        ("cluster-uid", cluster_uid),
        ("group", group),
    ]
}

fn of_claim(cluster_uid: &str) -> [(&str, &str); 6] {
    [
        ("owner", "karpenter"),
        ("cluster-uid", cluster_uid),
        ("class", "own"),
        ("claim", FOREIGN_CLAIM),
        ("offering", "0"),
        ("launch", "0"),
    ]
}

fn marked(mode: Mode, name: &str, cluster: &str, marks: &[(&str, &str)]) -> Plant {
    let mut plant = Plant::new(1).name(name);
    for (key, value) in marks.iter().chain(&[("cluster", cluster)]) {
        plant = match mode {
            Mode::Digitalocean => plant.tag(format!("scalewright-{key}:{value}")),
            _ => plant.label(format!("scalewright-{key}"), *value),
        };
    }
    plant
}
