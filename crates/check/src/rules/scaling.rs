//! Rules on target sizes and deletions.

use super::{Basis, Level, Needs, Rule};
use crate::Releases;

pub const SIZE_1: &Rule = &Rule {
    id: "SIZE-1",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "The target is never negative, and once a group settles it equals the \
        instances that are not deleting.",
    harm: "The autoscaler counts the difference as nodes on their way, and leaves pods \
        waiting for them. Its attempts to correct the target can end every loop.",
    fix: "Count the target from the instances, placeholders included, in place of storing a \
        second number.",
    needs: Needs::Reads,
    page: "concepts/target-size.md",
};

pub const SIZE_2: &Rule = &Rule {
    id: "SIZE-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "An increase shows in the target at once, with no Refresh.",
    harm: "The autoscaler reads the target straight after the call. With the old value it \
        thinks the scale-up is over, and provisions the same capacity again.",
    fix: "Add the delta to your own snapshot before you answer.",
    needs: Needs::Mutation,
    page: "concepts/target-size.md",
};

pub const SIZE_3: &Rule = &Rule {
    id: "SIZE-3",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "An increase returns when it is accepted, not when the machines run.",
    harm: "The call times out. The autoscaler backs the group off and grows another, while \
        the first machines arrive as well.",
    fix: "Record the request, answer, and create the machines in the background.",
    needs: Needs::Mutation,
    page: "concepts/target-size.md",
};

pub const SIZE_4: &Rule = &Rule {
    id: "SIZE-4",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "Refuse an increase that is not positive or that passes maxSize, and change \
        nothing.",
    harm: "The autoscaler sends neither on purpose. But a stale view or another client \
        could then provision without limit, or remove a machine at random.",
    fix: "Check the delta and the new target under the same lock as the change.",
    needs: Needs::Mutation,
    page: "concepts/target-size.md",
};

pub const SIZE_5: &Rule = &Rule {
    id: "SIZE-5",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "After a failed increase, the target still counts what was created.",
    harm: "The autoscaler never learns of machines that were created before the failure.",
    fix: "Count each machine as it is created, and look for it by name after a lost reply.",
    needs: Needs::Inside("it needs a cloud that fails in the middle of an increase"),
    page: "concepts/target-size.md",
};

pub const DECREASE_1: &Rule = &Rule {
    id: "DECREASE-1",
    level: Level::Must,
    basis: Basis::UpstreamDocs,
    releases: Releases::ALL,
    summary: "A decrease never removes a machine; refuse one that would have to.",
    harm: "From 1.36 the autoscaler takes back a whole scale-up when one node is late. The \
        nodes that did join then die, with no drain.",
    fix: "Cancel only requests that have no machine yet. If there are too few, refuse the \
        whole delta.",
    needs: Needs::Mutation,
    page: "concepts/target-size.md",
};

pub const DECREASE_2: &Rule = &Rule {
    id: "DECREASE-2",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Accept a decrease of capacity that has no machine, even below minSize, and \
        show it at once.",
    harm: "The autoscaler repeats the decrease in every loop, and each refusal ends the \
        loop before anything scales.",
    fix: "Compare the new target with the machines that exist, and not with minSize.",
    needs: Needs::Inside("it needs a cloud that accepts a request and then creates nothing"),
    page: "concepts/target-size.md",
};

pub const DECREASE_3: &Rule = &Rule {
    id: "DECREASE-3",
    level: Level::Should,
    basis: Basis::UpstreamDocs,
    releases: Releases::ALL,
    summary: "Refuse a decrease that is not negative, or that would make the target \
        negative.",
    harm: "The autoscaler sends negative deltas. A provider that has the sign wrong grows \
        the group in place of shrinking it.",
    fix: "Require delta < 0 and target + delta >= 0.",
    needs: Needs::Mutation,
    page: "concepts/target-size.md",
};

pub const DELETE_1: &Rule = &Rule {
    id: "DELETE-1",
    level: Level::Must,
    basis: Basis::UpstreamDocs,
    releases: Releases::ALL,
    summary: "Remove the machines that are named, and no others.",
    harm: "The autoscaler drained the node that it named. Any other dies with its pods \
        running.",
    fix: "Use the cloud's call that removes a given member. Lowering a size lets the cloud \
        choose.",
    needs: Needs::Mutation,
    page: "concepts/target-size.md",
};

pub const DELETE_2: &Rule = &Rule {
    id: "DELETE-2",
    level: Level::Must,
    basis: Basis::UpstreamDocs,
    releases: Releases::ALL,
    summary: "Lower the target by the number of machines removed, before you answer.",
    harm: "The cloud replaces the machine, the autoscaler removes the replacement, and so \
        on without end.",
    fix: "Remove the machine and lower the target as one step, in the cloud and in your \
        snapshot.",
    needs: Needs::Mutation,
    page: "concepts/target-size.md",
};

pub const DELETE_3: &Rule = &Rule {
    id: "DELETE-3",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Delete by provider ID alone, placeholders included.",
    harm: "The autoscaler names failed and unregistered machines by a fake Node with no \
        labels. When that is refused they stay, and cost money.",
    fix: "Read `providerID` only. The fake Node's name is the instance ID, not a host name.",
    needs: Needs::Mutation,
    page: "concepts/identity.md",
};

pub const DELETE_4: &Rule = &Rule {
    id: "DELETE-4",
    level: Level::Must,
    basis: Basis::UpstreamDocs,
    releases: Releases::ALL,
    summary: "Refuse to delete a node of another group, or of none, and change nothing.",
    harm: "The autoscaler believes that the node is gone, while the wrong group shrinks or \
        someone else's machine dies.",
    fix: "Check that the machine belongs to the group in the request before you touch \
        either.",
    needs: Needs::Mutation,
    page: "concepts/identity.md",
};

pub const DELETE_5: &Rule = &Rule {
    id: "DELETE-5",
    level: Level::Must,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "A repeated deletion, or one that names no node, removes nothing more.",
    harm: "The autoscaler retries after a timeout, and from a cache that is up to two \
        minutes old. A second drop of the target costs a machine that nobody named.",
    fix: "Lower the target only when a member goes from present to deleted. The repeat may \
        answer OK or an error.",
    needs: Needs::Mutation,
    page: "concepts/target-size.md",
};

pub const DELETE_6: &Rule = &Rule {
    id: "DELETE-6",
    level: Level::Must,
    basis: Basis::UpstreamCode,
    releases: Releases::ALL,
    summary: "Changes that reach one group at the same time all take effect.",
    harm: "The autoscaler sends up to ten deletions at once. Each lost update leaves the \
        target too high, and the cloud builds a replacement.",
    fix: "Hold one lock for the group from reading its size to writing it. Queue the calls; \
        do not refuse them.",
    needs: Needs::Mutation,
    page: "concepts/target-size.md",
};

pub const DELETE_7: &Rule = &Rule {
    id: "DELETE-7",
    level: Level::Should,
    basis: Basis::Advice,
    releases: Releases::ALL,
    summary: "Check a whole batch before deleting any of it. Keep working nodes at minSize, \
        but let failed and unregistered ones go.",
    harm: "The autoscaler takes an error to mean that no node went, and returns them all to \
        service. At the minimum, it cannot clear failed machines.",
    fix: "Resolve every node first, then delete. Apply minSize only to nodes without the \
        `fake-node-reason` annotation.",
    needs: Needs::Mutation,
    page: "concepts/target-size.md",
};
