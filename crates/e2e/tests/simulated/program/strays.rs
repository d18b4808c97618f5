//! No marked machine is invisible.

use scalewright_sim::Plant;

use crate::support::{Site, marked};

fn of_group(count: usize, group: &str) -> Plant {
    Plant::new(count)
        .tag("scalewright-cluster:demo")
        .tag("scalewright-owner:cluster-autoscaler")
        .tag(format!("scalewright-group:{group}"))
}

fn plant(site: &Site, plant: Plant) -> String {
    format!("digitalocean://{}", site.sim.plant(plant).unwrap()[0])
}

#[tokio::test]
async fn each_kind_of_stray_is_logged_counted_and_shown_by_validate() {
    let site = Site::new().await;
    let claimed = Plant::new(1)
        .tag("scalewright-cluster:demo")
        .tag("scalewright-owner:karpenter")
        .tag("scalewright-cluster-uid:u")
        .tag("scalewright-claim:c")
        .tag("scalewright-class:gpu");
    plant(&site, marked(1));
    plant(&site, of_group(3, "old"));
    plant(&site, marked(2).tag("scalewright-cluster-uid:u"));
    plant(&site, claimed);
    plant(&site, Plant::new(1).tag("scalewright-cluster:demo"));

    let report = site.run("--validate").await.unwrap();
    let program = site.start("--insecure").await;
    let strays = [
        ("group_removed", "old", 3),
        ("other_cluster", "web", 2),
        ("karpenter_off", "karpenter.sh/gpu", 1),
        ("damaged_tags", "", 1),
    ];
    for (reason, group, count) in strays {
        assert!(
            report.contains(&format!("stray machines: {count} of `{group}`")),
            "{report}"
        );
        let series = format!(r#"stray_machines{{reason="{reason}",group="{group}"}}"#);
        assert_eq!(program.metric(&series).await, Some(count.into()));
    }
    let lists = r#"cloud_calls_total{operation="list",result="OK"}"#;
    program.until_metric(lists, |count| count >= 3.0).await;
    assert_eq!(program.logged("stray machines").len(), strays.len());
    program.caller().until_running("old", 3).await;
}

#[tokio::test]
async fn the_command_deletes_the_strays_that_are_named_and_nothing_else() {
    let site = Site::new().await;
    let member = plant(&site, marked(1));
    let stray = plant(&site, of_group(2, "old"));
    let foreign = plant(&site, marked(1).tag("scalewright-cluster-uid:u-1"));
    let unmarked = plant(&site, Plant::new(1));
    let list = site.run("machines").await.unwrap();
    assert_eq!(list.lines().count(), 5, "{list}");
    assert_eq!(
        list.matches("not in the configuration").count(),
        2,
        "{list}"
    );

    for (flags, why) in [
        (format!("--delete {stray}"), "--no-cluster"),
        (
            format!("--no-cluster --delete {stray} --delete {member}"),
            "no stray",
        ),
        (
            format!("--no-cluster --delete {unmarked}"),
            "no machine of this cluster",
        ),
        (format!("--no-cluster --delete {foreign}"), "--of-cluster"),
        (
            format!("--no-cluster --delete {foreign} --of-cluster u-2"),
            "--of-cluster",
        ),
    ] {
        let complaint = site.run(&format!("machines {flags}")).await.unwrap_err();
        assert!(complaint.contains(why), "{complaint}");
    }
    assert!(site.sim.inventory().deleted.is_empty());

    let flags = format!("--no-cluster --delete {stray} --delete {foreign} --of-cluster u-1");
    site.run(&format!("machines {flags}")).await.unwrap();
    let deleted = site.sim.inventory().deleted.into_iter();
    assert_eq!(
        Vec::from_iter(deleted.map(|it| it.provider_id)),
        [stray, foreign]
    );
}
