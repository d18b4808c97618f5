//! What the `NodeGroups` methods make of a group, and what they send to it.

use axum::http::StatusCode;
use scalewright::{Change, ErrorKind, NodeGroups, Quantity, State};
use serde_json::json;

use super::managed_groups;
use crate::FakeCloud;

#[tokio::test(start_paused = true)]
async fn only_a_member_that_never_ran_can_fail_or_be_cancelled() {
    let cloud = FakeCloud::start().await;
    let provider = managed_groups(&cloud).await.cloud();
    for (action, status, code, expected) in [
        (
            "CREATING",
            "",
            "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS",
            ("OUT_OF_STOCK", false),
        ),
        (
            "CREATING",
            "",
            "INSUFFICIENT_CAPACITY",
            ("OUT_OF_STOCK", false),
        ),
        ("CREATING", "", "PERMISSIONS_ERROR", ("DENIED", false)),
        (
            "CREATING_WITHOUT_RETRIES",
            "",
            "IP_SPACE_EXHAUSTED",
            ("OTHER", false),
        ),
        (
            "CREATING",
            "STAGING",
            "QUOTA_EXCEEDED",
            ("QUOTA_EXCEEDED", true),
        ),
        (
            "CREATING",
            "PENDING",
            "QUOTA_EXCEEDED",
            ("QUOTA_EXCEEDED", true),
        ),
        (
            "CREATING",
            "STOPPING",
            "RESOURCE_POOL_EXHAUSTED",
            ("OUT_OF_STOCK", true),
        ),
        (
            "CREATING",
            "TERMINATED",
            "RESOURCE_POOL_EXHAUSTED",
            ("OUT_OF_STOCK", true),
        ),
        ("CREATING", "RUNNING", "QUOTA_EXCEEDED", ("Running", true)),
        ("RECREATING", "", "QUOTA_EXCEEDED", ("Creating", true)),
        ("NONE", "TERMINATED", "QUOTA_EXCEEDED", ("Stopped", true)),
        ("SOMETHING_NEW", "", "QUOTA_EXCEEDED", ("Running", true)),
        (
            "ABANDONING",
            "RUNNING",
            "QUOTA_EXCEEDED",
            ("Deleting", true),
        ),
    ] {
        let member = json!({
            "name": "web-1",
            "currentAction": action,
            "instanceStatus": status,
            "lastAttempt": {"errors": {"errors": [{"code": code}]}},
        });
        cloud.project().members.insert("web-1".into(), member);
        let member = provider
            .get("web")
            .await
            .unwrap()
            .unwrap()
            .members
            .remove(0);
        let state = match member.state {
            State::Failed(error) => error.kind().code().to_owned(),
            state => format!("{state:?}"),
        };
        assert_eq!((&*state, member.has_machine), expected, "{action} {status}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_grow_acts_once_even_if_the_cloud_forgets_its_token() {
    let cloud = FakeCloud::start().await;
    let provider = managed_groups(&cloud).await.cloud();
    let change = Change::new("web", 1001, 1001, Vec::new());
    provider.grow(&change).await.unwrap();
    provider.grow(&change).await.unwrap();
    assert_eq!(cloud.project().operations.len(), 2, "one for each batch");

    for remaining in [1001, 1000] {
        // With 1,000 left, the second batch never arrived.
        cloud
            .project()
            .members
            .retain(|name, _| remaining == 1001 || !name.ends_with("-1000"));
        cloud.project().operations.clear();
        provider.grow(&change).await.unwrap();
        assert_eq!(cloud.project().members.len(), 1001);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_could_cost_a_machine_is_refused() {
    let cloud = FakeCloud::start().await;
    let autoscaler = managed_groups(&cloud).await;
    autoscaler.increase("web", 1).await.unwrap();
    let running = autoscaler.settle("web").await.unwrap().remove(0).id;

    for members in [Vec::new(), vec![running]] {
        let change = Change::new("web", 1, 0, members);
        let refusal = autoscaler.cloud().cancel(&change).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Refused);
    }
    assert_eq!(cloud.project().members.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn custom_types_are_read_from_their_names() {
    for (name, cpus, memory, architecture) in [
        ("custom-6-4096", 6, (4 << 30) - 166_899_744, "amd64"),
        (
            "n2-custom-4-16384-ext",
            4,
            (16 << 30) - 382_386_307,
            "amd64",
        ),
        ("e2-custom-micro-4096", 2, (4 << 30) - 166_899_744, "amd64"),
        ("n4a-custom-2-8192", 2, (8 << 30) - 240_824_379, "arm64"),
    ] {
        let cloud = FakeCloud::start().await;
        cloud.project().template["machineType"] = json!(name);
        let group = managed_groups(&cloud).await.cloud().get("web").await;
        let made = group.unwrap().unwrap().instance_type.unwrap();
        assert_eq!(made.resources.get("cpu"), Some(Quantity::whole(cpus)));
        assert_eq!(made.resources.get("memory"), Some(Quantity::bytes(memory)));
        assert_eq!(made.architecture, architecture);
        // 100 GiB, less 1.5635 GiB, 4.148 GiB and 100 MiB.
        let storage = made.resources.get("ephemeral-storage");
        assert_eq!(storage, Some(Quantity::bytes(101_136_648_372)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_whose_type_cannot_be_read_is_served_without_a_template() {
    let cloud = FakeCloud::start().await;
    cloud.project().template["machineType"] = json!("withdrawn");
    let autoscaler = managed_groups(&cloud).await;
    assert_eq!(autoscaler.target("web").await.unwrap(), 0);
    assert!(autoscaler.template("web").await.is_err());
}

#[tokio::test(start_paused = true)]
async fn only_the_clouds_own_404_means_gone() {
    let cloud = FakeCloud::start().await;
    let provider = managed_groups(&cloud).await.cloud();
    assert_eq!(provider.get("absent").await, Ok(None));
    cloud.project().refuse_with = Some(StatusCode::NOT_FOUND);
    assert!(provider.get("absent").await.is_err());
}
