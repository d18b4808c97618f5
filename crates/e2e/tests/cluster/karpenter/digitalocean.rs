//! Classes, accounts and stock. The simulator's inventory is the judge.

use scalewright_e2e::assert_has;
use scalewright_sim::{Cloud, Machine, Setting, Simulator};
use serde_json::{Value, json};

use super::bridge::*;
use super::objects::*;
use crate::support::{programs, timeline_text};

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
    let (_provider, address) = programs::provider("digitalocean", config.path()).await;
    let karpenter = Karpenter::start(&address, &ubuntu()).await;
    tokio::join!(
        a_sold_out_pool_gives_way_to_the_next(&karpenter, &cloud),
        new_parameters_replace_the_machine(&karpenter, &cloud),
        a_class_outlasts_its_machine_and_no_finalizer_is_left(&karpenter, &cloud),
        each_class_uses_its_own_token(&karpenter, &cloud, &blue, &green),
        a_wrong_token_is_not_ready(&karpenter),
    );
    let (timeline, leftovers) = karpenter
        .finish(&[&blue, &green, WRONG_TOKEN, &cloud.token()])
        .await;
    assert_has(&timeline_text(&timeline), " drifted: ParametersChanged");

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

fn pod(scenario: &str) -> Value {
    deployment(scenario, scenario, json!({"cpu": "500m"}))
}

fn tenant(name: &str) -> Value {
    let mut class = class(name, ubuntu());
    class["spec"]["secretRef"] = json!({"namespace": "default", "name": format!("{name}-token")});
    class
}

async fn why_not_ready(karpenter: &Karpenter, class: &str) -> Value {
    let verdict = async || {
        let ready = condition(&karpenter.find(CLASSES, class).await?, "Ready").clone();
        (ready["status"] == "False").then_some(ready)
    };
    karpenter
        .until(&format!("{class} to be not ready"), verdict)
        .await
}

async fn a_sold_out_pool_gives_way_to_the_next(karpenter: &Karpenter, cloud: &Simulator) {
    // The cloud's catalog goes on offering it, so only a failed launch can tell.
    cloud.set(Setting::new("sold-out").value("c-2")).unwrap();
    let mut first = pool("stock", "lab", &[(INSTANCE_TYPE, "c-2")]);
    first["metadata"]["name"] = json!("first-choice");
    first["spec"]["weight"] = json!(50);
    karpenter
        .apply([first, pool("stock", "lab", &[(INSTANCE_TYPE, "c-4")])])
        .await;
    let ready =
        async || holds(&karpenter.find(POOLS, "first-choice").await?, "Ready").then_some(());
    karpenter.until("the first choice", ready).await;
    karpenter.apply([pod("stock")]).await;

    let claim = karpenter.claim_under("stock").await;
    karpenter.assert_node_matches(&claim).await;
    assert_eq!(droplet(cloud, &claim).unwrap().machine_type, "c-4");
    let timeline = timeline_text(&karpenter.lab.timeline());
    let refused = |line: &str| {
        line.contains("Create(first-choice-") && line.contains("-> InsufficientCapacity")
    };
    assert!(timeline.lines().any(refused), "{timeline}");
}

async fn new_parameters_replace_the_machine(karpenter: &Karpenter, cloud: &Simulator) {
    karpenter
        .apply([
            class("drift", ubuntu()),
            pool("drift", "drift", &[]),
            pod("drift"),
        ])
        .await;
    let old = karpenter.claim_under("drift").await;
    assert!(!holds(&old, "Drifted"), "{old:#}");

    karpenter
        .apply([class("drift", json!({"image": "debian-13-x64"}))])
        .await;
    karpenter.until_removed(&old).await;
    let new = karpenter.claim_under("drift").await;
    assert!(!holds(&new, "Drifted"), "{new:#}");
    assert!(droplet(cloud, &old).is_none() && droplet(cloud, &new).is_some());
}

async fn a_class_outlasts_its_machine_and_no_finalizer_is_left(
    karpenter: &Karpenter,
    cloud: &Simulator,
) {
    karpenter
        .apply([
            class("brief", ubuntu()),
            pool("brief", "brief", &[]),
            pod("brief"),
        ])
        .await;
    let claim = karpenter.claim_under("brief").await;

    karpenter.delete(CLASSES, "brief").await;
    let noticed = async || (!holds(&karpenter.find(POOLS, "brief").await?, "Ready")).then_some(());
    karpenter.until("the pool to lose its class", noticed).await;
    let held = karpenter.find(CLASSES, "brief").await.unwrap();
    assert_eq!(
        held["metadata"]["finalizers"],
        json!(["scalewright.dev/machines"])
    );
    assert!(droplet(cloud, &claim).is_some());

    // With the pod still on it, so that Karpenter must drain it.
    karpenter.remove_claim(&claim).await;
    assert!(droplet(cloud, &claim).is_none());
    karpenter.delete(DEPLOYMENTS, "brief").await;
    karpenter.until_gone(CLASSES, "brief").await;
}

async fn each_class_uses_its_own_token(
    karpenter: &Karpenter,
    cloud: &Simulator,
    blue: &str,
    green: &str,
) {
    karpenter.apply([secret("blue-token", blue)]).await;
    for name in ["blue", "green"] {
        karpenter
            .apply([tenant(name), pool(name, name, &[]), pod(name)])
            .await;
    }
    let ready = why_not_ready(karpenter, "green").await;
    assert_eq!(ready["reason"], "SecretNotFound");
    assert_has(ready["message"].as_str().unwrap(), "green-token");
    assert_has(
        &karpenter.lab.explain().await.join("\n"),
        "NodeClass green is not Ready: SecretNotFound",
    );
    karpenter.apply([secret("green-token", green)]).await;

    let (blue, green) = (
        karpenter.claim_under("blue").await,
        karpenter.claim_under("green").await,
    );
    assert_eq!(droplet(cloud, &blue).unwrap().account, "blue");
    assert_eq!(droplet(cloud, &green).unwrap().account, "green");

    // Karpenter would replace a claim that still had a pod.
    karpenter.delete(DEPLOYMENTS, "blue").await;
    let pods = "/api/v1/pods?labelSelector=app%3Dblue";
    let is_idle = async || karpenter.list(pods).await.is_empty().then_some(());
    karpenter.until("the blue pod to go", is_idle).await;
    karpenter.remove_claim(&blue).await;
    assert!(droplet(cloud, &blue).is_none());
    assert_eq!(droplet(cloud, &green).unwrap().writes, 0);
}

async fn a_wrong_token_is_not_ready(karpenter: &Karpenter) {
    karpenter
        .apply([secret("wrong-token", WRONG_TOKEN), tenant("wrong")])
        .await;
    let ready = why_not_ready(karpenter, "wrong").await;
    assert_ne!(ready["reason"], "SecretNotFound");
}
