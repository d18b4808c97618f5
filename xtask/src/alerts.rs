//! The `alerts` step: promtool runs the rules' tests, and each rule must name real metrics.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::succeed;
use crate::workspace::Workspace;

pub fn run(workspace: &Workspace) -> Result<()> {
    let repo = workspace.repo;
    let read = |path: &'static str| fs::read_to_string(repo.path(path)).context(path);
    let (rules, tests) = (
        read("deploy/alerts.yaml")?,
        read("deploy/alerts.test.yaml")?,
    );
    let table = read("book/generated/metrics.md")?;
    for metric in words_after("scalewright_", &rules) {
        ensure!(
            table.contains(&format!("| `{metric}` |")),
            "deploy/alerts.yaml uses scalewright_{metric}, which the kit does not have"
        );
    }
    for alert in words_after("- alert: ", &rules) {
        ensure!(
            tests.contains(&format!("- alertname: {alert}\n")),
            "no test in deploy/alerts.test.yaml makes {alert} fire"
        );
    }

    let promtool = promtool(&repo.path("target/tools/promtool"))
        .context("cannot get promtool from apt: run `apt-get update`, or put it on PATH")?;
    for args in ["check rules alerts.yaml", "test rules alerts.test.yaml"] {
        let mut command = Command::new(&promtool);
        command.args(args.split(' '));
        succeed(command.current_dir(repo.path("deploy")))?;
    }
    Ok(())
}

fn words_after<'a>(prefix: &'a str, text: &'a str) -> impl Iterator<Item = &'a str> {
    let ends_word = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let rests = text.split(prefix).skip(1);
    rests.filter_map(move |rest| rest.split(ends_word).next())
}

fn promtool(folder: &Path) -> Result<PathBuf> {
    if Command::new("promtool").arg("--version").output().is_ok() {
        return Ok("promtool".into());
    }
    let program = folder.join("promtool");
    if program.exists() {
        return Ok(program);
    }
    // Unpacked and not installed, since installing the package would start a Prometheus server.
    let scratch = folder.join("unpacking");
    fs::remove_dir_all(&scratch).ok();
    fs::create_dir_all(&scratch)?;
    // Newer releases of Debian have a package for promtool alone.
    let script = "{ apt-get -qq download promtool 2>/dev/null || apt-get -qq download prometheus; } \
                  && dpkg-deb --extract ./*.deb .";
    succeed(
        Command::new("sh")
            .args(["-c", script])
            .current_dir(&scratch),
    )?;
    fs::rename(scratch.join("usr/bin/promtool"), &program)?;
    fs::remove_dir_all(scratch)?;
    Ok(program)
}
