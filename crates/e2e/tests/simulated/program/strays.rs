//! No marked machine is invisible.

use scalewright_e2e::{Sandbox, sandbox::members};
use scalewright_sim::Plant;

fn plant(sandbox: &Sandbox, plant: Plant) -> String {
    format!("digitalocean://{}", sandbox.sim.plant(plant).unwrap()[0])
}

#[tokio::test]
async fn each_kind_of_stray_is_logged_counted_and_shown_by_validate() {
    let sandbox = Sandbox::for_program().await;
    let claimed = Plant::new(1)
        .tag("scalewright-cluster:demo")
        .tag("scalewright-owner:karpenter")
        .tag("scalewright-cluster-uid:u")
        .tag("scalewright-claim:c")
        .tag("scalewright-class:gpu");
    plant(&sandbox, members(1, "demo", "web"));
    plant(&sandbox, members(3, "demo", "old"));
    plant(
        &sandbox,
        members(2, "demo", "web").tag("scalewright-cluster-uid:u"),
    );
    plant(&sandbox, claimed);
    plant(&sandbox, Plant::new(1).tag("scalewright-cluster:demo"));

    let report = sandbox.run("--validate").await.unwrap();
    let program = sandbox.start("--insecure").await;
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
    let sandbox = Sandbox::for_program().await;
    let member = plant(&sandbox, members(1, "demo", "web"));
    let stray = plant(&sandbox, members(2, "demo", "old"));
    let foreign = plant(
        &sandbox,
        members(1, "demo", "web").tag("scalewright-cluster-uid:u-1"),
    );
    let unmarked = plant(&sandbox, Plant::new(1));
    let list = sandbox.run("machines").await.unwrap();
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
        let complaint = sandbox.run(&format!("machines {flags}")).await.unwrap_err();
        assert!(complaint.contains(why), "{complaint}");
    }
    assert!(sandbox.sim.inventory().deleted.is_empty());

    let flags = format!("--no-cluster --delete {stray} --delete {foreign} --of-cluster u-1");
    sandbox.run(&format!("machines {flags}")).await.unwrap();
    let deleted = sandbox.sim.inventory().deleted.into_iter();
    assert_eq!(
        Vec::from_iter(deleted.map(|it| it.provider_id)),
        [stray, foreign]
    );
}
