//! What `book` puts on a page.

use crate::fixture::{Fixture, LIB, PAGE, Text, include, listing};

fn built_page(book: &Fixture) -> Text {
    book.passes("book --skip-api");
    Text(book.read("target/book/start/page.html"))
}

#[test]
fn a_listing_is_named_linked_dedented_and_free_of_markers() {
    let book = Fixture::new();
    book.replace(
        LIB,
        "        size + 1\n",
        "        // ANCHOR: inner\n        size + 1\n        // ANCHOR_END: inner\n",
    );
    built_page(&book)
        .has(&format!(
            "<a href=\"https://example.com/owner/repo/blob/main/{LIB}#L9-L13\">{LIB}</a>"
        ))
        .has("\">pub fn grow(size: u32) -&gt; u32 {\n    size + 1\n}</code>")
        .lacks("ANCHOR")
        .lacks("class=\"playground\"");
}

#[test]
fn a_listing_stays_whole_inside_a_list() {
    let book = Fixture::new();
    book.write(
        "reference-providers/demo/src/text.rs",
        "const A: &str = \"\n# comment\n```\n\n{{#include none}}\";\n",
    );
    let block = listing("src/text.rs").replace('\n', "\n   ");
    book.write(
        PAGE,
        &format!("1. First:\n   {block}\n2. Second, \\{{{{#include shown}}}}\n"),
    );
    built_page(&book)
        .has("\n# comment\n```\n\n{{#include none}}\";</code></pre>\n</li>")
        .has("Second, {{#include shown}}")
        .lacks("class=\"boring\"");
}

#[test]
fn links_out_of_the_site_go_to_the_repository() {
    let book = Fixture::new();
    book.append(
        PAGE,
        "[a](../../../Cargo.toml#L2) [b][kit] [c][kit]\n\n[kit]: ../../../crates",
    );
    built_page(&book)
        .has("href=\"https://example.com/owner/repo/blob/main/Cargo.toml#L2\">a<")
        .has("href=\"https://example.com/owner/repo/blob/main/crates\">c<");
}

#[test]
fn diagrams_use_a_local_script_that_no_page_loads_up_front() {
    let book = Fixture::new();
    book.append(PAGE, "```mermaid\ngraph LR\n  A --> B\n```");
    built_page(&book)
        .has("<pre class=\"mermaid\">")
        .has("src=\"../book/theme/diagrams")
        .lacks("mermaid.min.js")
        .lacks("src=\"http")
        .lacks("src=\"/")
        .lacks("href=\"/");
    assert!(
        book.read("target/book/mermaid.min.js")
            .contains("flowchart")
    );
}

#[test]
fn a_diagram_is_text_and_stays_whole_inside_a_list() {
    let book = Fixture::new();
    book.append(PAGE, "- First:\n  ```mermaid\n  graph LR\n\n    A --> B[*a*<br>]\n  ```\n- Second");
    built_page(&book)
        .has("<pre class=\"mermaid\">graph LR\n\n  A --&gt; B[*a*&lt;br&gt;]\n</pre>")
        .has("<li>Second</li>");
}

#[test]
fn the_index_leads_to_a_first_page_in_a_subfolder() {
    let book = Fixture::new();
    book.passes("book --skip-api");
    Text(book.read("target/book/index.html")).has("url=start/page.html");
}

#[test]
fn a_plain_build_fails_on_a_bad_include() {
    let book = Fixture::new();
    book.replace(LIB, "grow\n", "renamed\n");
    book.fails("book")
        .has(&format!("{PAGE}:4: {LIB} has no anchor `grow`"));
}

#[test]
fn a_plain_build_shows_generated_files_without_running_them() {
    let book = Fixture::new();
    book.write("book/generated/run.txt", "$ cargo run -q -p none\nhello\n");
    book.write(
        "book/generated/table.md",
        "<!-- $ cargo run -q -p none -->\n| Call |\n|---|\n| Refresh |\n",
    );
    book.append(PAGE, &include("console", "../../generated/run.txt"));
    book.append(PAGE, "{{#include ../../generated/table.md}}");
    built_page(&book)
        .has("$ cargo run -q -p none\nhello")
        .has("<td>Refresh</td>")
        .lacks("<!-- $");
}
