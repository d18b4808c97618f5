//! How `doctest` verifies listings, and when it refuses to.

use crate::fixture::{Fixture, LIB, MANIFEST, PAGE, listing};

const DOC_TEST: &str = "//! ```\n//! assert_eq!(demo::Group::grow(1), 2);\n//! ```";

/// Adds a file to the provider and quotes all of it.
fn quote(book: &Fixture, file: &str, anchor: &str, code: &str) {
    let source = format!("//! Header.\n// ANCHOR: {anchor}\n{code}\n// ANCHOR_END: {anchor}\n");
    book.write(format!("reference-providers/demo/{file}"), &source);
    book.append(PAGE, &listing(&format!("{file}:{anchor}")));
}

#[test]
fn it_says_how_each_listing_was_verified() {
    let book = Fixture::new();
    let proof = book.path("it ran");
    book.write("reference-providers/demo/sample.txt", "sample");
    let program = format!(
        "fn main() {{ std::fs::write({proof:?}, include_str!(\"../sample.txt\")).unwrap(); }}"
    );
    quote(&book, "examples/run.rs", "program", &program);
    quote(
        &book,
        "src/main.rs",
        "main",
        "fn main() { panic!(\"a server is never started\") }",
    );
    quote(
        &book,
        "tests/grow.rs",
        "test",
        "#[test]\nfn grows() { assert_eq!(demo::Group::grow(2), 3); }",
    );
    book.write(
        "README.md",
        "```rust\nfn main() { assert_eq!(demo::Group::grow(0), 1); }\n```\n\n```rust,no_run\nfn main() { panic!() }\n```",
    );
    book.passes("doctest")
        .has(&format!("{PAGE}:4  {LIB}:grow\n    compiled into lib `demo` of demo; tests passed in that crate: 2"))
        .has("examples/run.rs:program\n    run by skeptic")
        .has("src/main.rs:main\n    compiled into bin `demo`")
        .has("tests/grow.rs:test\n    compiled into test `grow`")
        .has("README.md:1\n    run by skeptic")
        .has("README.md:5\n    compiled by skeptic, not run");
    assert_eq!(book.read("it ran"), "sample");
}

#[test]
fn a_program_gets_the_build_of_a_library_that_its_crate_uses() {
    let book = Fixture::new();
    book.package("crates/two-ways");
    book.append(
        "crates/two-ways/Cargo.toml",
        "[features]\nbuild = []\nrun = []",
    );
    book.write(
        "crates/two-ways/src/lib.rs",
        "pub const RUN: bool = cfg!(feature = \"run\");",
    );
    // A copy outside the workspace keeps the features that its users ask for.
    book.replace(
        "Cargo.toml",
        "\"crates/*\", \"xtask\"]",
        "\"crates/scalewright\", \"xtask\"]\nexclude = [\"crates/two-ways\"]",
    );
    let dependency = "package = \"two-ways\", path = \"../../crates/two-ways\"";
    book.append(
        MANIFEST,
        &format!("[dev-dependencies]\nrenamed = {{ {dependency}, features = [\"run\"] }}"),
    );
    book.append(
        MANIFEST,
        &format!("[build-dependencies]\nrenamed = {{ {dependency}, features = [\"build\"] }}"),
    );
    book.write(
        "reference-providers/demo/build.rs",
        "fn main() { assert!(!renamed::RUN); }",
    );
    quote(
        &book,
        "examples/run.rs",
        "program",
        "fn main() { assert!(renamed::RUN); }",
    );
    book.passes("doctest").has("run by skeptic");
}

#[test]
fn a_failing_program_shows_its_page_and_message_but_no_command_line() {
    let book = Fixture::new();
    quote(
        &book,
        "examples/wrong.rs",
        "program",
        "fn main() { assert_eq!(demo::Group::grow(1), 5); }",
    );
    quote(
        &book,
        "examples/chain.rs",
        "program",
        "fn main() { if let Some(a) = Some(1) && a > 0 {} }",
    );
    book.write(
        "README.md",
        "Text\n\n```rust,no_run\nfn main() { missing() }\n```",
    );
    book.fails("doctest")
        .has(&format!(
            "{PAGE}:8: reference-providers/demo/examples/wrong.rs:program is not verified"
        ))
        .has("panicked at reference-providers/demo/examples/wrong.rs:3")
        .has("let chains are only allowed in Rust 2024")
        .has("cannot find function `missing`")
        .has("--> README.md:4")
        .lacks("--extern");
}

