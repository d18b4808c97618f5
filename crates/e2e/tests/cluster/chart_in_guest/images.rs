//! Container images, each in an archive that a guest can load.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use scalewright_e2e::workspace;
use tempfile::TempDir;

pub const PROVIDER: &str = "localhost/provider:1";
pub const BRIDGE: &str = "localhost/bridge:1";
pub const AUTOSCALER: &str = "localhost/cluster-autoscaler:given";

pub struct Images {
    folder: TempDir,
    pub archives: Vec<PathBuf>,
}

impl Images {
    pub fn new() -> Self {
        let buildah = Command::new("buildah").arg("--version").output();
        buildah.expect("install buildah, which builds the images");
        Self {
            folder: tempfile::tempdir().unwrap(),
            archives: Vec::new(),
        }
    }

    pub fn with_provider(self, package: &str) -> Self {
        let context = tempfile::tempdir().unwrap();
        succeed(script("provider-context").arg(package).arg(context.path()));
        self.with(PROVIDER, &context.path().join("Dockerfile"), context.path())
    }

    pub fn with_bridge(self) -> Self {
        let recipe = workspace::path("deploy/images/bridge.Dockerfile");
        self.with(BRIDGE, &recipe, &workspace::path("karpenter-bridge"))
    }

    /// The program is where upstream's image has it.
    pub fn with_autoscaler(self, program: &Path) -> Self {
        let context = tempfile::tempdir().unwrap();
        fs::copy(program, context.path().join("cluster-autoscaler")).unwrap();
        let recipe = context.path().join("Dockerfile");
        let lines = "FROM gcr.io/distroless/cc-debian13:nonroot\nCOPY cluster-autoscaler /\n";
        fs::write(&recipe, lines).unwrap();
        self.with(AUTOSCALER, &recipe, context.path())
    }

    fn with(mut self, tag: &str, recipe: &Path, context: &Path) -> Self {
        let archive = format!("{}.tar", self.archives.len());
        let archive = self.folder.path().join(archive);
        let cache = workspace::tools().join("image-builds");
        let mut build = script("build-image");
        build.args([recipe, context]).arg(tag);
        succeed(build.args([&archive, &cache]));
        self.archives.push(archive);
        self
    }
}

fn script(name: &str) -> Command {
    let path = format!("crates/e2e/tests/cluster/chart_in_guest/{name}.sh");
    let mut command = Command::new(workspace::path(&path));
    command.current_dir(workspace::path("."));
    command
}

/// With no time limit, since a first build compiles every dependency.
fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {complaint}");
}
