//! Rules that compare a provider with its cluster.

use super::{Basis, Level, Needs, Rule};
use crate::Releases;

pub const CLUSTER_1: &Rule = &Rule {
    id: "CLUSTER-1",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "Every running machine has joined the cluster.",
    harm: "After the provision time the autoscaler deletes the machine, and provisions another \
        that is likely to fail in the same way.",
    fix: "If the machine is more than a few minutes old, read its boot log: look at the \
        join token, the network and the kubelet.",
    needs: Needs::Cluster,
    page: "concepts/identity.md",
};

pub const CLUSTER_2: &Rule = &Rule {
    id: "CLUSTER-2",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "No Node outlives its machine.",
    harm: "The autoscaler never deletes a Node object. One whose machine died outside a \
        scale-down counts as unready, and enough of those make the autoscaler stop scaling.",
    fix: "Run a cloud controller manager, or delete the Node when its machine is gone.",
    needs: Needs::Cluster,
    page: "concepts/joining.md",
};

pub const CLUSTER_3: &Rule = &Rule {
    id: "CLUSTER-3",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "No certificate between the autoscaler and the provider expires within 14 \
        days.",
    harm: "The autoscaler reads its certificates once, at start-up. When one expires every \
        call fails, and nothing scales.",
    fix: "Renew the certificate, then restart the autoscaler, and the provider unless it \
        reloads its own.",
    needs: Needs::Cluster,
    page: "ship/testing.md",
};

pub const CLUSTER_4: &Rule = &Rule {
    id: "CLUSTER-4",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "The provider answers from a recent list of the cloud.",
    harm: "Nothing scales while Refresh fails or is not called. Any other finding may only be \
        the difference between an old list and today's Nodes.",
    fix: "If the provider cannot list its cloud, fix the cause that it gives. If it is waiting \
        for a Refresh, see that the autoscaler runs and can reach it.",
    needs: Needs::Cluster,
    page: "concepts/refresh.md",
};

pub const CLUSTER_5: &Rule = &Rule {
    id: "CLUSTER-5",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "Every group can grow, and one that may become empty has a template.",
    harm: "Pods that only this group could hold stay pending, while the autoscaler reports \
        itself healthy.",
    fix: "Fix the cause that the provider gives, such as a retired instance type. Give a group \
        a template, or a minimum of 1.",
    needs: Needs::Cluster,
    page: "concepts/resources.md",
};
