//! Runs rustdoc's tests, and learns from cargo which libraries each crate is tested with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use cargo_metadata::Package;
use regex::Regex;

use crate::cargo::{SELECTION, cargo};
use crate::problem::{Place, Problem};
use crate::repo::{self, Repo};
use crate::workspace::{PackageExt, Workspace};

/// Compiled libraries, by the name that code uses for them.
pub type Externs = BTreeMap<String, PathBuf>;

#[derive(Default)]
pub struct DocTests {
    pub passed: Vec<DocTest>,
    pub problems: Vec<Problem>,
    /// Each package's own library, dependencies and dev-dependencies, by the package's folder.
    pub externs: BTreeMap<PathBuf, Externs>,
}

pub struct DocTest {
    /// The opening fence.
    pub place: Place,
    /// False for one that is only compiled.
    ran: bool,
}

pub fn run(workspace: &Workspace) -> Result<DocTests> {
    static RESULT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?m)^test (.+?) - .*\(line (\d+)\)( - compile.*?)?.* \.\.\. (ok|FAILED|ignored)",
        )
        .unwrap()
    });
    println!("Running rustdoc's tests");
    let output = cargo(&workspace.repo.root)
        .args([
            "test",
            "--doc",
            "--no-fail-fast",
            "--verbose",
            "--color=never",
        ])
        .args(SELECTION)
        .output()
        .context("cannot run cargo")?;
    let results = String::from_utf8_lossy(&output.stdout);
    let log = String::from_utf8_lossy(&output.stderr);
    for line in results.lines().filter(|line| !line.is_empty()) {
        println!("  {line}");
    }

    let mut tests = DocTests {
        externs: log.lines().filter_map(parse_externs).collect(),
        ..DocTests::default()
    };
    for result in RESULT.captures_iter(&results) {
        let file = Path::new(&result[1]);
        let place = Place::new(
            repo::normalize(file).unwrap_or(file.to_owned()),
            result[2].parse()?,
        );
        match &result[4] {
            "ok" => tests.passed.push(DocTest {
                place,
                ran: result.get(3).is_none(),
            }),
            "ignored" => tests.problems.push(place.problem(
                "this doc-test is ignored",
                "make it compile, or label it `text` if it is not Rust",
            )),
            _ => tests
                .problems
                .push(place.problem("this doc-test fails", "see rustdoc's output above")),
        }
    }
    if !output.status.success() && tests.problems.is_empty() {
        let messages: Vec<_> = log.lines().filter(|line| !is_verbose(line)).collect();
        let cause = format!("rustdoc's tests did not run:\n{}", messages.join("\n"));
        tests
            .problems
            .push(Place::new("Cargo.toml", 1).problem(cause, "repair the build"));
    }
    Ok(tests)
}

fn is_verbose(line: &str) -> bool {
    line.trim_start().starts_with("Fresh ") || line.contains(" --crate-name ")
}

/// One build can hold a crate twice, for build scripts and for programs. Cargo's JSON output
/// does not tell the two apart, but the command line that it gives rustdoc names the right one.
fn parse_externs(line: &str) -> Option<(PathBuf, Externs)> {
    let words = shlex::split(line.trim().strip_prefix("Running `")?.strip_suffix('`')?)?;
    let values = |flag: &'static str| {
        words
            .windows(2)
            .filter(move |pair| pair[0] == flag)
            .map(|pair| &pair[1])
    };
    let externs = values("--extern").filter_map(|value| value.split_once('='));
    let externs = externs.map(|(name, path)| (name.to_owned(), PathBuf::from(path)));
    Some((
        values("--test-run-directory").next()?.into(),
        externs.collect(),
    ))
}

impl DocTests {
    pub fn passed_in(
        &self,
        workspace: &Workspace,
        package: &Package,
    ) -> impl Iterator<Item = &DocTest> {
        self.passed.iter().filter(|test| {
            workspace
                .repo
                .path(&test.place.file)
                .starts_with(package.dir())
        })
    }
}

impl DocTest {
    /// Whether the test ran, and has an assertion outside its comments.
    pub fn asserts(&self, repo: &Repo) -> bool {
        static ASSERTION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\bassert(_\w+)?!").unwrap());
        let source = repo.read(&self.place.file).unwrap_or_default();
        let lines = source.lines().skip(self.place.line).map(|line| {
            let line = line.trim();
            line.strip_prefix("///")
                .or(line.strip_prefix("//!"))
                .unwrap_or(line)
                .trim()
        });
        let mut code =
            lines.take_while(|line| !line.starts_with("```") && !line.starts_with("~~~"));
        self.ran && code.any(|line| ASSERTION.is_match(line.split("//").next().unwrap_or(line)))
    }
}
