//! The `digitalocean` provider: what its tests share, and the things that it does on a good day.

mod claims;
mod faults;
mod large;
mod leftovers;
mod switches;

use std::time::Duration;

use digitalocean_provider::DigitalOcean;
use scalewright::{
    Machines, Quantity,
    testing::{Autoscaler, Instance, InstanceState},
};
use scalewright_e2e::{Sandbox, sandbox::members};
use scalewright_sim::{Cloud, Plant, Setting};
use serde_json::{Value, json};
use tokio::time::Instant;

const LIST_LAG: Duration = Duration::from_secs(4);
const GPU_SIZE: &str = "gpu-h100x1-80gb";

async fn sandbox() -> Sandbox {
    let mut sandbox = sandbox_with_default_pacing().await;
    sandbox.config["listInterval"] = json!("6s");
    sandbox.config["listLag"] = json!(format!("{}s", LIST_LAG.as_secs()));
    sandbox.config["maxStaleness"] = json!("20s");
    sandbox
}

async fn sandbox_with_default_pacing() -> Sandbox {
    let groups = [
        group("web", "s-2vcpu-4gb", "nyc3"),
        group("train", GPU_SIZE, "tor1"),
    ];
    Sandbox::new(Cloud::DigitalOcean, json!({"nodeGroups": groups})).await
}

async fn start(sandbox: &Sandbox) -> Autoscaler<DigitalOcean> {
    let config = sandbox.config.to_string();
    Autoscaler::machines(&config).await.unwrap()
}

fn requests(sandbox: &Sandbox, route: &str) -> u64 {
    sandbox.sim.counters().by_route[route]
}

fn group(id: &str, size: &str, region: &str) -> Value {
    json!({
        "id": id, "instanceType": size, "zone": region, "maxSize": 300,
        "provider": {"image": "ubuntu-24-04-x64"},
    })
}

async fn grow(autoscaler: &Autoscaler<DigitalOcean>, group: &str, count: i32) -> Vec<Instance> {
    autoscaler.increase(group, count).await.unwrap();
    let instances = autoscaler.settle(group).await.unwrap();
    let running = |instance: &Instance| instance.state == InstanceState::Running;
    assert!(instances.iter().all(running), "{instances:?}");
    instances
}

#[tokio::test(start_paused = true)]
async fn an_increase_of_25_returns_before_any_slow_create_does() {
    let sandbox = sandbox_with_default_pacing().await;
    sandbox.set(Setting::new("slow").value(30).route("create"));
    let autoscaler = start(&sandbox).await;

    // The clock is paused, so this measures waiting and not the machine's load.
    let began = Instant::now();
    autoscaler.increase("web", 25).await.unwrap();
    assert!(began.elapsed() < Duration::from_millis(100));
    assert_eq!(autoscaler.target("web").await.unwrap(), 25);

    let instances = autoscaler.settle("web").await.unwrap();
    let inventory = sandbox.sim.inventory();
    let mut shown: Vec<_> = instances.iter().map(|instance| &instance.id).collect();
    shown.sort();
    let real: Vec<_> = inventory.launched().map(|it| &it.provider_id).collect();
    assert_eq!((inventory.created, shown), (25, real));
    assert_eq!(requests(&sandbox, "droplets.actions"), 0);
}

#[tokio::test(start_paused = true)]
async fn an_increase_past_the_minute_limit_and_across_pages_is_never_throttled() {
    let sandbox = sandbox_with_default_pacing().await;
    let autoscaler = start(&sandbox).await;
    assert_eq!(grow(&autoscaler, "web", 300).await.len(), 300);
    assert_eq!(sandbox.sim.inventory().created, 300);
    assert_eq!(sandbox.sim.counters().by_status.get(&429), None);
}

