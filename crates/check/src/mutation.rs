//! What a mutating check may do.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use scalewright_client::text::excerpt;

/// Permission to create and delete machines, and its limits.
#[must_use]
pub struct Mutation {
    pub(crate) groups: Vec<String>,
    pub(crate) max_machines: u32,
    pub(crate) wait: Duration,
    pub(crate) interrupt: Interrupt,
    progress: Box<dyn Fn(&str) + Send + Sync>,
}

impl Mutation {
    /// Three machines to test with, and one that a faulty provider might add.
    pub const DEFAULT_MAX_MACHINES: u32 = 4;

    /// Uses empty groups, creates [`Self::DEFAULT_MAX_MACHINES`] at most, and waits ten minutes.
    pub fn new() -> Self {
        Self {
            groups: Vec::new(),
            max_machines: Self::DEFAULT_MAX_MACHINES,
            wait: Duration::from_secs(600),
            interrupt: Interrupt::default(),
            progress: Box::new(|_| {}),
        }
    }

    /// Uses this group, empty or not, in place of the empty ones. May be called again for more.
    pub fn group(mut self, id: impl Into<String>) -> Self {
        self.groups.push(id.into());
        self
    }

    /// The most machines to create over the whole check. A probe that could pass it on a faulty
    /// provider is left out.
    pub fn max_machines(mut self, machines: u32) -> Self {
        self.max_machines = machines;
        self
    }

    /// How long to wait each time for machines to come or go.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    /// Lets `interrupt` stop the check.
    pub fn interrupt(mut self, interrupt: Interrupt) -> Self {
        self.interrupt = interrupt;
        self
    }

    /// Calls `report` with a line of text at each step, and now and then during a wait.
    pub fn progress(mut self, report: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.progress = Box::new(report);
        self
    }

    pub(crate) fn on_a_fake_cloud() -> Self {
        Self::new().max_machines(25).wait(Duration::from_secs(120))
    }

    pub(crate) fn say(&self, line: &str) {
        (self.progress)(&excerpt(line));
    }
}

impl Default for Mutation {
    fn default() -> Self {
        Self::new()
    }
}

/// Stops a mutating check from outside, as Ctrl-C does. Its clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicUsize>);

impl Interrupt {
    /// The first call ends the probes and starts the clean-up. The second abandons the clean-up,
    /// and the report lists what is left.
    pub fn raise(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn times(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}
