//! The steps on the book's page of routine changes, in their order there.

use scalewright_sim::{Plant, Setting};
use serde_json::json;

use crate::support::{Site, group, marked};

#[tokio::test]
async fn a_machine_is_adopted_by_its_three_marks_and_released_by_losing_one() {
    let site = Site::new().await;
    let program = site.start("--insecure").await;
    let mut caller = program.caller();
    let half_marked = Plant::new(1)
        .tag("scalewright-owner:cluster-autoscaler")
        .tag("scalewright-cluster:demo");
    site.sim.plant(half_marked).unwrap();
    site.sim.plant(marked(2)).unwrap();
    assert!(site.run("--validate").await.unwrap().contains("; 2 now"));
    let adopted = caller.until_running("web", 2).await;

    let (released, kept) = adopted.split_at(1);
    let mark = Some("scalewright-group:web");
    site.sim.untag(&released[0], mark).unwrap();
    assert_eq!(caller.until_running("web", 1).await, kept);
    caller.delete("web", kept).await.unwrap();
    caller.until_running("web", 0).await;
    let inventory = site.sim.inventory();
    let deleted = Vec::from_iter(inventory.deleted.into_iter().map(|it| it.provider_id));
    assert_eq!((inventory.created, deleted.as_slice()), (0, kept));
}

#[tokio::test]
async fn a_new_image_reaches_new_launches_and_touches_no_machine() {
    let mut site = Site::new().await;
    let program = site.start("--insecure").await;
    let mut caller = program.caller();
    caller.increase("web", 1).await.unwrap();
    let before = caller.until_running("web", 1).await;

    // The cloud's refusal shows which image it was asked for.
    site.config["nodeGroups"][0]["provider"]["image"] = json!("no-such-image");
    site.save();
    assert_eq!(caller.until_running("web", 1).await, before);
    caller.increase("web", 1).await.unwrap();
    let failure = program.until_logged("a launch failed").await;
    assert!(failure.to_string().contains("image"), "{failure}");
    assert!(site.sim.inventory().deleted.is_empty());
}

#[tokio::test]
async fn a_type_is_changed_by_a_new_group_while_the_old_one_is_closed_and_emptied() {
    let mut site = Site::new().await;
    let program = site.start("--insecure").await;
    let mut caller = program.caller();
    caller.increase("web", 2).await.unwrap();
    let old = caller.until_running("web", 2).await;

    let mut closed = group("web", "s-2vcpu-4gb");
    closed["maxSize"] = json!(0);
    site.config["nodeGroups"] = json!([closed, group("web-2", "s-4vcpu-8gb")]);
    site.save();
    assert_eq!(caller.until_running("web", 2).await, old);
    caller.increase("web", 1).await.unwrap_err();
    caller.increase("web-2", 1).await.unwrap();
    caller.delete("web", &old).await.unwrap();
    caller.until_running("web", 0).await;

    site.config["nodeGroups"] = json!([group("web-2", "s-4vcpu-8gb")]);
    site.save();
    caller.until_running("web-2", 1).await;
    let inventory = site.sim.inventory();
    let types = Vec::from_iter(inventory.launched().map(|it| &it.machine_type));
    assert_eq!(types, ["s-4vcpu-8gb"]);
    let gauge = program.metric(r#"group_target_size{group="web"}"#).await;
    assert_eq!(gauge, None);
}

#[tokio::test]
async fn stopping_deletes_nothing_and_emptying_the_groups_first_leaves_nothing() {
    let mut site = Site::new().await;
    let mut program = site.start("--insecure").await;
    program.caller().increase("web", 3).await.unwrap();
    let machines = program.caller().until_running("web", 3).await;
    program.terminate().await;
    assert!(program.exit().await.success());
    assert_eq!(site.sim.inventory().launched().count(), 3);

    site.config["nodeGroups"][0]["maxSize"] = json!(0);
    site.save();
    let program = site.start("--insecure").await;
    site.sim.set(Setting::new("failed-delete")).unwrap();
    program.caller().delete("web", &machines).await.unwrap();
    // The target is no sign that the machines have gone. The instances are.
    let target = program.metric(r#"group_target_size{group="web"}"#).await;
    let deleting = r#"group_instances{group="web",state="deleting"}"#;
    assert_eq!(
        (target, program.metric(deleting).await),
        (Some(0.0), Some(3.0))
    );

    site.sim.clear_all();
    program.caller().until_running("web", 0).await;
    assert_eq!(program.metric(deleting).await, Some(0.0));
    assert_eq!(site.sim.inventory().launched().count(), 0);
}
