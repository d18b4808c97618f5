//! The claims that the check sends, and whether something meets one.
//!
//! Every claim confines its instance types, so that no provider that reads requirements at all
//! is led to create an expensive machine.

use scalewright_client::quantity;
use scalewright_proto::karpenter::{self as pb, requirement::Operator};

use super::{
    catalog::{self, ARCH, Amounts, CAPACITY_TYPE, Catalog, INSTANCE_TYPE, Offer, ZONE},
    class::random_uid,
};
use crate::Labels;

const NODE_POOL: &str = "karpenter.sh/nodepool";
/// A label of the claim's own, such as Karpenter sets for a pool's custom requirement.
const NUMBER: (&str, i64) = ("scalewright.dev/check-number", 5);
const ABSENT: &str = "scalewright.dev/check-absent";
const UNKNOWN: &str = "scalewright-check-unknown";

#[derive(Clone)]
pub struct Claim {
    pub message: pb::Claim,
    /// What is special about it, for a report.
    pub about: String,
}

impl Claim {
    /// With a new UID, and nothing that it requires.
    fn empty(about: impl Into<String>) -> Self {
        let uid = random_uid();
        let message = pb::Claim {
            name: format!("scalewright-check-{}", &uid[..8]),
            uid,
            ..Default::default()
        };
        Self {
            message,
            about: about.into(),
        }
    }

    /// As Karpenter would write it for a pod, if these offers were its candidates.
    pub fn usual(about: impl Into<String>, offers: &[Offer<'_>]) -> Self {
        let mut claim = Self::empty(about);
        claim.message.labels = Labels::from([
            (NODE_POOL.into(), "scalewright-check".into()),
            (NUMBER.0.into(), NUMBER.1.to_string()),
        ]);
        claim
            .require(INSTANCE_TYPE, Operator::In, values(offers, 0))
            .require(ZONE, Operator::In, values(offers, 1))
            .require(CAPACITY_TYPE, Operator::In, values(offers, 2))
            .request("pods", "1")
    }

    /// It rules the other types out, where Karpenter would list the candidates.
    pub fn bare(catalog: &Catalog, offers: &[Offer<'_>]) -> Self {
        let mut claim = Self::empty("a claim with no list of types, no requests and no NodePool");
        let all: Vec<_> = catalog.offers().collect();
        for (position, key) in [INSTANCE_TYPE, ZONE].into_iter().enumerate() {
            let mut others = values(&all, position);
            let wanted = values(offers, position);
            others.retain(|value| !wanted.contains(value));
            if !others.is_empty() {
                claim = claim.require(key, Operator::NotIn, others);
            }
        }
        claim
    }

    /// `offer` only just meets each requirement.
    pub fn exacting(offer: Offer<'_>) -> Self {
        let about = format!("a claim for {offer} that uses all eight operators");
        let mut claim = Self::usual(about, &[offer])
            .require(ZONE, Operator::NotIn, [UNKNOWN])
            .require(ABSENT, Operator::NotIn, [UNKNOWN])
            .require(ARCH, Operator::Exists, NONE)
            .require(ABSENT, Operator::DoesNotExist, NONE);
        for (key, number) in numbers(offer) {
            claim = claim
                .require(&key, Operator::Gt, [number - 1])
                .require(&key, Operator::Lt, [number + 1])
                .require(&key, Operator::Gte, [number])
                .require(&key, Operator::Lte, [number]);
        }
        claim
    }

    /// It asks for all that `offer` can give.
    pub fn filling(offer: Offer<'_>) -> Self {
        let about = format!("a claim for all that is allocatable on {offer}");
        let mut claim = Self::usual(about, &[offer]);
        for (name, amount) in catalog::allocatable(offer.kind) {
            claim = claim.request(&name, &quantity::just_within(amount));
        }
        claim
    }

    /// Claims that `offer` only just misses, and that nothing else can meet.
    pub fn impossible(offer: Offer<'_>) -> Vec<Self> {
        let name = &offer.kind.name;
        let near = |what: &str| Self::usual(format!("a claim for {name:?} and {what}"), &[offer]);
        let unless = |key: &str, operator, values: &[String]| {
            let mut claim = near("").require(key, operator, values);
            let last = claim.message.requirements.last();
            claim.about += &last.map(describe).unwrap_or_default();
            claim
        };
        let cpu = catalog::amount(&catalog::allocatable(offer.kind), "cpu");
        let too_much = format!("{}m", (cpu * 1000.0).round() + 1.0);
        let mut claims = vec![
            Self::empty("a claim for an unknown type").require(
                INSTANCE_TYPE,
                Operator::In,
                [UNKNOWN],
            ),
            unless(ZONE, Operator::In, &[UNKNOWN.into()]),
            near(&format!("{too_much} cpu")).request("cpu", &too_much),
            near("an unknown resource").request(ABSENT, "1"),
            unless(INSTANCE_TYPE, Operator::NotIn, std::slice::from_ref(name)),
            unless(ABSENT, Operator::Exists, &[]),
            unless(ARCH, Operator::DoesNotExist, &[]),
        ];
        for (key, number) in numbers(offer) {
            let bounds = [
                (Operator::Gt, number),
                (Operator::Lt, number),
                (Operator::Gte, number + 1),
                (Operator::Lte, number - 1),
            ];
            claims.extend(
                bounds.map(|(operator, bound)| unless(&key, operator, &[bound.to_string()])),
            );
        }
        claims
    }

    pub fn named(mut self, name: &str) -> Self {
        self.message.name = name.into();
        self
    }

    pub fn uid(&self) -> &str {
        &self.message.uid
    }

    fn require(
        mut self,
        key: &str,
        operator: Operator,
        values: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        self.message.requirements.push(pb::Requirement {
            key: key.into(),
            operator: operator.into(),
            values: values.into_iter().map(|value| value.to_string()).collect(),
        });
        self
    }

    fn request(mut self, name: &str, amount: &str) -> Self {
        self.message.requests.insert(name.into(), amount.into());
        self
    }

    /// The requirements that a machine with these labels fails.
    pub fn unmet(&self, mut labels: Labels) -> Vec<&pb::Requirement> {
        labels.extend(self.message.labels.clone());
        let requirements = self.message.requirements.iter();
        requirements.filter(|it| !holds(it, &labels)).collect()
    }

    /// The resources of which there is too little.
    pub fn uncovered(&self, allocatable: &Amounts) -> Vec<String> {
        let mut requests = catalog::amounts(&self.message.requests);
        requests
            .retain(|name, wanted| quantity::exceeds(*wanted, catalog::amount(allocatable, name)));
        requests.into_keys().collect()
    }

    pub fn fits(&self, offer: Offer<'_>) -> bool {
        self.unmet(offer.labels()).is_empty()
            && self.uncovered(&catalog::allocatable(offer.kind)).is_empty()
    }
}

const NONE: [&str; 0] = [];

/// One part of the offers' keys, in the order of names, as Karpenter sends them.
fn values<'a>(offers: &[Offer<'a>], position: usize) -> Vec<&'a str> {
    let mut values: Vec<_> = offers.iter().map(|offer| offer.key()[position]).collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// Labels to compare: the claim's, and one of the type's if it has any.
