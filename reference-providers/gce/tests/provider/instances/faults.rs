//! The two costly ways to get a failure wrong.

use std::time::Duration;

use gce_provider::Instances;
use scalewright::{ErrorKind, Machines, testing::Autoscaler};
use serde_json::json;

use super::single_instances;
use crate::{
    FakeCloud,
    errors::{EVERY_ATTEMPT, FAILURES},
};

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
