//! One zone that is down or hangs, and the label by which disks name a zone.

use std::time::Duration;

use gce_provider::ManagedGroups;
use scalewright::{NodeGroups, testing::Autoscaler};
use scalewright_e2e::Sandbox;
use scalewright_sim::{Group, Setting};
use tokio::time::sleep;

use super::{
    Mode, catch_up,
    groups::{labelled, served, template},
    grow, ids, sample_config, sandbox, setup,
};

const EAST: &str = "demo-east";

for_both!(
    managed_groups: gce_provider::ManagedGroups,
    single_instances: gce_provider::Instances;
    a_zone_that_fails_stops_only_its_own_groups,
    a_template_names_its_zone_as_the_disk_driver_does,
);

/// The sample, with the group `demo-east` in a second zone.
fn two_zones<M: Mode>(sandbox: &Sandbox) -> String {
    let config = sample_config::<M>(sandbox) + "maxStaleness: 2m\n";
    let config = config.replace("[us-central1-a]", "[us-central1-a, us-east1-b]");
    if M::NATIVE_GROUPS {
        let group = Group::new(EAST).zone("us-east1-b");
        sandbox.sim.add_group(group).unwrap();
        return config;
    }
    let entry = format!(
        "nodeGroups:\n  - {{id: {EAST}, instanceType: e2-standard-2, zone: us-east1-b, maxSize: 9, \
         provider: {{template: global/instanceTemplates/demo-node}}}}\n"
    );
    config.replace("nodeGroups:\n", &entry)
}

async fn outlast_staleness<M>(autoscaler: &Autoscaler<M>) {
    sleep(Duration::from_secs(130)).await;
    autoscaler.refresh().await.unwrap();
}

async fn a_zone_that_fails_stops_only_its_own_groups<M: Mode>() {
    for fault in ["zone-down", "zone-hangs"] {
        let sandbox = sandbox().await;
        let mut autoscaler = M::start(&two_zones::<M>(&sandbox)).await.unwrap();
        let cut_off = ids(&grow(&autoscaler, 1).await);
        catch_up(&autoscaler).await;
        sandbox.set(Setting::new(fault));
        outlast_staleness(&autoscaler).await;
        let listed = autoscaler.instances(M::GROUP).await.unwrap();
        assert_eq!(ids(&listed), cut_off, "{fault}");

        for restarts in [false, true] {
            if restarts {
                autoscaler.restart().await.unwrap();
                outlast_staleness(&autoscaler).await;
            }
            autoscaler.increase(EAST, 1).await.unwrap();
            outlast_staleness(&autoscaler).await;
            assert_eq!(sandbox.launched().len(), 2, "{fault}");
            let made = autoscaler.instances(EAST).await.unwrap();
            autoscaler.delete(EAST, &made).await.unwrap();
            outlast_staleness(&autoscaler).await;
            assert_eq!(sandbox.launched(), cut_off, "{fault}");
        }

        sandbox.sim.clear_all();
        outlast_staleness(&autoscaler).await;
        assert_eq!(ids(&grow(&autoscaler, 1).await), sandbox.launched());
        assert_eq!(sandbox.launched().len(), 2, "{fault}");
    }
}

async fn a_template_names_its_zone_as_the_disk_driver_does<M: Mode>() {
    let (_sandbox, autoscaler) = setup::<M>().await;
    let labels = template(&autoscaler, M::GROUP).await;
    assert_eq!(labels["topology.gke.io/zone"], "us-central1-a");
}

#[tokio::test(start_paused = true)]
async fn only_a_groups_own_zone_can_say_that_it_is_gone() {
    let sandbox = sandbox().await;
    let config = two_zones::<ManagedGroups>(&sandbox);
    let autoscaler = ManagedGroups::start(&config).await.unwrap();
    sandbox.set(Setting::new("zone-down"));
    sandbox.sim.remove_group(EAST).unwrap();
    autoscaler.set_config(&config.replace("maxSize: 30", "maxSize: 31"));
    autoscaler.refresh().await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(autoscaler.cloud().get(EAST).await, Ok(None));
    assert!(autoscaler.cloud().get("demo-web").await.is_err());
    let names = Vec::from_iter(served(&autoscaler).await.into_iter().map(|(id, _)| id));
    assert_eq!(names, ["demo-gpu", "demo-spot", "demo-web"]);
}

#[tokio::test(start_paused = true)]
async fn an_outage_does_not_hand_over_another_clusters_group() {
    let sandbox = sandbox().await;
    let config = two_zones::<ManagedGroups>(&sandbox).replace("Prefix: demo-", "Prefix: pool-");
    // Alone, the second would pass for ours under another name for the cluster.
    let ours = labelled("pool-a", "cluster", "demo");
    let theirs = labelled("pool-b", "cluster", "shop").zone("us-east1-b");
    for group in [ours, theirs] {
        sandbox.sim.add_group(group).unwrap();
    }
    let autoscaler = ManagedGroups::start(&config).await.unwrap();
    let before = served(&autoscaler).await;
    sandbox.set(Setting::new("zone-down"));
    catch_up(&autoscaler).await;
    assert_eq!(served(&autoscaler).await.len(), before.len());
    assert_eq!(autoscaler.cloud().get("pool-b").await, Ok(None));
}

#[tokio::test(start_paused = true)]
async fn a_group_whose_members_cannot_be_read_stops_no_other() {
    let sandbox = sandbox().await;
    let config = two_zones::<ManagedGroups>(&sandbox);
    let autoscaler = ManagedGroups::start(&config).await.unwrap();
    autoscaler.increase("demo-spot", 2).await.unwrap();
    let made = autoscaler.settle("demo-spot").await.unwrap();
    // No other group's members come in pages.
    sandbox.set(Setting::new("page-size").value(1));
    sandbox.set(Setting::new("failed-page").route(ManagedGroups::LIST));
    outlast_staleness(&autoscaler).await;
    assert_eq!(grow(&autoscaler, 2).await.len(), 2);
    assert_eq!(autoscaler.instances("demo-spot").await.unwrap(), made);
}
