//! Rules on templates, options, prices and errors.

use super::{Basis, Level, Needs, Rule};
use crate::Releases;

pub const TEMPLATE_1: &Rule = &Rule {
    id: "TEMPLATE-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "A template is a Node in plain protobuf, or an error; never an empty answer.",
    harm: "The autoscaler panics on an empty answer, at every start. A Node that it cannot \
        decode counts as no template.",
    fix: "Send the bare `v1.Node` message: no JSON and no `k8s` envelope. Write quantities \
        as Kubernetes does, such as `4Gi`.",
    needs: Needs::Reads,
    page: "concepts/resources.md",
};

pub const TEMPLATE_2: &Rule = &Rule {
    id: "TEMPLATE-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Where the minimum is 0, there is a template. Other groups may answer \
        `Unimplemented`.",
    harm: "With no node to copy and no template, the autoscaler never grows the group from \
        zero. Older releases end the loop on the error.",
    fix: "Describe the next machine from the instance type's catalog entry.",
    needs: Needs::Reads,
    page: "concepts/resources.md",
};

pub const TEMPLATE_3: &Rule = &Rule {
    id: "TEMPLATE-3",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "A template is schedulable, with cpu, memory and pods in allocatable, and cpu \
        and memory in capacity.",
    harm: "The autoscaler fits pods against allocatable alone, so none fits and the group \
        never grows. Without capacity, the cluster's limits do not count the node.",
    fix: "Fill both maps with positive amounts. The kubelet's default for `pods` is 110.",
    needs: Needs::Reads,
    page: "concepts/resources.md",
};

pub const TEMPLATE_4: &Rule = &Rule {
    id: "TEMPLATE-4",
    level: Level::Should,
    basis: Basis::UpstreamDocs,
    releases: Releases::ALL,
    summary: "A template matches the node that would really join in its labels, taints and \
        allocatable. It names the OS, architecture, zone and disk space.",
    harm: "The autoscaler provisions nodes that the waiting pods cannot use, or provisions none for \
        pods that would have fitted.",
    fix: "Make the template and the kubelet's flags from the same values, and subtract what \
        the kubelet reserves.",
    needs: Needs::Reads,
    page: "concepts/resources.md",
};

pub const TEMPLATE_5: &Rule = &Rule {
    id: "TEMPLATE-5",
    level: Level::Should,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Only a node with an allocatable GPU carries the GPU label.",
    harm: "The autoscaler counts a node with the label and no GPU as unready, as if its \
        driver were still loading.",
    fix: "Set the label that GPULabel names on GPU groups only, and add the GPU to \
        allocatable.",
    needs: Needs::Reads,
    page: "concepts/resources.md",
};

pub const OPTIONS_1: &Rule = &Rule {
    id: "OPTIONS-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "NodeGroupGetOptions answers with no options, or with all of them: your \
        overrides, and the request's defaults for the rest.",
    harm: "The answer replaces the autoscaler's settings whole. A missing timer is a panic \
        or a zero, which deletes booting machines. After an error the group never scales \
        down.",
    fix: "Copy `defaults`, then change the fields that you override. Send no options when \
        the request has no provision time.",
    needs: Needs::Reads,
    page: "reference/calls.md",
};

pub const OPTIONS_2: &Rule = &Rule {
    id: "OPTIONS-2",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::FROM_1_27,
    summary: "With nothing to override, answer OK and leave the options out.",
    harm: "Any options message zeroes the settings that the wire lacks: the start-up time \
        from 1.35, and the provision time in 1.27 and 1.28.",
    fix: "Return an empty response in place of an echo of the defaults.",
    needs: Needs::Reads,
    page: "reference/calls.md",
};

pub const GPU_1: &Rule = &Rule {
    id: "GPU-1",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "GPULabel and GetAvailableGPUTypes succeed, and always give the same answer.",
    harm: "The autoscaler keeps the first success for good. Until there is one, it asks \
        again twice for each node in each loop.",
    fix: "Return constants, which are empty if you have no GPUs.",
    needs: Needs::Reads,
    page: "concepts/resources.md",
};

pub const PRICE_1: &Rule = &Rule {
    id: "PRICE-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "If you give prices, give both kinds: finite, not negative, by a template's \
        labels, and above zero for a pod with requests.",
    harm: "With `--expander=price` the autoscaler drops each group that it cannot price, \
        and may be left with none to grow. Other expanders never ask.",
    fix: "Price a node by its instance type label, and a pod by its requests, in one \
        currency. Or answer `Unimplemented` to both calls.",
    needs: Needs::Reads,
    page: "reference/calls.md",
};

pub const ERR_1: &Rule = &Rule {
    id: "ERR-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Answer `Unimplemented` only for templates, options and prices, and only from \
        1.29.",
    harm: "Anywhere else the autoscaler takes that code for an ordinary failure, and the \
        step fails in every loop.",
    fix: "Implement the call. For Refresh and NodeGroupGetOptions, an empty OK is a full \
        implementation.",
    needs: Needs::Reads,
    page: "concepts/errors.md",
};

pub const ERR_2: &Rule = &Rule {
    id: "ERR-2",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "An unknown group is an error, no request crashes the server, and no message \
        holds a secret.",
    harm: "The autoscaler believes a size of zero or an empty list. It copies error \
        messages into Events and a ConfigMap.",
    fix: "Return `NotFound` for an unknown ID, and check for absent fields before you use \
        them.",
    needs: Needs::Reads,
    page: "concepts/errors.md",
};

pub const CLEANUP_1: &Rule = &Rule {
    id: "CLEANUP-1",
    level: Level::Must,
    basis: Basis::Advice,
    releases: Releases::FROM_1_29,
    summary: "Cleanup removes no machine, and leaves the server serving.",
    harm: "The autoscaler sends Cleanup whenever it stops, in every rolling update too. Its \
        successor finds no provider, or no machines.",
    fix: "Return OK and do nothing.",
    needs: Needs::Mutation,
    page: "reference/calls.md",
};
