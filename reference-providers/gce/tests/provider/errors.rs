//! What each refusal means, and the two costly ways to get one wrong.

use std::time::Duration;

use axum::http::StatusCode;
use gce_provider::{Instances, map_error};
use scalewright::{Change, ErrorKind, Machines, NodeGroups, http::Rejection, testing::Autoscaler};
use serde_json::json;

use crate::{FakeCloud, managed_groups, single_instances};

/// The kit's client sends a repeatable request three times before the provider hears of a failure.
const EVERY_ATTEMPT: usize = 3;
const FAILURES: [(StatusCode, &str); 2] = [
    (StatusCode::INTERNAL_SERVER_ERROR, "backendError"),
    (StatusCode::FORBIDDEN, "forbidden"),
];

/// Put your cloud's answers here. Keep the rows for 401, 403 and 5xx.
#[test]
fn each_refusal_has_its_kind() {
    use ErrorKind::*;
    for (status, reason, kind) in [
        (400, "invalid", Invalid),
        (400, "resourceNotReady", Unavailable),
        (401, "authError", Denied),
        (403, "forbidden", Denied),
        (403, "quotaExceeded", QuotaExceeded),
        (403, "rateLimitExceeded", RateLimited),
        (403, "userRateLimitExceeded", RateLimited),
        (404, "notFound", NotFound),
        (404, "somethingElse", Other),
        (409, "alreadyExists", Refused),
        (429, "rateLimitExceeded", RateLimited),
        // The cloud may have done the work before it failed.
        (500, "backendError", OutcomeUnknown),
        (503, "backendError", OutcomeUnknown),
    ] {
        let body = json!({"error": {"message": "No.", "errors": [{"reason": reason}]}});
        let error = map_error(&Rejection::new(status, body.to_string()));
        assert_eq!(error.kind(), kind, "{status} {reason}");
    }
    for (status, kind) in [(403, Denied), (404, Other), (502, OutcomeUnknown)] {
        let error = map_error(&Rejection::new(status, "<h1>A proxy's page</h1>"));
        assert_eq!(error.kind(), kind, "a proxy's {status}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_that_works_and_answers_500_makes_one_machine() {
    let cloud = FakeCloud::start().await;
    cloud.project().fail_after_writes = EVERY_ATTEMPT;
    cloud.project().list_lag = Duration::from_secs(15);
    let mut config = cloud.config(false);
    config["listLag"] = json!("20s");
    let config = config.to_string();
    let autoscaler = Autoscaler::<Instances>::machines(&config).await.unwrap();

    autoscaler.increase("web", 1).await.unwrap();
    let instances = autoscaler.settle("web").await.unwrap();
    let bought = Vec::from_iter(cloud.project().instances.keys().cloned());
    assert_eq!((bought.len(), instances.len()), (1, 1));
    assert!(instances[0].id.ends_with(&bought[0]), "{}", instances[0]);
}

#[tokio::test(start_paused = true)]
async fn a_grow_that_works_and_answers_500_makes_one_member() {
    let cloud = FakeCloud::start().await;
    cloud.project().fail_after_writes = EVERY_ATTEMPT;
    let autoscaler = managed_groups(&cloud).await;

    autoscaler.increase("web", 1).await.unwrap();
    let instances = autoscaler.settle("web").await.unwrap();
    let bought = Vec::from_iter(cloud.project().members.keys().cloned());
    assert_eq!((bought.len(), instances.len()), (1, 1));
    assert!(instances[0].id.ends_with(&bought[0]), "{}", instances[0]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_get_or_delete_never_reads_as_gone() {
    let cloud = FakeCloud::start().await;
    let autoscaler = single_instances(&cloud).await;
    autoscaler.increase("web", 1).await.unwrap();
    autoscaler.settle("web").await.unwrap();
    let provider = autoscaler.cloud();
    let machine = provider.list().await.unwrap().remove(0);

    for failure in FAILURES {
        cloud.project().fail_with = Some(failure);
        let read = provider.get(&machine.id).await.unwrap_err();
        assert_ne!(read.kind(), ErrorKind::NotFound, "get, {failure:?}");
        // The kit takes `NotFound` from a delete as success.
        let delete = provider.delete(&machine).await.unwrap_err();
        assert_ne!(delete.kind(), ErrorKind::NotFound, "delete, {failure:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_get_or_remove_in_a_group_never_reads_as_gone() {
    let cloud = FakeCloud::start().await;
    let autoscaler = managed_groups(&cloud).await;
    autoscaler.increase("web", 1).await.unwrap();
    let member = autoscaler.settle("web").await.unwrap().remove(0).id;
    let provider = autoscaler.cloud();
    let change = Change::new("web", 1, 0, vec![member]);

    for failure in FAILURES {
        cloud.project().fail_with = Some(failure);
        let read = provider.get("web").await.unwrap_err();
        assert_ne!(read.kind(), ErrorKind::NotFound, "get, {failure:?}");
        let remove = provider.remove(&change).await.unwrap_err();
        assert_ne!(remove.kind(), ErrorKind::NotFound, "remove, {failure:?}");
    }
}
