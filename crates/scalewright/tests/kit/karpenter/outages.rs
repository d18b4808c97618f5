//! One zone's outage, and the labels that tie a volume to a zone.

use super::*;
use crate::clouds::Outage;

fn in_zone(name: &str, zone: &str) -> pb::Claim {
    requiring(name, &[(ZONE, Operator::In, &[zone])])
}

async fn list_with_gap(karpenter: &Karpenter<Zoned>) -> pb::ListResponse {
    let request = pb::ListRequest {
        class: Some(karpenter.class.clone()),
        allow_gap: true,
    };
    karpenter.grpc().list(request).await.unwrap().into_inner()
}

#[tokio::test(start_paused = true)]
async fn a_list_names_its_gap_and_launches_go_elsewhere() {
    let karpenter = start_zoned("").await;
    let stranded = karpenter.create(&in_zone("one", "a")).await.unwrap();
    karpenter
        .cloud()
        .world()
        .outages
        .insert("a", Outage::Errors);
    wait(100).await;

    let listed = list_with_gap(&karpenter).await;
    assert!(
        listed.gap.starts_with("the zone a cannot be read"),
        "{listed:?}"
    );
    assert_eq!(ids(listed.machines), [stranded.provider_id.as_str()]);
    assert_eq!(
        kind(karpenter.list().await),
        Kind::Unspecified,
        "for an older bridge"
    );
    assert_eq!(kind(karpenter.get(&stranded).await), Kind::Unspecified);

    karpenter.validate().await.unwrap();
    assert!(
        !available(&karpenter)
            .await
            .iter()
            .any(|it| it.ends_with(" a"))
    );
    assert_eq!(
        karpenter.create(&claim("two", &[])).await.unwrap().labels[ZONE],
        "b"
    );

    karpenter.cloud().world().outages.clear();
    wait(100).await;
    assert_eq!(list_with_gap(&karpenter).await.gap, "");
    assert_eq!(available(&karpenter).await.len(), 60);
}

#[tokio::test(start_paused = true)]
async fn a_claim_in_doubt_ends_with_its_zone_and_gets_no_second_machine() {
    let karpenter = start_zoned("").await;
    karpenter.cloud().world().fails_during_create = true;
    for _ in 0..2 {
        assert_eq!(
            kind(karpenter.create(&claim("one", &[])).await),
            Kind::InsufficientCapacity
        );
    }
    karpenter.cloud().world().outages.clear();
    wait(100).await;
    assert_eq!(karpenter.list().await.unwrap().len(), 1);
    assert_eq!(karpenter.cloud().world().tries, ["t1 a"]);
}

#[tokio::test(start_paused = true)]
async fn after_a_start_in_an_outage_only_a_claim_that_may_have_a_machine_there_waits() {
    let mut karpenter = start_zoned("").await;
    karpenter.create(&claim("one", &[])).await.unwrap();
    karpenter
        .cloud()
        .world()
        .outages
        .insert("a", Outage::Errors);
    karpenter.restart().await.unwrap();

    let waiting = karpenter.create(&claim("one", &[])).await.unwrap_err();
    assert!(
        waiting.message.contains("the zone a has not been listed"),
        "{waiting:?}"
    );
    karpenter.create(&in_zone("two", "b")).await.unwrap();
    wait(300).await;
    karpenter.create(&claim("three", &[])).await.unwrap();

    karpenter.set_config("{cluster: demo, karpenter: {maxMachines: 3}}");
    wait(2).await;
    assert_eq!(
        kind(karpenter.create(&in_zone("four", "b")).await),
        Kind::Unspecified
    );
    assert_eq!(karpenter.cloud().world().machines.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_storage_driver_s_labels_choose_the_zone_and_are_always_true() {
    const DISKS: &str = "disks.example.com/zone";
    let config =
        format!("{{cluster: demo, instanceTypes: [{{name: '*', labels: {{{DISKS}: b}}}}]}}");
    let karpenter = Karpenter::<Zoned>::start(&config, "").await.unwrap();
    let hello = pb::HandshakeRequest { version: 1 };
    let hello = karpenter
        .grpc()
        .handshake(hello)
        .await
        .unwrap()
        .into_inner();
    assert_eq!(
        (hello.zone_label_keys, hello.region_label_keys),
        (vec![DISKS.into()], vec!["region".into()])
    );
    assert!(
        !hello
            .label_keys
            .iter()
            .any(|key| key == DISKS || key == "region")
    );

    let mut labelled = claim("labelled", &[]);
    labelled.labels.insert(DISKS.into(), "b".into());
    for (claim, zone, region) in [
        (claim("any", &[]), "a", "north"),
        (labelled, "b", "north"),
        (
            requiring("zonal", &[(DISKS, Operator::In, &["c"])]),
            "c",
            "south",
        ),
        (
            requiring("regional", &[("region", Operator::In, &["south"])]),
            "c",
            "south",
        ),
    ] {
        let labels = karpenter.create(&claim).await.unwrap().labels;
        assert_eq!(
            [&labels[ZONE], &labels[DISKS], &labels["region"]],
            [zone, zone, region]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_provider_id_is_not_found() {
    let (karpenter, nothing) = (start_zoned("").await, pb::Machine::default());
    assert_eq!(kind(karpenter.delete(&nothing).await), Kind::NotFound);
    assert_eq!(kind(karpenter.get(&nothing).await), Kind::NotFound);
}
