//! Rules for a gRPC expander.

use super::{Basis, Level, Needs, Rule};
use crate::Releases;

const PAGE: &str = "expanders/choosing.md";

pub const EXP_1: &Rule = &Rule {
    id: "EXP-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Serve HTTP/2 over TLS, under the name in the autoscaler's URL, to a client that \
        has no certificate.",
    harm: "Every call fails, and the autoscaler chooses without you. It says so only at `-v=4`.",
    fix: "Put the host of `--grpc-expander-url` among the certificate's alternative names, \
        offer ALPN `h2`, and turn client authentication off.",
    needs: Needs::Reads,
    page: PAGE,
};

pub const EXP_2: &Rule = &Rule {
    id: "EXP-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Choose among the options that were offered, and preferably name each only once.",
    harm: "The autoscaler drops an ID that it did not offer. If none is left, it goes on with \
        all the options. A repeated ID tilts its random pick.",
    fix: "Filter the request's `options`. The map of templates also holds groups that cannot \
        take these pods.",
    needs: Needs::Reads,
    page: PAGE,
};

pub const EXP_3: &Rule = &Rule {
    id: "EXP-3",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Answer with no options only when you mean to forbid the scale-up.",
    harm: "From 1.32 an empty answer is a veto, so the pods stay pending for as long as you \
        give it. Earlier releases ignore it, which hides the fault until an upgrade.",
    fix: "When you have no preference, or too little to judge by, return every option.",
    needs: Needs::Reads,
    page: PAGE,
};

pub const EXP_4: &Rule = &Rule {
    id: "EXP-4",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Answer within 5 s, even when the request is tens of megabytes.",
    harm: "Each option carries whole Pods, so the largest scale-ups make the largest requests. \
        Those are the ones that the autoscaler then decides without you.",
    fix: "Raise the server's limit on received messages, which is 4 MiB in most libraries. \
        Decode only what you read, and call nothing slow.",
    needs: Needs::Reads,
    page: PAGE,
};

pub const EXP_5: &Rule = &Rule {
    id: "EXP-5",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "Choose the same from the old fields, the new ones or both, and answer a request \
        that lacks options, templates or readable pods.",
    harm: "An upgrade across 1.34.2 or 1.35 changes your choices with no error, because you see \
        each pod twice or not at all. A failed call leaves the choice to the autoscaler.",
    fix: "Read `podBytes` and `nodeBytesMap`, and `pod` and `nodeMap` only when those are \
        empty. Treat what is missing or unreadable as unknown.",
    needs: Needs::Reads,
    page: PAGE,
};

pub const EXP_6: &Rule = &Rule {
    id: "EXP-6",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "Keep pods out of the answer and out of the log.",
    harm: "Up to 1.26 the autoscaler discards an answer above 4 MiB. Pods hold the literal \
        values of their environment, which are often secret.",
    fix: "Build each option of the answer from its ID alone. Nothing else in it is read.",
    needs: Needs::Reads,
    page: PAGE,
};
