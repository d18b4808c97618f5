//! Which offering a claim gets.

use scalewright::{ErrorKind, InstanceType, Offering, Quantity, Resources};

use super::*;
use crate::clouds::{Fault, Method};

const CORES: &str = "example.com/cores";

#[tokio::test(start_paused = true)]
async fn a_bare_claim_gets_the_cheapest_offering_fully_described() {
    let machine = start().await.create(&claim("a", &[])).await.unwrap();
    let labels = Vec::from_iter(machine.labels.iter().map(|(k, v)| format!("{k}={v}")));
    let expected = [
        "example.com/cores=2",
        "karpenter.sh/capacity-type=spot",
        "kubernetes.io/arch=amd64",
        "kubernetes.io/os=linux",
        "node.kubernetes.io/instance-type=tiny.v2",
        "topology.kubernetes.io/zone=zone-a",
    ];
    assert_eq!(labels, expected);
    assert_eq!(machine.capacity["cpu"], "2");
    assert_eq!(machine.allocatable["cpu"], "1900m");
    assert_eq!(machine.allocatable["pods"], "110");
    assert_eq!(
        (&*machine.claim_uid, &*machine.class_name),
        ("a", "default")
    );
}

#[tokio::test(start_paused = true)]
async fn every_operator_narrows_the_choice() {
    use Operator::*;
    let karpenter = start().await;
    let cases: [(&[Requirement], &str); 11] = [
        (&[(ZONE, In, &["zone-b"])], "spot tiny.v2 zone-b"),
        (&[(TERMS, NotIn, &["spot"])], "on-demand tiny.v2 zone-a"),
        (&[(CORES, NotIn, &["2", "8"])], "on-demand fpga zone-a"),
        (&[(CORES, Exists, &[])], "spot tiny.v2 zone-a"),
        (&[(CORES, DoesNotExist, &[])], "on-demand fpga zone-a"),
        (&[(CORES, Gt, &["2"])], "on-demand big zone-a"),
        (&[(CORES, Gte, &["2"])], "spot tiny.v2 zone-a"),
        (
            &[(CORES, Gte, &["3"]), (CORES, Lte, &["8"])],
            "on-demand big zone-a",
        ),
        (&[(CORES, Gte, &["3"]), (CORES, Lt, &["8"])], "nothing"),
        (&[(CORES, Exists, &[]), (TYPE, In, &["fpga"])], "nothing"),
        (&[(ZONE, Gt, &["0"])], "nothing"),
    ];
    for (index, (requirements, expected)) in cases.into_iter().enumerate() {
        let claim = requiring(&format!("claim-{index}"), requirements);
        let got = match karpenter.create(&claim).await {
            Ok(machine) => bought(&machine),
            Err(error) if error.kind() == Kind::InsufficientCapacity => "nothing".to_owned(),
            Err(error) => panic!("{error}"),
        };
        assert_eq!(got, expected, "{requirements:?}");
    }
    assert_eq!(karpenter.cloud().live_ids().len(), 8);
}

#[tokio::test(start_paused = true)]
async fn the_claims_labels_meet_requirements_and_bind_the_machine() {
    let mut claim = requiring("a", &[("karpenter.sh/nodepool", Operator::In, &["web"])]);
    let labels = [("karpenter.sh/nodepool", "web"), (ZONE, "zone-b")];
    claim.labels = labels.map(|(k, v)| (k.to_owned(), v.to_owned())).into();
    let machine = start().await.create(&claim).await.unwrap();
    assert_eq!(bought(&machine), "spot tiny.v2 zone-b");
}

#[tokio::test(start_paused = true)]
async fn requests_are_held_to_allocatable_for_any_resource() {
    let karpenter = start().await;
    for (name, request, expected) in [
        ("a", ("cpu", "1900m"), "tiny.v2"),
        ("b", ("cpu", "1901m"), "big"),
        ("c", ("example.com/fpga", "1"), "fpga"),
        ("d", ("example.com/none", "0"), "tiny.v2"),
    ] {
        let machine = karpenter.create(&claim(name, &[request])).await.unwrap();
        assert_eq!(machine.labels[TYPE], expected);
    }
    let too_much = karpenter.create(&claim("e", &[("pods", "111")])).await;
    assert_eq!(kind(too_much), Kind::InsufficientCapacity);
}

