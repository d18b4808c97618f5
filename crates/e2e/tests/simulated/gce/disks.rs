//! Managed groups whose members would leave something behind.

use gce_provider::ManagedGroups;
use scalewright_sim::{Group, Plant};
use serde_json::{Value, json};

use super::{catch_up, setup};

const GROUP: &str = "demo-data";

/// Why a group of one cannot grow, if it cannot. Either way it must be able to shrink.
async fn refusal(auto_delete: [bool; 2], preserved: Value) -> Option<String> {
    let (sandbox, autoscaler) = setup::<ManagedGroups>().await;
    let policy = json!({"preservedState": preserved});
    let group = Group::new(GROUP).field("statefulPolicy", policy);
    sandbox.sim.add_group(group).unwrap();
    let disks = json!({"disks": [
        {"boot": true, "autoDelete": auto_delete[0], "initializeParams": {}},
        {"deviceName": "data", "autoDelete": auto_delete[1], "initializeParams": {}},
    ]});
    sandbox.sim.change_template(GROUP, disks).unwrap();
    sandbox.sim.plant(Plant::new(1).group(GROUP)).unwrap();
    catch_up(&autoscaler).await;

    let refusal = autoscaler.increase(GROUP, 1).await.err();
    let members = autoscaler.settle(GROUP).await.unwrap();
    let made = sandbox.sim.inventory().created;
    assert_eq!(made, usize::from(refusal.is_none()));
    autoscaler.delete(GROUP, &members).await.unwrap();
    assert_eq!(sandbox.sim.inventory().targets[GROUP], 0);
    refusal.map(|status| status.message().to_owned())
}

#[tokio::test(start_paused = true)]
async fn a_group_that_keeps_a_disk_or_an_address_does_not_grow() {
    for (auto_delete, preserved, cause) in [
        ([false, true], json!({}), "`disks[0]` would outlive"),
        ([true, false], json!({}), "`disks[1]` would outlive"),
        ([true, true], json!({"disks": {"data": {}}}), "keeps `data`"),
        (
            [true, true],
            json!({"externalIPs": {"nic0": {"autoDelete": "NEVER"}}}),
            "keeps `nic0`",
        ),
    ] {
        let said = refusal(auto_delete, preserved).await.unwrap();
        assert!(said.contains(cause), "{said}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_whose_disks_go_with_their_member_grows() {
    assert_eq!(refusal([true, true], json!({})).await, None);
    let policy = json!({"disks": {"data": {"autoDelete": "ON_PERMANENT_INSTANCE_DELETION"}}});
    assert_eq!(refusal([true, false], policy).await, None);
}
