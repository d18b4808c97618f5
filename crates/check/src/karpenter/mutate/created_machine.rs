//! The rules on a machine as Create returns it.

use std::time::Duration;

use scalewright_client::quantity::exceeds;
use scalewright_proto::karpenter::{self as pb, machine::State};

use super::run::{Fate, Halt, Launch, Run};
use crate::{
    findings::Findings,
    karpenter::{
        catalog::{self, CAPACITY_TYPE, Catalog, INSTANCE_TYPE, Offer, SPOT, ZONE},
        claims::{self, Claim},
    },
    rules::*,
};

/// Longer than a cloud takes to accept a launch, and shorter than nearly any boot.
const SLOW_CREATE: Duration = Duration::from_secs(15);

impl Run<'_> {
    /// Halts on an ID that later calls could not safely use.
    pub fn judge_id(&mut self, claim: &Claim, sent: &str, id: &str) -> Result<(), Halt> {
        let holder = self
            .machines
            .get(id)
            .filter(|it| it.claim_uid != claim.uid());
        let (rule, got) = if id.is_empty() {
            (KARP_CREATE_1, "no provider ID".to_owned())
        } else if self.untouchable.contains(id) {
            (
                KARP_CREATE_1,
                format!("{id:?}, which was there before the check"),
            )
        } else if holder.is_some() && self.gone.remove(id) {
            (
                KARP_CREATE_1,
                format!("{id:?}, the ID of a deleted machine"),
            )
        } else if holder.is_some() {
            (
                KARP_CREATE_2,
                format!("{id:?}, the machine of a claim with another UID"),
            )
        } else {
            return Ok(());
        };
        if rule == KARP_CREATE_1
            && let Some(machine) = self.machines.get_mut(id)
        {
            // The clean-up has to name the claim that has the ID now.
            machine.claim_uid = claim.uid().into();
        }
        if rule == KARP_CREATE_2 {
            self.fates.remove(claim.uid());
        }
        self.findings().broken(rule, sent, got);
        Err(Halt(format!(
            "machines cannot be told apart until {} is fixed",
            rule.id
        )))
    }

    /// A twin may have been listed before Create named the claim's machine, so every list counts.
    pub fn judge_twins(&mut self, listed: &[pb::Machine]) {
        for machine in listed.iter().filter(|it| it.state() != State::Deleting) {
            let id = &machine.provider_id;
            if let Some(Fate::Launched(own)) = self.fates.get(&machine.claim_uid)
                && own != id
                && listed.iter().any(|it| it.provider_id == *own)
            {
                let got = format!("{own:?} and {id:?} in List, both for that claim");
                self.findings()
                    .broken(KARP_CREATE_2, "Create(), repeated with one UID", got);
            }
        }
    }

    pub fn judge_speed(
        &mut self,
        sent: &str,
        machine: &pb::Machine,
        took: Duration,
        timed_out: bool,
    ) {
        self.findings().tested(KARP_CREATE_9);
        if machine.state() == State::Running && (timed_out || took >= SLOW_CREATE) {
            let got = format!(
                "no answer for {} s, and then a running machine",
                took.as_secs()
            );
            self.findings().broken(KARP_CREATE_9, sent, got);
        }
    }

    pub fn judge_machine(&mut self, claim: &Claim, sent: &str, machine: &pb::Machine) {
        let findings = &mut self.session.findings;
        findings.tested(KARP_CREATE_4);
        let Some(offer) = offer_of(&self.catalog, machine) else {
            let label = |key| machine.labels.get(key).map_or("missing", String::as_str);
            let [kind, zone, capacity_type] = [INSTANCE_TYPE, ZONE, CAPACITY_TYPE].map(label);
            let got = format!(
                "labels that match no offering: type {kind}, zone {zone}, capacity type {capacity_type}"
            );
            return findings.broken(KARP_CREATE_4, sent, got);
        };
        let mut expected = offer.labels();
        expected.extend(self.aliases.labels_for(&expected));
        for (key, value) in expected {
            let got = match machine.labels.get(&key) {
                Some(own) if *own == value => continue,
                Some(own) => format!("{own:?} for {key}, where the catalog has {value:?}"),
                None => format!("no label {key}, where the catalog has {value:?}"),
            };
            findings.broken(KARP_CREATE_4, sent, got);
        }
        findings.tested(KARP_CREATE_3);
        let mut labels = machine.labels.clone();
        labels.extend(offer.labels());
        for requirement in claim.unmet(labels) {
            let got = format!("{offer}, which fails {}", claims::describe(requirement));
            findings.broken(KARP_CREATE_3, sent, got);
        }
        judge_resources(findings, claim, sent, machine, offer);
    }

    /// `before` is the catalog as it was before the launch. What has sold out since is no alternative.
    pub fn judge_price(&mut self, before: &Catalog, launch: &Launch) {
        let findings = &mut self.session.findings;
        let Some(chosen) = offer_of(before, &launch.machine) else {
            return findings.undecided(KARP_CREATE_10, "fix KARP-CREATE-4 first");
        };
        let mut alternatives: Vec<_> = before
            .on_sale()
            .filter(|it| launch.claim.fits(*it))
            .collect();
        alternatives.retain(|offer| self.catalog.sells(*offer));
        if alternatives
            .iter()
            .all(|other| other.price() == chosen.price())
        {
            let reason = "the cheap offerings all cost the same, and expensive ones are not tried";
            return findings.undecided(KARP_CREATE_10, reason);
        }
        findings.tested(KARP_CREATE_10);
        let is_spot = |offer: Offer<'_>| offer.offering.capacity_type == SPOT;
        let better = alternatives
            .into_iter()
            .filter(|other| other.price() < chosen.price() && (is_spot(*other) || !is_spot(chosen)))
            .min_by(|a, b| a.price().total_cmp(&b.price()));
        if let Some(better) = better {
            let got = format!(
                "{chosen} at {}, though {better} costs {}",
                chosen.price(),
                better.price()
            );
            findings.broken(
                KARP_CREATE_10,
                format!("Create({})", launch.claim.about),
                got,
            );
        }
    }
}

fn offer_of<'a>(catalog: &'a Catalog, machine: &pb::Machine) -> Option<Offer<'a>> {
    let label = |key| machine.labels.get(key).map_or("", String::as_str);
    let key = [INSTANCE_TYPE, ZONE, CAPACITY_TYPE].map(label);
    catalog.offers().find(|offer| offer.key() == key)
}

fn judge_resources(
    findings: &mut Findings,
    claim: &Claim,
    sent: &str,
    machine: &pb::Machine,
    offer: Offer<'_>,
) {
    findings.tested(KARP_CREATE_5);
    let allocatable = catalog::allocatable(offer.kind);
    for name in claim.uncovered(&allocatable) {
        let got = format!("{offer}, which has too little {name}");
        findings.broken(KARP_CREATE_5, sent, got);
    }
    for (what, given, listed) in [
        (
            "capacity",
            &machine.capacity,
            catalog::amounts(&offer.kind.capacity),
        ),
        ("allocatable", &machine.allocatable, allocatable),
    ] {
        let amounts = catalog::amounts(given);
        for name in listed.keys().chain(given.keys()) {
            let (own, listed) = (
                catalog::amount(&amounts, name),
                catalog::amount(&listed, name),
            );
            if exceeds(own, listed + 1e-9) || exceeds(listed, own + 1e-9) {
                let own = given.get(name).map_or("none", String::as_str);
                let got = format!("{own} as {what} {name}, where the catalog gives {listed}");
                findings.broken(KARP_CREATE_5, sent, got);
            }
        }
    }
}
