//! What each refusal means, and the two costly ways to get one wrong.

use std::time::Duration;

use axum::http::StatusCode;
use digitalocean_provider::{DigitalOcean, map_error};
use scalewright::{ErrorKind, Machines, Scope, http::Rejection, testing::Autoscaler};
use serde_json::{Value, json};

use crate::{FakeCloud, start};

/// Put your cloud's answers here. Keep the rows for 401, 403 and 5xx.
#[test]
fn each_refusal_has_its_kind() {
    use ErrorKind::*;
    let unprocessable = |message, kind| (422, "unprocessable_entity", message, kind);
    for (status, id, message, kind) in [
        (401, "unauthorized", "Unable to authenticate you.", Denied),
        (403, "forbidden", "You may not do that.", Denied),
        (404, "not_found", "No such droplet.", NotFound),
        (404, "no_route", "No such path.", Other),
        unprocessable("This will exceed your droplet limit", QuotaExceeded),
        unprocessable("This will exceed your GPU limit", QuotaExceeded),
        unprocessable("Size is not available in this region.", OutOfStock),
        unprocessable("Region is not available", OutOfStock),
        unprocessable("Droplet already has a pending event.", Unavailable),
        unprocessable("You specified an invalid image.", Invalid),
        (429, "too_many_requests", "Slow down.", RateLimited),
        // The cloud may have done the work before it failed.
        (500, "server_error", "It went wrong.", OutcomeUnknown),
        (503, "service_unavailable", "Try later.", OutcomeUnknown),
    ] {
        let body = json!({"id": id, "message": message}).to_string();
        let error = map_error(&Rejection::new(status, body));
        assert_eq!(error.kind(), kind, "{status} {message}");
    }
    for (status, kind) in [(403, Denied), (404, Other), (502, OutcomeUnknown)] {
        let error = map_error(&Rejection::new(status, "<h1>A proxy's page</h1>"));
        assert_eq!(error.kind(), kind, "a proxy's {status}");
    }
}

/// A scope that is too narrow has Karpenter try ever more expensive sizes.
#[test]
fn each_refusal_has_its_scope() {
    use Scope::*;
    for (message, scope) in [
        ("This will exceed your droplet limit", Some(Account)),
        ("This will exceed your GPU limit", Some(Type)),
        ("Size is not available in this region.", Some(Offering)),
        ("Region is not available", Some(Region)),
        ("It has a smaller disk than the image.", Some(Type)),
        ("The image is not available in this region.", Some(Region)),
        ("You specified an invalid image.", None),
    ] {
        let body = json!({"id": "unprocessable_entity", "message": message}).to_string();
        let error = map_error(&Rejection::new(422, body));
        assert_eq!(error.scope(), scope, "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_that_works_and_answers_500_makes_one_machine() {
    let fake = FakeCloud::start().await;
    fake.cloud().fail_after_create = Some(StatusCode::INTERNAL_SERVER_ERROR);
    fake.cloud().list_lag = Duration::from_secs(15);
    let mut config: Value = serde_json::from_str(&fake.config).unwrap();
    config["listLag"] = json!("20s");
    let config = config.to_string();
    let autoscaler = Autoscaler::<DigitalOcean>::machines(&config).await.unwrap();

    autoscaler.increase("web", 1).await.unwrap();
    let instances = autoscaler.settle("web").await.unwrap();
    assert_eq!(fake.cloud().droplets.len(), 1, "machines bought");
    assert_eq!(instances.len(), 1);
    assert!(instances[0].id.ends_with("://1"), "{}", instances[0]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_get_or_delete_never_reads_as_gone() {
    let (fake, autoscaler) = start().await;
    autoscaler.increase("web", 1).await.unwrap();
    autoscaler.settle("web").await.unwrap();
    let cloud = autoscaler.cloud();
    let machine = cloud.list().await.unwrap().remove(0);

    for status in [StatusCode::INTERNAL_SERVER_ERROR, StatusCode::FORBIDDEN] {
        fake.cloud().fail_by_id = Some(status);
        let read = cloud.get(&machine.id).await.unwrap_err();
        assert_ne!(read.kind(), ErrorKind::NotFound, "get, {status}");
        // The kit takes `NotFound` from a delete as success.
        let delete = cloud.delete(&machine).await.unwrap_err();
        assert_ne!(delete.kind(), ErrorKind::NotFound, "delete, {status}");
    }
}
