//! Where the repository's files and programs are, and those that come from outside it.

use std::{
    env, fs,
    path::{self, Path, PathBuf},
};

use scalewright_lab::Installer;
use tempfile::TempDir;

use crate::assert_has;

/// A path from the repository's root.
pub fn path(relative: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    root.join(relative)
}

pub fn read(relative: &str) -> String {
    fs::read_to_string(path(relative)).expect(relative)
}

/// A copy of a reference provider's sample configuration and the files beside it, with edits.
pub fn copy_sample(provider: &str, file: &str, edits: &[(&str, &str)]) -> (TempDir, PathBuf) {
    let copy = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(path("reference-providers").join(provider)).unwrap() {
        let entry = entry.unwrap();
        if entry.path().is_file() {
            fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
        }
    }
    let config = copy.path().join(file);
    let mut text = fs::read_to_string(&config).unwrap();
    for (old, new) in edits {
        assert_has(&text, old);
        text = text.replace(old, new);
    }
    fs::write(&config, text).unwrap();
    (copy, config)
}

/// Such as target/debug. Cargo puts programs there, and tests in its folder `deps`.
fn profile_folder() -> PathBuf {
    let mut folder = env::current_exe().unwrap();
    folder.pop();
    if folder.ends_with("deps") {
        folder.pop();
    }
    folder
}

/// One of the workspace's programs. Cargo builds them for `cargo test --workspace`, but not for the
/// tests of this package alone.
pub fn program(name: &str) -> PathBuf {
    let program = profile_folder().join(name);
    assert!(
        program.exists(),
        "{name} is not built; run `cargo build --workspace --bins`"
    );
    program
}

/// The folder for what is downloaded, or built without cargo.
pub fn tools() -> PathBuf {
    path("target/tools")
}

pub fn lab_cache() -> PathBuf {
    tools().join("lab")
}

pub fn installer() -> Installer {
    Installer::new(lab_cache())
}

pub fn bridge() -> PathBuf {
    let program = tools().join("karpenter-bridge");
    assert!(
        program.exists(),
        "{} is not built; run `cargo xtask test --only go-programs`",
        program.display()
    );
    program
}

/// The real Cluster Autoscalers. A test that calls this is `#[ignore]`d, and is in a module named
/// `real_autoscaler`, by which `cargo xtask test` finds it.
pub fn autoscalers() -> Vec<PathBuf> {
    paths_in("SCALEWRIGHT_AUTOSCALERS", "a Cluster Autoscaler program")
}

/// The paths in a variable that is written like `PATH`. Fails if there are none.
pub fn paths_in(variable: &str, what: &str) -> Vec<PathBuf> {
    let value = env::var_os(variable).unwrap_or_default();
    let paths = env::split_paths(&value).filter_map(|one| path::absolute(one).ok());
    let paths = Vec::from_iter(paths);
    assert!(!paths.is_empty(), "set {variable} to the path of {what}");
    paths
}
