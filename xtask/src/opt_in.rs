//! Tests that are marked `#[ignore]`, and have a step of their own. Most need something which only
//! the user can supply, and run when a variable says where that thing is.

use std::env;

use anyhow::{Context, Result};

use crate::test_run::{self, Ignored, Suite};
use crate::workspace::Workspace;

pub struct OptIn {
    pub step: &'static str,
    /// A variable that must be set, and what to set it to.
    variable: Option<(&'static str, &'static str)>,
    suite: Suite,
    /// A part of each test's path.
    filter: &'static str,
    /// More flags for the test executable.
    flags: &'static [&'static str],
}

/// Nothing makes this step skip: without QEMU its tests fail, and say what to install.
pub const GUESTS: OptIn = OptIn {
    step: "guests",
    variable: None,
    suite: Suite::Cluster,
    filter: "guests::",
    flags: &["--test-threads=1"],
};

/// Nor this one: anywhere but on Debian 12 its tests fail, and say why.
pub const OPENSTACK: OptIn = OptIn {
    step: "openstack",
    variable: None,
    suite: Suite::Cluster,
    filter: "openstack::",
    // They mostly wait, so more run at once than there are cores.
    flags: &["--skip=::real_", "--test-threads=4"],
};

pub const OPENSTACK_GUEST: OptIn = OptIn {
    step: "openstack-guest",
    variable: Some(("SCALEWRIGHT_OPENSTACK_GUEST", "1")),
    suite: Suite::Cluster,
    filter: "openstack::real_kubelet",
    flags: &[],
};

pub const CHART_IN_GUEST: OptIn = OptIn {
    step: "chart-in-guest",
    variable: Some((
        "SCALEWRIGHT_CERT_MANAGER",
        "a folder with cert-manager's controller, webhook and crds.yaml, \
         and SCALEWRIGHT_AUTOSCALERS to a Cluster Autoscaler program",
    )),
    suite: Suite::Cluster,
    filter: "chart_in_guest::",
    // They take many minutes, so they show what they are waiting for.
    flags: &["--test-threads=1", "--nocapture"],
};

pub const KARPENTER_REGRESSION: OptIn = OptIn {
    step: "karpenter-regression",
    variable: Some((
        "SCALEWRIGHT_KARPENTER_REGRESSION",
        "1, if you have half an hour to spare",
    )),
    suite: Suite::Cluster,
    filter: "karpenter::regression::",
    // Each of the four mostly waits.
    flags: &["--test-threads=4", "--nocapture"],
};

pub const PREVIOUS_RELEASE: OptIn = OptIn {
    step: "previous-release",
    variable: Some((
        "SCALEWRIGHT_PREVIOUS_RELEASE",
        "a folder with the last release's karpenter-bridge and in-memory-provider",
    )),
    suite: Suite::Cluster,
    filter: "previous_release::",
    flags: &[],
};

pub const REAL_AUTOSCALERS: OptIn = OptIn {
    step: "real-autoscalers",
    variable: Some((
        "SCALEWRIGHT_AUTOSCALERS",
        "the paths of Cluster Autoscaler programs, with colons between them",
    )),
    suite: Suite::Cluster,
    filter: "real_autoscaler",
    flags: &[],
};

pub const UPSTREAM_CHART: OptIn = OptIn {
    step: "upstream-chart",
    variable: Some((
        "SCALEWRIGHT_UPSTREAM_CHART",
        "the path of Cluster Autoscaler's own chart, and SCALEWRIGHT_AUTOSCALERS to its program",
    )),
    suite: Suite::Cluster,
    filter: "upstream_chart",
    flags: &[],
};

pub const VENDOR_SCHEMAS: OptIn = OptIn {
    step: "vendor-schemas",
    variable: Some((
        "SCALEWRIGHT_VENDOR_SCHEMAS",
        "a folder with the vendors' API schemas, as docs/testing.md describes",
    )),
    suite: Suite::Default,
    filter: "vendor_schemas",
    flags: &[],
};

impl OptIn {
    pub fn of_step(name: &str) -> Option<Self> {
        let all = [
            GUESTS,
            OPENSTACK,
            OPENSTACK_GUEST,
            CHART_IN_GUEST,
            KARPENTER_REGRESSION,
            PREVIOUS_RELEASE,
            REAL_AUTOSCALERS,
            UPSTREAM_CHART,
            VENDOR_SCHEMAS,
        ];
        all.into_iter().find(|tests| tests.step == name)
    }

    /// Why the tests cannot run, if they cannot.
    pub fn obstacle(&self) -> Option<String> {
        let (variable, value) = self.variable?;
        let is_set = env::var_os(variable).is_some_and(|value| !value.is_empty());
        (!is_set).then(|| format!("set {variable} to {value}"))
    }

    pub fn includes(&self, test: &Ignored) -> bool {
        test.suite == self.suite && test.path.contains(self.filter)
    }

    pub fn run(&self, workspace: &Workspace) -> Result<()> {
        let mut harnesses = test_run::harnesses(workspace, self.suite)?;
        for harness in &mut harnesses {
            harness
                .command
                .args(["--ignored", self.filter])
                .args(self.flags);
        }
        test_run::ensure_passed(&test_run::run(workspace, harnesses)?)
            .with_context(|| format!("in the ignored tests named `{}`", self.filter))
    }
}
