//! The steps on the book's page of routine changes, in their order there.

use scalewright_e2e::{Sandbox, sandbox::members};
use scalewright_sim::{Plant, Setting};
use serde_json::json;

#[tokio::test]
async fn a_machine_is_adopted_by_its_three_marks_and_released_by_losing_one() {
    let sandbox = Sandbox::for_program().await;
    let program = sandbox.start("--insecure").await;
    let caller = program.caller();
    let half_marked = Plant::new(1)
        .tag("scalewright-owner:cluster-autoscaler")
        .tag("scalewright-cluster:demo");
    sandbox.sim.plant(half_marked).unwrap();
    sandbox.sim.plant(members(2, "demo", "web")).unwrap();
    assert!(sandbox.run("--validate").await.unwrap().contains("; 2 now"));
    let adopted = caller.until_running("web", 2).await;

    let (released, kept) = adopted.split_at(1);
    let mark = Some("scalewright-group:web");
    sandbox.sim.untag(&released[0], mark).unwrap();
    assert_eq!(caller.until_running("web", 1).await, kept);
    caller.delete("web", kept).await.unwrap();
    caller.until_running("web", 0).await;
    let inventory = sandbox.sim.inventory();
    let deleted = Vec::from_iter(inventory.deleted.into_iter().map(|it| it.provider_id));
    assert_eq!((inventory.created, deleted.as_slice()), (0, kept));
}

#[tokio::test]
async fn a_new_image_reaches_new_launches_and_touches_no_machine() {
    let mut sandbox = Sandbox::for_program().await;
    let program = sandbox.start("--insecure").await;
    let caller = program.caller();
    caller.increase("web", 1).await.unwrap();
    let before = caller.until_running("web", 1).await;

    // The cloud's refusal shows which image it was asked for.
    sandbox.config["nodeGroups"][0]["provider"]["image"] = json!("no-such-image");
    sandbox.save();
    assert_eq!(caller.until_running("web", 1).await, before);
    caller.increase("web", 1).await.unwrap();
    let failure = program.until_logged("a launch failed").await;
    assert!(failure.to_string().contains("image"), "{failure}");
    assert!(sandbox.sim.inventory().deleted.is_empty());
}

#[tokio::test]
async fn a_type_is_changed_by_a_new_group_while_the_old_one_is_closed_and_emptied() {
    let mut sandbox = Sandbox::for_program().await;
    let program = sandbox.start("--insecure").await;
    let caller = program.caller();
    caller.increase("web", 2).await.unwrap();
    let old = caller.until_running("web", 2).await;

    let mut closed = Sandbox::group("web", "s-2vcpu-4gb");
    closed["maxSize"] = json!(0);
    sandbox.config["nodeGroups"] = json!([closed, Sandbox::group("web-2", "s-4vcpu-8gb")]);
    sandbox.save();
    assert_eq!(caller.until_running("web", 2).await, old);
    caller.increase("web", 1).await.unwrap_err();
    caller.increase("web-2", 1).await.unwrap();
    caller.delete("web", &old).await.unwrap();
    caller.until_running("web", 0).await;

    sandbox.config["nodeGroups"] = json!([Sandbox::group("web-2", "s-4vcpu-8gb")]);
    sandbox.save();
    caller.until_running("web-2", 1).await;
    let inventory = sandbox.sim.inventory();
    let types = Vec::from_iter(inventory.launched().map(|it| &it.machine_type));
    assert_eq!(types, ["s-4vcpu-8gb"]);
    let gauge = program.metric(r#"group_target_size{group="web"}"#).await;
    assert_eq!(gauge, None);
}

#[tokio::test]
async fn stopping_deletes_nothing_and_emptying_the_groups_first_leaves_nothing() {
    let mut sandbox = Sandbox::for_program().await;
    let program = sandbox.start("--insecure").await;
    program.caller().increase("web", 3).await.unwrap();
    let machines = program.caller().until_running("web", 3).await;
    program.stop().await;
    assert_eq!(sandbox.sim.inventory().launched().count(), 3);

    sandbox.config["nodeGroups"][0]["maxSize"] = json!(0);
    sandbox.save();
    let program = sandbox.start("--insecure").await;
    sandbox.set(Setting::new("failed-delete"));
    program.caller().delete("web", &machines).await.unwrap();
    // The target is no sign that the machines have gone. The instances are.
    let target = program.metric(r#"group_target_size{group="web"}"#).await;
    let deleting = r#"group_instances{group="web",state="deleting"}"#;
    assert_eq!(
        (target, program.metric(deleting).await),
        (Some(0.0), Some(3.0))
    );

    sandbox.sim.clear_all();
    program.caller().until_running("web", 0).await;
    assert_eq!(program.metric(deleting).await, Some(0.0));
    assert_eq!(sandbox.sim.inventory().launched().count(), 0);
}
