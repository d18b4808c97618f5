//! The names of annotations and labels. All but the last three constants are upstream's.

/// The prefix of the annotations that describe a new Node.
pub const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io";
/// This one ignores the API group.
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
/// So does this one, and `clusters` is not a typo.
pub const REVISION: &str = "machinedeployment.clusters.x-k8s.io/revision";

/// On a group: the UIDs of the Machines for which `spec.replicas` has been lowered.
pub const COUNTED: &str = "scalewright.dev/removed-machines";
/// On a group: the token of the last change to `spec.replicas`.
pub const LAST_CHANGE: &str = "scalewright.dev/last-change";
/// On a MachinePool: `"true"` if its infrastructure provider removes the annotated Machine.
pub const HONORS_DELETE: &str = "scalewright.dev/honors-delete-machine";

/// The keys that start with the API group.
#[derive(Clone)]
pub struct Keys {
    pub min_size: String,
    pub max_size: String,
    pub option_prefix: String,
    pub delete_machine: String,
    pub cluster_name: String,
    pub node_machine: String,
    pub node_namespace: String,
}

impl Keys {
    pub fn new(group: &str) -> Self {
        Self {
            min_size: format!("{group}/cluster-api-autoscaler-node-group-min-size"),
            max_size: format!("{group}/cluster-api-autoscaler-node-group-max-size"),
            option_prefix: format!("{group}/autoscaling-options-"),
            delete_machine: format!("{group}/delete-machine"),
            cluster_name: format!("{group}/cluster-name"),
            node_machine: format!("{group}/machine"),
            node_namespace: format!("{group}/cluster-namespace"),
        }
    }
}
