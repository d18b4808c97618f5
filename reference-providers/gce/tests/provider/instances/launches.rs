//! What the `Machines` methods send, and what they refuse to.

use axum::http::StatusCode;
use gce_provider::{Instances, Parameters};
use scalewright::{CapacityType, ErrorKind, Launch, Machines, Marks, testing::Autoscaler};
use serde_json::{Value, json};

use super::single_instances;
use crate::FakeCloud;

fn launch() -> Launch<Parameters> {
    let parameters = json!({"template": "global/instanceTemplates/node"});
    let parameters = serde_json::from_value(parameters).unwrap();
    let mut launch = Launch::new("web-1", "e2-standard-2", "us-central1-a", parameters);
    launch.marks = Marks::of_cluster("demo");
    launch
}

fn joining(cloud: &FakeCloud) -> Value {
    let mut config = cloud.config(false);
    let token = cloud.folder.path().join("secret");
    config["join"] = json!({"method": "k3s", "server": "127.0.0.1:6443", "tokenFile": token});
    config
}

#[tokio::test(start_paused = true)]
async fn an_insert_keeps_the_templates_labels_and_metadata() {
    let cloud = FakeCloud::start().await;
    let config = joining(&cloud).to_string();
    let autoscaler = Autoscaler::<Instances>::machines(&config).await.unwrap();
    autoscaler.increase("web", 1).await.unwrap();
    let id = autoscaler.settle("web").await.unwrap().remove(0).id;

    let (_, sent) = cloud.project().instances.pop_first().unwrap();
    assert_eq!(sent["labels"]["team"], "shop");
    assert_eq!(sent["labels"]["scalewright-group"], "web");
    let items = &sent["metadata"]["items"];
    assert_eq!(items[0], cloud.project().template["metadata"]["items"][0]);
    assert_eq!(items[1]["key"], "user-data");
    assert!(items[1]["value"].as_str().unwrap().contains(&id));
    assert_eq!(sent.get("scheduling"), None);
}

#[tokio::test(start_paused = true)]
async fn a_template_that_does_not_suit_the_launch_buys_nothing() {
    for (field, value, fix) in [
        (
            "metadata",
            json!({"items": [{"key": "user-data"}]}),
            "userDataKey",
        ),
        ("disks", json!([{"boot": true}]), "autoDelete"),
        (
            "disks",
            json!([{"boot": true, "autoDelete": true}, {}]),
            "`disks[1]` would outlive",
        ),
        (
            "disks",
            json!([{"source": "data", "autoDelete": true}]),
            "would be deleted",
        ),
        ("scheduling", json!({"preemptible": true}), "capacityType"),
    ] {
        let cloud = FakeCloud::start().await;
        cloud.project().template[field] = value;
        let config = joining(&cloud).to_string();
        let autoscaler = Autoscaler::<Instances>::machines(&config).await.unwrap();
        autoscaler.increase("web", 1).await.unwrap();
        let failed = autoscaler.settle("web").await.unwrap().remove(0);
        assert!(failed.error_message.contains(fix), "{failed}");
        assert!(cloud.project().instances.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn shared_and_scratch_disks_are_no_leak() {
    let cloud = FakeCloud::start().await;
    cloud.project().template["disks"] = json!([
        {"boot": true, "autoDelete": true},
        {"type": "SCRATCH"},
        {"source": "models"},
        {"source": "maps", "mode": "READ_ONLY", "autoDelete": true},
    ]);
    let provider = single_instances(&cloud).await.cloud();
    provider.create(&launch()).await.unwrap();
    assert_eq!(cloud.project().instances.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn spot_and_gpu_machines_are_never_migrated() {
    let cloud = FakeCloud::start().await;
    let provider = single_instances(&cloud).await.cloud();
    let sent = || cloud.project().instances.pop_first().unwrap().1["scheduling"].take();

    let mut spot = launch();
    spot.capacity_type = CapacityType::Spot;
    provider.create(&spot).await.unwrap();
    let expected = json!({
        "provisioningModel": "SPOT",
        "instanceTerminationAction": "DELETE",
        "automaticRestart": false,
        "onHostMaintenance": "TERMINATE",
    });
    assert_eq!(sent(), expected);

    cloud.project().template["guestAccelerators"] = json!([{"acceleratorType": "nvidia-l4"}]);
    provider.create(&launch()).await.unwrap();
    assert_eq!(sent(), json!({"onHostMaintenance": "TERMINATE"}));
}

#[tokio::test(start_paused = true)]
async fn a_name_in_use_is_adopted_only_with_the_launchs_marks() {
    let cloud = FakeCloud::start().await;
    let provider = single_instances(&cloud).await.cloud();
    let first = provider.create(&launch()).await.unwrap();
    assert_eq!(provider.create(&launch()).await.unwrap().id, first.id);

    let mut stranger = launch();
    stranger.marks = Marks::of_cluster("other");
    let refusal = provider.create(&stranger).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Refused);
}

#[tokio::test(start_paused = true)]
async fn a_zone_that_is_never_listed_gets_no_machine() {
    let cloud = FakeCloud::start().await;
    let mut elsewhere = launch();
    elsewhere.zone = "us-east1-b".to_owned();
    let refusal = single_instances(&cloud)
        .await
        .cloud()
        .create(&elsewhere)
        .await;
    assert!(refusal.unwrap_err().message().contains("`zones`"));
}

#[tokio::test(start_paused = true)]
async fn only_the_clouds_own_404_means_gone() {
    let cloud = FakeCloud::start().await;
    let provider = single_instances(&cloud).await.cloud();
    let id = "gce://demo/us-central1-a/absent";
    assert_eq!(provider.get(id).await, Ok(None));
    cloud.project().refuse_with = Some(StatusCode::NOT_FOUND);
    assert!(provider.get(id).await.is_err());
}
