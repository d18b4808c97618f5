//! A machine, as its cloud reports it.

use crate::{Error, Marks};

/// One machine in the cloud.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Machine {
    /// The provider ID. It must equal the Node's `spec.providerID` byte for byte.
    pub id: String,
    /// The name from [`Launch::name`](crate::Launch::name). The kit looks for it when a create's
    /// reply is lost, and it tells two machines apart where a cloud reuses IDs.
    pub name: String,
    /// Where the machine is in its life.
    pub state: State,
    /// The marks that the machine carries in the cloud.
    pub marks: Marks,
}

impl Machine {
    /// A machine with the four things that every cloud must report.
    pub fn new(id: impl Into<String>, name: impl Into<String>, state: State, marks: Marks) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            state,
            marks,
        }
    }
}

/// Where a machine is in its life.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum State {
    /// Being made, or booting for the first time.
    Creating,
    /// Switched on.
    Running,
    /// Switched off. It still exists, so it still counts in its group's size.
    Stopped,
    /// On its way out. It no longer counts in its group's size.
    Deleting,
    /// Could not be made, and never ran. Cluster Autoscaler deletes it without draining, so
    /// never use this for a machine that may have pods.
    Failed(Error),
}
