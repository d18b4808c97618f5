//! From the kit's values to the wire.

use std::collections::BTreeMap;

use scalewright_proto::karpenter::{self as pb, error::Kind};

use crate::{
    Error, Resources, State,
    karpenter::claims::{Choice, ClaimedMachine, PricedType, Stock},
};

/// For Create, where the kind of error decides the claim's fate.
pub(super) fn create_error(error: &Error) -> pb::Error {
    pb::Error {
        kind: error.kind().karpenter_kind(),
        reason: format!("{:?}", error.kind()),
        message: error.message().to_owned(),
    }
}

/// For calls that can find fault with the class, and with nothing else.
pub(super) fn class_error(error: &Error) -> pb::Error {
    let typed = create_error(error);
    match typed.kind() {
        Kind::ClassNotReady => typed,
        _ => plain_error(error),
    }
}

/// A cloud's own "not found" is one of these too: only a read that shows nothing is proof.
pub(super) fn plain_error(error: &Error) -> pb::Error {
    pb::Error {
        kind: Kind::Unspecified.into(),
        ..create_error(error)
    }
}

pub(super) fn not_found(id: &str) -> pb::Error {
    pb::Error {
        kind: Kind::NotFound.into(),
        reason: "NotFound".to_owned(),
        message: format!("the claim has no machine {id}"),
    }
}

pub(super) fn catalog(stock: &Stock, known_revision: &str) -> pb::GetCatalogResponse {
    let revision = stock.revision();
    let unchanged = revision == known_revision;
    let types = stock.catalog.types.iter().filter(|_| !unchanged);
    pb::GetCatalogResponse {
        error: None,
        revision,
        unchanged,
        instance_types: types.map(|sold| instance_type(sold, stock)).collect(),
    }
}

fn instance_type(sold: &PricedType, stock: &Stock) -> pb::InstanceType {
    // Karpenter takes huge pages off by itself.
    let mut overhead = sold.shape.overhead.clone();
    if let Some(memory) = overhead.get("memory") {
        let rest = memory.checked_sub(sold.shape.huge_pages());
        overhead.insert("memory", rest.unwrap_or_default());
    }
    let offerings = sold.offers.iter().map(|offer| pb::Offering {
        zone: offer.zone.clone(),
        region: offer.region.clone().unwrap_or_default(),
        capacity_type: offer.capacity_type.as_str().to_owned(),
        price: offer.price,
        available: offer.on_sale && !stock.sold_out.contains(&offer.key),
    });
    pb::InstanceType {
        name: sold.name.clone(),
        labels: sold.shape.labels.clone(),
        capacity: written(&sold.shape.capacity),
        overhead: written(&overhead),
        offerings: offerings.collect(),
    }
}

pub(super) fn machine(report: &ClaimedMachine) -> pb::Machine {
    let (entry, choice) = (&report.entry, report.choice());
    let state = match entry.state() {
        State::Creating => pb::machine::State::Creating,
        State::Running => pb::machine::State::Running,
        State::Stopped => pb::machine::State::Stopped,
        State::Deleting => pb::machine::State::Deleting,
        State::Failed(_) => pb::machine::State::Failed,
    };
    let shape = choice.map(|choice| &choice.sold.shape);
    pb::Machine {
        provider_id: entry.id.clone(),
        state: state.into(),
        cluster_uid: entry.marks.cluster_uid.clone(),
        class_name: entry.marks.class.clone(),
        claim_uid: entry.marks.claim_uid.clone(),
        created_at: Some(entry.first_seen.into()),
        account: entry.account.to_string(),
        fingerprint: entry.marks.fingerprint.clone(),
        labels: choice.map(Choice::labels).unwrap_or_default(),
        capacity: shape.map(|it| written(&it.capacity)).unwrap_or_default(),
        allocatable: shape.map(|it| written(&it.allocatable)).unwrap_or_default(),
        failure: match entry.state() {
            State::Failed(error) => Some(create_error(error)),
            _ => None,
        },
    }
}

fn written(resources: &Resources) -> BTreeMap<String, String> {
    let amounts = resources.iter();
    amounts
        .map(|(name, amount)| (name.to_owned(), amount.to_string()))
        .collect()
}
