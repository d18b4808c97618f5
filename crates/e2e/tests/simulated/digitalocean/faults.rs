//! What the provider does when the cloud, the network or the token lets it down.

use std::time::Duration;

use axum::{Json, Router, http::StatusCode, response::Redirect};
use digitalocean_provider::{DigitalOcean, Settings};
use scalewright::{
    Context, Credential, ErrorKind, Machines, Secret,
    testing::{Autoscaler, InstanceState},
};
use scalewright_e2e::sandbox::members;
use scalewright_sim::{Cloud, Plant, Setting, Simulator};
use serde_json::json;

use super::{GPU_SIZE, LIST_LAG, grow, requests, sandbox, sandbox_with_default_pacing, start};
use crate::{seconds, serve};

#[tokio::test(start_paused = true)]
async fn a_lost_create_reply_makes_one_machine_at_any_lag_up_to_list_lag() {
    let sandbox = sandbox().await;
    let autoscaler = start(&sandbox).await;
    let mut launches = 0;
    for group in ["web", "train"] {
        for quarters in 0..=4 {
            for switch in ["stale-list", "stale-tags", "stale-get"] {
                sandbox.set(Setting::new(switch).value((LIST_LAG * quarters / 4).as_secs_f64()));
            }
            sandbox.set(Setting::new("lost-reply").route("create").times(1));
            let instances = grow(&autoscaler, group, 1).await;
            launches += 1;
            assert!(!sandbox.sim.is_on("lost-reply"));
            assert_eq!(instances.len(), quarters as usize + 1);
            assert_eq!(sandbox.sim.inventory().created, launches);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_delete_is_retried_and_the_machine_is_listed_until_it_is_gone() {
    let sandbox = sandbox().await;
    let autoscaler = start(&sandbox).await;
    let instances = grow(&autoscaler, "web", 1).await;
    sandbox.set(Setting::new("failed-delete").times(3));
    sandbox.set(Setting::new("delete-time").value(10));

    autoscaler.delete("web", &instances).await.unwrap();
    assert_eq!(autoscaler.target("web").await.unwrap(), 0);
    for _ in 0..60 {
        autoscaler.refresh().await.unwrap();
        let listed = autoscaler.instances("web").await.unwrap();
        if sandbox.sim.inventory().deleted.is_empty() {
            assert_eq!(listed[0].state, InstanceState::Deleting);
        }
        seconds(1).await;
    }
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);
    assert_eq!(sandbox.sim.inventory().deleted.len(), 1);
    assert_eq!(requests(&sandbox, "droplets.delete"), 4);
}

#[tokio::test(start_paused = true)]
async fn a_droplet_that_is_still_booting_is_deleted_once_it_can_be() {
    let sandbox = sandbox().await;
    sandbox.set(Setting::new("pending-event"));
    sandbox.set(Setting::new("boot-time").value(10));
    let autoscaler = start(&sandbox).await;
    autoscaler.increase("web", 1).await.unwrap();
    seconds(2).await;

    let booting = autoscaler.instances("web").await.unwrap();
    autoscaler.delete("web", &booting).await.unwrap();
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);
    assert!(sandbox.sim.counters().by_status[&422] > 0);
    assert_eq!(sandbox.sim.inventory().deleted.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn no_failure_reads_as_no_machines() {
    let sandbox = sandbox().await;
    sandbox.set(Setting::new("page-size").value(3));
    sandbox.sim.plant(members(4, "demo", "web")).unwrap();
    let gpu = members(1, "demo", "train").machine_type(GPU_SIZE);
    sandbox.sim.plant(gpu).unwrap();
    let autoscaler = start(&sandbox).await;
    let before = autoscaler.instances("web").await.unwrap();
    assert_eq!(before.len(), 4);

    for fault in [
        Setting::new("failed-page").route("droplets.list"),
        Setting::new("revoked-token"),
        Setting::new("outage").value("unavailable"),
        Setting::new("outage").value("hang-up"),
        Setting::new("missing-scope").value("droplet:read"),
        Setting::new("missing-scope").value("tag:read"),
    ] {
        sandbox.set(fault.clone());
        seconds(25).await;
        assert!(autoscaler.refresh().await.is_err(), "{fault:?}");
        assert_eq!(autoscaler.instances("web").await.unwrap(), before);
        assert_eq!(autoscaler.target("train").await.unwrap(), 1);
        let started = Autoscaler::<DigitalOcean>::machines(&sandbox.config.to_string()).await;
        assert!(started.is_err(), "{fault:?}");

        sandbox.sim.clear_all();
        sandbox.set(Setting::new("page-size").value(3));
        seconds(10).await;
        autoscaler.refresh().await.unwrap();
    }
    assert!(sandbox.sim.inventory().deleted.is_empty());
}

#[tokio::test(start_paused = true)]
async fn hidden_tags_do_not_make_a_droplet_foreign() {
    let sandbox = sandbox().await;
    let autoscaler = start(&sandbox).await;
    let id = &grow(&autoscaler, "web", 1).await[0].id;
    sandbox.set(Setting::new("missing-scope").value("tag:read"));
    let error = autoscaler.cloud().get(id).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied);
}

#[tokio::test(start_paused = true)]
async fn a_token_rotates_without_a_restart() {
    let sandbox = sandbox().await;
    let autoscaler = start(&sandbox).await;
    grow(&autoscaler, "web", 1).await;

    let old = sandbox.sim.token();
    sandbox.sim.rotate_token().unwrap();
    seconds(25).await;
    let paused = autoscaler.refresh().await.unwrap_err();
    assert!(paused.message().contains("HTTP 401"), "{paused}");
    assert!(!paused.message().contains(&old));

    sandbox.write("token", &sandbox.sim.token());
    seconds(10).await;
    assert_eq!(grow(&autoscaler, "web", 1).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_hourly_limit_is_waited_out_by_its_reset_header() {
    let sandbox = sandbox().await;
    let cloud = connect(&sandbox.sim.api_url(), &sandbox.sim.token()).await;
    sandbox.set(Setting::new("hour-limit").value(0));
    let error = cloud.list().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::RateLimited);
    assert!(error.retry_after() > Some(Duration::from_secs(60)));
    assert_eq!(sandbox.sim.counters().total, 1);
}

#[tokio::test(start_paused = true)]
async fn droplets_that_never_boot_cost_few_requests_and_are_not_called_failed() {
    let sandbox = sandbox_with_default_pacing().await;
    sandbox.set(Setting::new("never-boots"));
    let autoscaler = start(&sandbox).await;
    autoscaler.increase("web", 2).await.unwrap();
    seconds(400).await;

    autoscaler.refresh().await.unwrap();
    let instances = autoscaler.instances("web").await.unwrap();
    let states: Vec<_> = instances.iter().map(|instance| instance.state).collect();
    assert_eq!(states, [InstanceState::Creating; 2]);
    // One request for both, beside a list's own two.
    assert!(requests(&sandbox, "actions.list") * 2 <= requests(&sandbox, "droplets.list"));
    assert_eq!(requests(&sandbox, "droplets.actions"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_launch_that_fails_late_shows_with_its_cause_within_seconds() {
    const FAILS_AFTER: u64 = 40;
    for (switch, is_oldest_first, cause) in [
        ("create-errors", false, "create action errored"),
        ("create-errors", true, "create action errored"),
        ("create-vanishes", false, "lost before it ran"),
    ] {
        let sandbox = sandbox_with_default_pacing().await;
        // More than a page of older actions.
        sandbox.sim.plant(Plant::new(200)).unwrap();
        if is_oldest_first {
            sandbox.set(Setting::new("oldest-actions-first"));
        }
        sandbox.set(Setting::new(switch));
        sandbox.set(Setting::new("boot-time").value(FAILS_AFTER));
        let autoscaler = start(&sandbox).await;
        autoscaler.increase("web", 2).await.unwrap();
        seconds(FAILS_AFTER + 15).await;

        autoscaler.refresh().await.unwrap();
        let instances = autoscaler.instances("web").await.unwrap();
        let failed = instances
            .iter()
            .filter(|it| it.error_message.contains(cause));
        assert_eq!(failed.count(), 2, "{switch}: {instances:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_404_from_a_proxy_or_a_wrong_path_does_not_read_as_gone() {
    let sandbox = sandbox().await;
    let planted = sandbox.sim.plant(members(1, "demo", "web")).unwrap();
    let id = format!("digitalocean://{}", planted[0]);
    let proxy = serve(Router::new().fallback((StatusCode::NOT_FOUND, "no route"))).await;
    let other_api = serve(Router::new().fallback(Json(json!({})))).await;
    for url in [proxy, other_api, format!("{}/v2", sandbox.sim.api_url())] {
        let cloud = connect(&url, &sandbox.sim.token()).await;
        assert!(cloud.get(&id).await.is_err(), "{url}");
        assert!(cloud.list().await.is_err(), "{url}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_redirect_or_a_link_to_another_host_gets_no_request() {
    let other = Simulator::start(Cloud::DigitalOcean).await.unwrap();
    let elsewhere = format!("{}/v2/droplets?page=2", other.api_url());

    let redirect = serve(Router::new().fallback(Redirect::temporary(&elsewhere))).await;
    let error = connect(&redirect, "token").await.list().await.unwrap_err();
    assert!(error.message().contains("redirect"), "{error}");

    let page = move |uri: axum::http::Uri| async move {
        let is_last = uri.to_string().ends_with("&page=2");
        let id = if is_last { 2 } else { 1 };
        Json(json!({
            "droplets": [{"id": id, "name": "a", "status": "active", "tags": ["scalewright-cluster:demo"]}],
            "links": {"pages": {"next": (!is_last).then_some(elsewhere)}},
            "meta": {"total": 2},
        }))
    };
    let links = serve(Router::new().fallback(page)).await;
    assert_eq!(
        connect(&links, "token").await.list().await.unwrap().len(),
        2
    );

    assert_eq!(other.counters().total, 0);
}

async fn connect(url: &str, token: &str) -> DigitalOcean {
    let token = Credential::fixed(Secret::new(token));
    let context = Context::new("demo").with_credential("token", token);
    let settings = Settings {
        api_url: url.into(),
        ..Settings::default()
    };
    DigitalOcean::connect(settings, &context).await.unwrap()
}
