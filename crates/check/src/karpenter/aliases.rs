//! The other label keys that a provider declares for zone and region.

use scalewright_proto::karpenter as pb;

use super::catalog::{Catalog, REGION, WELL_KNOWN, ZONE, is_label_value};
use crate::{Labels, findings::Findings, rules::*};

/// Keys that have a meaning already, besides the well-known ones.
const TAKEN: [&str; 5] = [
    "kubernetes.io/hostname",
    "scalewright.dev/nodeclass",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/instance-type",
];
/// Karpenter has these aliases built in.
const BUILT_IN: [(&str, &str); 2] = [
    ("failure-domain.beta.kubernetes.io/zone", ZONE),
    ("failure-domain.beta.kubernetes.io/region", REGION),
];

/// Each alias, with the standard key that it stands for.
pub struct Aliases(Vec<(String, &'static str)>);

impl Aliases {
    pub fn of(handshake: &pb::HandshakeResponse) -> Self {
        let zones = handshake.zone_label_keys.iter();
        let regions = handshake.region_label_keys.iter();
        let zones = zones.map(|key| (key.clone(), ZONE));
        let regions = regions.map(|key| (key.clone(), REGION));
        Self(zones.chain(regions).collect())
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(key, _)| key)
    }

    /// The labels that repeat the zone and the region of `labels`. A flawed alias is reported by
    /// itself, and left out here.
    pub fn labels_for(&self, labels: &Labels) -> Labels {
        let repeat =
            |(key, standard): &(String, &str)| Some((key.clone(), labels.get(*standard)?.clone()));
        let is_sound = |(key, standard): &&(String, &str)| self.flaw(key, standard).is_none();
        self.0.iter().filter(is_sound).filter_map(repeat).collect()
    }

    pub fn check(&self, findings: &mut Findings, catalog: &Catalog) {
        findings.tested(KARP_TYPES_6);
        for (key, standard) in &self.0 {
            if let Some(flaw) = self.flaw(key, standard) {
                let got = format!("{key:?} as another key for {standard}, though {flaw}");
                findings.broken(KARP_TYPES_6, "Handshake()", got);
            }
        }
        for offer in catalog.offers() {
            for (key, place) in self.labels_for(&offer.labels()) {
                if let Some(own) = offer.kind.labels.get(&key).filter(|own| **own != place) {
                    let got = format!("{offer}, whose type has the label {key}={own}");
                    findings.broken(KARP_TYPES_6, "GetCatalog()", got);
                }
            }
        }
    }

    fn flaw(&self, key: &str, standard: &str) -> Option<String> {
        let declared = self.0.iter().map(|(key, meaning)| (key.as_str(), *meaning));
        let mut meanings = declared.chain(BUILT_IN);
        if !is_label_key(key) {
            Some("it is not a valid label key".to_owned())
        } else if is_reserved(key) {
            Some("it is reserved".to_owned())
        } else {
            let (_, other) = meanings.find(|it| it.0 == key && it.1 != standard)?;
            Some(format!("it stands for {other} too"))
        }
    }
}

fn is_label_key(key: &str) -> bool {
    let is_inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_dns_label = |part: &str| {
        !part.is_empty() && part.trim_matches('-') == part && part.chars().all(is_inner)
    };
    match key.split_once('/') {
        Some((domain, name)) => {
            domain.len() <= 253 && domain.split('.').all(is_dns_label) && is_label_value(name)
        }
        None => is_label_value(key),
    }
}

fn is_reserved(key: &str) -> bool {
    let is_karpenters = key.starts_with("karpenter.sh/") || key.contains(".karpenter.sh/");
    is_karpenters || WELL_KNOWN.contains(&key) || TAKEN.contains(&key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_is_a_valid_key_with_no_other_meaning() {
        let aliases = Aliases(vec![("place".into(), REGION)]);
        for key in ["zone", "topology.gke.io/zone", BUILT_IN[0].0] {
            assert_eq!(aliases.flaw(key, ZONE), None, "{key}");
        }
        for (key, flaw) in [
            ("", "not a valid"),
            ("two words", "not a valid"),
            ("Example.com/zone", "not a valid"),
            ("example..com/zone", "not a valid"),
            ("a/b/c", "not a valid"),
            (ZONE, "reserved"),
            ("kubernetes.io/hostname", "reserved"),
            ("disks.karpenter.sh/zone", "reserved"),
            ("place", "stands for"),
            (BUILT_IN[1].0, "stands for"),
        ] {
            assert!(aliases.flaw(key, ZONE).unwrap().contains(flaw), "{key}");
        }
    }
}
