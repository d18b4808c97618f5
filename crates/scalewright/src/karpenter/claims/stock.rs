//! Which offerings a class cannot have at present, although the catalog lists them.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use tokio::time::Instant;

use super::{Choice, PriceList, digest};
use crate::{Constraints, Error, ErrorKind, Scope, model::labels::ARCH_LABEL};

/// The catalog, and the offerings in it that must not be tried.
pub(crate) struct Stock {
    pub catalog: Arc<PriceList>,
    pub sold_out: BTreeSet<String>,
}

impl Stock {
    pub fn revision(&self) -> String {
        digest([&self.catalog.revision].into_iter().chain(&self.sold_out))
    }

    pub(super) fn rule_out(&mut self, is_out: impl Fn(Choice<'_>) -> bool) {
        let out = self.catalog.choices().filter(|choice| is_out(*choice));
        (self.sold_out).extend(out.map(|choice| choice.offer.key.clone()));
    }
}

pub(super) fn can_boot(constraints: &Constraints, choice: Choice<'_>) -> bool {
    let architecture = constraints.architecture.as_deref();
    architecture.is_none_or(|needed| choice.label(ARCH_LABEL) == Some(needed))
        && (choice.sold.disk_gibibytes).is_none_or(|size| size >= constraints.disk_gibibytes)
        && (constraints.zones.as_ref()).is_none_or(|zones| zones.contains(&choice.offer.zone))
}

/// Whether the cloud would refuse `other` for the reason that it refused `failed`.
pub(super) fn shares_fate(error: &Error, failed: Choice<'_>, other: Choice<'_>) -> bool {
    let same_zone = other.offer.zone == failed.offer.zone;
    let same_region =
        same_zone || (failed.offer.region.is_some() && other.offer.region == failed.offer.region);
    let same_type = other.sold.name == failed.sold.name;
    let same_terms = other.offer.capacity_type == failed.offer.capacity_type;
    match error.scope() {
        Some(Scope::Account) => true,
        Some(Scope::Region) => same_region,
        Some(Scope::Type) => same_type,
        // Most quotas are a region's, so its other zones need no try.
        None if error.kind() == ErrorKind::QuotaExceeded => same_type && same_terms && same_region,
        Some(Scope::Offering) | None => same_type && same_terms && same_zone,
    }
}

/// The offerings that have lately failed, and until when they count as sold out.
#[derive(Default)]
pub(super) struct Failures(HashMap<Failure, Instant>);

#[derive(PartialEq, Eq, Hash)]
struct Failure {
    offering: String,
    /// Of the parameters that it failed with, unless it would fail with any.
    fingerprint: Option<String>,
}

impl Failures {
    pub fn mark<'a>(
        &mut self,
        offerings: impl IntoIterator<Item = &'a str>,
        error: &Error,
        fingerprint: &str,
        until: Instant,
    ) {
        let fingerprint = (!error.kind().is_lack_of_capacity()).then_some(fingerprint);
        let failure = |offering: &str| Failure {
            offering: offering.to_owned(),
            fingerprint: fingerprint.map(str::to_owned),
        };
        (self.0).extend(offerings.into_iter().map(|it| (failure(it), until)));
    }

    pub fn offerings(&mut self, fingerprint: Option<&str>, now: Instant) -> BTreeSet<String> {
        self.0.retain(|_, until| now < *until);
        let applies =
            |it: &&Failure| it.fingerprint.is_none() || it.fingerprint.as_deref() == fingerprint;
        let failures = self.0.keys().filter(applies);
        failures.map(|failure| failure.offering.clone()).collect()
    }
}