#[tokio::test(start_paused = true)]
async fn a_malformed_claim_is_refused_without_blaming_the_class() {
    let karpenter = start().await;
    let mut bad_taint = claim("a", &[]);
    bad_taint.taints.push(pb::Taint {
        key: "a".to_owned(),
        ..Default::default()
    });
    for (claim, cause) in [
        (requiring("a", &[(CORES, Operator::Gt, &[])]), "one value"),
        (requiring("a", &[(CORES, Operator::Lt, &["x"])]), "integer"),
        (
            requiring("a", &[(CORES, Operator::Unspecified, &[])]),
            "operator",
        ),
        (claim("a", &[("cpu", "lots")]), "`cpu`"),
        (claim("A:b", &[]), "tags"),
        (bad_taint, "effect"),
    ] {
        let error = karpenter.create(&claim).await.unwrap_err();
        assert_eq!(error.kind(), Kind::Unspecified);
        assert!(error.message.contains(cause), "{error}");
    }
    assert_eq!(karpenter.cloud().faults().count(Method::Create), 0);
}

async fn unavailable(karpenter: &Karpenter<Farm>) -> Vec<String> {
    let mut found = Vec::new();
    for sold in karpenter.catalog().await.unwrap() {
        let out = sold.offerings.iter().filter(|it| !it.available);
        found.extend(out.map(|it| format!("{} {} {}", it.capacity_type, sold.name, it.zone)));
    }
    found
}

#[tokio::test(start_paused = true)]
async fn a_sold_out_offering_is_passed_over_and_remembered_for_a_while() {
    let karpenter = start().await;
    karpenter.cloud().world().sold_out_zones = vec!["zone-a".to_owned()];
    for name in ["a", "b"] {
        let machine = karpenter.create(&claim(name, &[])).await.unwrap();
        assert_eq!(bought(&machine), "spot tiny.v2 zone-b");
    }
    assert_eq!(karpenter.cloud().faults().count(Method::Create), 3);
    assert_eq!(unavailable(&karpenter).await, ["spot tiny.v2 zone-a"]);

    karpenter.cloud().world().sold_out_zones.clear();
    wait(181).await;
    assert_eq!(unavailable(&karpenter).await, [""; 0]);
    let machine = karpenter.create(&claim("c", &[])).await.unwrap();
    assert_eq!(bought(&machine), "spot tiny.v2 zone-a");
}

#[tokio::test(start_paused = true)]
async fn when_all_is_sold_out_the_offerings_are_marked_and_the_cause_is_given() {
    let karpenter = start().await;
    karpenter.cloud().world().sold_out_zones = vec!["zone-a".to_owned(), "zone-b".to_owned()];
    let claim = requiring("a", &[(TYPE, Operator::In, &["big"])]);
    let error = karpenter.create(&claim).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "InsufficientCapacity: on-demand big in zone-b: sold out"
    );
    let marked = ["on-demand big zone-a", "on-demand big zone-b"];
    assert_eq!(unavailable(&karpenter).await, marked);
    assert_eq!(karpenter.cloud().live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_quota_rules_out_the_types_whole_region() {
    let karpenter = Karpenter::<Farm>::start("cluster: demo", "").await.unwrap();
    let resources = Resources::new()
        .with("cpu", Quantity::whole(2))
        .with("memory", Quantity::gibibytes(4));
    let mut sold = InstanceType::new("small", resources);
    let places = [("east-1", "east"), ("east-2", "east"), ("west-1", "west")];
    sold.offerings = places
        .map(|(zone, region)| Offering::new(zone).with_region(region))
        .into();
    karpenter.cloud().world().catalog = vec![sold];
    (karpenter.cloud().faults()).once(Method::Create, Fault::Fail(ErrorKind::QuotaExceeded));

    let machine = karpenter.create(&claim("a", &[])).await.unwrap();
    assert_eq!(machine.labels["topology.kubernetes.io/region"], "west");
    assert_eq!(karpenter.cloud().faults().count(Method::Create), 2);
}

#[tokio::test(start_paused = true)]
async fn a_stock_out_that_shows_later_marks_the_offering_too() {
    let karpenter = start().await;
    let machine = karpenter.create(&claim("a", &[])).await.unwrap();
    let failure = scalewright::Error::new(ErrorKind::OutOfStock, "no host");
    karpenter.cloud().world().server(&machine.provider_id).state =
        Some(scalewright::State::Failed(failure));
    wait(6).await;
    assert_eq!(
        karpenter.list().await.unwrap()[0].state(),
        pb::machine::State::Failed
    );
    assert_eq!(unavailable(&karpenter).await, ["spot tiny.v2 zone-a"]);
}
