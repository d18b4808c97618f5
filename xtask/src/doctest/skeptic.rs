//! Runs whole programs with skeptic.
//!
//! Skeptic finds libraries by scanning a target folder, and the real one holds several builds of
//! a crate with different features. So it is shown a private project instead, whose target
//! folder links to exactly the libraries that cargo chose for the listing's crate.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs, panic, thread};

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::Package;
use regex::{NoExpand, Regex};
use rustix::process::{Signal, kill_current_process_group, setpgid};
use tempfile::{NamedTempFile, TempDir};

use super::rustdoc::{DocTests, Externs};
use crate::cargo::cargo;
use crate::process;
use crate::repo::{PROVIDERS, has_extension};
use crate::workspace::{PackageExt, Workspace};

pub struct Skeptic<'a> {
    workspace: &'a Workspace<'a>,
    doc_tests: &'a DocTests,
    scratch: TempDir,
    /// The private project for each package, by the package's name.
    projects: BTreeMap<Option<String>, PathBuf>,
}

impl<'a> Skeptic<'a> {
    pub fn new(workspace: &'a Workspace, doc_tests: &'a DocTests) -> Result<Self> {
        Ok(Self {
            workspace,
            doc_tests,
            scratch: TempDir::new()?,
            projects: BTreeMap::new(),
        })
    }

    /// Gets ready to compile code that stands in `file`, and to run it if asked.
    pub fn prepare(&mut self, file: &Path, code: &str, run: bool) -> Result<Program> {
        let workspace = self.workspace;
        let package = workspace.owner(file)?;
        let project = self.project(package)?;
        let (_, listing) = NamedTempFile::new_in(&project)?.keep()?;
        fs::write(&listing, anchor_includes(code, &workspace.repo.path(file)))?;

        let xtask = env::current_exe()?;
        let mut command = package.map_or_else(
            || process::command(&xtask),
            |package| package.command(&xtask),
        );
        command
            .arg("skeptic")
            .args([project, listing])
            .args(run.then_some("--run"));
        command.arg("--root").arg(&workspace.repo.root);
        command.arg(format!("--time-limit={}", workspace.time_limit.as_secs()));
        command.env("NO_COLOR", "1").env_remove("RUST_BACKTRACE");
        let file = file.to_owned();
        Ok(Program { file, command })
    }

    fn project(&mut self, package: Option<&Package>) -> Result<PathBuf> {
        let key = package.map(|package| package.name.to_string());
        if let Some(project) = self.projects.get(&key) {
            return Ok(project.clone());
        }
        let project = self.scratch.path().join(self.projects.len().to_string());
        self.lay_out(&project, &self.externs(package))?;
        self.projects.insert(key, project.clone());
        Ok(project)
    }

    /// A listing outside any library's folder may use whatever the providers may.
    fn externs(&self, package: Option<&Package>) -> Externs {
        let all = &self.doc_tests.externs;
        if let Some(externs) = package.and_then(|package| all.get(package.dir())) {
            return externs.clone();
        }
        let providers = self.workspace.repo.path(PROVIDERS);
        let of_providers = all.iter().filter(|(dir, _)| dir.starts_with(&providers));
        of_providers
            .flat_map(|(_, externs)| externs.clone())
            .collect()
    }

    fn lay_out(&self, project: &Path, externs: &Externs) -> Result<()> {
        let profile = project.join("target/debug");
        fs::create_dir_all(profile.join("deps"))?;
        fs::create_dir_all(profile.join(".fingerprint"))?;

        // The compiler finds indirect dependencies here by their hashes.
        let mut links = BTreeMap::new();
        for artifact in self.workspace.build_everything()? {
            for output in artifact
                .filenames
                .iter()
                .filter(|_| artifact.executable.is_none())
            {
                let output = output.as_std_path();
                let library = if has_extension(output, "rmeta") {
                    output.with_extension("rlib")
                } else {
                    output.to_owned()
                };
                if let Some(name) = library
                    .file_name()
                    .filter(|_| library.with_file_name("").ends_with("deps"))
                {
                    links.insert(PathBuf::from(name), library.clone());
                }
            }
        }

        // Skeptic offers a library when the project has a package and a fingerprint of its name.
        let mut members = vec![write_stub(project, "skeptic_listing")?];
        for (name, library) in externs {
            let file_name = library.to_string_lossy();
            let (_, hash_and_extension) = file_name
                .rsplit_once('-')
                .context("a library has no hash")?;
            let unit = PathBuf::from(format!("{name}-{hash_and_extension}"));
            let fingerprint = profile.join(".fingerprint").join(unit.with_extension(""));
            fs::create_dir_all(&fingerprint)?;
            fs::write(fingerprint.join("lib.json"), "{}")?;
            links.insert(format!("lib{}", unit.display()).into(), library.clone());
            members.push(write_stub(project, name)?);
        }
        for (name, library) in links {
            symlink(library, profile.join("deps").join(name))?;
        }
        let manifest = format!("[workspace]\nresolver = \"2\"\nmembers = {members:?}\n");
        fs::write(project.join("Cargo.toml"), manifest)?;
        // Now, or the listings that run side by side would each write it.
        process::stdout(cargo(project).args(["generate-lockfile", "--offline"])).map(drop)
    }
}

