//! The suite's program, built from the Karpenter release that the bridge requires.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use scalewright_e2e::workspace;
use serde_json::Value;

use crate::support::api::read_json;
use crate::support::objects::{items, text};

const MODULE: &str = "sigs.k8s.io/karpenter";

/// Those of the bridge's own build, so that Go has most of the packages already.
const GOFLAGS: &str = "-race -buildvcs=false '-gcflags=all=-N -l -dwarf=false'";

/// The chaos specs start a controller manager, which would serve metrics on every interface.
const NO_METRICS: &str =
    "-ldflags=-w -X sigs.k8s.io/controller-runtime/pkg/metrics/server.DefaultBindAddress=0";

pub struct Suite {
    pub program: PathBuf,
    /// Karpenter's source, in Go's module cache.
    pub source: PathBuf,
}

#[derive(Debug)]
pub struct Spec {
    pub name: String,
    pub state: String,
    #[expect(dead_code, reason = "a failed test prints it")]
    failure: String,
}

/// It holds the program, and keeps each share's logs and report.
pub fn folder() -> PathBuf {
    workspace::tools().join("karpenter-regression")
}

pub fn built() -> &'static Suite {
    static SUITE: LazyLock<Suite> = LazyLock::new(build);
    &SUITE
}

/// Go adds the suite's dependencies to a copy of the bridge's module, at the versions that
/// Karpenter requires.
fn build() -> Suite {
    fs::create_dir_all(folder()).unwrap();
    for file in ["go.mod", "go.sum"] {
        let original = workspace::path("karpenter-bridge").join(file);
        fs::copy(original, folder().join(file)).unwrap();
    }
    let package = format!("{MODULE}/test/suites/regression");
    let compile = ["test", "-mod=mod", "-vet=off", "-c", "-o", "suite"];
    go(&[&compile[..], &[NO_METRICS, &package]].concat());
    Suite {
        program: folder().join("suite"),
        source: go(&["list", "-m", "-f={{.Dir}}", MODULE]).trim().into(),
    }
}

fn go(args: &[&str]) -> String {
    let mut command = Command::new("go");
    command.args(args).current_dir(folder());
    command.env("GOFLAGS", GOFLAGS).env("CGO_ENABLED", "1");
    // An older Go then fetches the one that go.mod names.
    command.env("GOTOOLCHAIN", "auto").env("GOWORK", "off");
    let output = command.output().expect("this step needs Go");
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaint}");
    String::from_utf8(output.stdout).unwrap()
}

/// Every spec in Ginkgo's report, which lists those that it skipped too.
pub fn read_report(file: &Path) -> Vec<Spec> {
    let spec = |report: &Value| {
        let parts = items(&report["ContainerHierarchyTexts"]).chain([&report["LeafNodeText"]]);
        Spec {
            name: Vec::from_iter(parts.map(text)).join(" "),
            state: text(&report["State"]).to_owned(),
            failure: text(&report["Failure"]["Message"]).to_owned(),
        }
    };
    let report = read_json(file);
    let specs = items(&report[0]["SpecReports"]).filter(|it| it["LeafNodeType"] == "It");
    specs.map(spec).collect()
}
