//! The catalog, classes, and the choice of what to launch.

use std::{collections::BTreeMap, time::SystemTime};

use scalewright_proto::karpenter::{
    self as pb, error::Kind, machine::State, requirement::Operator,
};
use serde_json::Value;

use super::{Provider, Quirk::*, Record, SOLD_OUT_ZONE, TOKEN};

pub const ACCOUNT: &str = "acme";
pub const CORES: &str = "example.com/cores";
pub const ZONE_ALIAS: &str = "disks.example.com/zone";
const TYPE: &str = "node.kubernetes.io/instance-type";

type Map = BTreeMap<String, String>;

fn map<const N: usize>(pairs: [(&str, String); N]) -> Map {
    pairs.map(|(key, value)| (key.to_owned(), value)).into()
}

fn resources(millicores: u64, mebibytes: u64, pods: u64) -> Map {
    map([
        ("cpu", format!("{millicores}m")),
        ("memory", format!("{mebibytes}Mi")),
        ("pods", pods.to_string()),
    ])
}

/// In thousandths. It reads only what this provider and the checker write.
fn amount(text: &str) -> u64 {
    match (text.strip_suffix('m'), text.strip_suffix("Mi")) {
        (Some(number), _) => number.parse().unwrap(),
        (_, Some(number)) => number.parse::<u64>().unwrap() * (1000 << 20),
        _ => text.parse::<u64>().unwrap() * 1000,
    }
}

fn allocatable(kind: &pb::InstanceType) -> Map {
    let cores: u64 = kind.labels[CORES].parse().unwrap();
    resources(cores * 1000 - 100, cores * 2048 - 512, 110)
}

fn key(kind: &pb::InstanceType, offering: &pb::Offering) -> [String; 3] {
    [&kind.name, &offering.zone, &offering.capacity_type].map(String::clone)
}

impl Provider {
    pub(super) fn error(&self, kind: Kind, reason: &str, message: &str) -> pb::Error {
        let mut error = pb::Error {
            kind: kind.into(),
            reason: reason.into(),
            message: message.into(),
        };
        if self.has(SpacesInReason) {
            error.reason += " error";
        }
        if self.has(RequestIdInMessage) {
            error.message += &format!(" (request {})", self.cloud().calls.len());
        }
        if self.has(EchoesToken) {
            error.message += &format!(" (Authorization: {TOKEN}, or {TOKEN:?})");
        }
        error
    }

