//! The checker, for both autoscalers, and the behaviour suite.

use openstack_provider::OpenStack;
use scalewright::testing::{InstanceState, check_account};
use scalewright_check::{Check, KarpenterCheck, Mutation, Status, Target, Verdict};
use scalewright_e2e::{LIMIT, assert_has, eventually};
use serde_json::json;

use super::project::{Project, with_volume};

#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn it_keeps_cluster_autoscalers_contract() {
    let project = Project::new("contract").await;
    let (_provider, address) = project.serve().await;
    let check = || Check::new(Target::new(&address)).strict(true);
    eventually("the provider", async || check().run().await.ok()).await;
    let report = check().mutate(Mutation::new()).run().await.unwrap();
    assert_eq!(report.verdict(), Verdict::Holds, "{report}");
    project.until_empty().await;
}

/// There is only one small zone, so everything that needs it to be full is here.
#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn a_full_zone_is_a_stock_out_and_karpenters_contract_is_kept() {
    let mut project = Project::new("full-zone").await;
    project.group()["zone"] = json!("az-small");
    project.config["karpenter"]["zones"] = json!(["az-a", "az-small"]);
    let autoscaler = project.autoscaler().await;
    for _ in 0..2 {
        autoscaler.increase("web", 1).await.unwrap();
        autoscaler.settle("web").await.unwrap();
    }
    let mut made = autoscaler.instances("web").await.unwrap();
    made.sort_by_key(|instance| instance.error_class);
    assert_eq!(made[0].state, InstanceState::Running);
    assert_eq!(
        (made[1].state, made[1].error_class),
        (InstanceState::Failed, 1)
    );
    assert_has(&made[1].to_string(), "No valid host");

    let (_provider, address) = project.serve().await;
    let secret = project.account["auth"]["application_credential_secret"].as_str();
    let wrong = project
        .clouds_yaml()
        .replace(secret.unwrap(), "not-the-secret");
    let report = KarpenterCheck::new(Target::new(address).deadline(LIMIT))
        .parameters("{image: node-v1, networks: [nodes]}".parse().unwrap())
        .changed_parameters("{image: node-v2, networks: [nodes]}".parse().unwrap())
        .invalid_parameters("{image: node-v1, networks: [none]}".parse().unwrap())
        .credential("clouds.yaml", project.clouds_yaml())
        .wrong_credential("clouds.yaml", wrong)
        .sold_out("az-small")
        .mutate(Mutation::new())
        .verify()
        .await
        .unwrap();
    let stock_out = report.outcome("KARP-CREATE-8").unwrap();
    assert_eq!(stock_out.status, Status::Passed, "{report}");

    autoscaler.delete("web", &made).await.unwrap();
    project.until_empty().await;
}

#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn the_behaviour_suite_passes_with_boot_volumes() {
    let mut project = Project::new("behaviour").await;
    project.group()["provider"] = with_volume();
    check_account::<OpenStack>(project.save(), "web")
        .await
        .unwrap();
    project.until_empty().await;
}
