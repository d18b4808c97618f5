//! Rules that no call to a provider can show.

use crate::{
    Releases,
    rules::{Basis, Level, Needs, Rule},
};

const NEEDS_NODES: Needs = Needs::Inside("it needs a cluster that real machines join");
const NOT_THE_PROVIDERS: Needs = Needs::Inside("it binds the bridge, and not the provider");

pub const KARP_NODE_1: &Rule = &Rule {
    id: "KARP-NODE-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Have each machine join within 15 minutes as one Node with its provider ID, \
        preferably tainted `karpenter.sh/unregistered`.",
    harm: "Karpenter deletes the machine and launches another, without end. With no taint, pods \
        can land before the pool's own taints do.",
    fix: "Give the kubelet the same ID that Create returns, and the taint with the effect \
        NoExecute.",
    needs: NEEDS_NODES,
    page: "karpenter/nodeclaim.md",
};

pub const KARP_NODE_2: &Rule = &Rule {
    id: "KARP-NODE-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Make the Node deliver every resource that its type advertises, and preferably no \
        less of it.",
    harm: "A Node that lacks a requested resource is never initialized, so it is never \
        consolidated. If it is smaller than promised, Karpenter keeps launching for a pod that \
        never fits.",
    fix: "Install the device plugins, and measure the overhead on a real Node.",
    needs: NEEDS_NODES,
    page: "karpenter/offerings.md",
};

pub const KARP_BRIDGE_1: &Rule = &Rule {
    id: "KARP-BRIDGE-1",
    level: Level::Must,
    basis: Basis::Advice,
    releases: Releases::NONE,
    summary: "In a bridge, put a deadline on every call, and read an error's kind only from the \
        reply's `error` field.",
    harm: "Karpenter sets no deadline, so one call that hangs stalls every pool. A proxy's \
        NOT_FOUND would release a machine that still runs.",
    fix: "Treat every gRPC status but OK as a reason to try again.",
    needs: NOT_THE_PROVIDERS,
    page: "karpenter/bridge.md",
};

pub const KARP_BRIDGE_2: &Rule = &Rule {
    id: "KARP-BRIDGE-2",
    level: Level::Must,
    basis: Basis::Advice,
    releases: Releases::NONE,
    summary: "In a bridge, turn a malformed reply into an error or a safe default.",
    harm: "Karpenter panics on a type with no overhead, and stalls on a machine with no ID.",
    fix: "Validate each reply before you convert it.",
    needs: NOT_THE_PROVIDERS,
    page: "karpenter/bridge.md",
};

pub const KARP_BRIDGE_3: &Rule = &Rule {
    id: "KARP-BRIDGE-3",
    level: Level::Must,
    basis: Basis::Advice,
    releases: Releases::NONE,
    summary: "In a bridge, delete this cluster's machines that have no claim, and spare those \
        whose claim is still launching.",
    harm: "Karpenter never removes a machine that it does not know of, so each lost reply can \
        leak one.",
    fix: "List the machines first and the claims second, and match them by the claim's UID as \
        well as by ID.",
    needs: NOT_THE_PROVIDERS,
    page: "karpenter/bridge.md",
};
