//! Both providers under Karpenter's calls: the set-up, and what differs between the clouds.

mod faults;

use digitalocean_provider::DigitalOcean;
use gce_provider::Instances;
use scalewright::{
    Machines,
    testing::{Karpenter, claim},
};
use scalewright_e2e::Sandbox;
use scalewright_proto::karpenter::{self as pb, error::Kind, requirement::Operator};
use scalewright_sim::{Actor, Cloud, Setting};
use serde_json::{Value, json};

use crate::seconds;

pub const LIST_LAG: u64 = 4;
/// Calls share a list for a twelfth of `listInterval`, so news takes this long to show.
pub const NEXT_LIST: u64 = 6;
pub const SOLD_OUT_FOR: u64 = 30;
const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
const TYPE_LABEL: &str = "node.kubernetes.io/instance-type";
const TERMS_LABEL: &str = "karpenter.sh/capacity-type";

pub trait Vendor: Machines {
    const CLOUD: Cloud;
    const PARAMETERS: &str;
    /// Well formed, but they name something that the cloud does not have.
    const MISTYPED_PARAMETERS: &str;
    const SMALL: &str;
    const ZONES: [&str; 2];

    fn settings() -> Value;
}

impl Vendor for DigitalOcean {
    const CLOUD: Cloud = Cloud::DigitalOcean;
    const PARAMETERS: &str = r#"{"image": "ubuntu-24-04-x64"}"#;
    const MISTYPED_PARAMETERS: &str = r#"{"image": "ubunto"}"#;
    const SMALL: &str = "s-2vcpu-4gb";
    const ZONES: [&str; 2] = ["nyc3", "tor1"];

    fn settings() -> Value {
        json!({})
    }
}

impl Vendor for Instances {
    const CLOUD: Cloud = Cloud::Gce;
    const PARAMETERS: &str = r#"{"template": "global/instanceTemplates/demo-node"}"#;
    const MISTYPED_PARAMETERS: &str = r#"{"template": "global/instanceTemplates/demo-nod"}"#;
    const SMALL: &str = "e2-medium";
    const ZONES: [&str; 2] = ["us-central1-a", "us-central1-b"];

    fn settings() -> Value {
        json!({"project": "demo", "zones": Self::ZONES})
    }
}

pub async fn start<V: Vendor>(sandbox: &Sandbox) -> Karpenter<V> {
    let config = sandbox.config.to_string();
    Karpenter::start(&config, V::PARAMETERS).await.unwrap()
}

/// Turns every switch off, and waits out any pause that the cloud has asked for.
pub async fn recover(sandbox: &Sandbox) {
    sandbox.sim.clear_all();
    seconds(12).await;
}

/// Repeats Delete until the machine is said to be gone, and checks that it is.
pub async fn delete<V: Vendor>(sandbox: &Sandbox, karpenter: &Karpenter<V>, machine: &pb::Machine) {
    for _ in 0..60 {
        if kind(karpenter.delete(machine).await) == Some(Kind::NotFound) {
            assert!(!sandbox.launched().contains(&machine.provider_id));
            let machines = sandbox.sim.inventory().machines;
            let mut foreign = machines.iter().filter(|it| it.created_by == Actor::Outside);
            return assert!(foreign.all(|it| it.writes == 0));
        }
        seconds(1).await;
    }
    panic!("{} is never gone", machine.provider_id);
}

pub async fn setup<V: Vendor>() -> (Sandbox, Karpenter<V>) {
    let config = json!({
        "provider": V::settings(),
        "karpenter": {"zones": V::ZONES, "soldOutFor": format!("{SOLD_OUT_FOR}s")},
        "listLag": format!("{LIST_LAG}s"),
    });
    let sandbox = Sandbox::new(V::CLOUD, config).await;
    let karpenter = start(&sandbox).await;
    (sandbox, karpenter)
}

/// The kind of a call's error, if it failed.
pub fn kind<T>(outcome: Result<T, pb::Error>) -> Option<Kind> {
    outcome.err().map(|error| error.kind())
}

/// A claim for an on-demand machine of the small type, in either zone.
pub fn small<V: Vendor>(name: &str) -> pb::Claim {
    let claim = requiring(claim(name, &[]), TYPE_LABEL, V::SMALL);
    requiring(claim, TERMS_LABEL, "on-demand")
}

fn requiring(mut claim: pb::Claim, key: &str, value: &str) -> pb::Claim {
    claim.requirements.push(pb::Requirement {
        key: key.into(),
        operator: Operator::In.into(),
        values: vec![value.into()],
    });
    claim
}

pub fn zone(machine: &pb::Machine) -> &str {
    &machine.labels[ZONE_LABEL]
}

fn secret(token: &str) -> Option<pb::Credentials> {
    Some(pb::Credentials {
        data: [("token".into(), token.into())].into(),
        version: format!("{:x}", fastrand::u64(..)),
    })
}

