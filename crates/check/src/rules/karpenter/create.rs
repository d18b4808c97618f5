//! Rules on launching a machine for a claim.

use crate::{
    Releases,
    rules::{Basis, Level, Needs, Rule},
};

pub const KARP_CREATE_1: &Rule = &Rule {
    id: "KARP-CREATE-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Give each machine a provider ID that is not empty, and that no other machine has \
        ever had.",
    harm: "With no ID, Karpenter stops provisioning in every pool for 15 minutes. With a shared \
        one, it takes two claims for one Node.",
    fix: "Build the ID from the cloud's own unique ID, or from the claim's UID. A claim's name \
        can come again.",
    needs: Needs::Mutation,
    page: "karpenter/nodeclaim.md",
};

pub const KARP_CREATE_2: &Rule = &Rule {
    id: "KARP-CREATE-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Launch one machine for one claim UID, however often and however nearly at once \
        Create is called.",
    harm: "Karpenter repeats Create after a lost reply, a restart or a change of leader. Each \
        repeat provisions a machine that no claim knows of.",
    fix: "Store the UID on the machine and look for it before you launch. Let a second call \
        wait for the first, and finish a launch whose caller has gone. The kit does all \
        this: there, raise `listLag`.",
    needs: Needs::Mutation,
    page: "karpenter/nodeclaim.md",
};

pub const KARP_CREATE_3: &Rule = &Rule {
    id: "KARP-CREATE-3",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Launch only what meets all of the claim's requirements, under each of the eight \
        operators.",
    harm: "The pods that the claim was made for cannot run on its Node. Karpenter finds the \
        Node drifted, and replaces it with another like it.",
    fix: "Test every entry, since a key may repeat, against the labels of the type, the \
        offering and the claim together.",
    needs: Needs::Mutation,
    page: "karpenter/offerings.md",
};

pub const KARP_CREATE_4: &Rule = &Rule {
    id: "KARP-CREATE-4",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Return the machine with every label of its type, and the zone, region and \
        capacity type of its offering, under every key that Handshake declares for them.",
    harm: "Karpenter adds none of these itself. A claim that lacks a label which its pool \
        requires is replaced in a loop, and one with no known offering is priced at zero.",
    fix: "Copy the labels from the catalog entries that you chose.",
    needs: Needs::Mutation,
    page: "karpenter/nodeclaim.md",
};

pub const KARP_CREATE_5: &Rule = &Rule {
    id: "KARP-CREATE-5",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Return the catalog's capacity and allocatable, and choose a type whose \
        allocatable covers the requests.",
    harm: "Until the Node is ready, Karpenter plans with these figures. If the pods do not fit \
        them, it launches more machines.",
    fix: "Compare the requests with capacity less overhead and huge pages, in exact arithmetic. \
        A resource that the type lacks counts as zero.",
    needs: Needs::Mutation,
    page: "karpenter/nodeclaim.md",
};

pub const KARP_CREATE_6: &Rule = &Rule {
    id: "KARP-CREATE-6",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Answer INSUFFICIENT_CAPACITY when nothing on sale fits the claim, be the cause \
        stock, quota or the claim itself.",
    harm: "Karpenter repeats any other failure for five minutes. While one claim has no \
        machine, no pool provisions or consolidates.",
    fix: "Map the cloud's stock and quota errors to this kind, and use it when no offering \
        matches.",
    needs: Needs::Mutation,
    page: "karpenter/offerings.md",
};

pub const KARP_CREATE_7: &Rule = &Rule {
    id: "KARP-CREATE-7",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Leave no machine behind when you answer INSUFFICIENT_CAPACITY or \
        CLASS_NOT_READY.",
    harm: "Karpenter deletes the claim at once, and never calls Delete for it. The machine runs \
        on, at your cost.",
    fix: "Give these answers only after a definite refusal. When the outcome is unknown, fail \
        with no kind, so that the call comes again.",
    needs: Needs::Mutation,
    page: "karpenter/methods.md",
};

pub const KARP_CREATE_8: &Rule = &Rule {
    id: "KARP-CREATE-8",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Mark the offerings that failed as unavailable before you answer \
        INSUFFICIENT_CAPACITY.",
    harm: "Karpenter remembers nothing of the failure. It plans the same offering again every \
        few seconds, and never falls back on another.",
    fix: "Set `available` to false and change the catalog's revision. Lift the mark after a \
        few minutes.",
    needs: Needs::Mutation,
    page: "karpenter/offerings.md",
};

pub const KARP_CREATE_9: &Rule = &Rule {
    id: "KARP-CREATE-9",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::NONE,
    summary: "Return from Create as soon as the machine has an ID.",
    harm: "Provisioning and consolidation pause in every pool for as long as the call takes.",
    fix: "Do not wait for the boot. Karpenter watches for the Node by itself.",
    needs: Needs::Mutation,
    page: "karpenter/methods.md",
};

pub const KARP_CREATE_10: &Rule = &Rule {
    id: "KARP-CREATE-10",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::NONE,
    summary: "Launch the cheapest offering that fits, or the cheapest spot offering if any \
        fits.",
    harm: "You pay more than Karpenter planned for. Consolidation then replaces the Node, and \
        may get the same one again.",
    fix: "Sort by price. The claim lists its instance types by name.",
    needs: Needs::Mutation,
    page: "karpenter/offerings.md",
};

pub const KARP_CREATE_11: &Rule = &Rule {
    id: "KARP-CREATE-11",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Accept a claim that has no list of instance types, no requests and no NodePool.",
    harm: "Static pools and claims written by hand never get a machine.",
    fix: "Start from the whole catalog, and let each requirement narrow it.",
    needs: Needs::Mutation,
    page: "karpenter/nodeclaim.md",
};

pub const KARP_CREATE_12: &Rule = &Rule {
    id: "KARP-CREATE-12",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Give each error a reason of one word, and a message that holds no credential and \
        stays the same when the failure repeats.",
    harm: "The API server refuses a status whose reason has a space or a hyphen. A message that \
        changes defeats Karpenter's backoff, and whoever can read Events can read it.",
    fix: "Use a fixed word in CamelCase. Send request IDs, times and the cloud's raw answer to \
        your own log.",
    needs: Needs::Reads,
    page: "karpenter/methods.md",
};