#[tokio::test(start_paused = true)]
async fn sizes_become_types_with_gpus_prices_and_less_than_nominal_memory() {
    let sandbox = sandbox().await;
    let catalog = start(&sandbox).await.cloud().catalog().await.unwrap();
    let find = |name| catalog.iter().find(|sold| sold.name == name).unwrap();

    let small = find("s-2vcpu-4gb");
    assert_eq!(small.resources.get("cpu"), Some(Quantity::whole(2)));
    assert_eq!(
        small.resources.get("memory"),
        Some(Quantity::bytes(4_107_096_032))
    );
    assert_eq!(small.overhead.get("memory"), Some(Quantity::mebibytes(434)));
    assert!(
        small
            .offerings
            .iter()
            .any(|offering| offering.zone == "ams2" && !offering.available)
    );

    let eight = find("gpu-h100x8-640gb");
    assert_eq!(
        eight.resources.get("nvidia.com/gpu"),
        Some(Quantity::whole(8))
    );
    assert_eq!(eight.gpu_model.as_deref(), Some("nvidia_h100"));
    let amd = &find("gpu-mi350x1-288gb").resources;
    assert_eq!(amd.get("amd.com/gpu"), Some(Quantity::whole(1)));

    let offerings = find(GPU_SIZE).offerings.iter().filter(|it| it.available);
    let offerings: Vec<_> = offerings.map(|it| (&*it.zone, it.price_per_hour)).collect();
    assert_eq!(offerings, [("tor1", Some(6.74))]);
}

#[tokio::test(start_paused = true)]
async fn a_template_has_the_storage_drivers_region_label() {
    let sandbox = sandbox().await;
    let autoscaler = start(&sandbox).await;
    for (group, region) in [("web", "nyc3"), ("train", "tor1")] {
        let template = autoscaler.template(group).await.unwrap();
        assert_eq!(template.metadata.unwrap().labels["region"], region);
    }
}

#[tokio::test(start_paused = true)]
async fn user_data_carries_the_labels_and_taints_of_the_template() {
    let mut sandbox = sandbox().await;
    let token_file = sandbox.path("join-token");
    std::fs::write(&token_file, "abcdef.0123456789abcdef").unwrap();
    sandbox.config["join"] = json!({
        "method": "kubeadm", "server": "127.0.0.1:6443", "tokenFile": token_file,
        "caCertHash": format!("sha256:{}", "0".repeat(64)),
    });
    let train = &mut sandbox.config["nodeGroups"][1];
    train["labels"] = json!({"example.com/tier": "batch"});
    train["taints"] = json!([{"key": "gpu", "value": "only", "effect": "NoSchedule"}]);
    let autoscaler = start(&sandbox).await;
    grow(&autoscaler, "train", 1).await;

    let inventory = sandbox.sim.inventory();
    let script = &inventory.launched().next().unwrap().metadata["user-data"];
    for expected in [
        "example.com/tier=batch",
        "scalewright.dev/gpu=nvidia_h100",
        "topology.kubernetes.io/region=tor1",
        ",region=tor1",
        r#"{"key": "gpu", "value": "only", "effect": "NoSchedule"}"#,
        "/metadata/v1/interfaces/private/0/ipv4/address",
        "digitalocean://",
        "/metadata/v1/id",
        "abcdef.0123456789abcdef",
    ] {
        assert!(script.contains(expected), "{expected} is not in {script}");
    }
    assert!(!script.contains(&sandbox.sim.token()));
}

#[tokio::test(start_paused = true)]
async fn foreign_machines_are_never_counted_or_touched() {
    let sandbox = sandbox().await;
    for foreign in [
        members(1, "other", "web").name("demo-web-lookalike"),
        members(1, "other", "train").machine_type(GPU_SIZE),
        Plant::new(1).machine_type(GPU_SIZE),
        // Such as the control plane.
        Plant::new(1).tag("scalewright-cluster:demo"),
    ] {
        sandbox.sim.plant(foreign).unwrap();
    }
    let autoscaler = start(&sandbox).await;
    let foreign = sandbox.sim.inventory().machines;

    let ours = grow(&autoscaler, "web", 2).await;
    assert_eq!(ours.len(), 2);
    assert_eq!(autoscaler.target("train").await.unwrap(), 0);
    for machine in &foreign {
        let mut instance = ours[0].clone();
        instance.id.clone_from(&machine.provider_id);
        assert_eq!(autoscaler.group_of(&instance.id).await.unwrap(), None);
        assert!(autoscaler.delete("web", &[instance]).await.is_err());
    }

    // One of ours becomes foreign just before its delete.
    sandbox.sim.untag(&ours[0].id, None).unwrap();
    autoscaler.delete("web", &ours).await.unwrap();
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);
    let inventory = sandbox.sim.inventory();
    let deleted: Vec<_> = inventory.deleted.iter().map(|it| &it.provider_id).collect();
    assert_eq!(deleted, [&ours[1].id]);
    assert!(inventory.machines.iter().all(|machine| machine.writes == 0));
}