#[tokio::test(start_paused = true)]
async fn digitalocean_never_tries_a_size_where_it_is_not_sold() {
    let (sandbox, karpenter) = setup::<DigitalOcean>().await;
    let h100 = |name| requiring(claim(name, &[]), TYPE_LABEL, "gpu-h100x1-80gb");
    for unsold in [
        requiring(h100("a"), ZONE_LABEL, "nyc3"),
        requiring(claim("b", &[]), TERMS_LABEL, "spot"),
    ] {
        let refusal = kind(karpenter.create(&unsold).await);
        assert_eq!(refusal, Some(Kind::InsufficientCapacity));
    }
    assert_eq!(sandbox.sim.counters().by_route["droplets.create"], 0);

    // GPU droplets are in a list of their own.
    sandbox.set(Setting::new("gpus-not-by-tag"));
    let machine = karpenter.create(&h100("c")).await.unwrap();
    assert_eq!(zone(&machine), "tor1");
    assert_eq!(machine.allocatable["nvidia.com/gpu"], "1");
    let restarted = start::<DigitalOcean>(&sandbox).await;
    assert_eq!(restarted.list().await.unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_digitalocean_account_outlasts_its_token_and_is_not_anothers() {
    let (sandbox, mut karpenter) = setup::<DigitalOcean>().await;
    let (blue, wanted) = (sandbox.sim.add_account("blue"), small::<DigitalOcean>("a"));
    let blue = blue.unwrap();
    karpenter.class.credentials = secret(&blue);
    let machine = karpenter.create(&wanted).await.unwrap();
    let inventory = sandbox.sim.inventory();
    assert_eq!(inventory.launched().next().unwrap().account, "blue");

    karpenter.class.credentials = secret(&sandbox.sim.add_token("blue").unwrap());
    sandbox.sim.revoke_token(&blue).unwrap();
    let found = karpenter.get(&machine).await.unwrap();
    assert_eq!(found.account, machine.account);

    karpenter.class.credentials = None;
    let other = karpenter.create(&small::<DigitalOcean>("b")).await.unwrap();
    assert_ne!(other.account, machine.account);
}

#[tokio::test(start_paused = true)]
async fn a_digitalocean_token_need_not_name_its_account_but_must_work() {
    let (sandbox, karpenter) = setup::<DigitalOcean>().await;
    sandbox.set(Setting::new("missing-scope").value("account:read"));
    assert_eq!(karpenter.cloud().account().await.unwrap(), None);
    let machine = karpenter.create(&small::<DigitalOcean>("a")).await.unwrap();
    delete(&sandbox, &karpenter, &machine).await;

    sandbox.sim.rotate_token().unwrap();
    let error = karpenter.cloud().account().await.unwrap_err();
    assert_eq!(error.kind(), scalewright::ErrorKind::Denied);
}

#[tokio::test(start_paused = true)]
async fn gce_chooses_spot_by_estimate_and_a_preempted_machine_is_gone() {
    let (sandbox, karpenter) = setup::<Instances>().await;
    let machine = karpenter.create(&claim("a", &[("memory", "3Gi")])).await;
    let machine = machine.unwrap();
    let chosen = [TYPE_LABEL, TERMS_LABEL].map(|key| machine.labels[key].as_str());
    assert_eq!((chosen, &*machine.account), (["e2-medium", "spot"], "demo"));

    seconds(LIST_LAG).await;
    sandbox.sim.preempt(&machine.provider_id).unwrap();
    assert_eq!(kind(karpenter.get(&machine).await), Some(Kind::NotFound));

    sandbox.set(Setting::new("sold-out").value("spot"));
    let claim = requiring(claim("b", &[]), TYPE_LABEL, "e2-medium");
    let machine = karpenter.create(&claim).await.unwrap();
    assert_eq!(machine.labels[TERMS_LABEL], "on-demand");
}

#[tokio::test(start_paused = true)]
async fn gce_needs_the_configuration_for_disks_and_prices() {
    let (mut sandbox, karpenter) = setup::<Instances>().await;
    let with_disk = claim("a", &[("ephemeral-storage", "1Gi")]);
    let refusal = kind(karpenter.create(&with_disk).await);
    assert_eq!(refusal, Some(Kind::InsufficientCapacity));

    sandbox.config["instanceTypes"] = json!([{
        "name": "e2-standard-4", "resources": {"ephemeral-storage": "94Gi"}, "pricePerHour": 0.134,
    }]);
    let karpenter = start::<Instances>(&sandbox).await;
    let mut on_sale = Vec::new();
    for sold in karpenter.catalog().await.unwrap() {
        let offerings = sold.offerings.iter().filter(|it| it.available);
        on_sale.extend(offerings.map(|it| format!("{} {}", sold.name, it.capacity_type)));
    }
    assert_eq!(on_sale, ["e2-standard-4 on-demand"; 2]);
    karpenter.create(&with_disk).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn gce_offers_a_type_only_in_the_zones_that_have_it() {
    let (_world, karpenter) = setup::<Instances>().await;
    let catalog = karpenter.catalog().await.unwrap();
    let gpu = catalog.iter().find(|it| it.name == "g2-standard-4");
    let offerings = &gpu.unwrap().offerings;
    let places = Vec::from_iter(offerings.iter().map(|it| (&*it.zone, &*it.region)));
    assert_eq!(places, [("us-central1-a", "us-central1"); 2]);

    let wanted = claim("a", &[("nvidia.com/gpu", "1")]);
    let machine = karpenter.create(&wanted).await.unwrap();
    assert_eq!(machine.labels[TYPE_LABEL], "g2-standard-4");
}

#[tokio::test(start_paused = true)]
async fn karp_list_1_one_gce_zone_that_is_down_fails_the_list() {
    let (sandbox, karpenter) = setup::<Instances>().await;
    karpenter.create(&small::<Instances>("a")).await.unwrap();
    sandbox.set(Setting::new("zone-down").value(Instances::ZONES[1]));
    seconds(NEXT_LIST).await;
    assert_eq!(kind(karpenter.list().await), Some(Kind::Unspecified));
}
