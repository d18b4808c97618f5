//! A refusal costs the offerings that it concerns, and no others.

use scalewright::{Error, ErrorKind, Scope, State};

use super::*;

fn quota() -> Error {
    Error::new(ErrorKind::QuotaExceeded, "over the limit")
}

#[tokio::test(start_paused = true)]
async fn each_scope_rules_out_its_own_offerings() {
    for (error, next, left) in [
        (quota().with_scope(Scope::Offering), Some("t1 b"), 59),
        (quota(), Some("t1 c"), 58),
        (quota().with_scope(Scope::Type), Some("t2 a"), 57),
        (quota().with_scope(Scope::Region), Some("t1 c"), 20),
        (quota().with_scope(Scope::Account), None, 0),
    ] {
        let (karpenter, scope) = (start_zoned("").await, error.scope());
        let cloud = karpenter.cloud();
        cloud.refuse(move |it| (it.instance_type == "t1" && it.zone == "a").then(|| error.clone()));
        let launched = karpenter.create(&claim("one", &[])).await;
        assert_eq!(launched.is_ok(), next.is_some(), "{scope:?}");
        assert_eq!(cloud.world().tries[1..], Vec::from_iter(next), "{scope:?}");
        assert_eq!(available(&karpenter).await.len(), left, "{scope:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_account_never_leads_to_a_dearer_machine_with_or_without_a_scope() {
    for error in [quota().with_scope(Scope::Account), quota()] {
        let karpenter = start_zoned("").await;
        karpenter.cloud().refuse(move |_| Some(error.clone()));
        assert_eq!(
            kind(karpenter.create(&claim("one", &[])).await),
            Kind::InsufficientCapacity
        );
        karpenter.cloud().refuse(|_| None);
        assert_eq!(
            kind(karpenter.create(&claim("two", &[])).await),
            Kind::InsufficientCapacity
        );
        wait(181).await;
        assert_eq!(
            karpenter.create(&claim("three", &[])).await.unwrap().labels[TYPE],
            "t1"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_quota_on_large_types_leaves_the_small_ones() {
    let karpenter = start_zoned("").await;
    karpenter
        .cloud()
        .refuse(|it| (it.instance_type.len() > 2).then(quota));
    karpenter
        .create(&claim("large", &[("cpu", "10")]))
        .await
        .unwrap_err();
    assert_eq!(available(&karpenter).await.len(), 9 * 3);
}

#[tokio::test(start_paused = true)]
async fn an_invalid_launch_with_a_scope_costs_only_that_class_those_offerings() {
    let mut karpenter = start_zoned("name: large").await;
    karpenter.cloud().refuse(|it| {
        let error = Error::new(ErrorKind::Invalid, "the disk is too small").with_scope(Scope::Type);
        (it.instance_type == "t1" && it.parameters.name == "large").then_some(error)
    });
    let only_t1 = requiring("one", &[(TYPE, Operator::In, &["t1"])]);
    let refusal = karpenter.create(&only_t1).await.unwrap_err();
    assert_eq!(refusal.kind(), Kind::InsufficientCapacity);
    assert!(refusal.message.contains("too small"), "{refusal:?}");
    karpenter.validate().await.unwrap();
    assert_eq!(
        karpenter.create(&claim("two", &[])).await.unwrap().labels[TYPE],
        "t2"
    );

    karpenter.class.parameters = "name: small".to_owned();
    assert_eq!(
        karpenter.create(&claim("three", &[])).await.unwrap().labels[TYPE],
        "t1"
    );
}

#[tokio::test(start_paused = true)]
async fn a_class_is_offered_only_what_its_image_can_boot() {
    let mut karpenter = start_zoned("disk: 195").await;
    assert_eq!(available(&karpenter).await, ["t20 a", "t20 b", "t20 c"]);
    karpenter.create(&claim("one", &[])).await.unwrap();
    assert_eq!(karpenter.cloud().world().tries, ["t20 a"]);
    assert_eq!(karpenter.cloud().world().image_reads, 1);

    for (parameters, cause) in [
        ("architecture: arm64", "no offering can boot"),
        ("name: missing", "no such image"),
    ] {
        karpenter.class.parameters = parameters.to_owned();
        let error = karpenter.validate().await.unwrap_err();
        assert_eq!(error.kind(), Kind::ClassNotReady);
        assert!(error.message.contains(cause), "{error:?}");
        assert_eq!(
            karpenter.catalog().await.unwrap().len(),
            20,
            "or its Nodes would drift"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_failure_is_listed_with_its_cause_and_reaches_as_far_as_its_scope() {
    let broken = Error::new(ErrorKind::Other, "the host broke");
    for (error, left) in [(broken, 59), (quota().with_scope(Scope::Account), 0)] {
        let karpenter = start_zoned("").await;
        karpenter.create(&claim("one", &[])).await.unwrap();
        karpenter.cloud().world().machines[0].1.state = State::Failed(error.clone());
        wait(6).await;
        let failure = karpenter.list().await.unwrap().remove(0).failure.unwrap();
        assert_eq!(failure.message, error.message());
        assert_eq!(available(&karpenter).await.len(), left);
    }
}