    /// The account that the class's credentials open.
    pub(super) fn sign_in(&self, class: &pb::Class) -> Result<&'static str, pb::Error> {
        let token = class.credentials.as_ref().map(|it| it.data.get("token"));
        match token {
            None => Ok(ACCOUNT),
            Some(Some(token)) if token.trim_ascii() == TOKEN.as_bytes() => Ok(ACCOUNT),
            Some(_) if self.has(TrustsAnyToken) => Ok(ACCOUNT),
            Some(_) => Err(self.error(Kind::ClassNotReady, "Denied", "the token was refused")),
        }
    }

    /// The fingerprint of the class's parameters.
    pub(super) fn parse(&self, class: &pb::Class) -> Result<String, pb::Error> {
        let parameters: Value = serde_json::from_str(&class.parameters).unwrap();
        if parameters["image"].is_null() && !self.has(IgnoresUnknownKeys) {
            return Err(self.error(Kind::ClassNotReady, "BadParameters", "there is no image"));
        }
        Ok(match self.has(HashesRawText) {
            true => class.parameters.clone(),
            false => format!("{}/{}", parameters["image"], parameters["disk"]["size"]),
        })
    }

    /// Names and prices run in opposite orders, and the cheapest offering of all is not spot.
    pub(super) fn catalog(&self) -> Vec<pb::InstanceType> {
        let types = [
            ("gpu", 64, 900.0),
            ("large", 8, 4.0),
            ("medium", 4, 3.0),
            ("small", 2, 1.0),
        ];
        let mut types = types.map(|(name, cores, price)| self.instance_type(name, cores, price));
        for kind in &mut types {
            if self.has(AliasOnType) {
                kind.labels.insert(ZONE_ALIAS.into(), "zone-a".into());
            }
            let whole = kind.clone();
            for offering in &mut kind.offerings {
                offering.available = !self.cloud().marked.contains(&key(&whole, offering));
            }
            kind.offerings
                .retain(|it| it.available || !self.has(DropsSoldOut));
        }
        types.into()
    }

    fn instance_type(&self, name: &str, cores: u64, price: f64) -> pb::InstanceType {
        let mut offerings = Vec::new();
        for zone in ["zone-a", "zone-b", SOLD_OUT_ZONE] {
            for (capacity_type, price) in [("on-demand", price), ("spot", price / 2.0)] {
                if (name, capacity_type) != ("small", "spot") {
                    offerings.push(pb::Offering {
                        zone: zone.into(),
                        region: "north".into(),
                        capacity_type: capacity_type.into(),
                        price: if self.has(NanPrice) { f64::NAN } else { price },
                        available: true,
                    });
                }
            }
        }
        pb::InstanceType {
            name: name.into(),
            labels: map([
                (TYPE, name.into()),
                ("kubernetes.io/arch", "amd64".into()),
                ("kubernetes.io/os", "linux".into()),
                (CORES, cores.to_string()),
            ]),
            capacity: resources(
                cores * 1000,
                cores * 2048,
                if self.has(NoPods) { 0 } else { 110 },
            ),
            overhead: resources(100, 512, 0),
            offerings,
        }
    }

    fn meets(&self, claim: &pb::Claim, labels: &Map) -> bool {
        claim.requirements.iter().enumerate().all(|(index, it)| {
            let label = labels.get(&it.key).or(claim.labels.get(&it.key));
            let difference =
                || Some(label?.parse::<i64>().ok()? - it.values[0].parse::<i64>().ok()?);
            let is_repeat = claim.requirements[..index]
                .iter()
                .any(|earlier| earlier.key == it.key);
            match it.operator() {
                _ if is_repeat && self.has(FirstEntryOnly) => true,
                Operator::In => label.is_some_and(|label| it.values.contains(label)),
                Operator::NotIn => label.is_none_or(|label| !it.values.contains(label)),
                Operator::Exists => label.is_some(),
                Operator::DoesNotExist => label.is_none(),
                Operator::Gt => {
                    difference().is_some_and(|by| by > 0 || (by == 0 && self.has(GtMeansGte)))
                }
                Operator::Lt => {
                    difference().is_some_and(|by| by < 0 || (by == 0 && self.has(LtMeansLte)))
                }
                Operator::Gte => difference().is_some_and(|by| by >= 0) && !self.has(RefusesGte),
                Operator::Lte => difference().is_some_and(|by| by <= 0),
                _ => false,
            }
        })
    }

    /// What fits the claim, best first.
    fn candidates(&self, claim: &pb::Claim) -> Vec<(pb::InstanceType, pb::Offering, Map)> {
        let mut found = Vec::new();
        for kind in self.catalog() {
            let room = if self.has(FitsByCapacity) {
                kind.capacity.clone()
            } else {
                allocatable(&kind)
            };
            let covers = |(name, wanted): (&String, &String)| {
                room.get(name)
                    .is_some_and(|has| amount(has) >= amount(wanted))
            };
            for offering in kind.offerings.iter().filter(|it| it.available) {
                let mut labels = kind.labels.clone();
                labels.extend(map([
                    ("topology.kubernetes.io/zone", offering.zone.clone()),
                    (ZONE_ALIAS, offering.zone.clone()),
                    ("topology.kubernetes.io/region", offering.region.clone()),
                    ("karpenter.sh/capacity-type", offering.capacity_type.clone()),
                ]));
                if self.meets(claim, &labels) && claim.requests.iter().all(covers) {
                    found.push((kind.clone(), offering.clone(), labels));
                }
            }
        }
        if !self.has(PicksByName) {
            found.sort_by(|a, b| a.1.price.total_cmp(&b.1.price));
        }
        if self.has(SpotFirst) {
            found.sort_by_key(|(_, offering, _)| offering.capacity_type != "spot");
        }
        let has_list = |it: &pb::Requirement| it.key == TYPE && it.operator() == Operator::In;
        if self.has(NeedsTypeList) && !claim.requirements.iter().any(has_list) {
            found.clear();
        }
        found
    }

    pub(super) fn launch(
        &self,
        class: &pb::Class,
        claim: &pb::Claim,
        fingerprint: String,
    ) -> Result<pb::Machine, pb::Error> {
        let mut machine = pb::Machine {
            state: if self.has(WaitsForBoot) {
                State::Running
            } else {
                State::Creating
            }
            .into(),
            cluster_uid: class.cluster_uid.clone(),
            class_name: class.name.clone(),
            claim_uid: claim.uid.clone(),
            created_at: Some(SystemTime::now().into()),
            account: ACCOUNT.into(),
            fingerprint,
            ..Default::default()
        };
        for (kind, offering, labels) in self.candidates(claim) {
            if offering.zone == SOLD_OUT_ZONE || (self.has(CheapestSoldOut) && kind.name == "small")
            {
                if !self.has(ForgetsStockOut) {
                    self.cloud().marked.insert(key(&kind, &offering));
                }
                if !self.has(RunsOutLate) {
                    continue;
                }
                machine.failure =
                    Some(self.error(Kind::InsufficientCapacity, "OutOfStock", "no host"));
            }
            machine.labels = labels;
            if self.has(ForgetsArch) {
                machine.labels.remove("kubernetes.io/arch");
            }
            if self.has(ForgetsAlias) {
                machine.labels.remove(ZONE_ALIAS);
            }
            machine.allocatable = if self.has(OverstatesAllocatable) {
                kind.capacity.clone()
            } else {
                allocatable(&kind)
            };
            machine.capacity = kind.capacity;
            return Ok(self.provision(machine, &claim.name));
        }
        if self.has(LaunchesThenRefuses) {
            self.provision(machine, &claim.name);
        }
        let kind = if self.has(UntypedStockOut) {
            Kind::Unspecified
        } else {
            Kind::InsufficientCapacity
        };
        Err(self.error(kind, "OutOfStock", "nothing on sale fits"))
    }

    pub(super) fn provision(&self, mut machine: pb::Machine, name: &str) -> pb::Machine {
        let mut cloud = self.cloud();
        let number = if self.has(ReusesIds) {
            cloud.live.len()
        } else {
            cloud.created.len()
        };
        machine.provider_id = format!("test://machine/{number}");
        cloud.created.push(machine.clone());
        cloud.live.push(Record::new(machine.clone(), name));
        machine
    }
}
