//! Old addresses.

use crate::fixture::{Fixture, PAGE, REMOTE, Text};

const REDIRECTS: &str = "book/redirects.toml";

#[test]
fn an_old_address_leads_to_a_page_or_to_a_source() {
    let book = Fixture::new();
    book.write("docs/notes.md", "Moved here.");
    book.write(
        REDIRECTS,
        &format!("\"a/b/old.html\" = \"{PAGE}\"\n\"a/notes.html\" = \"docs/notes.md\"\n"),
    );
    let built = |page: &str| Text(book.read(&format!("target/book/{page}.html")));
    book.passes("book --check");
    built("a/b/old").has("href=\"../../start/page.html\"");
    built("a/notes").has("href=\"../source/docs/notes%2Emd.html\"");
    built("source/docs/notes.md").has("Moved here.");

    let commit = book.push_to("origin", REMOTE);
    book.passes("book --skip-api");
    built("a/notes").has(&format!("href=\"{REMOTE}/blob/{commit}/docs/notes.md\""));
}

#[test]
fn a_redirect_that_is_dead_needless_or_outside_the_site_fails() {
    let book = Fixture::new();
    book.write(
        REDIRECTS,
        &format!("\"start/page.html\" = \"{PAGE}\"\n\"old.html\" = \"docs/gone.md\"\n"),
    );
    book.fails("book --check")
        .has(&format!("{REDIRECTS}:1: start/page.html is still a page"))
        .has(&format!("{REDIRECTS}:2: old.html leads to docs/gone.md"));

    book.write(REDIRECTS, &format!("\"../old.html\" = \"{PAGE}\"\n"));
    book.fails("book --skip-api")
        .has("write the line for ../old.html as");
}
