//! `cargo xtask doctest`: verifies every Rust listing, and says how.
//!
//! A whole program is run by skeptic. An excerpt cannot compile alone, so it is verified where
//! it lives: its file is compiled into its crate, and that crate's tests pass.

mod dep_info;
mod listing;
mod rustdoc;
pub mod skeptic;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use self::listing::{Kind, Listing};
use self::rustdoc::DocTests;
use self::skeptic::Skeptic;
use crate::parallel;
use crate::problem::{Place, Problem, fail_on};
use crate::repo::PROVIDERS;
use crate::test_run::test_packages;
use crate::workspace::Workspace;

pub fn run(workspace: &Workspace) -> Result<()> {
    let (listings, mut problems) = listing::collect(workspace.repo)?;
    workspace.build_everything()?;
    let doc_tests = rustdoc::run(workspace)?;
    problems.extend(doc_tests.problems.iter().cloned());
    problems.extend(check_providers(workspace, &doc_tests)?);

    let verdicts = verify(workspace, &doc_tests, &listings)?;
    let mut report = Vec::new();
    for listing in &listings {
        let how = match &verdicts[listing.name.as_str()] {
            Ok(how) => how.as_str(),
            Err(error) => {
                let cause = format!("{} is not verified: {error:#}", listing.name);
                problems.push(listing.place.problem(cause, listing.kind.fix()));
                "NOT VERIFIED"
            }
        };
        report.push(format!("{}  {}\n    {how}", listing.place, listing.name));
    }
    println!("\n{}", report.join("\n"));

    fail_on(problems)?;
    ensure!(
        !listings.is_empty(),
        "nothing was verified: the book and the READMEs have no Rust listing"
    );
    ensure!(!doc_tests.passed.is_empty(), "rustdoc ran no test");
    println!(
        "Listings verified: {}. Doc-tests passed: {}.",
        listings.len(),
        doc_tests.passed.len()
    );
    Ok(())
}

/// Returns how each listing was verified, by its name.
fn verify<'a>(
    workspace: &Workspace,
    doc_tests: &DocTests,
    listings: &'a [Listing],
) -> Result<BTreeMap<&'a str, Result<String>>> {
    let mut skeptic = Skeptic::new(workspace, doc_tests)?;
    let mut verdicts = BTreeMap::new();
    let mut programs = Vec::new();
    // Pages may share a listing, which is verified once.
    let by_name: BTreeMap<_, _> = listings.iter().map(|it| (it.name.as_str(), it)).collect();
    for (name, listing) in by_name {
        let mut places = doc_tests.passed.iter().map(|test| &test.place);
        let verdict = match &listing.kind {
            Kind::Excerpt => verify_excerpt(workspace, doc_tests, &listing.file),
            _ if places.any(|place| *place == listing.place) => Ok("tested by rustdoc".into()),
            Kind::Program(code) => {
                let program = skeptic.prepare(&listing.file, code, true)?;
                programs.push((name, program, "run by skeptic"));
                continue;
            }
            Kind::NoRun(code) => {
                let program = skeptic.prepare(&listing.file, code, false)?;
                programs.push((name, program, "compiled by skeptic, not run (no_run)"));
                continue;
            }
            Kind::Untestable(why) => Err(anyhow!("{why}")),
        };
        verdicts.insert(name, verdict);
    }
    verdicts.extend(parallel::run(
        programs,
        parallel::cores(),
        |(name, program, how)| (name, program.test().map(|()| how.to_owned())),
    ));
    Ok(verdicts)
}

fn verify_excerpt(workspace: &Workspace, doc_tests: &DocTests, file: &Path) -> Result<String> {
    let package = workspace
        .owner(file)?
        .context("it belongs to no crate of the workspace")?;
    let name = &package.name;
    let target = dep_info::target_compiling(workspace, package, file)?
        .with_context(|| format!("no target of {name} compiles that file"))?;
    let tally = test_packages(workspace, &[package])?[name.as_str()];
    let passed = tally.passed + doc_tests.passed_in(workspace, package).count();
    ensure!(!tally.failed, "the tests of {name} fail");
    ensure!(tally.ignored == 0, "{name} has ignored tests");
    ensure!(passed > 0, "{name} has no tests");
    Ok(format!(
        "compiled into {target} of {name}; tests passed in that crate: {passed}"
    ))
}

/// Every reference provider must show its behaviour in a doc-test.
fn check_providers(workspace: &Workspace, doc_tests: &DocTests) -> Result<Vec<Problem>> {
    let repo = workspace.repo;
    let mut manifests = repo.files(PROVIDERS)?;
    manifests.retain(|file| file.ends_with("Cargo.toml") && file.components().count() == 3);
    let mut problems = Vec::new();
    for manifest in manifests {
        let asserts = workspace.owner(&manifest)?.is_some_and(|package| {
            doc_tests
                .passed_in(workspace, package)
                .any(|test| test.asserts(repo))
        });
        if !asserts {
            problems.push(Place::new(manifest, 1).problem(
                "this provider has no passing doc-test that asserts something",
                "add an example with `assert!` or `assert_eq!` to its documentation, without `no_run`",
            ));
        }
    }
    Ok(problems)
}
