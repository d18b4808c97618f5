//! Rules on the catalog.

use crate::{
    Releases,
    rules::{Basis, Level, Needs, Rule},
};

pub const KARP_TYPES_1: &Rule = &Rule {
    id: "KARP-TYPES-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Keep an offering in the catalog while it is sold out, and while the cloud fails.",
    harm: "Karpenter's core replaces every Node over an hour old whose offering is missing. The \
        bridge prevents that, but cannot know the price, so such a Node is never replaced with a \
        cheaper one.",
    fix: "Set `available` to false in place of removing an offering. Keep the last whole \
        catalog when the cloud fails, and give each one its own revision.",
    needs: Needs::Reads,
    page: "karpenter/offerings.md",
};

pub const KARP_TYPES_2: &Rule = &Rule {
    id: "KARP-TYPES-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Give each type a unique name that is a valid label value, labels for its name, \
        architecture and system, and room for pods.",
    harm: "A type without a label matches pods that it cannot run. One without cpu, memory or \
        pods, or with more overhead than capacity, fits nothing.",
    fix: "Fill in all three labels and all three resources, as Kubernetes quantities.",
    needs: Needs::Reads,
    page: "karpenter/offerings.md",
};

pub const KARP_TYPES_3: &Rule = &Rule {
    id: "KARP-TYPES-3",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Give each offering a zone, a capacity type and a finite price that is not \
        negative, with one offering for each pair.",
    harm: "Karpenter spreads pods over zones that do not exist, and consolidates on prices that \
        mean nothing.",
    fix: "Use `on-demand` or `spot`. Estimate a price from the size if the cloud has none.",
    needs: Needs::Reads,
    page: "karpenter/offerings.md",
};

pub const KARP_TYPES_4: &Rule = &Rule {
    id: "KARP-TYPES-4",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Declare in Handshake every label key of your own that the catalog uses.",
    harm: "A pod that selects an undeclared label stays pending, or gets a Node on which \
        Karpenter has made the value up.",
    fix: "List the keys in `label_keys`. They are read once, so restart the bridge when you add \
        one.",
    needs: Needs::Reads,
    page: "karpenter/offerings.md",
};

pub const KARP_TYPES_5: &Rule = &Rule {
    id: "KARP-TYPES-5",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::NONE,
    summary: "Answer GetCatalog from memory.",
    harm: "Karpenter asks for instance types about 30 times a minute for each pool, even when \
        idle. The cloud's rate limit runs out.",
    fix: "Keep the catalog for some minutes, and answer `unchanged` to a caller that has its \
        revision.",
    needs: Needs::Reads,
    page: "karpenter/offerings.md",
};

pub const KARP_TYPES_6: &Rule = &Rule {
    id: "KARP-TYPES-6",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "As another key for the zone or the region, declare only a valid label key that \
        has no other meaning.",
    harm: "Karpenter would read every requirement on that key as one on the zone or the region. \
        The bridge refuses to start, or refuses the catalog.",
    fix: "List your storage driver's topology key in `zone_label_keys` or in \
        `region_label_keys`, and keep it out of the types' labels.",
    needs: Needs::Reads,
    page: "karpenter/offerings.md",
};
