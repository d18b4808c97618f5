//! Builds and checks the repository's Go modules. Any folder with a go.mod is one.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{capture, stdout, succeed};
use crate::repo::{Repo, has_extension};
use crate::workspace::Workspace;

const TOOLS_MODULE: &str = "karpenter-bridge/tools";

/// Karpenter takes minutes to compile, and Go compiles it again for each set of flags. So every
/// build, both linters and the tests share these: the race detector, and nothing that costs time.
const GOFLAGS: &str = "-race -buildvcs=false '-gcflags=all=-N -l -dwarf=false' -ldflags=-w";

const NEEDS_GO: &str = "this step needs Go";

/// Checks the module in a folder, which may be outside the repository.
type Check = (&'static str, fn(&Repo, &Path) -> Result<()>);

const CHECKS: &[Check] = &[
    ("gofmt", gofmt),
    ("go vet", vet),
    ("staticcheck", staticcheck),
    ("go test", test),
];

/// Builds each module that is a program, for the tests that run them.
pub fn build_programs(repo: &Repo) -> Result<()> {
    let modules = modules(repo)?;
    let is_program = |module: &&PathBuf| repo.path(module).join("main.go").is_file();
    let mut programs = modules.iter().filter(is_program);
    programs.try_for_each(|module| build(repo, module))
}

/// Builds a module's program into target/tools, under the name of its folder.
fn build(repo: &Repo, module: &Path) -> Result<()> {
    let module = repo.path(module);
    let name = module.file_name().context("a module has no name")?;
    let program = repo.path("target/tools").join(name);
    succeed(command("go", &module).args(["build", "-o"]).arg(&program))
        .with_context(|| format!("cannot build {}; {NEEDS_GO}", name.display()))
}

pub fn check(workspace: &Workspace) -> Result<()> {
    let repo = workspace.repo;
    let mut failed = Vec::new();
    let mut attempt = |what: String, check: &dyn Fn() -> Result<()>| {
        println!("Checking {what}");
        if let Err(error) = check() {
            eprintln!("error: {error:#}");
            failed.push(what);
        }
    };
    for (folder, protos) in generated_folders(repo)? {
        let what = format!("{}: generated code", folder.display());
        attempt(what, &|| generated_code(repo, &folder, &protos));
    }
    for module in modules(repo)? {
        for (name, check) in CHECKS {
            let what = format!("{}: {name}", module.display());
            attempt(what, &|| check(repo, &repo.path(&module)));
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

/// What the CI file of a project from `cargo xtask new` runs, but for staticcheck.
pub fn check_copy(repo: &Repo, module: &Path) -> Result<()> {
    gofmt(repo, module)?;
    vet(repo, module)?;
    test(repo, module)
}

/// Leaves out a module that only pins versions, and has no code to check.
fn modules(repo: &Repo) -> Result<Vec<PathBuf>> {
    let files = repo.files("")?;
    let has_code = |module: &&Path| {
        let mut code = files.iter().filter(|file| has_extension(file, "go"));
        code.any(|file| file.starts_with(module))
    };
    let manifests = files.iter().filter(|file| file.ends_with("go.mod"));
    let modules = manifests.filter_map(|file| file.parent()).filter(has_code);
    Ok(modules.map(Path::to_owned).collect())
}

/// Each folder of generated code, with the files of proto/ that it comes from.
fn generated_folders(repo: &Repo) -> Result<BTreeMap<PathBuf, Vec<String>>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for file in repo.files("")? {
        let name = file.file_name().and_then(OsStr::to_str);
        let stem = name.and_then(|name| name.strip_suffix(".pb.go"));
        if let (Some(stem), Some(folder)) = (stem, file.parent())
            && !stem.ends_with("_grpc")
        {
            let protos = folders.entry(folder.to_owned()).or_default();
            protos.push(format!("{stem}.proto"));
        }
    }
    Ok(folders)
}

fn generated_code(repo: &Repo, folder: &Path, protos: &[String]) -> Result<()> {
    let fresh = tempfile::tempdir()?;
    let mut generate = go_for_tools(repo);
    generate.args(["run", "./generate"]).arg(fresh.path());
    succeed(generate.args(protos))?;

    let committed = repo.files(folder)?;
    let mut is_current = committed.len() == fs::read_dir(&fresh)?.count();
    for file in committed {
        let twin = fresh.path().join(file.strip_prefix(folder)?);
        is_current &= twin.exists() && repo.read(&twin)? == repo.read(&file)?;
    }
    ensure!(
        is_current,
        "{0} is stale: run `go -C {TOOLS_MODULE} run ./generate ../../{0} {1}`",
        folder.display(),
        protos.join(" ")
    );
    Ok(())
}

/// The gofmt on `PATH` can be older than the toolchain that the module selects.
fn gofmt(_: &Repo, module: &Path) -> Result<()> {
    let root = stdout(command("go", module).args(["env", "GOROOT"])).context(NEEDS_GO)?;
    let gofmt = Path::new(root.trim()).join("bin/gofmt");
    let unformatted = stdout(command(gofmt, module).args(["-l", "."]))?;
    let module = module.display();
    ensure!(
        unformatted.is_empty(),
        "run `gofmt -w {module}`\n{unformatted}"
    );
    Ok(())
}

fn vet(_: &Repo, module: &Path) -> Result<()> {
    succeed(command("go", module).args(["vet", "./..."]))
}

fn staticcheck(repo: &Repo, module: &Path) -> Result<()> {
    let program = repo.path("target/tools/staticcheck");
    let mut install = go_for_tools(repo);
    install.args(["build", "-o"]).arg(&program);
    succeed(install.arg("honnef.co/go/tools/cmd/staticcheck"))?;
    succeed(command(program, module).arg("./..."))
}

/// Vet has run already, with all of its checks.
fn test(_: &Repo, module: &Path) -> Result<()> {
    let mut go = command("go", module);
    go.args(["test", "-vet=off", "./..."]);
    let show = |line: &str| {
        if !line.ends_with("[no test files]") {
            println!("{line}");
        }
    };
    let (_, succeeded) = capture(go, show).context(NEEDS_GO)?;
    ensure!(succeeded, "go test failed");
    Ok(())
}

fn command(program: impl AsRef<OsStr>, module: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(module)
        .env("GOTOOLCHAIN", "auto")
        .env("GOFLAGS", GOFLAGS)
        .env("CGO_ENABLED", "1");
    command
}

/// The tools are optimised, because staticcheck reads all of Karpenter.
fn go_for_tools(repo: &Repo) -> Command {
    let mut command = Command::new("go");
    command
        .current_dir(repo.path(TOOLS_MODULE))
        .env("GOTOOLCHAIN", "auto")
        .env("GOFLAGS", "-buildvcs=false");
    command
}
