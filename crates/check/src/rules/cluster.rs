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
    harm: "The autoscaler never deletes a Node object. Leftovers count as unready, and \
        enough of them make it stop scaling.",
    fix: "Run a cloud controller manager, or delete the Node when its machine is gone.",
    needs: Needs::Cluster,
    page: "concepts/identity.md",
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
