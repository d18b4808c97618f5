//! What a server is launched with.

use scalewright::{ErrorKind, Launch, Machines};
use scalewright_e2e::assert_has;
use serde_json::{from_value, json};

use super::project::{Project, with_volume};
use crate::support::objects::{items, text};

#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn a_server_gets_every_parameter() {
    let mut project = Project::new("parameters").await;
    let storage = project.add_network("storage", "198.51.100.0/24").await;
    let member = project.member().await;
    let fields = json!({"name": "workers"});
    member
        .create("network /v2.0/security-groups", "security_group", fields)
        .await;
    let fields = json!({"name": "spread", "policy": "soft-anti-affinity"});
    member
        .create("compute /os-server-groups", "server_group", fields)
        .await;
    member
        .create("compute /os-keypairs", "keypair", json!({"name": "ops"}))
        .await;
    // Its name cannot be a label's value, so the provider lists it by its ID.
    let flavors = project.connect().await.catalog().await.unwrap();
    let diskless = flavors
        .iter()
        .find(|it| it.disk_gibibytes == Some(0))
        .unwrap();

    project.config["provider"] = json!({"regionalIds": true});
    project.group()["instanceType"] = json!(diskless.name);
    project.group()["zone"] = json!("az-b");
    project.group()["provider"] = json!({
        "image": "node-v2", "networks": ["nodes", storage], "securityGroups": ["workers"],
        "serverGroup": "spread", "keyName": "ops", "configDrive": true,
        "bootVolume": {"gibibytes": 30, "type": "__DEFAULT__"},
    });
    let autoscaler = project.autoscaler().await;
    let template = autoscaler.template("web").await.unwrap();
    let labels = template.metadata.unwrap().labels;
    assert_eq!(labels["topology.cinder.csi.openstack.org/zone"], "az-b");
    assert_eq!(labels["topology.kubernetes.io/region"], "RegionOne");
    let disk = template.status.unwrap().capacity["ephemeral-storage"]
        .string
        .clone();
    let gibibytes = disk.parse::<scalewright::Quantity>().unwrap().as_f64() / f64::from(1 << 30);
    assert!((28.0..30.0).contains(&gibibytes), "{disk}");

    autoscaler.increase("web", 1).await.unwrap();
    let made = autoscaler.settle("web").await.unwrap();
    let [server] = project.servers().await.try_into().unwrap();
    assert_eq!(
        made[0].id,
        format!("openstack://RegionOne/{}", text(&server["id"]))
    );
    assert_eq!(server["status"], "ACTIVE");
    assert_eq!(server["flavor"]["original_name"], "SCS-2V:4");
    assert_eq!(server["OS-EXT-AZ:availability_zone"], "az-b");
    assert_eq!(
        [&server["key_name"], &server["config_drive"]],
        ["ops", "True"]
    );
    assert!(items(&server["security_groups"]).all(|it| it["name"] == "workers"));
    assert_eq!(project.holdings().await, [1, 2, 1]);
    let member = project.member().await;
    let groups = member
        .get("compute /os-server-groups", "server_groups")
        .await;
    assert_eq!(groups[0]["members"], json!([server["id"]]));
    let volume = &member.get("volumev3 /volumes/detail", "volumes").await[0];
    assert_eq!(volume["size"], 30);
    assert_eq!(volume["volume_image_metadata"]["image_name"], "node-v2");

    autoscaler.delete("web", &made).await.unwrap();
    project.until_empty().await;
}

#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn a_name_that_means_nothing_or_two_things_launches_nothing() {
    let project = Project::new("names").await;
    for cidr in ["198.51.100.0/24", "203.0.113.0/24"] {
        project.add_network("twin", cidr).await;
    }
    let cloud = project.connect().await;
    for (key, value, problem) in [
        ("image", json!("none"), r#"can see no image "none""#),
        ("image", json!(""), "image"),
        ("networks", json!(["twin"]), "names more than one network"),
        ("serverGroup", json!("none"), "can see no server group"),
        ("securityGroups", json!(["none"]), "none"),
        ("keyName", json!("none"), "key_name"),
    ] {
        let mut parameters = with_volume();
        parameters[key] = value;
        let launch = Launch::new("never", "m1.small", "az-a", from_value(parameters).unwrap());
        let error = cloud.create(&launch).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
        assert_has(error.message(), problem);
    }
    assert_eq!(project.holdings().await, [0; 3]);
}