#[test]
fn a_program_that_hangs_is_stopped() {
    let book = Fixture::new();
    quote(
        &book,
        "examples/hang.rs",
        "program",
        "fn main() { loop { std::thread::park() } }",
    );
    book.fails("doctest --time-limit=2")
        .has("did not end within 2 s");
}

#[test]
fn listings_that_nothing_tests_fail() {
    let book = Fixture::new();
    quote(&book, "src/orphan.rs", "orphan", "not even Rust");
    quote(&book, "src/half.rs", "program", "fn helper() {}");
    book.append(PAGE, &listing("src/lib.rs:gone"));
    book.write(
        "README.md",
        "```rust\nlet a = 1;\n```\n\n```rust,ignore\nfn main() {}\n```",
    );
    book.fails("doctest")
        .has("orphan.rs:orphan is not verified: no target of demo compiles that file")
        .has("half.rs:program is not verified: its anchor is named `program`")
        .has("has no anchor `gone`")
        .has("README.md:1 is not verified: it has no `fn main`")
        .has("README.md:5 is not verified: it has an attribute");
}

#[test]
fn an_excerpt_needs_its_crates_tests_to_run_and_pass() {
    let book = Fixture::new();
    book.append(LIB, "#[test]\nfn broken() { panic!() }");
    book.fails("doctest")
        .has("is not verified: the tests of demo fail");
    book.replace(LIB, "#[test]", "#[test]\n#[ignore]");
    book.fails("doctest")
        .has("is not verified: demo has ignored tests");
    book.replace(LIB, "#[test]\n#[ignore]\nfn broken() { panic!() }", "");
    book.replace(LIB, DOC_TEST, "");
    book.fails("doctest")
        .has("is not verified: demo has no tests");
}

#[test]
fn every_provider_needs_a_doc_test_that_runs_and_asserts() {
    let book = Fixture::new();
    let cases = [
        ("none", "//! Text."),
        (
            "idle",
            "//! ```\n//! let _ = 1; // assert!(true)\n//! ```\n//! assert!(prose)",
        ),
        ("unrun", "//! ```no_run\n//! assert!(true);\n//! ```"),
        ("ignored", "//! ```ignore\n//! assert!(true);\n//! ```"),
        ("failing", "//! ```\n//! assert!(false);\n//! ```"),
    ];
    for (name, source) in cases {
        book.package(&format!("reference-providers/{name}"));
        book.write(format!("reference-providers/{name}/src/lib.rs"), source);
    }
    let output = book.fails("doctest");
    for (name, _) in cases {
        output.has(&format!(
            "reference-providers/{name}/Cargo.toml:1: this provider has no passing doc-test"
        ));
    }
    output
        .has("ignored/src/lib.rs:1: this doc-test is ignored")
        .has("failing/src/lib.rs:1: this doc-test fails")
        .lacks("demo/Cargo.toml");
}

#[test]
fn a_readme_that_is_its_crates_documentation_is_tested_by_rustdoc() {
    let book = Fixture::new();
    book.replace(LIB, DOC_TEST, "#![doc = include_str!(\"../README.md\")]");
    book.write(
        "reference-providers/demo/README.md",
        "# Demo\n\n```rust\nassert_eq!(demo::Group::grow(1), 2);\n```\n",
    );
    book.passes("doctest")
        .has("README.md:3\n    tested by rustdoc");
}

#[test]
fn verifying_nothing_fails() {
    let book = Fixture::new();
    book.write(PAGE, "# Page\n\nNo listing.");
    book.fails("doctest").has("nothing was verified");
}
