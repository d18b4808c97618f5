//! What DigitalOcean does.

use scalewright_sim::{Cloud, Plant};
use serde_json::{Value, json};

use crate::client::{Client, droplet};

const DROPLETS: &str = "/v2/droplets";

async fn start() -> Client {
    Client::start(Cloud::DigitalOcean).await
}

#[tokio::test(start_paused = true)]
async fn checks_the_token_its_scopes_and_the_request() {
    let sim = start().await;
    assert_eq!(sim.raw("GET", DROPLETS, "", "").await.status, 401);
    for (switched, status) in [(false, 422), (true, 400)] {
        sim.on("invalid-as-400", switched);
        for fields in [
            json!({ "name": "under_score" }),
            json!({ "name": "a", "tags": ["k8s.io/role"] }),
            json!({ "name": "a", "user_data": "x".repeat(65_537) }),
            json!({ "names": vec!["a"; 11] }),
        ] {
            assert_eq!(sim.post(DROPLETS, droplet(fields)).await.status, status);
        }
    }
    sim.on("missing-scope", "droplet:create");
    assert_eq!(
        [sim.create("a").await.status, sim.list().await.status],
        [403, 200]
    );
    sim.on("missing-scope", "tag:read");
    assert_eq!(sim.list().await.body["droplets"][1]["tags"], json!([]));
    assert_eq!(sim.inventory().created, 0);
}

#[tokio::test(start_paused = true)]
async fn droplets_are_new_until_the_clock_advances() {
    let sim = start().await;
    sim.on("boot-time", 100);
    let reply = sim
        .post(DROPLETS, droplet(json!({ "names": ["a", "b"] })))
        .await;
    assert_eq!(reply.status, 202);
    assert_eq!(reply.body["droplets"][1]["networks"]["v4"], json!([]));
    let action = format!("/v2/actions/{}", reply.body["links"]["actions"][1]["id"]);
    for (status, progress, addresses) in [("new", "in-progress", 0), ("active", "completed", 2)] {
        let droplet = &sim.get(&sim.path_of("b")).await.body["droplet"];
        assert_eq!(droplet["status"], status);
        assert_eq!(
            droplet["networks"]["v4"].as_array().unwrap().len(),
            addresses
        );
        assert_eq!(sim.get(&action).await.body["action"]["status"], progress);
        sim.pass(100);
    }
}

#[tokio::test(start_paused = true)]
async fn resending_after_a_lost_reply_makes_a_duplicate() {
    let sim = start().await;
    sim.on("lost-reply", true);
    assert_eq!(
        [sim.create("a").await.status, sim.create("a").await.status],
        [0, 0]
    );
    assert_eq!(sim.get("/v2/droplets?name=A").await.names(), ["a", "a"]);
}