fn numbers(offer: Offer<'_>) -> Vec<(String, i64)> {
    let own = offer.kind.labels.iter().find_map(|(key, value)| {
        let number = value.parse::<u32>().ok().filter(|number| *number > 0)?;
        Some((key.clone(), i64::from(number)))
    });
    own.into_iter()
        .chain([(NUMBER.0.to_owned(), NUMBER.1)])
        .collect()
}

fn holds(requirement: &pb::Requirement, labels: &Labels) -> bool {
    let label = labels.get(&requirement.key);
    let is_among = label.is_some_and(|label| requirement.values.contains(label));
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let pair = number(label).zip(number(requirement.values.first()));
    match requirement.operator() {
        Operator::In => is_among,
        Operator::NotIn => !is_among,
        Operator::Exists => label.is_some(),
        Operator::DoesNotExist => label.is_none(),
        Operator::Gt => pair.is_some_and(|(label, bound)| label > bound),
        Operator::Lt => pair.is_some_and(|(label, bound)| label < bound),
        Operator::Gte => pair.is_some_and(|(label, bound)| label >= bound),
        Operator::Lte => pair.is_some_and(|(label, bound)| label <= bound),
        _ => false,
    }
}

pub fn describe(requirement: &pb::Requirement) -> String {
    let (key, operator) = (&requirement.key, requirement.operator());
    match requirement.values.as_slice() {
        [] => format!("{key} {operator:?}"),
        values => format!("{key} {operator:?} {values:?}"),
    }
}
