//! One unit of a group's target: a launch, and then its machine.

use tokio::time::Instant;
use tracing::warn;

use crate::{
    Error, Machine, State,
    autoscaler::{Instance, Reason, Status, snapshot::placeholder},
};

pub(super) struct Member {
    pub group: String,
    /// The launch's name. Absent for a machine that was found in a list.
    pub launch: Option<String>,
    pub phase: Phase,
    /// Creates that failed and were worth another try.
    pub failures: u32,
    pub removal: Option<Removal>,
    /// Why the last removal was called off, for the calls that waited on it. A removal that is
    /// under way and not binding ends at its next step.
    pub refusal: Option<Error>,
}

pub(super) enum Phase {
    /// No create is under way, and none has had any effect. It can be cancelled.
    Queued,
    /// A create is under way.
    Sending,
    /// A create may have worked. Only a list begun `listLag` after `since` can say that it did not.
    Uncertain {
        since: Instant,
        error: Error,
        zone: String,
        /// Why that list could not say, if it lacked the zone.
        gap: Option<Error>,
    },
    /// There will be no machine. It is listed with its error until the autoscaler deletes it.
    Failed {
        since: Instant,
        error: Error,
    },
    Exists(Existing),
}

pub(super) struct Existing {
    pub machine: Machine,
    /// When we first heard of it. Until `listLag` later, a read that misses it means nothing.
    pub since: Instant,
    /// Whether it was ever seen running. Such a machine may have pods.
    pub ran: bool,
    /// The error of a create that left this machine behind.
    pub leftover_of: Option<Error>,
}

pub(super) struct Removal {
    pub reason: Reason,
    /// The autoscaler did not drain it, believing that there was no working machine.
    pub unless_running: bool,
    /// A call was answered OK, or the cloud may have acted. A refusal can no longer undo it.
    pub binding: bool,
    pub accepted: bool,
    pub failures: u32,
}

impl Member {
    pub fn new(group: &str, launch: Option<String>, phase: Phase) -> Self {
        Self {
            group: group.to_owned(),
            launch,
            phase,
            failures: 0,
            removal: None,
            refusal: None,
        }
    }

    pub fn existing(&self) -> Option<&Existing> {
        match &self.phase {
            Phase::Exists(existing) => Some(existing),
            _ => None,
        }
    }

    /// Whether it is certain that there is no machine, and that none is coming by itself.
    pub fn is_cancellable(&self) -> bool {
        matches!(self.phase, Phase::Queued | Phase::Failed { .. })
    }

    pub fn name(&self) -> &str {
        let machine_name = self
            .existing()
            .map(|existing| existing.machine.name.as_str());
        machine_name.or(self.launch.as_deref()).unwrap_or_default()
    }

    pub fn instance(&self) -> Instance {
        let id = match self.existing() {
            Some(existing) => existing.machine.id.clone(),
            None => placeholder(&self.group, self.name()),
        };
        let status = match &self.phase {
            _ if self.removal.is_some() => Status::Deleting,
            // The autoscaler should turn to another zone now. If a machine turns up and runs, it stays.
            Phase::Uncertain { gap: Some(gap), .. } => Status::Failed(gap.clone()),
            Phase::Queued | Phase::Sending | Phase::Uncertain { .. } => Status::Creating,
            Phase::Failed { error, .. } => Status::Failed(error.clone()),
            Phase::Exists(existing) => existing.status(),
        };
        Instance { id, status }
    }
}

impl Removal {
    pub fn new(reason: Reason, unless_running: bool) -> Self {
        Self {
            reason,
            unless_running,
            binding: false,
            accepted: false,
            failures: 0,
        }
    }
}

impl Existing {
    pub fn new(machine: Machine, now: Instant) -> Self {
        Self {
            ran: machine.state == State::Running,
            machine,
            since: now,
            leftover_of: None,
        }
    }

    pub fn update(&mut self, machine: Machine) {
        self.ran |= machine.state == State::Running;
        if let State::Failed(error) = &machine.state
            && !self.ran
            && !matches!(self.machine.state, State::Failed(_))
        {
            let Machine { id, name, .. } = &machine;
            warn!(%name, %id, code = error.kind().code(), "a launch failed: {error}");
        }
        self.machine = machine;
    }

    fn status(&self) -> Status {
        match (&self.machine.state, &self.leftover_of) {
            (State::Deleting, _) => Status::Deleting,
            // An error would get it deleted undrained.
            _ if self.ran => Status::Running,
            (_, Some(error)) => Status::Failed(error.clone()),
            (state, None) => state.into(),
        }
    }
}
