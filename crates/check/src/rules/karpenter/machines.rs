//! Rules on machines that exist, and on their classes.

use crate::{
    Releases,
    rules::{Basis, Level, Needs, Rule},
};

pub const KARP_DELETE_1: &Rule = &Rule {
    id: "KARP-DELETE-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Answer Delete with NOT_FOUND once the machine is gone, and every time after \
        that.",
    harm: "No other answer releases the finalizers, and Karpenter needs it twice. Without it \
        the Node and the claim stay for ever.",
    fix: "Put the kind in the reply's `error`, with the account that you searched. A gRPC \
        status of the same name does not count.",
    needs: Needs::Mutation,
    page: "karpenter/nodeclaim.md",
};

pub const KARP_DELETE_2: &Rule = &Rule {
    id: "KARP-DELETE-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Never answer Delete with NOT_FOUND while the machine may still exist.",
    harm: "Karpenter forgets the machine, which runs on at your cost.",
    fix: "Answer with no error until the cloud says that it is gone. Pass a refused token, a \
        rate limit or a timeout on as a failure.",
    needs: Needs::Mutation,
    page: "karpenter/nodeclaim.md",
};

pub const KARP_DELETE_3: &Rule = &Rule {
    id: "KARP-DELETE-3",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Delete only the machine that is named, only for its own cluster and claim, and \
        launch nothing in its place.",
    harm: "Karpenter calls Delete every five seconds. Anything else that the call removes was \
        not drained, and anything that it adds has no claim.",
    fix: "Read the machine's tags, and then delete it by ID. Never resize a group to do so.",
    needs: Needs::Mutation,
    page: "karpenter/nodeclaim.md",
};

pub const KARP_GET_1: &Rule = &Rule {
    id: "KARP-GET-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Find a machine from the moment that Create returns it, and answer NOT_FOUND only \
        on proof.",
    harm: "On NOT_FOUND, Karpenter removes a Node that is not Ready without draining it.",
    fix: "Remember your own launches for as long as the cloud's reads may lag. Pass every other \
        failure on as a failure.",
    needs: Needs::Mutation,
    page: "karpenter/methods.md",
};

pub const KARP_LIST_1: &Rule = &Rule {
    id: "KARP-LIST-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "A list holds all of the cluster's machines, from the moment of their launch. \
        If part of it cannot be read, name that part in `gap` where the request has \
        `allow_gap`, and otherwise return an error and no list.",
    harm: "Karpenter deletes the claim of an unlisted machine whose Node is not Ready. One such \
        list is enough.",
    fix: "Follow every page and zone, add the launches that the cloud does not show yet, and \
        never turn an error into an empty list.",
    needs: Needs::Mutation,
    page: "karpenter/methods.md",
};

pub const KARP_LIST_2: &Rule = &Rule {
    id: "KARP-LIST-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Spell IDs in List exactly as Create does, and drop a machine that has gone or \
        mark it as deleting.",
    harm: "A machine under another spelling counts as missing. A dead one that stays listed \
        keeps its claim, and its share of the pool's limits.",
    fix: "Build the ID in one function, and map every state of the cloud's.",
    needs: Needs::Mutation,
    page: "karpenter/methods.md",
};

pub const KARP_LIST_3: &Rule = &Rule {
    id: "KARP-LIST-3",
    level: Level::Must,
    basis: Basis::Advice,
    releases: Releases::NONE,
    summary: "Report only the machines that Karpenter has in the calling cluster, preferably \
        each with its claim's UID and its creation time.",
    harm: "The bridge deletes listed machines that have no claim. Another cluster's machines, \
        or Cluster Autoscaler's, look just like that.",
    fix: "Tag each machine at its launch with the cluster's UID and the claim's. Filter on the \
        tags, and report what they say.",
    needs: Needs::Mutation,
    page: "karpenter/bridge.md",
};

pub const KARP_DRIFT_1: &Rule = &Rule {
    id: "KARP-DRIFT-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Report drift only when the class would now launch a different machine, and give \
        one word as the reason.",
    harm: "False drift replaces every healthy Node, over and over. Missed drift leaves Nodes on \
        an old image.",
    fix: "Hash the parsed parameters, so that order and spacing do not count. When in doubt, \
        fail.",
    needs: Needs::Mutation,
    page: "karpenter/nodeclaim.md",
};

pub const KARP_CLASS_1: &Rule = &Rule {
    id: "KARP-CLASS-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Answer CLASS_NOT_READY, from ValidateClass and from Create, when the parameters \
        or the credentials are wrong.",
    harm: "A class that passes for ready gets claim after claim. Each one that fails in another \
        way holds up every pool for five minutes.",
    fix: "Run one validation in both calls. Try the credentials on the cloud, and never fall \
        back on your own.",
    needs: Needs::Reads,
    page: "karpenter/nodeclass.md",
};

pub const KARP_CLASS_2: &Rule = &Rule {
    id: "KARP-CLASS-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::NONE,
    summary: "Keep Get, List and Delete working whatever the class's parameters now hold.",
    harm: "One bad edit to a class leaves its Nodes stuck in deletion, and their machines \
        running.",
    fix: "Parse the parameters only in the calls that launch or compare.",
    needs: Needs::Mutation,
    page: "karpenter/nodeclass.md",
};
