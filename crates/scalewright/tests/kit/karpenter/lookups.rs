//! Get, List and Delete.

use scalewright::{ErrorKind, Marks, State, testing::Autoscaler};

use super::*;
use crate::clouds::{Fault, Method};

/// Calls Delete as Karpenter does.
async fn delete_until_gone(karpenter: &Karpenter<Farm>, machine: &pb::Machine) {
    for _ in 0..100 {
        match karpenter.delete(machine).await {
            Err(error) if error.kind() == Kind::NotFound => return,
            _ => wait(5).await,
        }
    }
    panic!("{} never went", machine.provider_id);
}

#[tokio::test(start_paused = true)]
async fn a_new_machine_is_found_while_reads_lag_and_after_a_restart() {
    let mut karpenter = start_lagging().await;
    let machine = karpenter.create(&claim("a", &[])).await.unwrap();
    assert_eq!(karpenter.get(&machine).await.unwrap(), machine);
    assert_eq!(
        karpenter.list().await.unwrap(),
        std::slice::from_ref(&machine)
    );
    assert_eq!(karpenter.delete(&machine).await, Ok(()));

    let other = karpenter.create(&claim("b", &[])).await.unwrap();
    karpenter.restart().await.unwrap();
    let (got, listed) = tokio::join!(karpenter.get(&other), karpenter.list());
    assert_eq!(got.unwrap().labels, other.labels);
    assert_eq!(ids(listed.unwrap()), ["farm://1", "farm://2"]);
}

#[tokio::test(start_paused = true)]
async fn a_delete_is_sent_once_and_ends_in_not_found_for_good() {
    let karpenter = start_lagging().await;
    let machine = karpenter.create(&claim("a", &[])).await.unwrap();
    karpenter.create(&claim("b", &[])).await.unwrap();
    wait(60).await;
    karpenter.delete(&machine).await.unwrap();
    assert_eq!(
        karpenter.list().await.unwrap()[0].state(),
        pb::machine::State::Deleting
    );

    delete_until_gone(&karpenter, &machine).await;
    assert_eq!(karpenter.cloud().live_ids(), ["farm://2"]);
    assert_eq!(karpenter.cloud().faults().count(Method::Delete), 1);
    for _ in 0..2 {
        assert_eq!(kind(karpenter.delete(&machine).await), Kind::NotFound);
        assert_eq!(kind(karpenter.get(&machine).await), Kind::NotFound);
        assert_eq!(ids(karpenter.list().await.unwrap()), ["farm://2"]);
        wait(600).await;
    }
}

