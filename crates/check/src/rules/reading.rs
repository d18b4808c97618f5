//! Rules on the wire, Refresh, groups and instances.

use super::{Basis, Level, Needs, Rule};
use crate::Releases;

pub const WIRE_1: &Rule = &Rule {
    id: "WIRE-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Fill the fields that your autoscaler release reads.",
    harm: "The autoscaler finds no template and panics, or reads every per-group timer as \
        zero and deletes machines that are still booting.",
    fix: "Releases up to 1.34.1 read `nodeInfo` and the `...Time` options. From 1.35 they \
        read `nodeBytes` and the `...Duration` options. Write both.",
    needs: Needs::Reads,
    page: "reference/versions.md",
};

pub const WIRE_2: &Rule = &Rule {
    id: "WIRE-2",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "Write the old and the new fields with equal values, and accept either.",
    harm: "Nothing today. Upgrading or rolling back the autoscaler across 1.34.2 or 1.35 \
        then stops it, with no error from any call.",
    fix: "Build from a `.proto` that has both generations of fields. Fill both from one \
        value; read the new one, and fall back on the old.",
    needs: Needs::Reads,
    page: "reference/versions.md",
};

pub const WIRE_3: &Rule = &Rule {
    id: "WIRE-3",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Answer every call within the deadline, with a valid message of at most 4 MiB.",
    harm: "The autoscaler takes the call as failed, whatever the provider went on to do. \
        For most calls that ends the loop.",
    fix: "Do slow work in the background, and keep error messages short. The deadline is 5 \
        s unless `grpc_timeout` sets another.",
    needs: Needs::Reads,
    page: "start/primer.md",
};

pub const WIRE_4: &Rule = &Rule {
    id: "WIRE-4",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "Answer NodeGroupForNode, NodeGroupTargetSize and NodeGroupGetOptions from \
        memory.",
    harm: "The autoscaler makes these calls one after another, several for each node in \
        each loop. Loops take minutes, and the cloud's rate limit runs out.",
    fix: "List the cloud in the background or at Refresh, and answer from that snapshot.",
    needs: Needs::Reads,
    page: "start/primer.md",
};

pub const WIRE_5: &Rule = &Rule {
    id: "WIRE-5",
    level: Level::Should,
    basis: Basis::UpstreamDocs,
    releases: Releases::ALL,
    summary: "Require a client certificate, unless the server is plaintext on loopback.",
    harm: "The autoscaler works. So does anyone else who reaches the port, and they can \
        delete every node.",
    fix: "Serve mutual TLS, and set `cert`, `key` and `cacert` in the autoscaler's cloud \
        config. Or run as its sidecar, on loopback.",
    needs: Needs::Reads,
    page: "reference/calls.md",
};

pub const REFRESH_1: &Rule = &Rule {
    id: "REFRESH-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Refresh succeeds, also several times in a row.",
    harm: "The autoscaler abandons each loop whose Refresh fails, so nothing scales up or \
        down.",
    fix: "Return OK. To spare the cloud, skip the list when the last one is recent; do not \
        refuse the call.",
    needs: Needs::Refresh,
    page: "concepts/refresh.md",
};

pub const REFRESH_2: &Rule = &Rule {
    id: "REFRESH-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Reads are right before the first Refresh.",
    harm: "The autoscaler reads groups and instances before it first refreshes, and does \
        not notice a provider's restart. It caches an empty list for up to two minutes.",
    fix: "List the cloud once, and work out every target, before you start to serve.",
    needs: Needs::Refresh,
    page: "concepts/refresh.md",
};

pub const REFRESH_3: &Rule = &Rule {
    id: "REFRESH-3",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Refresh neither resizes a group nor undoes a change that was acknowledged.",
    harm: "The autoscaler sees the target fall back, forgets the nodes on their way, and \
        provisions them again.",
    fix: "A cloud's list trails its writes. Remember your own creates and deletes, and lay \
        them over each list until it shows them.",
    needs: Needs::Mutation,
    page: "concepts/refresh.md",
};

pub const REFRESH_4: &Rule = &Rule {
    id: "REFRESH-4",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "Outside changes show within a few Refresh calls. A failed list keeps the last \
        good state, until that is too old and Refresh fails.",
    harm: "The autoscaler goes on deciding from machines that no longer exist, or from an \
        empty cloud.",
    fix: "Replace the snapshot only with a complete list. Record its age, and fail Refresh \
        past a limit.",
    needs: Needs::Inside("it needs a cloud that changes, or fails, behind the provider"),
    page: "concepts/refresh.md",
};

pub const GROUPS_1: &Rule = &Rule {
    id: "GROUPS-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Group IDs are non-empty, unique and permanent, and 0 <= minSize <= maxSize.",
    harm: "The autoscaler ignores a group with no ID, mixes up groups that share one, and \
        forgets the backoff of a group whose ID changes.",
    fix: "Take IDs from configuration or from the cloud's permanent names, and check IDs \
        and bounds at start-up.",
    needs: Needs::Reads,
    page: "concepts/identity.md",
};

