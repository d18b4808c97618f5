//! Whatever goes wrong, no server, port or volume is left behind.

use std::time::Duration;

use scalewright::testing::InstanceState;
use scalewright::{ErrorKind, Launch, Machines, Scope};
use scalewright_e2e::{Caller, assert_has, eventually, until};
use serde_json::{Value, from_value, json};
use tokio::time::sleep;

use super::cloud::User;
use super::project::{Project, with_volume};
use crate::support::objects::text;

#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn each_quota_is_reported_as_one() {
    let mut project = Project::new("quotas").await;
    let (admin, id) = (User::admin().await, &project.id);
    let limits = json!({"quota_set": {"instances": 1, "cores": 4}});
    admin
        .call(&format!("PUT compute /os-quota-sets/{id}"), limits)
        .await;
    let limits = json!({"quota_set": {"gigabytes": 10}});
    admin
        .call(&format!("PUT volumev3 /os-quota-sets/{id}"), limits)
        .await;

    let cloud = project.connect().await;
    let refusal = async |flavor| {
        let launch = Launch::new("over", flavor, "az-a", from_value(with_volume()).unwrap());
        let error = cloud.create(&launch).await.unwrap_err();
        (error.kind(), error.scope())
    };
    assert_eq!(
        refusal("m1.large").await,
        (ErrorKind::QuotaExceeded, Some(Scope::Type))
    );

    // Cinder's quota shows only once the server has a host and a port.
    project.group()["provider"] = with_volume();
    let autoscaler = project.autoscaler().await;
    autoscaler.increase("web", 1).await.unwrap();
    let made = autoscaler.settle("web").await.unwrap();
    assert_eq!(made[0].state, InstanceState::Failed);
    assert_has(&made[0].to_string(), "QUOTA_EXCEEDED");
    assert_eq!(
        refusal("m1.small").await,
        (ErrorKind::QuotaExceeded, Some(Scope::Account))
    );

    autoscaler.delete("web", &made).await.unwrap();
    project.until_empty().await;
}

#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn a_locked_server_stays_and_one_deleted_from_outside_leaves_nothing() {
    let mut project = Project::new("outside").await;
    project.group()["provider"] = with_volume();
    let autoscaler = project.autoscaler().await;
    autoscaler.increase("web", 1).await.unwrap();
    let id = &autoscaler.settle("web").await.unwrap()[0].id;
    assert_eq!(project.holdings().await, [1, 1, 1]);

    let member = project.member().await;
    let server = format!("compute /servers/{}", id.rsplit('/').next().unwrap());
    let action = format!("POST {server}/action");
    member.call(&action, json!({"lock": null})).await;
    let cloud = autoscaler.cloud();
    let machine = cloud.get(id).await.unwrap().unwrap();
    assert_eq!(
        cloud.delete(&machine).await.unwrap_err().kind(),
        ErrorKind::Refused
    );
    member.call(&action, json!({"unlock": null})).await;

    member.call(&format!("DELETE {server}"), Value::Null).await;
    until("the group to be empty", async || {
        autoscaler.refresh().await.unwrap();
        autoscaler.instances("web").await.unwrap().is_empty()
    })
    .await;
    assert_eq!(autoscaler.target("web").await.unwrap(), 0);
    project.until_empty().await;
}

#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn servers_deleted_at_each_stage_of_their_build_leave_nothing() {
    let project = Project::new("unborn").await;
    let cloud = project.connect().await;
    for pause in [0, 500, 1500, 3000] {
        let launch = Launch::new(
            "brief",
            "m1.small",
            "az-a",
            from_value(with_volume()).unwrap(),
        );
        let machine = cloud.create(&launch).await.unwrap();
        sleep(Duration::from_millis(pause)).await;
        cloud.delete(&machine).await.unwrap();
    }
    project.until_empty().await;
}

#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn a_provider_killed_during_creates_loses_no_server() {
    let mut project = Project::new("killed").await;
    project.group()["provider"] = with_volume();
    project.config["maxConcurrency"] = json!(2);
    // Longer than a busy Nova takes to record the requests that the dead process had sent.
    project.config["listLag"] = json!("10s");
    let (mut provider, address) = project.serve().await;
    let caller = Caller::to(address);
    eventually("the increase", async || {
        caller.increase("web", 5).await.ok()
    })
    .await;
    provider.line_with("made a machine").await;
    drop(provider);

    let autoscaler = project.autoscaler().await;
    sleep(Duration::from_secs(10)).await;
    let found = eventually("the new process to find every server", async || {
        let found = autoscaler.settle("web").await.unwrap();
        (found.len() == project.servers().await.len()).then_some(found)
    })
    .await;
    assert!((1..=5).contains(&found.len()), "{found:?}");
    for server in project.servers().await {
        let id = format!("openstack:///{}", text(&server["id"]));
        assert!(
            found
                .iter()
                .any(|it| it.id == id && it.state == InstanceState::Running)
        );
    }
    autoscaler.delete("web", &found).await.unwrap();
    project.until_empty().await;
}
