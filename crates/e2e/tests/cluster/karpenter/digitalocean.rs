//! Classes, accounts and stock. The simulator's inventory is the judge.

use scalewright_sim::{Cloud, Machine, Setting, Simulator};
use serde_json::{Value, json};

use super::objects::*;
use super::world::*;
use crate::support::*;

const WRONG_TOKEN: &str = "dop_v1_never_issued";

pub fn ubuntu() -> Value {
    json!({"image": "ubuntu-24-04-x64"})
}

/// The claim's droplet, if it exists.
pub fn droplet(cloud: &Simulator, claim: &Value) -> Option<Machine> {
    let mut machines = cloud.inventory().machines.into_iter();
    machines.find(|machine| machine.provider_id == provider_id(claim))
}

#[tokio::test]
async fn karp_node_1_and_2_stock_drift_deletion_and_tenants() {
    let cloud = Simulator::start(Cloud::DigitalOcean).await.unwrap();
    let [blue, green] = ["blue", "green"].map(|name| cloud.add_account(name).unwrap());
    let config = config("digitalocean", "config.yaml", Some(&cloud));
    let (_provider, address) = Running::provider("digitalocean", config.path()).await;
    let world = World::start(&address, &ubuntu()).await;
    tokio::join!(
        a_sold_out_pool_gives_way_to_the_next(&world, &cloud),
        new_parameters_replace_the_machine(&world, &cloud),
        a_class_outlasts_its_machine_and_no_finalizer_is_left(&world, &cloud),
        each_class_uses_its_own_token(&world, &cloud, &blue, &green),
        a_wrong_token_is_not_ready(&world),
    );
    let (timeline, leftovers) = world
        .finish(&[&blue, &green, WRONG_TOKEN, &cloud.token()])
        .await;
    assert_has(&story_of(&timeline), " drifted: ParametersChanged");

    // Six claims were launched. Drift, deletion and the blue tenant each gave one up.
    let inventory = cloud.inventory();
    assert_eq!(
        (inventory.created, inventory.deleted.len()),
        (6, 3),
        "{inventory:#?}"
    );
    assert_eq!(leftovers.len(), 3, "{leftovers:?}");
    for machine in inventory.launched() {
        assert_has(&leftovers.join("\n"), &machine.provider_id);
    }
}

fn pod(story: &str) -> Value {
    deployment(story, story, json!({"cpu": "500m"}))
}

fn tenant(name: &str) -> Value {
    let mut class = class(name, ubuntu());
    class["spec"]["secretRef"] = json!({"namespace": "default", "name": format!("{name}-token")});
    class
}

async fn why_not_ready(world: &World, class: &str) -> Value {
    let verdict = async || {
        let ready = condition(&world.get(CLASSES, class).await?, "Ready").clone();
        (ready["status"] == "False").then_some(ready)
    };
    world
        .until(&format!("{class} to be not ready"), verdict)
        .await
}

async fn a_sold_out_pool_gives_way_to_the_next(world: &World, cloud: &Simulator) {
    // The cloud's catalogue goes on offering it, so only a failed launch can tell.
    cloud.set(Setting::new("sold-out").value("c-2")).unwrap();
    let mut first = pool("stock", "lab", &[(INSTANCE_TYPE, "c-2")]);
    first["metadata"]["name"] = json!("first-choice");
    first["spec"]["weight"] = json!(50);
    world
        .apply([first, pool("stock", "lab", &[(INSTANCE_TYPE, "c-4")])])
        .await;
    let ready = async || holds(&world.get(POOLS, "first-choice").await?, "Ready").then_some(());
    world.until("the first choice", ready).await;
    world.apply([pod("stock")]).await;

    let claim = world.claim_under("stock").await;
    world.assert_node_matches(&claim).await;
    assert_eq!(droplet(cloud, &claim).unwrap().machine_type, "c-4");
    let story = story_of(&world.lab.timeline());
    let refused = |line: &str| {
        line.contains("Create(first-choice-") && line.contains("-> InsufficientCapacity")
    };
    assert!(story.lines().any(refused), "{story}");
}

async fn new_parameters_replace_the_machine(world: &World, cloud: &Simulator) {
    world
        .apply([
            class("drift", ubuntu()),
            pool("drift", "drift", &[]),
            pod("drift"),
        ])
        .await;
    let old = world.claim_under("drift").await;
    assert!(!holds(&old, "Drifted"), "{old:#}");

    world
        .apply([class("drift", json!({"image": "debian-13-x64"}))])
        .await;
    world.until_removed(&old).await;
    let new = world.claim_under("drift").await;
    assert!(!holds(&new, "Drifted"), "{new:#}");
    assert!(droplet(cloud, &old).is_none() && droplet(cloud, &new).is_some());
}

async fn a_class_outlasts_its_machine_and_no_finalizer_is_left(world: &World, cloud: &Simulator) {
    world
        .apply([
            class("brief", ubuntu()),
            pool("brief", "brief", &[]),
            pod("brief"),
        ])
        .await;
    let claim = world.claim_under("brief").await;

    world.delete(CLASSES, "brief").await;
    let noticed = async || (!holds(&world.get(POOLS, "brief").await?, "Ready")).then_some(());
    world.until("the pool to lose its class", noticed).await;
    let held = world.get(CLASSES, "brief").await.unwrap();
    assert_eq!(
        held["metadata"]["finalizers"],
        json!(["scalewright.dev/machines"])
    );
    assert!(droplet(cloud, &claim).is_some());

    // With the pod still on it, so that Karpenter must drain it.
    world.remove_claim(&claim).await;
    assert!(droplet(cloud, &claim).is_none());
    world.delete(DEPLOYMENTS, "brief").await;
    world.until_gone(CLASSES, "brief").await;
}

async fn each_class_uses_its_own_token(world: &World, cloud: &Simulator, blue: &str, green: &str) {
    world.apply([secret("blue-token", blue)]).await;
    for name in ["blue", "green"] {
        world
            .apply([tenant(name), pool(name, name, &[]), pod(name)])
            .await;
    }
    let ready = why_not_ready(world, "green").await;
    assert_eq!(ready["reason"], "SecretNotFound");
    assert_has(ready["message"].as_str().unwrap(), "green-token");
    assert_has(
        &world.lab.explain().await.join("\n"),
        "NodeClass green is not Ready: SecretNotFound",
    );
    world.apply([secret("green-token", green)]).await;

    let (blue, green) = (
        world.claim_under("blue").await,
        world.claim_under("green").await,
    );
    assert_eq!(droplet(cloud, &blue).unwrap().account, "blue");
    assert_eq!(droplet(cloud, &green).unwrap().account, "green");

    // Karpenter would replace a claim that still had a pod.
    world.delete(DEPLOYMENTS, "blue").await;
    let pods = "/api/v1/pods?labelSelector=app%3Dblue";
    let is_idle = async || world.list(pods).await.is_empty().then_some(());
    world.until("the blue pod to go", is_idle).await;
    world.remove_claim(&blue).await;
    assert!(droplet(cloud, &blue).is_none());
    assert_eq!(droplet(cloud, &green).unwrap().writes, 0);
}

async fn a_wrong_token_is_not_ready(world: &World) {
    world
        .apply([secret("wrong-token", WRONG_TOKEN), tenant("wrong")])
        .await;
    let ready = why_not_ready(world, "wrong").await;
    assert_ne!(ready["reason"], "SecretNotFound");
}
