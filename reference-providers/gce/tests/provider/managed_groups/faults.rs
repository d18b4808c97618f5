//! The two costly ways to get a failure wrong.

use scalewright::{Change, ErrorKind, NodeGroups};

use super::managed_groups;
use crate::{
    FakeCloud,
    errors::{EVERY_ATTEMPT, FAILURES},
};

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
