//! The parts of `book --check` that only read files.

use crate::fixture::{DEMO, Fixture, LIB, PAGE, include, listing};

/// Adds every case to one page, and expects exactly one problem for each, `below` its first line.
#[track_caller]
fn each_fails(book: &Fixture, below: usize, cases: &[(&str, &str)]) {
    let mut expected = Vec::new();
    for (text, cause) in cases {
        book.append(PAGE, "Next:");
        let line = book.read(PAGE).lines().count() + 2 + below;
        book.append(PAGE, text);
        expected.push(format!("{PAGE}:{line}: {cause}"));
    }
    let output = book.fails("book --check");
    for problem in &expected {
        output.has(problem);
    }
    assert_eq!(
        output.0.matches("\n  fix: ").count(),
        cases.len(),
        "{}",
        output.0
    );
}

#[test]
fn a_sound_book_passes() {
    let book = Fixture::new();
    book.write("book/src/start/a picture.svg", "<svg/>");
    book.write(
        "deploy/values.yaml",
        "# ANCHOR: size\nsize: 1\n# ANCHOR_END: size\n",
    );
    book.write("book/recorded/run.txt", "$ autoscaler\nscaled\n");
    book.write("book/recorded/bench.txt", "$ bench\nfast\n");
    book.write("docs/bench.md", "[The run](../book/recorded/bench.txt)");
    book.write("book/recorded/inputs/timeline.json", "{}");
    book.write(
        "README.md",
        "# Read -- me\n\n[a](book/src/start/page.md#page) [b](#read----me) [c](deploy)",
    );
    book.write(".gitignore", "/ignored\n");
    for unchecked in ["ignored/a.rs", "target/a.rs", "xtask/tests/a.rs"] {
        book.write(unchecked, "// ANCHOR: stray\n");
    }
    book.add_page("other.md", "# The `Refresh` call\r\n\r\n## Again\n\n## Again\n\n## Named {#mine}\n\nText <a id=\"raw\"></a>");
    for text in [
        "[a](../other.md#the-refresh-call) [b](../other.html#again-1) [c](../other.md#mine) [d](../other.md#raw)",
        "[e](#page) [f](https://example.com/none) <a@example.com> ![g](a%20picture.svg) [h](../../../README.md)",
        "Just [brackets], `[code](none.md)` and <!-- <a href=\"none.md\"> --> a comment.",
        "```sh\ncargo xtask serve\n```",
        "```text\nFailed to refresh: rpc error: code = Unavailable\n```",
        "````markdown\n```rust\n\\{{#include none.rs:none}}\n```\n````",
        &include("yaml", "../../../deploy/values.yaml:size"),
        &include("console", "../../recorded/run.txt"),
    ] {
        book.append(PAGE, text);
    }
    book.passes("book --check").has("Checked 2 pages");
}

#[test]
fn bad_includes_fail() {
    each_fails(
        &Fixture::new(),
        1,
        &[
            (
                &listing("src/gone.rs:grow"),
                "cannot read reference-providers/demo/src/gone.rs",
            ),
            (
                &listing("src/lib.rs:gro"),
                &format!("{LIB} has no anchor `gro`\n  fix: add the anchor, or use one of: grow"),
            ),
            (
                &listing("src/lib.rs:2:4"),
                &format!("`{DEMO}/src/lib.rs:2:4` includes by line number"),
            ),
            (
                &listing("src/lib.rs::4"),
                &format!("`{DEMO}/src/lib.rs::4` includes by line number"),
            ),
            (
                &listing("src/lib.rs:2"),
                &format!("`{DEMO}/src/lib.rs:2` includes by line number"),
            ),
            (
                &include("rust", "../../../../up.rs"),
                "`../../../../up.rs` is outside the repository",
            ),
            (
                "```rust\n{{#rustdoc_include a.rs}}\n```",
                "`{{#rustdoc_include a.rs}}` is not an include",
            ),
            (
                "```rust\n{{#include a.rs}\n```",
                "`{{#include a.rs` is not an include",
            ),
            (
                &format!("Bare:\n{{{{#include {DEMO}/src/lib.rs}}}}"),
                &format!("{LIB} is included outside a code block"),
            ),
            (
                &listing("src/lib.rs:grow").replace("}}", "}}\nlet x = 1;"),
                "something is pasted beside this include",
            ),
        ],
    );
}

#[test]
fn go_is_quoted_as_go_and_only_from_a_module() {
    let book = Fixture::new();
    for file in ["module/go.mod", "module/inner/a.go", "loose/a.go"] {
        book.write(file, "x\n");
    }
    book.append(PAGE, &include("go", "../../../module/inner/a.go"));
    each_fails(
        &book,
        0,
        &[
            (
                &include("go", "../../../loose/a.go"),
                "loose/a.go is in no Go module",
            ),
            (
                &include("text", "../../../module/inner/a.go"),
                "module/inner/a.go is Go, under another label",
            ),
            (
                &include("go", "../../../module/go.mod"),
                "module/go.mod is not a Go file",
            ),
        ],
    );
}

