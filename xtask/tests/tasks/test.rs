//! `test`, which strings the other tasks together.

use crate::fixture::{Fixture, LIB, PAGE};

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
