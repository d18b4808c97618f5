//! What happened in a lab, in order. As JSON this is a stored format.
//!
//! Within a version, entries may gain fields and there may be new kinds and states; readers skip
//! what they do not know. Any other change takes a new version.

mod display;
mod recorder;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub(crate) use self::recorder::Recorder;

/// The version that this crate writes and reads.
pub const VERSION: u32 = 1;

/// A whole run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timeline {
    /// The format's version.
    pub version: u32,
    /// Oldest first.
    pub entries: Vec<Entry>,
}

/// One thing that happened. It displays as one line that is safe for a terminal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Entry {
    /// When the lab saw it, in milliseconds since the control plane was ready.
    pub at_ms: u64,
    /// What it was.
    #[serde(flatten)]
    pub event: Event,
}

/// The kinds of entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum Event {
    /// A remark of the lab's own.
    #[non_exhaustive]
    Lab {
        /// For people to read.
        message: String,
    },
    /// A call from the autoscaler to the provider or the expander, when it ended.
    Call(Call),
    /// Loops in which every call and every answer was the same as before.
    #[non_exhaustive]
    Idle {
        /// How many loops. Karpenter has none, so for its repeated calls this is zero.
        loops: usize,
        /// How many calls they made in all.
        calls: usize,
    },
    /// A node group was first seen, or its sizes changed.
    #[non_exhaustive]
    Group {
        /// Its ID.
        group: String,
        /// Its target size.
        target: i32,
        /// Its minimum size.
        min: i32,
        /// Its maximum size.
        max: i32,
    },
    /// An instance changed in the provider's list.
    #[non_exhaustive]
    Machine {
        /// Its group's ID, or under Karpenter its class's name.
        group: String,
        /// Its instance ID.
        id: String,
        /// Its new state.
        state: MachineState,
        /// The code and message of its error.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
    /// One of Karpenter's NodeClaims reached a state.
    #[non_exhaustive]
    Claim {
        /// Its name.
        name: String,
        /// The state.
        state: ClaimState,
        /// For people to read: what was launched, the Node's name, or the reason for drift.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
    /// A Node joined or left.
    #[non_exhaustive]
    Node {
        /// Its name.
        name: String,
        /// Its machine's instance ID.
        provider_id: String,
        /// Which of the two.
        state: NodeState,
    },
    /// A pod changed.
    #[non_exhaustive]
    Pod {
        /// `namespace/name`.
        name: String,
        /// Its new state.
        state: PodState,
        /// Its Node's name.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        node: Option<String>,
    },
    /// A Kubernetes Event from the autoscaler, or a controller's failure to create a pod.
    #[non_exhaustive]
    Event {
        /// The kind and name of what it is about.
        object: String,
        /// Its reason, such as `NotTriggerScaleUp`.
        reason: String,
        /// Its message.
        message: String,
    },
    /// A kind that a later release wrote.
    #[serde(other)]
    Unknown,
}

/// One gRPC call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Call {
    /// Its name in the protocol, such as `NodeGroupIncreaseSize`.
    pub method: String,
    /// The request in short, for people to read.
    pub request: String,
    /// The gRPC status by name: `Ok`, `Unavailable` and so on.
    pub code: String,
    /// The kind of the error inside a reply of Karpenter's protocol: `NotFound`,
    /// `InsufficientCapacity`, `ClassNotReady` or `Unspecified`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The answer in short, or the error's message.
    pub answer: String,
    /// How long the provider took.
    pub duration_ms: u64,
    /// Whether this is a read that was last answered in just the same way.
    pub repeat: bool,
}

/// What the provider says of an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum MachineState {
    /// Being created.
    Creating,
    /// Being created, with an error.
    Failed,
    /// Running, or listed with no state.
    Running,
    /// Being deleted.
    Deleting,
    /// No longer listed.
    Gone,
    /// Powered off. Only Karpenter's protocol can say so.
    Stopped,
    /// A state that a later release wrote.
    #[serde(other)]
    Unknown,
}

/// Where a NodeClaim is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ClaimState {
    /// It exists.
    Created,
    /// It has a machine.
    Launched,
    /// Karpenter has found its Node.
    Registered,
    /// Its Node is Ready, with every resource that was asked for and no startup taint.
    Initialized,
    /// Karpenter means to replace it.
    Drifted,
    /// It is deleted, and waits for its machine to go.
    Deleting,
    /// It no longer exists.
    Gone,
    /// A state that a later release wrote.
    #[serde(other)]
    Unknown,
}

/// What a Node did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum NodeState {
    /// It was registered.
    Joined,
    /// It was deleted.
    Left,
    /// A state that a later release wrote.
    #[serde(other)]
    Unknown,
}

/// Where a pod is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum PodState {
    /// Not yet running.
    Pending,
    /// Running on a Node.
    Running,
    /// Deleted or finished.
    Gone,
    /// A state that a later release wrote.
    #[serde(other)]
    Unknown,
}

impl Timeline {
    /// Reads a saved timeline. Fails on another version.
    pub fn from_json(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let Header { version } = serde_json::from_str(json).context("this is not a timeline")?;
        ensure!(
            version == VERSION,
            "this timeline has version {version}, and only {VERSION} can be read"
        );
        serde_json::from_str(json).context("this timeline is damaged")
    }

    /// The JSON to save, with one entry on each line.
    pub fn to_json(&self) -> Result<String> {
        let entries: Vec<_> = self
            .entries
            .iter()
            .map(serde_json::to_string)
            .collect::<Result<_, _>>()?;
        Ok(format!(
            "{{\"version\":{},\"entries\":[\n{}\n]}}\n",
            self.version,
            entries.join(",\n")
        ))
    }
}

impl Entry {
    /// Whether a short account keeps this. Of calls, it keeps those that change machines, and new
    /// errors and choices of the expander.
    pub fn is_notable(&self) -> bool {
        match &self.event {
            Event::Call(call) => {
                call.is_write() || (!call.repeat && (call.failed() || call.method == "BestOptions"))
            }
            Event::Idle { loops, .. } => *loops > 0,
            _ => true,
        }
    }
}

impl Call {
    pub(crate) fn is_write(&self) -> bool {
        matches!(
            &*self.method,
            "NodeGroupIncreaseSize"
                | "NodeGroupDeleteNodes"
                | "NodeGroupDecreaseTargetSize"
                | "Create"
                | "Delete"
                | "Reboot"
        )
    }

    pub(crate) fn failed(&self) -> bool {
        // That a machine is gone is an answer like any other.
        self.code != "Ok" || self.error.as_ref().is_some_and(|kind| kind != "NotFound")
    }
}
