//! The catalog, and the configuration behind it.

use scalewright::{ErrorKind, InstanceType, Offering, Quantity, Resources};

use super::*;
use crate::clouds::{Fault, Method};

fn sold(name: &str, cpus: u64, offerings: impl Into<Vec<Offering>>) -> InstanceType {
    let resources = Resources::new()
        .with("cpu", Quantity::whole(cpus))
        .with("memory", Quantity::gibibytes(4));
    let mut sold = InstanceType::new(name, resources);
    sold.offerings = offerings.into();
    sold
}

async fn selling(config: &str, types: impl Into<Vec<InstanceType>>) -> Karpenter<Farm> {
    let karpenter = Karpenter::<Farm>::start(config, "").await.unwrap();
    karpenter.cloud().world().catalog = types.into();
    karpenter
}

async fn offerings(karpenter: &Karpenter<Farm>) -> Vec<String> {
    let mut all = Vec::new();
    for sold in karpenter.catalog().await.unwrap() {
        let line = |it: &pb::Offering| format!("{} {} {}", sold.name, it.zone, it.available);
        all.extend(sold.offerings.iter().map(line));
    }
    all
}

/// Lets a stale catalog be read again, which a call starts and does not wait for.
async fn reread(karpenter: &Karpenter<Farm>) {
    wait(301).await;
    karpenter.catalog().await.unwrap();
    wait(1).await;
}