#[tokio::test(start_paused = true)]
async fn no_failure_of_the_cloud_reads_as_not_found() {
    let karpenter = start().await;
    let machine = karpenter.create(&claim("a", &[])).await.unwrap();
    let cloud = karpenter.cloud();
    for failure in ErrorKind::ALL {
        wait(60).await;
        cloud.faults().standing = [Method::Get, Method::List]
            .map(|it| (it, Fault::Fail(*failure)))
            .into();
        assert_eq!(kind(karpenter.get(&machine).await), Kind::Unspecified);
        wait(60).await;
        assert_eq!(kind(karpenter.delete(&machine).await), Kind::Unspecified);
        assert_eq!(kind(karpenter.list().await), Kind::Unspecified);
        wait(60).await;
        cloud.faults().standing = [(Method::Delete, Fault::Fail(*failure))].into();
        let answer = karpenter.delete(&machine).await;
        assert!(!answer.is_err_and(|error| error.kind() != Kind::Unspecified));
    }
    assert_eq!(cloud.live_ids(), ["farm://1"]);
    cloud.faults().standing.clear();
    delete_until_gone(&karpenter, &machine).await;
    assert_eq!(cloud.live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_list_that_skips_a_machine_does_not_lose_it_and_a_dead_one_is_dropped() {
    let karpenter = start().await;
    for name in ["a", "b"] {
        karpenter.create(&claim(name, &[])).await.unwrap();
    }
    wait(60).await;
    karpenter.cloud().world().skip_rate = 1.0;
    karpenter.cloud().destroy("farm://1");
    assert_eq!(ids(karpenter.list().await.unwrap()), ["farm://2"]);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_machine_is_still_listed() {
    let karpenter = start().await;
    karpenter.create(&claim("a", &[])).await.unwrap();
    karpenter.cloud().world().server("farm://1").state = Some(State::Stopped);
    wait(6).await;
    assert_eq!(
        karpenter.list().await.unwrap()[0].state(),
        pb::machine::State::Stopped
    );
}

#[tokio::test(start_paused = true)]
async fn nobody_elses_machine_is_listed_or_deleted() {
    let karpenter = start().await;
    let ours = karpenter.create(&claim("a", &[])).await.unwrap();
    let cloud = karpenter.cloud();
    let tags = cloud.world().servers[0].marks.tags();
    let changed =
        |from: &str, to: &str| Marks::from_tags(tags.iter().map(|tag| tag.replace(from, to)));
    let foreign = [
        (changed("cluster:demo", "cluster:other"), Kind::Unspecified),
        (changed("000000000001", "000000000002"), Kind::Unspecified),
        (changed("karpenter", "somebody"), Kind::Unspecified),
        (Marks::default(), Kind::Unspecified),
        (
            Farm::marks("demo", "cluster-autoscaler", "web"),
            Kind::NotFound,
        ),
    ];
    for (marks, expected) in foreign {
        let provider_id = cloud.plant(marks);
        let named = pb::Machine {
            provider_id,
            ..ours.clone()
        };
        assert_eq!(kind(karpenter.delete(&named).await), expected);
        assert_eq!(kind(karpenter.get(&named).await), expected);
    }
    assert_eq!(ids(karpenter.list().await.unwrap()), ["farm://1"]);
    assert_eq!(cloud.faults().count(Method::Delete), 0);
}

#[tokio::test(start_paused = true)]
async fn cluster_autoscaler_does_not_see_karpenters_machines() {
    let karpenter = start().await;
    karpenter.create(&claim("web", &[])).await.unwrap();
    let marks = karpenter.cloud().world().servers[0].marks.clone();
    let with_group = marks
        .tags()
        .into_iter()
        .chain(["scalewright-group:web".to_owned()]);

    let autoscaler: Autoscaler<Farm> = crate::support::farm().await;
    autoscaler.cloud().plant(marks);
    autoscaler.cloud().plant(Marks::from_tags(with_group));
    crate::support::catch_up(&autoscaler).await;
    assert_eq!(autoscaler.instances("web").await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_delete_spares_the_next_holder_of_the_id() {
    let karpenter = start_lagging().await;
    karpenter.cloud().world().reuse_ids = true;
    let old = karpenter.create(&claim("old", &[])).await.unwrap();
    wait(60).await;
    karpenter.delete(&old).await.unwrap();
    let new = karpenter.create(&claim("new", &[])).await.unwrap();
    assert_eq!(new.provider_id, old.provider_id);

    delete_until_gone(&karpenter, &old).await;
    assert_eq!(karpenter.cloud().live_ids(), [new.provider_id.as_str()]);
    assert_eq!(karpenter.get(&new).await.unwrap().claim_uid, "new");
}

#[tokio::test(start_paused = true)]
async fn a_claims_duplicate_is_listed_and_can_be_deleted_alone() {
    let karpenter = start().await;
    karpenter.create(&claim("a", &[])).await.unwrap();
    let marks = karpenter.cloud().world().servers[0].marks.clone();
    karpenter.cloud().plant(marks);
    wait(6).await;
    let listed = karpenter.list().await.unwrap();
    assert_eq!(listed[1].claim_uid, "a");
    delete_until_gone(&karpenter, &listed[1]).await;
    assert_eq!(karpenter.cloud().live_ids(), ["farm://1"]);
}

#[tokio::test(start_paused = true)]
async fn eager_callers_share_a_list_and_still_see_each_new_machine() {
    let karpenter = start_lagging().await;
    for count in 1..=100 {
        let claim = claim(&format!("c{count}"), &[]);
        karpenter.create(&claim).await.unwrap();
        assert_eq!(karpenter.list().await.unwrap().len(), count);
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    // The first is taken twice.
    assert_eq!(karpenter.cloud().faults().count(Method::List), 3);
}
