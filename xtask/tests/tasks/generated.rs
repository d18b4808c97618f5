//! Transcripts and tables, under `book --check` and `book --update`.

use crate::fixture::{Fixture, PAGE, include};

const MAIN: &str = "reference-providers/demo/src/main.rs";
const PROGRAM: &str = r#"fn main() {
    let argument = std::env::args().nth(1).unwrap_or_default();
    eprintln!("then errors");
    println!("got {argument}, NO_COLOR={}", std::env::var("NO_COLOR").unwrap());
    assert!(std::path::Path::new("book.toml").exists());
    match argument.as_str() {
        "fail" => std::process::exit(3),
        "hang" => loop { std::thread::park() },
        _ => {}
    }
}"#;

fn book_with_program() -> Fixture {
    let book = Fixture::new();
    book.write(MAIN, PROGRAM);
    book
}

fn add(book: &Fixture, name: &str, first_line: &str) -> String {
    let file = format!("book/generated/{name}");
    book.write(&file, &format!("{first_line}\nold\n"));
    let target = format!("../../generated/{name}");
    match name.ends_with(".md") {
        true => book.append(PAGE, &format!("{{{{#include {target}}}}}")),
        false => book.append(PAGE, &include("console", &target)),
    };
    file
}

#[test]
fn stale_files_fail_until_they_are_updated() {
    let book = book_with_program();
    book.write(
        "reference-providers/demo/examples/table.rs",
        "fn main() { print!(\"| a |\"); }",
    );
    let transcript = add(&book, "run.txt", "$ cargo run -q -p demo -- 'two words'");
    let failure = add(
        &book,
        "fail.txt",
        "$ cargo run -q -p demo --bin demo -- fail",
    );
    book.append(&failure, "[exit status 3]");
    let table = add(
        &book,
        "table.md",
        "<!-- $ cargo run -q -p demo --example table -->",
    );

    book.fails("book --check")
        .has(&format!("{transcript}:2: stale"))
        .has(&format!("{table}:2: stale"))
        .has("fix: run `cargo xtask book --update`");
    assert!(book.read(&transcript).ends_with("old\n"));

    book.passes("book --update")
        .has(&format!("Updated {table}"));
    assert_eq!(
        book.read(&transcript),
        "$ cargo run -q -p demo -- 'two words'\ngot two words, NO_COLOR=1\nthen errors\n"
    );
    assert!(
        book.read(&failure)
            .ends_with("then errors\n[exit status 3]\n")
    );
    assert!(book.read(&table).ends_with(" -->\n| a |\n"));
    book.passes("book --check");

    book.replace(MAIN, "then errors", "changed");
    book.fails("book --check")
        .has(&format!("{transcript}:3: stale"));
    book.write(MAIN, "fn main() { missing() }");
    book.fails("book --check")
        .has("cannot find function `missing`")
        .has("no transcript or table was run");
}

#[test]
fn a_command_that_cannot_give_its_output_fails_and_leaves_the_file_alone() {
    let book = book_with_program();
    for package in ["reference-providers/demo", "crates/scalewright"] {
        book.write(format!("{package}/examples/twin.rs"), "fn main() {}");
    }
    let cases = [
        (
            "a.md",
            "<!-- $ cargo run -q -p demo -- fail -->",
            "the table's command ended with exit status 3",
        ),
        (
            "crash.txt",
            "$ cargo run -q -p demo -- fail",
            "the command ended with exit status 3",
        ),
        ("b.md", "| a |", "a table's first line must be"),
        ("c.txt", "output", "a transcript's first line must be"),
        ("d.txt", "$ ls", "the command must have the form"),
        (
            "e.txt",
            "$ cargo run -p demo",
            "the command must have the form",
        ),
        (
            "f.txt",
            "$ cargo run -q -p demo -- a | head",
            "the command runs without a shell",
        ),
        (
            "g.txt",
            "$ cargo run -q -p none",
            "there is no package `none`",
        ),
        (
            "h.txt",
            "$ cargo run -q -p demo --example none",
            "demo has no example `none`",
        ),
        (
            "i.txt",
            "$ cargo run -q -p scalewright",
            "scalewright has 0 binaries",
        ),
        (
            "j.txt",
            "$ cargo run -q -p demo --example twin",
            "another package's example has the same name",
        ),
        ("k.json", "{}", "book/generated holds only"),
    ];
    for (name, first_line, _) in cases {
        add(&book, name, first_line);
    }
    let output = book.fails("book --update");
    for (name, _, cause) in cases {
        output.has(&format!("book/generated/{name}:1: {cause}"));
        assert!(
            book.read(&format!("book/generated/{name}"))
                .ends_with("old\n")
        );
    }
}

#[test]
fn a_command_that_hangs_is_stopped() {
    let book = book_with_program();
    add(&book, "hang.txt", "$ cargo run -q -p demo -- hang");
    book.fails("book --check --time-limit=1")
        .has("hang.txt:1: the command did not end within 1 s");
}

#[test]
fn unused_files_and_dead_links_in_tables_fail() {
    let book = book_with_program();
    book.write("book/generated/unused.txt", "$ cargo run -q -p demo\n");
    book.write("book/recorded/unused.txt", "no command\n");
    let table = add(&book, "table.md", "<!-- $ cargo run -q -p demo -->");
    book.append(&table, "[a](gone.md)");
    book.fails("book --check")
        .has("book/generated/unused.txt:1: no page includes this file")
        .has("book/recorded/unused.txt:1: no page includes this file")
        .has("book/recorded/unused.txt:1: this recording does not name its command")
        .has(&format!("{PAGE}:7: dead link `gone.md`"));
}