pub const GROUPS_2: &Rule = &Rule {
    id: "GROUPS-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "NodeGroupTargetSize and NodeGroupNodes succeed for every listed group.",
    harm: "One failing group ends the loop for the whole cluster, and resets every \
        scale-down timer.",
    fix: "Answer all three calls from one snapshot. Leave a group out of NodeGroups if you \
        cannot describe it.",
    needs: Needs::Reads,
    page: "concepts/errors.md",
};

pub const GROUPS_3: &Rule = &Rule {
    id: "GROUPS-3",
    level: Level::Must,
    basis: Basis::UpstreamDocs,
    releases: Releases::ALL,
    summary: "The list of groups and their bounds change only at Refresh.",
    harm: "The autoscaler asks about a group that went away in the middle of the loop, and \
        the error ends that loop.",
    fix: "Prepare changes aside, and swap them in during Refresh.",
    needs: Needs::Reads,
    page: "concepts/refresh.md",
};

pub const FORNODE_1: &Rule = &Rule {
    id: "FORNODE-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "NodeGroupForNode answers \"no group\" for a node that is not yours, never an \
        error.",
    harm: "The autoscaler asks about every Node, the control plane's included. One error \
        stops all scale-ups, or the whole loop. A node that is wrongly claimed can be \
        drained.",
    fix: "Look the provider ID up as an opaque string. When it is empty, foreign or \
        unknown, return OK with an empty group ID.",
    needs: Needs::Reads,
    page: "concepts/identity.md",
};

pub const FORNODE_2: &Rule = &Rule {
    id: "FORNODE-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Every listed instance resolves to its group by provider ID alone.",
    harm: "The autoscaler asks about a machine that never joined with a fake Node that has \
        no labels. With no group for it, the machine is never removed, and goes on \
        costing money.",
    fix: "Index instances, placeholders included, by the ID that NodeGroupNodes gives. Do \
        not rely on labels or names.",
    needs: Needs::Reads,
    page: "concepts/identity.md",
};

pub const FORNODE_3: &Rule = &Rule {
    id: "FORNODE-3",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "NodeGroupForNode names a listed group, with the same bounds.",
    harm: "The autoscaler takes the minimum for scale-down from this answer, and can panic \
        on a group that NodeGroups left out.",
    fix: "Build both answers with one function, from one snapshot.",
    needs: Needs::Reads,
    page: "concepts/identity.md",
};

pub const NODES_1: &Rule = &Rule {
    id: "NODES-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "An instance's ID equals its Node's `spec.providerID`, byte for byte.",
    harm: "The autoscaler takes the machine for one that never joined, and after the \
        provision time deletes it, pods and all, with no drain.",
    fix: "Copy the format from `kubectl get nodes -o jsonpath='{..providerID}'`. If that \
        prints nothing, give the kubelet `--provider-id`.",
    needs: Needs::Cluster,
    page: "concepts/identity.md",
};

pub const NODES_2: &Rule = &Rule {
    id: "NODES-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Instance IDs are non-empty and unique across groups, and a machine keeps its \
        ID.",
    harm: "The autoscaler deletes from the wrong group, or sees a new machine at every look \
        and never times one out.",
    fix: "Use the cloud's permanent ID for the machine, and list each machine in one group \
        only.",
    needs: Needs::Reads,
    page: "concepts/identity.md",
};

pub const NODES_3: &Rule = &Rule {
    id: "NODES-3",
    level: Level::Must,
    basis: Basis::UpstreamDocs,
    releases: Releases::ALL,
    summary: "List machines that have not joined the cluster yet.",
    harm: "The autoscaler cannot remove a machine that it is never told about, so one that \
        fails to join runs for ever.",
    fix: "Build the list from the cloud's machines, not from the cluster's Nodes.",
    needs: Needs::Mutation,
    page: "concepts/target-size.md",
};

pub const NODES_4: &Rule = &Rule {
    id: "NODES-4",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "Give every instance a state, and show a deleted one as deleting or not at \
        all.",
    harm: "The autoscaler discards a status that has no state, error and all. It deletes \
        again a machine that still looks alive.",
    fix: "Map every state of the cloud to creating, running or deleting. Mark an instance \
        when you accept its deletion.",
    needs: Needs::Reads,
    page: "concepts/target-size.md",
};

pub const NODES_5: &Rule = &Rule {
    id: "NODES-5",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Report a failed creation as `instanceCreating` with an `errorCode`, and \
        report nothing else that way.",
    harm: "The autoscaler overlooks any other form, and pods wait out the provision time. A \
        working machine in this form is deleted with no drain.",
    fix: "Set the state and the code together, and only for a machine that will never run.",
    needs: Needs::Reads,
    page: "concepts/errors.md",
};

pub const NODES_6: &Rule = &Rule {
    id: "NODES-6",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "The error class is 1 or 99, and error codes come from a small fixed set.",
    harm: "The autoscaler's Events name no cause, and each new code becomes a new metric \
        series.",
    fix: "Use class 1 for a stock-out or quota, and 99 otherwise. Put details in \
        `errorMessage`.",
    needs: Needs::Reads,
    page: "concepts/errors.md",
};
