//! The provider against a fake cloud on loopback. No test connects with a sample configuration.

mod contract;
mod errors;
mod fake_cloud;
mod leftovers;

use digitalocean_provider::{DigitalOcean, Parameters, Settings};
use fake_cloud::FakeCloud;
use scalewright::{
    Machines, State,
    testing::{Autoscaler, Launches, parse_config},
};
use serde_json::{Value, json};

async fn start() -> (FakeCloud, Autoscaler<DigitalOcean>) {
    let fake = FakeCloud::start().await;
    let autoscaler = Autoscaler::machines(&fake.config).await.unwrap();
    (fake, autoscaler)
}

async fn check(fake: &FakeCloud, autoscaler: &mut Autoscaler<DigitalOcean>, launches: Launches) {
    autoscaler.check_behaviour("web", launches).await.unwrap();
    assert!(fake.cloud().droplets.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_group_grows_and_shrinks() {
    let (fake, mut autoscaler) = start().await;
    check(&fake, &mut autoscaler, Launches::Run).await;
}

#[tokio::test(start_paused = true)]
async fn a_stock_out_is_reported() {
    let (fake, mut autoscaler) = start().await;
    fake.cloud().refusal = Some("Size is not available in this region.");
    check(&fake, &mut autoscaler, Launches::RunOut).await;
}

#[tokio::test(start_paused = true)]
async fn a_create_that_errors_later_is_reported() {
    let (fake, mut autoscaler) = start().await;
    fake.cloud().stuck_with = Some(json!({"type": "create", "status": "errored"}));
    check(&fake, &mut autoscaler, Launches::Fail).await;
}

#[tokio::test(start_paused = true)]
async fn another_errored_action_is_not_a_failed_create() {
    let (fake, autoscaler) = start().await;
    fake.cloud().stuck_with = Some(json!({"type": "rebuild", "status": "errored"}));
    autoscaler.increase("web", 1).await.unwrap();
    let gave_up = autoscaler.settle("web").await.unwrap_err();
    assert!(gave_up.message().ends_with("://1 creating"), "{gave_up}");
}

#[tokio::test(start_paused = true)]
async fn a_create_carries_the_group_and_its_marks() {
    let (fake, autoscaler) = start().await;
    autoscaler.increase("web", 1).await.unwrap();
    autoscaler.settle("web").await.unwrap();

    let sent = fake.cloud().droplets[&1].clone();
    assert_eq!([&sent["size"], &sent["region"]], ["small", "nyc3"]);
    assert_eq!(sent["image"], 42);
    assert_eq!(sent["ssh_keys"], json!([7, "3b:16"]));
    let tags = json!([
        "scalewright-cluster:test",
        "scalewright-group:web",
        "scalewright-owner:cluster-autoscaler",
        "firewall",
    ]);
    assert_eq!(sent["tags"], tags);
}

#[tokio::test(start_paused = true)]
async fn an_option_is_sent_only_if_it_is_given() {
    let fake = FakeCloud::start().await;
    let mut config: Value = serde_json::from_str(&fake.config).unwrap();
    config["nodeGroups"][0]["provider"]["publicNetworking"] = json!(false);
    let config = config.to_string();
    let autoscaler = Autoscaler::<DigitalOcean>::machines(&config).await.unwrap();
    autoscaler.increase("web", 1).await.unwrap();
    autoscaler.settle("web").await.unwrap();

    let sent = fake.cloud().droplets[&1].clone();
    assert_eq!(sent["public_networking"], false);
    for absent in ["user_data", "vpc_uuid", "ipv6", "monitoring"] {
        assert_eq!(sent.get(absent), None, "{absent}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_account_is_the_team_and_not_the_user() {
    let (_fake, autoscaler) = start().await;
    let account = autoscaler.cloud().account().await.unwrap();
    assert_eq!(account.as_deref(), Some("the-team"));
}

#[tokio::test(start_paused = true)]
async fn only_an_archived_droplet_is_gone() {
    let (fake, autoscaler) = start().await;
    autoscaler.increase("web", 1).await.unwrap();
    let id = &autoscaler.settle("web").await.unwrap()[0].id;

    for (status, state) in [
        ("off", Some(State::Stopped)),
        ("invented-later", Some(State::Stopped)),
        ("archive", None),
    ] {
        fake.cloud().droplets.get_mut(&1).unwrap()["status"] = json!(status);
        let machine = autoscaler.cloud().get(id).await.unwrap();
        assert_eq!(machine.map(|machine| machine.state), state, "{status}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_whose_pages_shift_misses_no_droplet() {
    let (fake, autoscaler) = start().await;
    autoscaler.increase("web", 5).await.unwrap();
    autoscaler.settle("web").await.unwrap();
    let cloud = autoscaler.cloud();
    autoscaler.shut_down().await;

    fake.cloud().delete_between_pages = Some(1);
    // The first page still had the droplet that was deleted.
    assert_eq!(cloud.list().await.unwrap().len(), 5);
    assert_eq!(cloud.list().await.unwrap().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_cannot_work_is_refused_at_once() {
    let fake = FakeCloud::start().await;
    for (tag, problem) in [("a/b", "a tag is"), ("Scalewright-group:db", "ownership")] {
        let config = fake.config.replace("firewall", tag);
        let error = Autoscaler::<DigitalOcean>::machines(&config).await.err();
        assert!(error.unwrap().message().contains(problem), "{tag}");
    }
}

#[test]
fn only_the_live_sample_points_at_the_real_cloud() {
    let api_url = |text| parse_config::<Settings, Parameters>(text).unwrap().api_url;
    assert!(api_url(include_str!("../../config.yaml")).starts_with("http://127.0.0.1:"));
    assert_eq!(
        api_url(include_str!("../../config.live.yaml")),
        Settings::default().api_url
    );
}
