//! `test`, which strings the other tasks together.

use std::env;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::fixture::{Fixture, LIB, PAGE, run};

#[test]
fn it_runs_each_test_once_and_reports_every_step_that_fails() {
    let book = Fixture::new();
    book.append(
        "reference-providers/demo/Cargo.toml",
        "[features]\nextra = []",
    );
    book.append(
        LIB,
        r#"#[test]
#[cfg(feature = "extra")]
fn runs_once_in_its_own_folder() { std::fs::create_dir("ran").unwrap(); }"#,
    );
    let output = book.passes("test");
    output
        .has("Listings verified: 1")
        .has("Checked 1 pages")
        .lacks("clippy");
    assert_eq!(output.0.matches("Compiling demo").count(), 1);
    assert!(book.path("reference-providers/demo/ran").exists());

    // The folder now exists, so that test fails.
    book.append(PAGE, "[a](gone.md)");
    book.write("xtask/src/lib.rs", "#[test]\nfn broken() { panic!() }");
    book.fails("test")
        .has("failed: workspace-tests, doctest, book-check, xtask-tests");
    book.fails("test --only book-check")
        .has("failed: book-check\n");
}

#[test]
fn a_workspace_without_tests_fails() {
    Fixture::new()
        .fails("test")
        .has("no test ran")
        .has("failed: workspace-tests\n");
}

#[test]
fn test_executables_run_side_by_side() {
    let book = Fixture::new();
    for (name, other) in [("a", "b"), ("b", "a")] {
        let test = format!(
            r#"#[test]
fn meets_the_other() {{
    std::fs::write("{name}", "").unwrap();
    assert!((0..600).any(|_| {{
        std::thread::sleep(std::time::Duration::from_millis(100));
        std::path::Path::new("{other}").exists()
    }}));
}}"#
        );
        book.write(format!("crates/scalewright/tests/{name}.rs"), &test);
    }
    book.passes("test --only workspace-tests");
}

#[test]
fn tests_that_do_not_run_show_as_skipped_with_the_reason() {
    let book = Fixture::new();
    book.write(
        "crates/scalewright/tests/sim.rs",
        r#"#[test] fn plain() {}
#[test] #[ignore = "needs schemas"]
fn vendor_schemas_hold() { assert_eq!(std::env::var("SCALEWRIGHT_VENDOR_SCHEMAS").unwrap(), "good"); }
#[test] #[ignore = "too slow"] fn slow() { panic!() }
#[test] #[ignore] #[should_panic] fn real_autoscaler_in_the_wrong_suite() {}"#,
    );
    book.passes("test")
        .has("\nskipped        vendor-schemas: set SCALEWRIGHT_VENDOR_SCHEMAS to ")
        .lacks("s  vendor-schemas")
        .lacks("vendor_schemas_hold in")
        .has("\nskipped        slow in scalewright: too slow\n")
        .has("\nskipped        real_autoscaler_in_the_wrong_suite in scalewright: no reason\n");
    book.passes("test --only workspace-tests")
        .has("\nskipped        vendor_schemas_hold in scalewright: needs schemas\n");

    let with_schemas = |value, succeeds| {
        let mut command = book.command("test --only vendor-schemas");
        run(command.env("SCALEWRIGHT_VENDOR_SCHEMAS", value), succeeds)
    };
    with_schemas("good", true).has("1 passed").lacks("skipped");
    with_schemas("bad", false).has("tests failed in scalewright");
    with_schemas("", false).has("vendor-schemas cannot run: set SCALEWRIGHT_VENDOR_SCHEMAS");
    book.replace("crates/scalewright/tests/sim.rs", "_schemas_", "_");
    with_schemas("good", false).has("no test ran");
}

#[test]
fn cluster_tests_are_built_only_for_their_steps_and_a_real_autoscaler_must_be_given() {
    let book = Fixture::new();
    book.append(
        "crates/scalewright/Cargo.toml",
        "[[test]]\nname = \"cluster\"\ntest = false",
    );
    book.append(LIB, "#[test]\nfn plain() {}");
    book.write("crates/scalewright/tests/cluster.rs", "not Rust");
    book.passes("test --only workspace-tests");

    book.write(
        "crates/scalewright/tests/cluster.rs",
        r#"#[test] fn plain() { std::fs::read("../../karpenter-bridge/built").unwrap(); }
#[test] #[ignore = "needs one"] fn real_autoscaler_grows() { std::fs::write("ran", "").unwrap(); }"#,
    );
    // The bridge is not under test, so a script stands in for Go.
    book.write("karpenter-bridge/go.mod", "");
    book.write("karpenter-bridge/main.go", "");
    book.write("karpenter-bridge/go", "#!/bin/sh\ntouch built\n");
    let executable = fs::Permissions::from_mode(0o755);
    fs::set_permissions(book.path("karpenter-bridge/go"), executable).unwrap();
    let step = |name| {
        let mut command = book.command(&format!("test --only {name}"));
        let folder = book.path("karpenter-bridge");
        let path = env::var("PATH").unwrap();
        command.env("PATH", format!("{}:{path}", folder.display()));
        command
    };
    run(&mut step("cluster-tests"), true)
        .has("\nskipped        real_autoscaler_grows in scalewright: needs one\n");
    run(&mut step("real-autoscalers"), false).has("cannot run: set SCALEWRIGHT_AUTOSCALERS");
    assert!(!book.path("crates/scalewright/ran").exists());

    let mut given = step("real-autoscalers");
    run(given.env("SCALEWRIGHT_AUTOSCALERS", "/a/program"), true).has("1 passed");
    assert!(book.path("crates/scalewright/ran").exists());

    run(&mut step("guests"), false).has("no test ran");
    book.append(
        "crates/scalewright/tests/cluster.rs",
        "mod guests { #[test] #[ignore] fn boots() {} }",
    );
    run(&mut step("guests"), true).has("1 passed");

    let mut chart = step("chart-in-guest");
    run(chart.env_remove("SCALEWRIGHT_CERT_MANAGER"), false)
        .has("cannot run: set SCALEWRIGHT_CERT_MANAGER");
}