/// A listing that is ready for skeptic.
pub struct Program {
    file: PathBuf,
    command: Command,
}

impl Program {
    /// Fails with what skeptic printed.
    pub fn test(mut self) -> Result<()> {
        static COPY: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"[^\s']*rust-skeptic\w+/test\.rs").unwrap());
        let output = self.command.output().context("cannot start skeptic")?;
        let printed = [output.stdout, output.stderr].concat();
        let printed = String::from_utf8_lossy(&printed);
        let printed = COPY
            .replace_all(&printed, NoExpand(&self.file.to_string_lossy()))
            .into_owned();
        ensure!(
            output.status.success(),
            "it failed under skeptic\n{printed}"
        );
        Ok(())
    }
}

/// Writes an empty package, and returns its folder. 2021 is the last edition that skeptic knows.
fn write_stub(project: &Path, name: &str) -> Result<String> {
    let folder = format!("stubs/{name}");
    let dir = project.join(&folder);
    fs::create_dir_all(dir.join("src"))?;
    fs::write(dir.join("src/lib.rs"), "")?;
    fs::write(
        dir.join("Cargo.toml"),
        format!("[package]\nname = \"{name}\"\nedition = \"2021\"\n"),
    )?;
    Ok(folder)
}

/// Skeptic compiles a copy elsewhere, so paths in `include_str!` must not be relative.
fn anchor_includes(code: &str, file: &Path) -> String {
    static INCLUDE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(include_(?:str|bytes)!\(\s*)"([^"]+)""#).unwrap());
    let dir = file.with_file_name("");
    INCLUDE
        .replace_all(code, |found: &regex::Captures| {
            format!("{}{:?}", &found[1], dir.join(&found[2]))
        })
        .into_owned()
}

/// One call of skeptic. It prints, panics and has no time limit, so it gets a process of its own.
#[derive(clap::Args)]
pub struct Job {
    project: String,
    listing: PathBuf,
    #[arg(long)]
    run: bool,
}

impl Job {
    pub fn run(&self, time_limit: Duration) -> Result<()> {
        let code = fs::read_to_string(&self.listing)?;
        let out_dir = format!("{}/target/debug/build/listing/out", self.project);
        let host = host()?;
        setpgid(None, None).context("cannot start a process group")?;
        thread::spawn(move || {
            thread::sleep(time_limit);
            eprintln!("it did not end within {} s", time_limit.as_secs());
            // The group holds this process and the ones that skeptic started, and nothing else.
            if let Err(error) = kill_current_process_group(Signal::KILL) {
                eprintln!("cannot stop it: {error}");
            }
        });
        // Skeptic prints the compiler's message, then panics with the whole command line.
        panic::set_hook(Box::new(|panic| {
            if let Some(message) = panic
                .payload_as_str()
                .filter(|message| !message.starts_with("Command failed"))
            {
                eprintln!("{message}");
            }
        }));
        let test = if self.run {
            skeptic::rt::run_test
        } else {
            skeptic::rt::compile_test
        };
        if panic::catch_unwind(|| test(&self.project, &out_dir, &host, &code)).is_err() {
            bail!("the listing did not compile, or did not exit with success");
        }
        Ok(())
    }
}

/// This machine's target triple.
fn host() -> Result<String> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let host = process::stdout(process::command(rustc).args(["--print", "host-tuple"]))?;
    Ok(host.trim().to_owned())
}
