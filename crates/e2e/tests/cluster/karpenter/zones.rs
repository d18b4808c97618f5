//! Volumes that name a zone in their driver's words, and a zone that goes down.

use std::fs;

use scalewright_sim::{Cloud, Setting, Simulator};
use serde_json::{Value, json};

use super::bridge::*;
use super::objects::*;
use crate::support::{api::read_json, programs, timeline_text};

const ZONE: &str = "topology.kubernetes.io/zone";
const DRIVERS_ZONE: &str = "topology.gke.io/zone";
/// All else being equal, the provider takes the first.
const ZONES: [&str; 2] = ["us-central1-a", "us-central1-b"];

#[tokio::test]
async fn zonal_volumes_and_an_outage_of_one_zone() {
    let cloud = Simulator::start(Cloud::Gce).await.unwrap();
    let file = config("gce", "config.instances.yaml", Some(&cloud));
    let mut settings = read_json(file.path());
    settings["provider"]["zones"] = json!(ZONES);
    fs::write(&file, settings.to_string()).unwrap();
    let (_provider, address) = programs::provider("gce", file.path()).await;
    let parameters = json!({"template": "global/instanceTemplates/demo-node"});
    let karpenter = Karpenter::start(&address, &parameters).await;

    let (in_first_zone, (), ()) = tokio::join!(
        launch_in(&karpenter, &cloud, "first", ZONES[0]),
        a_volume_chooses_the_zone(&karpenter, &cloud),
        a_pools_label_chooses_the_zone(&karpenter, &cloud),
    );

    cloud
        .set(Setting::new("zone-down").value(ZONES[0]))
        .unwrap();
    let has_gap = async || {
        let timeline = timeline_text(&karpenter.lab.timeline());
        timeline.contains("and a gap").then_some(())
    };
    karpenter.until("a list with a gap", has_gap).await;
    launch_in(&karpenter, &cloud, "second", ZONES[1]).await;
    let kept = karpenter.claim_under("first").await;
    assert_eq!(name(&kept), name(&in_first_zone));
    assert!(kept["metadata"]["deletionTimestamp"].is_null(), "{kept:#}");
    assert!(!holds(&kept, "Drifted"), "{kept:#}");

    cloud.clear("zone-down").unwrap();
    let inventory = cloud.inventory();
    assert_eq!((inventory.created, inventory.deleted.len()), (4, 0));
    karpenter.finish(&[&cloud.token()]).await;
}

fn pod(scenario: &str) -> Value {
    deployment(scenario, scenario, json!({"cpu": "500m"}))
}

async fn launch_in(karpenter: &Karpenter, cloud: &Simulator, scenario: &str, zone: &str) -> Value {
    let pool = pool(scenario, "lab", &[(ZONE, zone)]);
    karpenter.apply([pool, pod(scenario)]).await;
    assert_runs_in(karpenter, cloud, scenario, zone).await
}

/// The machine, its claim and its Node all agree on the zone. Gives the claim.
async fn assert_runs_in(karpenter: &Karpenter, cloud: &Simulator, app: &str, zone: &str) -> Value {
    let claim = karpenter.claim_under(app).await;
    let node = karpenter.assert_node_matches(&claim).await;
    for object in [&claim, &node] {
        let zones = [ZONE, DRIVERS_ZONE].map(|key| label(object, key));
        assert_eq!(zones, [zone; 2], "{object:#}");
    }
    let mut machines = cloud.inventory().machines.into_iter();
    let machine = machines.find(|machine| machine.provider_id == provider_id(&claim));
    assert_eq!(machine.unwrap().zone, zone);
    claim
}

async fn a_volume_chooses_the_zone(karpenter: &Karpenter, cloud: &Simulator) {
    let place = json!({"key": DRIVERS_ZONE, "operator": "In", "values": [ZONES[1]]});
    let volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": "ledger"},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "10Gi"},
            "csi": {"driver": "disks.example.com", "volumeHandle": "disk-1"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [place]}]}},
        },
    });
    let request = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "ledger"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}},
    });
    karpenter.apply([volume, request]).await;
    let is_bound = async || {
        let request = karpenter.find("/api/v1/persistentvolumeclaims", "ledger");
        (request.await?["status"]["phase"] == "Bound").then_some(())
    };
    karpenter.until("the volume to be bound", is_bound).await;

    let mut user = pod("volume");
    user["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "ledger", "persistentVolumeClaim": {"claimName": "ledger"}}]);
    karpenter.apply([pool("volume", "lab", &[]), user]).await;
    assert_runs_in(karpenter, cloud, "volume", ZONES[1]).await;
}

async fn a_pools_label_chooses_the_zone(karpenter: &Karpenter, cloud: &Simulator) {
    let mut labelled = pool("labelled", "lab", &[]);
    labelled["spec"]["template"]["metadata"]["labels"][DRIVERS_ZONE] = json!(ZONES[1]);
    karpenter.apply([labelled, pod("labelled")]).await;
    assert_runs_in(karpenter, cloud, "labelled", ZONES[1]).await;
}
