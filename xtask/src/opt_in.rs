//! Tests that need something which only the user can supply. They are marked `#[ignore]`, and a
//! step of their own runs them when a variable says where that thing is.

use std::env;

use anyhow::{Context, Result};

use crate::test_run::{self, Ignored, Suite};
use crate::workspace::Workspace;

pub struct OptIn {
    pub step: &'static str,
    variable: &'static str,
    /// What to set the variable to.
    value: &'static str,
    suite: Suite,
    /// A part of each test's path.
    filter: &'static str,
}

pub const REAL_AUTOSCALERS: OptIn = OptIn {
    step: "real-autoscalers",
    variable: "SCALEWRIGHT_AUTOSCALERS",
    value: "the paths of Cluster Autoscaler programs, with colons between them",
    suite: Suite::Cluster,
    filter: "real_autoscaler",
};

pub const UPSTREAM_CHART: OptIn = OptIn {
    step: "upstream-chart",
    variable: "SCALEWRIGHT_UPSTREAM_CHART",
    value: "the path of Cluster Autoscaler's own chart, and SCALEWRIGHT_AUTOSCALERS to its program",
    suite: Suite::Cluster,
    filter: "upstream_chart",
};

pub const VENDOR_SCHEMAS: OptIn = OptIn {
    step: "vendor-schemas",
    variable: "SCALEWRIGHT_VENDOR_SCHEMAS",
    value: "a folder with the vendors' API schemas, as book/src/ship/simulators.md describes",
    suite: Suite::Default,
    filter: "vendor_schemas",
};

impl OptIn {
    pub fn of_step(name: &str) -> Option<Self> {
        let mut all = [REAL_AUTOSCALERS, UPSTREAM_CHART, VENDOR_SCHEMAS].into_iter();
        all.find(|tests| tests.step == name)
    }

    /// Why the tests cannot run, if they cannot.
    pub fn obstacle(&self) -> Option<String> {
        let is_set = env::var_os(self.variable).is_some_and(|value| !value.is_empty());
        (!is_set).then(|| format!("set {} to {}", self.variable, self.value))
    }

    pub fn includes(&self, test: &Ignored) -> bool {
        test.suite == self.suite && test.path.contains(self.filter)
    }

    pub fn run(&self, workspace: &Workspace) -> Result<()> {
        let mut harnesses = test_run::harnesses(workspace, self.suite)?;
        for harness in &mut harnesses {
            harness.command.args(["--ignored", self.filter]);
        }
        test_run::ensure_passed(&test_run::run(workspace, harnesses)?)
            .with_context(|| format!("in the ignored tests named `{}`", self.filter))
    }
}
