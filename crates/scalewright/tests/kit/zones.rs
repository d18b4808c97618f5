//! A zone's other labels, groups over several zones, and corrections to many types.

use std::collections::BTreeMap;

use scalewright::testing::Autoscaler;

use crate::{
    clouds::{Pools, Zoned},
    support::*,
};

async fn start(rest: &str) -> scalewright::Result<Autoscaler<Zoned>> {
    Autoscaler::machines(&format!("cluster: demo\n{rest}")).await
}

async fn labels(autoscaler: &Autoscaler<Zoned>, group: &str) -> BTreeMap<String, String> {
    let node = autoscaler.template(group).await.unwrap();
    node.metadata.unwrap().labels.into_iter().collect()
}

async fn ids(autoscaler: &Autoscaler<Zoned>) -> Vec<String> {
    let groups = autoscaler.groups().await.unwrap();
    groups.into_iter().map(|group| group.id).collect()
}

#[tokio::test(start_paused = true)]
async fn a_template_has_the_true_zone_and_region_under_every_key() {
    let group =
        "{id: web, instanceType: t1, zone: c, maxSize: 1, labels: {disks.example.com/zone: a}}";
    let autoscaler = start(&format!("nodeGroups: [{group}]")).await.unwrap();
    let labels = labels(&autoscaler, "web").await;
    assert_eq!(labels["disks.example.com/zone"], "c");
    assert_eq!(labels["region"], "south");
}

#[tokio::test(start_paused = true)]
async fn several_zones_make_a_group_each_and_an_existing_group_keeps_its_id() {
    let autoscaler = zoned().await;
    let before = autoscaler.instances("west").await.unwrap();
    let config = ZONED.replace("zone: a,", "zone: a, zones: [a, b, c],");
    autoscaler.set_config(&format!(
        "{config}  - {{id: new, instanceType: t1, zones: [c], maxSize: 1}}"
    ));
    autoscaler.refresh().await.unwrap();
    assert_eq!(
        ids(&autoscaler).await,
        ["east", "new-c", "west", "west-b", "west-c"]
    );
    assert_eq!(autoscaler.instances("west").await.unwrap(), before);

    autoscaler.increase("west-c", 3).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(autoscaler.cloud().count_in("c"), 3);
    assert_eq!(
        labels(&autoscaler, "west-c").await["topology.kubernetes.io/zone"],
        "c"
    );
}

#[tokio::test(start_paused = true)]
async fn a_mistake_in_zones_is_named() {
    let web = |zones| format!("{{id: web, instanceType: t1, zones: {zones}, maxSize: 1}}");
    let twin = "{id: web-a, instanceType: t1, zone: a, maxSize: 1}";
    for (groups, expected) in [
        (web("[]"), "nodeGroups[0].zones: name at least one zone"),
        (web("[a, a]"), "nodeGroups[0].zones[1]: "),
        (web("[aa]"), "nodeGroups[0].zones: unknown zone `aa`"),
        (format!("{}, {twin}", web("[a]")), "nodeGroups[1].id: "),
    ] {
        let error = start(&format!("nodeGroups: [{groups}]"))
            .await
            .err()
            .unwrap();
        assert!(error.message().contains(expected), "{error}");
    }
    let native = CONFIG.replace("zone: zone-a", "zones: [zone-a]");
    let error = Autoscaler::<Pools>::node_groups(&native)
        .await
        .err()
        .unwrap();
    assert!(
        error.message().contains("give each an entry of its own"),
        "{error}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_pattern_corrects_many_types_and_a_type_s_own_entry_wins() {
    let autoscaler = start(
        "
instanceTypes:
  - {name: t12, overhead: {memory: 3Gi}}
  - {name: '*', overhead: {memory: 1Gi, nvidia.com/gpu: 1}}
  - {name: t1*, overhead: {memory: 2Gi}}
nodeGroups:
  - {id: t2, instanceType: t2, zone: a, maxSize: 1}
  - {id: t11, instanceType: t11, zone: a, maxSize: 1}
  - {id: t12, instanceType: t12, zone: a, maxSize: 1}
",
    );
    let autoscaler = autoscaler.await.unwrap();
    for (group, memory) in [("t2", "7Gi"), ("t11", "6Gi"), ("t12", "5Gi")] {
        let status = autoscaler.template(group).await.unwrap().status.unwrap();
        assert_eq!(status.allocatable["memory"].string, memory, "{group}");
    }
    for regex in ["'n2-.*'", "'.*'", "'^n2*'"] {
        let error = start(&format!("instanceTypes: [{{name: {regex}}}]"))
            .await
            .err()
            .unwrap();
        assert!(error.message().contains("is no pattern"), "{error}");
    }
}
