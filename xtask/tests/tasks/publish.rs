//! What `book` adds to the pages to make a whole site.

use std::process::Command;

use crate::fixture::{Fixture, LIB, PAGE, Text};

const FRONT_PAGE: &str = "target/book/api/scalewright/index.html";

#[test]
fn the_api_documentation_is_linked_both_ways_and_built_once() {
    let book = Fixture::new();
    book.append(PAGE, "[The kit](../api/scalewright/index.html)");
    book.passes("book --check").has("is left out");
    Text(book.read(FRONT_PAGE)).has("built without it");

    book.passes("test --only rustdoc").has("Documenting demo");
    book.passes("book").lacks("Documenting demo");
    Text(book.read("target/book/toc.html")).has("href=\"api/scalewright/index.html\"");
    Text(book.read(FRONT_PAGE))
        .has("A crate.")
        .has("href=\"../../index.html\">← The book")
        .lacks("woff2");
    Text(book.read("target/book/searchindex.js")).lacks("built without it");

    book.passes("book --skip-api").lacks("is left out");
    Text(book.read(FRONT_PAGE)).has("A crate.");
}

#[test]
fn a_rustdoc_warning_fails_the_step_each_time_but_not_the_site() {
    let book = Fixture::new();
    book.append(LIB, "/// See [`Gone`].\npub struct Documented;");
    book.passes("book");
    book.fails("test --only rustdoc")
        .has("unresolved link to `Gone`");
}

#[test]
fn the_archive_unpacks_to_the_site_without_a_link_to_itself() {
    let book = Fixture::new();
    book.passes("book --skip-api");
    let link = "href=\"scalewright-book.tar.gz\"";
    Text(book.read("target/book/toc.html")).has("href=\"download.html\"");
    Text(book.read("target/book/download.html")).has(link);

    let mut tar = Command::new("tar");
    tar.args(["-xzf", "target/book/scalewright-book.tar.gz"]);
    assert!(tar.current_dir(book.path("")).status().unwrap().success());
    assert_eq!(
        book.read("scalewright-book/start/page.html"),
        book.read("target/book/start/page.html")
    );
    Text(book.read("scalewright-book/download.html")).lacks(link);
}

#[test]
fn a_failed_build_leaves_the_last_site() {
    let book = Fixture::new();
    book.passes("book --skip-api");
    book.replace(PAGE, "# Page", "# Renamed");
    book.append(LIB, "not Rust");
    book.fails("book")
        .has("the API documentation does not build");
    Text(book.read("target/book/start/page.html")).lacks("Renamed");
}
