//! The control API, the handle and the clock.

use std::time::Duration;

use scalewright_sim::{Cloud, Plant};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::client::{CLOUDS, Client};

#[tokio::test(start_paused = true)]
async fn every_switch_takes_its_listed_sample_and_turns_off() {
    for cloud in CLOUDS {
        let sim = Client::start(cloud).await;
        let listed = sim.get("/_sim/switches").await.body;
        assert_eq!(listed.as_array().unwrap().len(), cloud.switches().count());
        for switch in listed.as_array().unwrap() {
            let name = switch["name"].as_str().unwrap();
            let path = format!("/_sim/switches/{name}");
            assert!(!sim.is_on(name));
            assert_eq!(
                sim.send("PUT", &path, switch["sample"].clone())
                    .await
                    .status,
                200
            );
            assert!(sim.is_on(name));
            assert_eq!(sim.delete(&path).await.status, 204);
            assert!(!sim.is_on(name));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_mistake_gets_a_400_that_names_it() {
    let sim = Client::start(Cloud::DigitalOcean).await;
    for (method, path, body, named) in [
        (
            "PUT",
            "switches/lost-repyl",
            json!({}),
            "no switch `lost-repyl`; it has slow, lost-reply",
        ),
        ("DELETE", "switches/nope", json!({}), "no switch `nope`"),
        (
            "PUT",
            "switches/slow",
            json!({ "value": -1 }),
            "must be seconds",
        ),
        (
            "PUT",
            "switches/slow",
            json!({ "value": 1e300 }),
            "must be seconds",
        ),
        (
            "PUT",
            "switches/slow",
            json!({ "tims": 1 }),
            "unknown field `tims`",
        ),
        (
            "PUT",
            "switches/slow",
            json!({ "route": "make" }),
            "no route `make`",
        ),
        (
            "PUT",
            "switches/quota",
            json!({ "route": "create" }),
            "cannot be confined",
        ),
        (
            "PUT",
            "switches/sold-out",
            json!({ "value": "c-2, s-9vcpu@nyc3" }),
            "no type, zone or region `s-9vcpu`",
        ),
        ("POST", "clock", json!({ "advance": -1 }), "must be seconds"),
        (
            "POST",
            "actions/explode",
            json!({}),
            "expected one of `plant`",
        ),
        (
            "POST",
            "actions/destroy",
            json!({ "machine": "nope" }),
            "`nope`",
        ),
        (
            "POST",
            "actions/plant",
            json!({ "count": 1_000_000 }),
            "at most",
        ),
        (
            "POST",
            "actions/preempt",
            json!({ "machine": "database" }),
            "no Spot",
        ),
    ] {
        let reply = sim.send(method, &format!("/_sim/{path}"), body).await;
        assert_eq!(reply.status, 400, "{path}");
        assert!(
            reply.body["error"].as_str().unwrap().contains(named),
            "{reply:?}"
        );
    }
    assert!(sim.cloud.switches().all(|switch| !sim.is_on(switch.name)));
}

#[tokio::test(start_paused = true)]
async fn only_what_the_cloud_sells_can_be_sold_out() {
    let sim = Client::start(Cloud::Gce).await;
    for (value, status) in [
        ("spot@us-central1, *@us-east1-b", 200),
        ("t2a-standard-2, n2-custom-4-8192", 200),
        ("e2-standard-3", 400),
        ("e2-medium@nyc3", 400),
    ] {
        let body = json!({ "value": value });
        let reply = sim.send("PUT", "/_sim/switches/sold-out", body).await;
        assert_eq!(reply.status, status, "{value}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_control_path_gets_the_list_and_is_not_counted() {
    for cloud in CLOUDS {
        let sim = Client::start(cloud).await;
        for path in ["/_sim", "/_sim/", "/_sim/nope", "/_sim/switches/slow/on"] {
            let reply = sim.get(path).await;
            assert_eq!(reply.status, 404, "{path}");
            assert!(reply.body["error"].to_string().contains("/_sim/ has"));
        }
        assert_eq!(sim.counters().total, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_test_in_any_language_can_act_and_judge() {
    for cloud in CLOUDS {
        let sim = Client::start(cloud).await;
        sim.on("boot-time", 600);
        sim.create("a").await;
        let planted = sim
            .post("/_sim/actions/plant", json!({ "count": 2 }))
            .await
            .body;
        sim.post(
            "/_sim/actions/destroy",
            json!({ "machine": planted["ids"][1] }),
        )
        .await;
        sim.post("/_sim/clock", json!({ "advance": 600 })).await;

        let inventory = sim.get("/_sim/inventory").await.body;
        assert_eq!(inventory["created"], 1);
        assert_eq!(inventory["deleted"][0]["id"], planted["ids"][1]);
        assert_eq!(inventory["deleted"][0]["deleted_by"], "outside");
        assert_eq!(
            sim.inventory().launched().next().unwrap().state,
            scalewright_sim::State::Running
        );
        assert_eq!(sim.get("/_sim/counters").await.body["total"], 1);

        let old = format!("Authorization: Bearer {}\r\n", sim.token());
        assert_eq!(
            sim.post("/_sim/actions/rotate-token", json!(null))
                .await
                .body["token"],
            sim.token()
        );
        assert_eq!(
            sim.raw("GET", &sim.path_of("a"), &old, "").await.status,
            401
        );
        assert_eq!(sim.get(&sim.path_of("a")).await.status, 200);
    }
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_runs_an_hour_without_timing_requests_out() {
    let sim = Client::start(Cloud::DigitalOcean).await;
    sim.plant(Plant::new(1000).tag("mine")).unwrap();
    for _ in 0..60 {
        let reply = timeout(
            Duration::from_secs(30),
            sim.get("/v2/droplets?tag_name=mine"),
        )
        .await
        .unwrap();
        assert_eq!(reply.body["meta"]["total"], 1000);
        sleep(Duration::from_secs(60)).await;
    }
    assert_eq!(sim.counters().total, 60);
}

#[tokio::test]
async fn dropping_the_handle_closes_open_connections() {
    let sim = Client::start(Cloud::Gce).await;
    let mut stream = TcpStream::connect(sim.url().replace("http://", ""))
        .await
        .unwrap();
    stream
        .write_all(b"GET /_sim/token HTTP/1.1\r\nHost: sim\r\n\r\n")
        .await
        .unwrap();
    assert_eq!(stream.read_u8().await.unwrap(), b'H');
    drop(sim);
    timeout(Duration::from_secs(60), stream.read_to_end(&mut Vec::new()))
        .await
        .unwrap()
        .unwrap();
}
