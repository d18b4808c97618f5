//! A guest boots with the user data that Nova stored, since Nova's fake hypervisor boots nothing.

use std::fs;
use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use scalewright_e2e::{Caller, eventually, workspace};
use scalewright_lab::{Guests, Provider};
use scalewright_sim::{Cloud, Inventory, Plant, Simulator};
use serde_json::{Value, json};

use super::cloud::User;
use super::project::Project;
use crate::support::api::{KubeApi, NODES};
use crate::support::control_plane;
use crate::support::objects::{holds, text};

/// Longer than the lab gives a guest, so that a failure comes with the boot log.
const LIMIT: Duration = Duration::from_secs(20 * 60);

#[tokio::test]
#[ignore = "boots a guest: needs SCALEWRIGHT_OPENSTACK_GUEST=1"]
async fn a_servers_user_data_joins_it_under_its_provider_id() {
    let image = workspace::installer().guest_image().await.unwrap();
    let mut project = Project::new("guest").await;
    let cluster = control_plane::start().await;
    cluster.accept_joins().await.unwrap();
    fs::copy(cluster.kubeconfig(), project.path("kubeconfig")).unwrap();
    project.config["join"] = json!({"method": "kubeadm"});
    let flags = "--insecure --kubeconfig kubeconfig";
    let (_provider, address) = project.serve_with(flags).await;
    let lab = control_plane::lab_in(cluster, Provider::new(&address, None).unwrap()).await;
    let (sender, inventory) = tokio::sync::watch::channel(inventory_of(None).await);
    lab.boot_guests(Guests::of_inventory(image, move || {
        inventory.borrow().clone()
    }));

    let caller = Caller::to(lab.provider_address());
    eventually("the increase", async || {
        caller.increase("web", 1).await.ok()
    })
    .await;
    let [id] = caller.until_running("web", 1).await.try_into().unwrap();
    let place = format!("compute /servers/{}", id.rsplit('/').next().unwrap());
    // Only an administrator may read user data back.
    let server = User::admin().await.get(&place, "server").await;
    sender.send_replace(inventory_of(Some((&server, &id))).await);

    let api = KubeApi(lab.cluster().client());
    let is_ready = || async {
        // The guest needs the cores more.
        tokio::time::sleep(Duration::from_secs(2)).await;
        api.list(NODES)
            .await
            .iter()
            .any(|node| holds(node, "Ready"))
    };
    tokio::select! {
        waited = lab.wait_until("a Ready Node", LIMIT, is_ready) => waited.unwrap(),
        failure = lab.failed_join() => panic!("{failure:#}"),
    }
    let [node] = api.list(NODES).await.try_into().unwrap();
    assert_eq!(node["spec"]["providerID"], id);
    assert_eq!(node["metadata"]["name"], server["name"]);
    assert_eq!(
        node["metadata"]["labels"]["topology.cinder.csi.openstack.org/zone"],
        "az-a"
    );

    caller.delete_all("web").await;
    project.until_empty().await;
}

/// The lab reads a simulator's records, so one of those is overwritten with Nova's.
async fn inventory_of(server: Option<(&Value, &str)>) -> Inventory {
    let simulator = Simulator::start(Cloud::DigitalOcean).await.unwrap();
    let Some((server, provider_id)) = server else {
        return simulator.inventory();
    };
    simulator.plant(Plant::new(1)).unwrap();
    let mut inventory = simulator.inventory();
    let user_data = BASE64_STANDARD.decode(text(&server["OS-EXT-SRV-ATTR:user_data"]));
    let machine = &mut inventory.machines[0];
    machine.id = text(&server["id"]).into();
    machine.name = text(&server["name"]).into();
    machine.provider_id = provider_id.into();
    machine.metadata = [(
        "user-data".into(),
        String::from_utf8(user_data.unwrap()).unwrap(),
    )]
    .into();
    inventory
}
