//! The Karpenter service, over the fake clouds.

mod accounts;
mod catalog;
mod choosing;
mod idempotence;
mod lookups;
mod outages;
mod reboots;
mod refusals;
mod storms;

use std::time::Duration;

use scalewright::{
    proto::karpenter::{self as pb, error::Kind, requirement::Operator},
    testing::{Karpenter, claim},
};

use crate::{
    clouds::{Farm, Zoned},
    support::wait,
};

const TYPE: &str = "node.kubernetes.io/instance-type";
const ZONE: &str = "topology.kubernetes.io/zone";
const TERMS: &str = "karpenter.sh/capacity-type";

/// The order of the names is not the order of the prices. `listLag` is the default, 30 s.
const CONFIG: &str = "
cluster: demo
instanceTypes:
  - {name: big, resources: {cpu: 8, memory: 32Gi}, pricePerHour: 0.2, labels: {example.com/cores: 8}}
  - name: fpga
    resources: {cpu: 8, memory: 64Gi, example.com/fpga: 2}
    pricePerHour: 1.2
  - name: tiny.v2
    resources: {cpu: 2, memory: 4Gi}
    overhead: {cpu: 100m}
    pricePerHour: 0.03
    spotPricePerHour: 0.01
    labels: {example.com/cores: 2}
karpenter: {zones: [zone-a, zone-b]}
";

async fn start() -> Karpenter<Farm> {
    Karpenter::start(CONFIG, "").await.unwrap()
}

/// Reads trail by as much as the configuration allows.
async fn start_lagging() -> Karpenter<Farm> {
    let karpenter = start().await;
    wait(60).await;
    karpenter.cloud().faults().lag = Duration::from_secs(29);
    karpenter
}

async fn start_zoned(parameters: &str) -> Karpenter<Zoned> {
    Karpenter::start("cluster: demo", parameters).await.unwrap()
}

/// The type and zone of each offering that Karpenter may use.
async fn available(karpenter: &Karpenter<Zoned>) -> Vec<String> {
    let mut all = Vec::new();
    for sold in karpenter.catalog().await.unwrap() {
        let offerings = sold.offerings.iter().filter(|it| it.available);
        all.extend(offerings.map(|it| format!("{} {}", sold.name, it.zone)));
    }
    all
}

/// Key, operator and values.
type Requirement<'a> = (&'a str, Operator, &'a [&'a str]);

fn requiring(name: &str, requirements: &[Requirement]) -> pb::Claim {
    let requirement = |(key, operator, values): &Requirement| pb::Requirement {
        key: (*key).to_owned(),
        operator: (*operator).into(),
        values: values.iter().map(ToString::to_string).collect(),
    };
    pb::Claim {
        requirements: requirements.iter().map(requirement).collect(),
        ..claim(name, &[])
    }
}

fn bought(machine: &pb::Machine) -> String {
    [TERMS, TYPE, ZONE]
        .map(|key| machine.labels[key].as_str())
        .join(" ")
}

#[track_caller]
fn kind<T: std::fmt::Debug>(result: Result<T, pb::Error>) -> Kind {
    result.unwrap_err().kind()
}

fn ids(machines: Vec<pb::Machine>) -> Vec<String> {
    machines.into_iter().map(|it| it.provider_id).collect()
}