#[test]
fn pasted_code_and_output_fail() {
    each_fails(
        &Fixture::new(),
        0,
        &[
            ("```rust\nx\n```", "pasted Rust"),
            ("```rs\nx\n```", "pasted Rust"),
            ("```Rust\nx\n```", "pasted Rust"),
            ("```rust,ignore\nx\n```", "pasted Rust"),
            ("~~~rust\nx\n~~~", "pasted Rust"),
            ("> ```rust\n> x\n> ```", "pasted Rust"),
            ("```\nfn main() {}\n```", "pasted Rust"),
            ("```text\nlet size = 1;\n```", "pasted Rust"),
            ("    use std::fs;", "pasted Rust"),
            ("```\ngrow(1)\n```", "an indented or unlabelled code block"),
            ("    grow(1)", "an indented or unlabelled code block"),
            ("<pre>grow(1)</pre>", "a raw <pre> block"),
            ("```yaml\nx\n```", "pasted YAML"),
            ("```text\napiVersion: v1\n```", "pasted YAML"),
            ("```protobuf\nx\n```", "pasted proto"),
            ("```text\nmessage Empty {}\n```", "pasted proto"),
            ("```go\nx\n```", "pasted Go"),
            ("```text\nfunc main() {\n}\n```", "pasted Go"),
            ("```console\nx\n```", "pasted output"),
            ("```sh\n$ ls\nREADME.md\n```", "pasted output"),
        ],
    );
}

#[test]
fn includes_with_the_wrong_label_fail() {
    let book = Fixture::new();
    let kit = include("rust", "../../../crates/scalewright/src/lib.rs");
    book.append(PAGE, &kit);
    let grow = format!("{DEMO}/src/lib.rs:grow");
    each_fails(
        &book,
        0,
        &[
            (
                &include("rust,ignore", &grow),
                &format!("{LIB} is in a block labelled `rust,ignore`"),
            ),
            (
                &include("text", &grow),
                &format!("{LIB} is in a block labelled `text`"),
            ),
            (
                &include("rust", "../../../Cargo.toml"),
                "Cargo.toml is not a Rust file",
            ),
            (
                &include("console", "../../../Cargo.toml"),
                "Cargo.toml is not a transcript",
            ),
        ],
    );
}

#[test]
fn unsound_or_unused_anchors_fail_wherever_they_are() {
    let book = Fixture::new();
    let cases = [
        (
            "a.rs",
            "// ANCHOR: a\nx\n// ANCHOR_END: a",
            "1: anchor `a` is unused",
        ),
        (
            ".ci/b",
            "# ANCHOR: a\n\n# ANCHOR_END: a",
            "1: anchor `a` is empty",
        ),
        (
            "proto/c.proto",
            "x\n// ANCHOR: a\nx",
            "2: anchor `a` is never closed",
        ),
        (
            "d.yaml",
            "x\n# ANCHOR_END: a",
            "2: anchor `a` is never opened",
        ),
        (
            "e.go",
            "// ANCHOR: a\nx\n// ANCHOR_END: a\n// ANCHOR: a",
            "4: anchor `a` is a duplicate",
        ),
        (
            "f.rs",
            "x(); // ANCHOR: a",
            "1: an anchor's marker shares its line with code",
        ),
    ];
    for (file, text, _) in cases {
        book.write(file, text);
    }
    let output = book.fails("book --check");
    for (file, _, problem) in cases {
        output.has(&format!("{file}:{problem}"));
    }
}

#[test]
fn dead_links_fail() {
    each_fails(
        &Fixture::new(),
        0,
        &[
            (
                "[a](gone.md)",
                "dead link `gone.md`: book/src/start/gone.md does not exist",
            ),
            ("[a](#gone)", "dead link `#gone`"),
            ("[a](page.md#gone)", "dead link `page.md#gone`"),
            (
                "[a](/start/page.md)",
                "dead link `/start/page.md`: it is absolute",
            ),
            ("[a](../start)", "dead link `../start`: it is not a page"),
            (
                "[a](../SUMMARY.md)",
                "dead link `../SUMMARY.md`: it is not a page",
            ),
            ("[a](../../../gone.rs)", "dead link `../../../gone.rs`"),
            ("[a]()", "dead link ``"),
            ("[a][label]\n\n[label]: gone.md", "dead link `gone.md`"),
            ("[a][nothing]", "the link label `nothing` is not defined"),
            ("<a href=\"gone.html\">a</a>", "dead link `gone.html`"),
            ("![a](gone.png)", "dead image `gone.png`"),
            (
                "![a](../../../Cargo.toml)",
                "dead image `../../../Cargo.toml`: it is not a part of the site",
            ),
        ],
    );
}

#[test]
fn dead_links_in_readmes_and_docs_fail() {
    let book = Fixture::new();
    book.write("docs/notes.md", "# Notes\n[a](#notes) [b](#gone)");
    book.write(
        "reference-providers/demo/README.md",
        "[a](src/gone.rs)\n[b](../../book/src/start/page.md#gone)",
    );
    book.fails("book --check")
        .has("demo/README.md:1: dead link `src/gone.rs`")
        .has("demo/README.md:2: dead link")
        .has("docs/notes.md:2: dead link `#gone`")
        .lacks("`#notes`");
}

#[test]
fn the_summary_and_the_pages_must_agree() {
    let book = Fixture::new();
    book.write("book/src/stray.md", "# Stray\n\nText.");
    book.add_page("empty.md", "# Empty\n\n<!-- nothing -->\n");
    let missing = book.append("book/src/SUMMARY.md", "- [Gone](gone.md)");
    let draft = book.append("book/src/SUMMARY.md", "- [Draft]()");
    book.fails("book --check")
        .has("book/src/stray.md:1: this page is not in the summary")
        .has("book/src/empty.md:1: this page is empty")
        .has(&format!("{missing}: gone.md is listed but missing"))
        .has(&format!("{draft}: `Draft` is listed without a page"));
    book.fails("book").has("gone.md");
    assert!(!book.path("book/src/gone.md").exists());
}