#[tokio::test(start_paused = true)]
async fn it_is_read_once_and_sent_only_when_it_has_changed() {
    let karpenter = start().await;
    let ask = async |known_revision: &str| {
        let request = pb::GetCatalogRequest {
            class: Some(karpenter.class.clone()),
            known_revision: known_revision.to_owned(),
        };
        karpenter
            .grpc()
            .get_catalog(request)
            .await
            .unwrap()
            .into_inner()
    };
    let first = ask("").await;
    for _ in 0..100 {
        let again = ask(&first.revision).await;
        assert!(again.unchanged && again.instance_types.is_empty());
    }
    assert_eq!(karpenter.cloud().faults().count(Method::Catalog), 1);

    karpenter.cloud().world().sold_out_zones = vec!["zone-a".to_owned()];
    karpenter.create(&claim("a", &[])).await.unwrap();
    let changed = ask(&first.revision).await;
    assert!(!changed.unchanged);
    assert_eq!(changed.instance_types.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn what_the_cloud_stops_listing_stays_as_unavailable() {
    let (a, b) = (Offering::new("a"), Offering::new("b"));
    let types = [
        sold("old", 2, [a.clone()]),
        sold("small", 2, [a.clone(), b]),
    ];
    let karpenter = selling("cluster: demo", types).await;
    assert_eq!(
        offerings(&karpenter).await,
        ["old a true", "small a true", "small b true"]
    );

    karpenter.cloud().world().catalog = vec![sold("small", 2, [a])];
    reread(&karpenter).await;
    let kept = ["old a false", "small a true", "small b false"];
    assert_eq!(offerings(&karpenter).await, kept);

    (karpenter.cloud().faults()).once(Method::Catalog, Fault::Hang);
    reread(&karpenter).await;
    assert_eq!(offerings(&karpenter).await, kept);
}

#[tokio::test(start_paused = true)]
async fn with_no_catalog_yet_it_fails_rather_than_give_the_files_part() {
    let karpenter = start().await;
    (karpenter.cloud().faults()).once(Method::Catalog, Fault::Fail(ErrorKind::Unavailable));
    assert_eq!(kind(karpenter.catalog().await), Kind::Unspecified);
    wait(3).await;
    assert_eq!(karpenter.catalog().await.unwrap().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_type_with_no_price_is_bought_only_where_none_has_one() {
    let types = || {
        [
            sold("a-big", 64, [Offering::new("a")]),
            sold("small", 2, [Offering::new("a")]),
        ]
    };
    let unpriced = selling("cluster: demo", types()).await;
    let machine = unpriced.create(&claim("a", &[])).await.unwrap();
    assert_eq!(machine.labels[TYPE], "small");

    let config = "{cluster: demo, instanceTypes: [{name: a-big, pricePerHour: 9}]}";
    let partly = selling(config, types()).await;
    assert_eq!(offerings(&partly).await, ["a-big a true", "small a false"]);
}

#[tokio::test(start_paused = true)]
async fn zones_come_from_the_cloud_then_the_section_then_the_groups() {
    let both = [Offering::new("a"), Offering::new("b"), Offering::new("b")];
    let types = || [sold("anywhere", 2, []), sold("placed", 2, both.clone())];
    let chosen = selling("{cluster: demo, karpenter: {zones: [b]}}", types()).await;
    assert_eq!(
        offerings(&chosen).await,
        ["anywhere b true", "placed b true"]
    );

    let groups = "{cluster: demo, nodeGroups: [{id: web, zone: c, maxSize: 1}]}";
    let expected = ["anywhere c true", "placed a true", "placed b true"];
    assert_eq!(offerings(&selling(groups, types()).await).await, expected);

    let nowhere = selling("cluster: demo", [sold("anywhere", 2, [])]).await;
    let error = nowhere.validate().await.unwrap_err();
    assert_eq!(error.kind(), Kind::ClassNotReady);
    assert!(error.message.contains("karpenter.zones"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn huge_pages_come_off_memory_exactly_once() {
    for (overhead, sent, left) in [("0", "0", "6Gi"), ("3Gi", "1Gi", "5Gi")] {
        let config = format!(
            "{{cluster: demo, karpenter: {{zones: [a]}}, instanceTypes: [{{name: db, \
             resources: {{cpu: 2, memory: 8Gi, hugepages-2Mi: 2Gi}}, overhead: {{memory: {overhead}}}}}]}}"
        );
        let karpenter = selling(&config, []).await;
        assert_eq!(
            karpenter.catalog().await.unwrap()[0].overhead["memory"],
            sent
        );
        let machine = karpenter.create(&claim("a", &[])).await.unwrap();
        assert_eq!(machine.allocatable["memory"], left);
    }
}

#[tokio::test(start_paused = true)]
async fn the_handshake_declares_every_key_of_the_providers_own() {
    let mut labelled = sold("small", 2, [Offering::new("zone-a")]);
    labelled
        .labels
        .insert("cloud.example/family".into(), "s".into());
    let karpenter = selling(CONFIG, [labelled]).await;
    let shake = async |version| {
        let reply = karpenter
            .grpc()
            .handshake(pb::HandshakeRequest { version })
            .await;
        reply.unwrap().into_inner()
    };
    let reply = shake(7).await;
    assert_eq!(reply.version, 1);
    let keys = [
        "cloud.example/family",
        "example.com/cores",
        "scalewright.dev/gpu",
    ];
    assert_eq!(reply.label_keys, keys);
    assert!(shake(0).await.error.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_changed_file_shows_with_no_refresh_and_a_broken_one_changes_nothing() {
    let karpenter = start().await;
    let price = async || karpenter.catalog().await.unwrap()[0].offerings[0].price;
    assert_eq!(price().await, 0.2);
    let groups_client = karpenter.cloud();
    karpenter.set_config(&CONFIG.replace("0.2", "0.5"));
    wait(2).await;
    assert_eq!(price().await, 0.5);
    // Cluster Autoscaler's side has moved to the same version.
    assert!(!std::sync::Arc::ptr_eq(&groups_client, &karpenter.cloud()));
    for broken in [
        "cluster: [",
        &CONFIG.replace("demo", "other"),
        &format!("{CONFIG}provider: 3"),
    ] {
        karpenter.set_config(broken);
        wait(2).await;
        assert_eq!(price().await, 0.5);
    }
}
