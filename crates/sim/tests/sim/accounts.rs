//! Several DigitalOcean accounts at once.

use scalewright_sim::{Cloud, Plant, Setting};
use serde_json::json;

use crate::client::{Client, Reply, droplet};

const DROPLETS: &str = "/v2/droplets";

async fn send(sim: &Client, token: &str, method: &str, path: &str) -> Reply {
    let body = match method {
        "POST" => droplet(json!({ "name": "new" })).to_string(),
        _ => String::new(),
    };
    let length = body.len();
    let headers = format!("Authorization: Bearer {token}\r\nContent-Length: {length}\r\n");
    sim.raw(method, path, &headers, &body).await
}

#[tokio::test(start_paused = true)]
async fn an_account_neither_sees_nor_deletes_what_is_anothers() {
    let sim = Client::start(Cloud::DigitalOcean).await;
    let blue = sim.add_account("blue").unwrap();
    sim.create("first").await;
    assert_eq!(send(&sim, &blue, "GET", "/v2/tags/mine").await.status, 404);
    assert_eq!(send(&sim, &blue, "POST", DROPLETS).await.status, 202);
    sim.plant(Plant::new(1).name("planted").account("blue"))
        .unwrap();
    let listed = send(&sim, &blue, "GET", DROPLETS).await;
    assert_eq!(listed.names(), ["new", "planted"]);

    let theirs = sim.path_of("new");
    assert_eq!(sim.get(&theirs).await.status, 404);
    assert_eq!(sim.delete(&theirs).await.status, 404);
    sim.delete("/v2/droplets?tag_name=mine").await;
    sim.destroy("planted").unwrap();

    let inventory = sim.inventory();
    let owners = |machines: &[scalewright_sim::Machine]| -> Vec<_> {
        let owner = |it: &scalewright_sim::Machine| format!("{} {} {}", it.id, it.name, it.account);
        machines.iter().map(owner).collect()
    };
    assert_eq!(owners(&inventory.machines[3..]), ["500000005 new blue"]);
    assert_eq!(
        owners(&inventory.deleted),
        ["500000004 first demo", "500000006 planted blue"]
    );
}

#[tokio::test(start_paused = true)]
async fn limits_are_counted_apart_and_a_switch_can_be_confined() {
    let sim = Client::start(Cloud::DigitalOcean).await;
    let blue = sim.add_account("blue").unwrap();
    sim.on("quota", 3);
    assert_eq!(sim.create("a").await.status, 422);
    assert_eq!(send(&sim, &blue, "POST", DROPLETS).await.status, 202);

    sim.set(Setting::new("quota").value(1).account("blue"))
        .unwrap();
    assert_eq!(sim.create("a").await.status, 202);
    assert_eq!(send(&sim, &blue, "POST", DROPLETS).await.status, 422);

    sim.set(Setting::new("revoked-token").account("blue").times(1))
        .unwrap();
    assert_eq!(sim.list().await.status, 200);
    assert_eq!(send(&sim, &blue, "GET", DROPLETS).await.status, 401);

    sim.on("minute-limit", 3);
    let second = sim.add_token("demo").unwrap();
    assert_eq!(sim.list().await.status, 429);
    assert_eq!(send(&sim, &second, "GET", DROPLETS).await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn the_team_outlasts_a_token_and_differs_between_accounts() {
    let sim = Client::start(Cloud::DigitalOcean).await;
    let add = async |action: &str| {
        let path = format!("/_sim/actions/{action}");
        let reply = sim.post(&path, json!({ "account": "blue" })).await;
        reply.body["token"].as_str().unwrap().to_owned()
    };
    let team = async |token: &str| {
        let reply = send(&sim, token, "GET", "/v2/account").await;
        let uuid = reply.body["account"]["team"]["uuid"].as_str();
        uuid.map(str::to_owned).ok_or(reply.status)
    };
    let (old, new) = (add("add-account").await, add("add-token").await);
    let blue = team(&old).await.unwrap();
    assert_ne!(team(&sim.token()).await.unwrap(), blue);

    sim.revoke_token(&old).unwrap();
    sim.rotate_token().unwrap();
    assert_eq!(team(&old).await, Err(401));
    assert_eq!(team(&new).await, Ok(blue));
}

#[tokio::test(start_paused = true)]
async fn a_mistake_about_accounts_is_named() {
    let sim = Client::start(Cloud::DigitalOcean).await;
    let gce = Client::start(Cloud::Gce).await;
    for (outcome, problem) in [
        (sim.add_account("demo").map(drop), "`demo` already"),
        (sim.add_token("red").map(drop), "no account `red`"),
        (sim.set(Setting::new("slow").account("red")), "no account"),
        (sim.revoke_token("guess"), "unknown"),
        (gce.add_account("red").map(drop), "one project"),
        (
            gce.plant(Plant::new(1).account("red")).map(drop),
            "one project",
        ),
    ] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