#[tokio::test(start_paused = true)]
async fn the_tag_filter_lags_by_itself() {
    let sim = start().await;
    sim.on("stale-tags", 100);
    sim.create("a").await;
    assert!(sim.list().await.names().contains(&"a"));
    assert!(
        sim.get("/v2/droplets?tag_name=mine")
            .await
            .names()
            .is_empty()
    );
    sim.pass(100);
    assert_eq!(sim.get("/v2/droplets?tag_name=mine").await.names(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_create_can_fail_after_its_202() {
    for (switch, status) in [
        ("create-errors", json!("new")),
        ("create-vanishes", json!(null)),
    ] {
        let sim = start().await;
        sim.on(switch, true);
        let action = format!(
            "/v2/actions/{}",
            sim.create("a").await.body["links"]["actions"][0]["id"]
        );
        sim.pass(100);
        assert_eq!(sim.get(&action).await.body["action"]["status"], "errored");
        assert_eq!(
            sim.get(&sim.path_of("a")).await.body["droplet"]["status"],
            status
        );
    }
}

#[tokio::test(start_paused = true)]
async fn quota_and_stock_differ_only_in_their_text() {
    let sim = start().await;
    for (switch, value, text) in [
        ("quota", json!(3), "will exceed your droplet limit"),
        ("sold-out", json!("nyc3"), "Region is not available"),
        (
            "sold-out",
            json!("c-2, s-2vcpu-4gb@nyc3"),
            "Size is not available in this region.",
        ),
    ] {
        sim.clear_all();
        sim.on(switch, value);
        let reply = sim.create("a").await;
        assert_eq!(
            (reply.status, &reply.body["id"]),
            (422, &json!("unprocessable_entity"))
        );
        assert!(reply.body["message"].as_str().unwrap().contains(text));
    }
    assert_eq!(
        sim.post(DROPLETS, droplet(json!({ "name": "a", "region": "fra1" })))
            .await
            .status,
        202
    );
    for (shown, first_region) in [(false, "nyc3"), (true, "nyc1")] {
        sim.on("catalog-shows-stock", shown);
        assert_eq!(
            sim.get("/v2/sizes").await.body["sizes"][3]["regions"][0],
            first_region
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_gpu_limit_an_image_and_a_network_each_refuse_only_some_creates() {
    let sim = start().await;
    sim.on("gpu-quota", 1);
    let gpu = "gpu-4000adax1-20gb";
    for (mut fields, refusal) in [
        (json!({ "size": gpu }), ""),
        (json!({ "size": gpu }), "will exceed your GPU limit"),
        (json!({ "image": 80 }), ""),
        (json!({ "image": 80, "size": "c-2" }), "smaller disk"),
        (json!({ "image": 80, "region": "fra1" }), "image is not"),
        (json!({ "image": 81, "region": "fra1" }), ""),
        (json!({ "vpc_uuid": "mine" }), ""),
        (json!({ "vpc_uuid": "mine", "region": "fra1" }), "VPC"),
    ] {
        fields["name"] = json!("a");
        let reply = sim.post(DROPLETS, droplet(fields)).await;
        assert_eq!(reply.status, if refusal.is_empty() { 202 } else { 422 });
        let message = reply.body["message"].as_str().unwrap_or_default();
        assert!(message.contains(refusal), "{message}");
    }
    let image = &sim.get("/v2/images/80").await.body["image"];
    assert_eq!(image["min_disk_size"], 80);
    assert_eq!(image["regions"], json!(["nyc3"]));
    assert_eq!(sim.get("/v2/images/ubunto").await.status, 404);
    assert_eq!(sim.get("/v2/vpcs/mine").await.body["vpc"]["region"], "nyc3");
}

#[tokio::test(start_paused = true)]
async fn the_accounts_actions_come_in_either_order() {
    let sim = start().await;
    let newest = sim.create("a").await.body["droplet"]["id"].take();
    for (oldest_first, place) in [(false, 0), (true, 3)] {
        sim.on("oldest-actions-first", oldest_first);
        let actions = &sim.get("/v2/actions").await.body["actions"];
        assert_eq!(actions[place]["resource_id"], newest);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tag_outlives_its_droplets_and_deleting_it_strips_them() {
    let sim = start().await;
    sim.create("a").await;
    sim.destroy("a").unwrap();
    let counts = async || {
        let body = sim.get("/v2/tags").await.body;
        let count = |tag: &Value| json!([tag["name"], tag["resources"]["count"]]);
        Value::from_iter(body["tags"].as_array().unwrap().iter().map(count))
    };
    let all = json!([["k8s", 2], ["k8s:other-cluster", 2], ["mine", 0]]);
    assert_eq!(counts().await, all);

    for (path, status) in [("mine", 204), ("mine", 404), ("k8s:other-cluster", 204)] {
        assert_eq!(sim.delete(&format!("/v2/tags/{path}")).await.status, status);
    }
    assert_eq!(sim.list().await.body["droplets"][1]["tags"], json!(["k8s"]));
    assert_eq!(Vec::from_iter(sim.inventory().tags), ["k8s"]);

    sim.on("missing-scope", "droplet:read");
    assert_eq!(counts().await, json!([["k8s", 0]]));
    sim.on("missing-scope", "tag:delete");
    assert_eq!(sim.delete("/v2/tags/k8s").await.status, 403);
}

#[tokio::test(start_paused = true)]
async fn gpu_droplets_need_a_list_of_their_own() {
    let sim = start().await;
    sim.plant(
        Plant::new(1)
            .name("gpu")
            .machine_type("gpu-h100x1-80gb")
            .zone("tor1")
            .tag("mine"),
    )
    .unwrap();
    assert!(!sim.list().await.names().contains(&"gpu"));
    assert_eq!(sim.get("/v2/droplets?type=gpus").await.names(), ["gpu"]);
    assert_eq!(sim.get("/v2/droplets?tag_name=mine").await.names(), ["gpu"]);
    sim.on("gpus-not-by-tag", true);
    assert!(
        sim.get("/v2/droplets?tag_name=mine")
            .await
            .names()
            .is_empty()
    );
    assert_eq!(
        sim.get("/v2/droplets?tag_name=mine&type=gpus").await.status,
        422
    );
    assert_eq!(
        sim.get("/v2/droplets?tag_name=mine&name=gpu").await.status,
        422
    );
}

#[tokio::test(start_paused = true)]
async fn pages_are_bounded_shift_and_end_in_every_shape() {
    let sim = start().await;
    sim.plant(Plant::new(250).name("n")).unwrap();
    assert_eq!(
        sim.get("/v2/droplets?per_page=999").await.names().len(),
        200
    );
    assert_eq!(sim.list().await.names().last(), Some(&"n-17"));
    sim.destroy("n-1").unwrap();
    assert_eq!(sim.get("/v2/droplets?page=2").await.names()[0], "n-19");
    assert!(sim.get("/v2/regions?per_page=2").await.body["links"]["pages"]["next"].is_string());

    let pages = &sim.get("/v2/sizes?page=2").await.body["links"]["pages"];
    assert!(pages["prev"].is_string() && pages["next"].is_null());
    for (shape, links) in [
        ("no-links", json!(null)),
        ("empty-links", json!({})),
        ("empty-pages", json!({ "pages": {} })),
    ] {
        sim.on("last-page", shape);
        assert!(sim.get("/v2/sizes").await.body["links"]["pages"]["next"].is_string());
        assert_eq!(sim.get("/v2/sizes?page=2").await.body["links"], links);
    }
}

#[tokio::test(start_paused = true)]
async fn both_windows_slide_and_only_the_minute_says_when_to_retry() {
    let sim = start().await;
    let missing = sim.get("/v2/droplets/1").await;
    assert_eq!(
        [
            &missing.headers["ratelimit-limit"],
            &missing.headers["ratelimit-remaining"]
        ],
        ["5000", "4999"]
    );
    sim.on("minute-limit", 1);
    sim.on("hour-limit", 2);
    let limited = sim.list().await;
    assert_eq!(
        (
            limited.status,
            limited.headers["ratelimit-remaining"].as_str()
        ),
        (429, "0")
    );
    assert_eq!(
        limited.headers["ratelimit-reset"],
        missing.headers["ratelimit-reset"]
    );
    sim.pass(limited.headers["retry-after"].parse().unwrap());
    assert_eq!(sim.list().await.status, 200);
    sim.pass(600);
    let limited = sim.list().await;
    assert_eq!(
        (limited.status, limited.headers.get("retry-after")),
        (429, None)
    );
    sim.pass(3000);
    assert_eq!(sim.list().await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_droplet_lingers_then_is_archived_then_is_gone() {
    let sim = start().await;
    sim.on("pending-event", true);
    for switch in ["boot-time", "delete-time", "archive"] {
        sim.on(switch, 100);
    }
    assert_eq!(sim.create("a").await.body["droplet"]["locked"], true);
    let path = sim.path_of("a");
    assert_eq!(sim.delete(&path).await.status, 422);
    sim.pass(100);
    assert_eq!(sim.delete(&path).await.status, 204);
    for status in [json!("active"), json!("archive"), json!(null)] {
        assert_eq!(
            sim.get("/v2/droplets?name=a").await.body["droplets"][0]["status"],
            status
        );
        sim.pass(100);
    }
    assert_eq!(
        [sim.get(&path).await.status, sim.delete(&path).await.status],
        [404, 404]
    );
}

#[tokio::test(start_paused = true)]
async fn foreign_droplets_exist_and_change_behind_the_callers_back() {
    let sim = start().await;
    sim.power_off("database").unwrap();
    sim.untag("other-cluster-1", Some("k8s")).unwrap();
    sim.destroy("other-cluster-2").unwrap();
    let list = sim.list().await;
    assert_eq!(list.names(), ["database", "other-cluster-1"]);
    assert_eq!(list.body["droplets"][0]["status"], "off");
    assert_eq!(
        list.body["droplets"][1]["tags"],
        json!(["k8s:other-cluster"])
    );
    sim.delete("/v2/droplets?tag_name=k8s:other-cluster").await;
    assert_eq!(sim.list().await.names(), ["database"]);
}

#[tokio::test(start_paused = true)]
async fn sends_unknown_fields_and_html_and_counts_requests() {
    let sim = start().await;
    sim.on("unknown-fields", true);
    assert!(sim.list().await.body["droplets"][0]["addedLater"].is_object());
    assert_eq!(sim.get("/v2/volumes").await.status, 404);
    sim.on("html-error", true);
    assert!(sim.list().await.headers["content-type"].starts_with("text/html"));
    let counters = sim.counters();
    assert_eq!(
        (
            counters.total,
            counters.by_route["droplets.list"],
            counters.by_route["unknown"]
        ),
        (3, 2, 1)
    );
}
