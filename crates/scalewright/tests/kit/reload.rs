//! A changed configuration takes effect at the next Refresh, and a broken one does not.

use std::time::Duration;

use scalewright::{InstanceType, Quantity, Resources, testing::Autoscaler};
use tonic::Code;

use crate::{clouds::Farm, support::*};

async fn max_size(autoscaler: &Autoscaler<Farm>) -> i32 {
    autoscaler
        .groups()
        .await
        .unwrap()
        .iter()
        .find(|group| group.id == "web")
        .unwrap()
        .max_size
}

#[tokio::test(start_paused = true)]
async fn new_bounds_show_at_the_next_refresh_and_not_before() {
    let autoscaler = farm().await;
    autoscaler.set_config(&CONFIG.replace("30", "5"));
    wait(200).await;
    assert_eq!(max_size(&autoscaler).await, 30);
    autoscaler.refresh().await.unwrap();
    assert_eq!(max_size(&autoscaler).await, 5);
}

#[tokio::test(start_paused = true)]
async fn a_broken_file_leaves_the_last_good_one() {
    let autoscaler = farm().await;
    let smaller = CONFIG.replace("30", "5");
    let broken = [
        String::new(),
        smaller.replace("maxSize", "maxsize"),
        smaller.replace("instanceType: small", "instanceType: smal"),
        smaller.replace("demo", "renamed"),
        format!("{smaller}nativeGroups: true\n"),
    ];
    for config in broken {
        autoscaler.set_config(&config);
        autoscaler.refresh().await.unwrap();
        assert_eq!(max_size(&autoscaler).await, 30, "{config}");
    }
    autoscaler.set_config(&smaller);
    autoscaler.refresh().await.unwrap();
    assert_eq!(max_size(&autoscaler).await, 5);
}

#[tokio::test(start_paused = true)]
async fn a_removed_group_keeps_its_machines_and_cancels_its_unsent_launches() {
    let autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    cloud.faults().delay = Duration::from_secs(10);
    autoscaler.increase("web", 20).await.unwrap();
    wait(1).await;
    autoscaler.set_config(&CONFIG.replace("id: web", "id: shop"));
    autoscaler.refresh().await.unwrap();
    catch_up(&autoscaler).await;

    assert_eq!(cloud.live_ids().len(), 8);
    let frozen = autoscaler.groups().await.unwrap().pop().unwrap();
    assert_eq!(
        (&*frozen.id, frozen.min_size, frozen.max_size),
        ("web", 8, 8)
    );
    let machines = autoscaler.instances("web").await.unwrap();
    for refused in [
        autoscaler.increase("web", 1).await,
        autoscaler.delete("web", &machines[..1]).await,
    ] {
        assert_eq!(refused.unwrap_err().code(), Code::FailedPrecondition);
    }

    autoscaler.set_config(CONFIG);
    autoscaler.refresh().await.unwrap();
    assert_eq!(autoscaler.target("web").await.unwrap(), 8);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_names_a_brand_new_type_loads_once_the_catalog_has_been_read_again() {
    let autoscaler = farm().await;
    let resources = Resources::new()
        .with("cpu", Quantity::whole(4))
        .with("memory", Quantity::gibibytes(8));
    autoscaler
        .cloud()
        .world()
        .catalog
        .push(InstanceType::new("new", resources));
    autoscaler.set_config(
        &CONFIG
            .replace("instanceType: small", "instanceType: new")
            .replace("30", "5"),
    );
    autoscaler.refresh().await.unwrap();
    assert_eq!(max_size(&autoscaler).await, 30);
    catch_up(&autoscaler).await;
    assert_eq!(max_size(&autoscaler).await, 5);
}

#[tokio::test(start_paused = true)]
async fn a_new_file_can_repair_a_provider_that_has_gone_stale() {
    let autoscaler = farm().await;
    autoscaler.set_config(&format!("{CONFIG}provider: {{down: true}}\n"));
    autoscaler.refresh().await.unwrap();
    wait(400).await;
    autoscaler.set_config(CONFIG);
    autoscaler.refresh().await.unwrap_err();
    catch_up(&autoscaler).await;
}
