//! What `book` puts on a page.

use crate::fixture::{Fixture, LIB, PAGE, REMOTE, Text, include, listing};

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
    let commit = book.push_to("origin", REMOTE);
    built_page(&book)
        .has(&format!(
            "<a href=\"{REMOTE}/blob/{commit}/{LIB}#L9-L13\">{LIB}</a>"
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
    let commit = book.push_to("origin", "https://me:secret@example.com/owner/repo.git");
    built_page(&book)
        .has(&format!("href=\"{REMOTE}/blob/{commit}/Cargo.toml#L2\">a<"))
        .has(&format!("href=\"{REMOTE}/blob/{commit}/crates\">c<"))
        .has(&format!("href=\"{REMOTE}\""))
        .lacks("secret");
    assert!(!book.path("target/book/source").exists());
}

#[test]
fn links_stay_inside_the_site_unless_the_web_has_what_the_pages_quote() {
    let book = Fixture::new();
    let inside = format!("<a href=\"../source/{LIB}.html#L9\">{LIB}</a>");
    built_page(&book).has(&inside).lacks("example.com");
    book.push_to("origin", "/srv/git/repo.git");
    built_page(&book).has(&inside).lacks("/srv");

    book.push_to("upstream", "git@example.com:owner/repo.git");
    built_page(&book).lacks(&inside).has(REMOTE);
    book.append(LIB, "// Not committed, and then not pushed.");
    built_page(&book).has(&inside);
    book.commit();
    built_page(&book).has(&inside);
}

#[test]
fn sources_inside_the_site_are_text_and_only_what_is_linked_and_tracked() {
    let book = Fixture::new();
    book.write(
        "crates/READ ME.md",
        "First\n<script>alert(\"@TITLE@\")</script>\n",
    );
    book.append(
        PAGE,
        "[a](../../../crates/READ%20ME.md) [b](../../../crates)",
    );
    book.commit();
    book.write("crates/token", "secret");
    built_page(&book)
        .has("href=\"../source/crates/READ%20ME%2Emd.html\">a<")
        .has("href=\"../source/crates.html\">b<");

    let source = |path| Text(book.read(&format!("target/book/source/{path}.html")));
    source("crates/READ ME.md")
        .has("<span id=\"L2\">&lt;script&gt;alert(&quot;@TITLE@&quot;)&lt;/script&gt;")
        .has("href=\"../../index.html\"");
    source("crates")
        .has("href=\"../source/crates/scalewright/src/lib.rs.html\"")
        .lacks("token");
    source("crates/scalewright/src/lib.rs").has("A crate.");
    source(LIB).has("id=\"L9\">    pub fn grow");
    for unwanted in ["crates/token", "Cargo.toml"] {
        assert!(
            !book
                .path(format!("target/book/source/{unwanted}.html"))
                .exists()
        );
    }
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
    book.append(
        PAGE,
        "- First:\n  ```mermaid\n  graph LR\n\n    A --> B[*a*<br>]\n  ```\n- Second",
    );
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
fn the_search_index_keeps_each_row_and_listing_under_its_heading() {
    let book = Fixture::new();
    book.append(
        PAGE,
        "## Page\n\n| Line | Fix |\n|---|---|\n| `timed out` | Wait. |\n\n- One\n  - Two\n\n```text\nno node\nno pod\n```",
    );
    book.passes("book --skip-api");
    Text(book.read("target/book/searchindex.js"))
        .has(r#""listings":["pub fn grow("#)
        .has(r#""id":"page-1""#)
        .has(
            r#""passages":["Line · Fix","`timed out` · Wait.","One","Two","`no node`","`no pod`"]"#,
        );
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
