//! How far a quota or a template that does not fit reaches, under Karpenter.

use std::collections::BTreeSet;

use gce_provider::Instances;
use scalewright::testing::{Karpenter, claim};
use scalewright_e2e::Sandbox;
use scalewright_proto::karpenter::{self as pb, error::Kind, requirement::Operator};
use scalewright_sim::{Cloud, Setting};
use serde_json::json;

use crate::karpenter::{kind, zone};

const TYPE: &str = "node.kubernetes.io/instance-type";
const TERMS: &str = "karpenter.sh/capacity-type";
const NODE: &str = "global/instanceTemplates/demo-node";
const ONE_REGION: [&str; 2] = ["us-central1-a", "us-central1-b"];
const TWO_REGIONS: [&str; 2] = ["us-central1-a", "us-east1-b"];

async fn project(zones: [&str; 2]) -> Sandbox {
    let provider = json!({"project": "demo", "zones": zones});
    Sandbox::new(Cloud::Gce, json!({"provider": provider})).await
}

async fn class(sandbox: &Sandbox, template: &str) -> Karpenter<Instances> {
    let parameters = json!({"template": template}).to_string();
    let config = sandbox.config.to_string();
    Karpenter::start(&config, &parameters).await.unwrap()
}

fn one_of(types: &[&str]) -> pb::Claim {
    let mut wanted = claim("a", &[]);
    wanted.requirements.push(pb::Requirement {
        key: TYPE.into(),
        operator: Operator::In.into(),
        values: types.iter().map(ToString::to_string).collect(),
    });
    wanted
}

fn inserts(sandbox: &Sandbox) -> u64 {
    sandbox.sim.counters().by_route["instances.insert"]
}

/// The architectures and zones that are on offer.
async fn offered(karpenter: &Karpenter<Instances>) -> BTreeSet<(String, String)> {
    let mut offered = BTreeSet::new();
    for sold in karpenter.catalog().await.unwrap() {
        let architecture = if sold.name.starts_with("t2a-") {
            "arm64"
        } else {
            "amd64"
        };
        let available = sold.offerings.into_iter().filter(|it| it.available);
        offered.extend(available.map(|it| (architecture.to_owned(), it.zone)));
    }
    offered
}

#[tokio::test(start_paused = true)]
async fn a_quota_on_every_type_ends_the_search_in_each_region_at_once() {
    for (quota, zones, tries) in [
        ("CPUS_ALL_REGIONS", TWO_REGIONS, 1),
        ("CPUS", ONE_REGION, 1),
        ("CPUS", TWO_REGIONS, 2),
    ] {
        let sandbox = project(zones).await;
        sandbox.set(Setting::new("spent-quota").value(quota));
        let refusal = class(&sandbox, NODE).await.create(&claim("a", &[])).await;
        assert_eq!(kind(refusal), Some(Kind::InsufficientCapacity));
        assert_eq!(inserts(&sandbox), tries, "{quota} {zones:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_narrow_quota_leaves_the_next_best_offering() {
    let types = one_of(&["n2-standard-2", "e2-standard-4"]);
    for (quota, zones, expected) in [
        ("N2_CPUS", ONE_REGION, [TYPE, "e2-standard-4"]),
        ("N2_CPUS@us-central1", TWO_REGIONS, [TYPE, "n2-standard-2"]),
        ("N2_CPUS@us-east1", TWO_REGIONS, [TYPE, "n2-standard-2"]),
        ("PREEMPTIBLE_CPUS", ONE_REGION, [TERMS, "on-demand"]),
    ] {
        let sandbox = project(zones).await;
        sandbox.set(Setting::new("spent-quota").value(quota));
        let machine = class(&sandbox, NODE).await.create(&types).await.unwrap();
        assert_eq!(machine.labels[expected[0]], expected[1], "{quota}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_gpu_quota_costs_no_other_type() {
    let sandbox = project(ONE_REGION).await;
    sandbox.set(Setting::new("spent-quota").value("GPUS_ALL_REGIONS"));
    let karpenter = class(&sandbox, NODE).await;
    let refusal = karpenter.create(&one_of(&["g2-standard-4"])).await;
    assert_eq!(kind(refusal), Some(Kind::InsufficientCapacity));
    assert_eq!(inserts(&sandbox), 1);
    karpenter.create(&claim("b", &[])).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_class_is_offered_only_what_its_template_can_boot() {
    let sandbox = project(TWO_REGIONS).await;
    let [central, east] = TWO_REGIONS;
    for (template, architecture, zones) in [
        (NODE, "amd64", vec![central, east]),
        ("global/instanceTemplates/demo-arm", "arm64", vec![central]),
        (
            "regions/us-central1/instanceTemplates/demo-spot",
            "amd64",
            vec![central],
        ),
    ] {
        let expected = zones
            .iter()
            .map(|zone| (architecture.to_owned(), zone.to_string()));
        let offered = offered(&class(&sandbox, template).await).await;
        assert_eq!(offered, expected.collect(), "{template}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_image_that_cannot_be_read_costs_one_try_of_a_type_that_cannot_boot_it() {
    let sandbox = project(ONE_REGION).await;
    sandbox.set(Setting::new("forbidden").route("images.getFromFamily"));
    let karpenter = class(&sandbox, NODE).await;
    let machine = karpenter
        .create(&one_of(&["t2a-standard-2", "e2-standard-4"]))
        .await;
    assert_eq!(machine.unwrap().labels[TYPE], "e2-standard-4");
    assert_eq!(inserts(&sandbox), 2);
}

#[tokio::test(start_paused = true)]
async fn a_disk_too_small_for_its_image_is_the_fault_of_its_class_alone() {
    let sandbox = project(ONE_REGION).await;
    let source = json!({"sourceImage": "global/images/family/large", "diskSizeGb": "100"});
    let disks = json!({"disks": [{"boot": true, "autoDelete": true, "initializeParams": source}]});
    sandbox.sim.change_template("demo-web", disks).unwrap();
    let mut karpenter = class(&sandbox, "global/instanceTemplates/demo-web-v6").await;
    let refusal = karpenter.create(&claim("a", &[])).await.unwrap_err();
    assert!(
        refusal.message.contains("smaller than the image"),
        "{refusal:?}"
    );
    assert_eq!(
        (refusal.kind(), inserts(&sandbox)),
        (Kind::ClassNotReady, 1)
    );

    karpenter.class.name = "other".into();
    karpenter.class.parameters = json!({"template": NODE}).to_string();
    karpenter.create(&claim("b", &[])).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_machine_is_made_and_found_while_another_zone_fails() {
    for fault in ["zone-down", "zone-hangs"] {
        let sandbox = project(ONE_REGION).await;
        let karpenter = class(&sandbox, NODE).await;
        // A new process buys nothing that a zone it has never seen might already hold.
        karpenter.create(&claim("a", &[])).await.unwrap();
        sandbox.set(Setting::new(fault));
        crate::seconds(600).await;
        // A call may give up before the zone's part of a read does.
        let mut created = karpenter.create(&claim("b", &[])).await;
        for _ in 0..20 {
            if created.is_err() {
                crate::seconds(10).await;
                created = karpenter.create(&claim("b", &[])).await;
            }
        }
        let machine = created.unwrap_or_else(|error| panic!("{fault}: {error:?}"));
        assert_eq!(zone(&machine), ONE_REGION[1], "{fault}");
        karpenter.get(&machine).await.unwrap();
        assert_eq!(sandbox.launched().len(), 2, "{fault}");
    }
}
