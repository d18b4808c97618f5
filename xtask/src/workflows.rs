//! The `workflows` step: actionlint reads this repository's workflows, and those that copies get.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::succeed;
use crate::workspace::Workspace;

const WORKFLOWS: &str = ".github/workflows";
const TEMPLATES: [&str; 2] = [
    "xtask/src/new/templates/ci.yml",
    "xtask/src/new/templates/go/ci.yml",
];

const PACKAGE: &str = "actionlint-1.7.12-h8bc977c_0";
const SHA256: &str = "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209";

/// A conda package is a zip file around a compressed tar file.
const INSTALL: &str = r#"
curl --fail --silent --show-error --location --retry 3 --max-time 300 --output package.zip \
    "https://conda.anaconda.org/conda-forge/linux-64/$PACKAGE.conda"
echo "$SHA256  package.zip" | sha256sum --check --quiet
unzip -q package.zip
tar --zstd -xf "pkg-$PACKAGE.tar.zst" bin/actionlint
"#;

pub fn check(workspace: &Workspace) -> Result<()> {
    let repo = workspace.repo;
    let mut files = repo.files(WORKFLOWS)?;
    ensure!(!files.is_empty(), "{WORKFLOWS} has no workflow");
    files.extend(TEMPLATES.map(PathBuf::from));

    let mut command = Command::new(actionlint(&repo.path("target/tools"))?);
    succeed(command.args(&files).current_dir(&repo.root))?;
    println!("Checked {} workflows.", files.len());
    Ok(())
}

/// The pinned program where there is one for this machine, and otherwise the one on `PATH`.
fn actionlint(tools: &Path) -> Result<PathBuf> {
    if (OS, ARCH) != ("linux", "x86_64") {
        return Ok("actionlint".into());
    }
    let program = tools.join(PACKAGE);
    if !program.exists() {
        fs::create_dir_all(tools)?;
        let scratch = tempfile::tempdir_in(tools)?;
        let mut shell = Command::new("sh");
        shell.args(["-ec", INSTALL]).current_dir(scratch.path());
        succeed(shell.env("PACKAGE", PACKAGE).env("SHA256", SHA256))
            .context("cannot install actionlint, which needs curl, unzip and zstd")?;
        fs::rename(scratch.path().join("bin/actionlint"), &program)?;
    }
    Ok(program)
}
