//! Links from the kit's names in a page to the API documentation.

use crate::fixture::{Fixture, PAGE, Text};

const KIT: &str = "mod cloud;
pub mod http;
pub use cloud::{Machine, Machines, NodeGroups, State};
#[doc(hidden)]
pub use cloud::Hidden;
";

const CLOUD: &str = "pub trait Machines {
    type Settings;
    const NAME: &str;
    fn create();
    fn account() {}
}
pub trait NodeGroups {}
pub struct Machine {
    pub id: u32,
}
impl Machine {
    pub fn new() {}
    pub(crate) fn inner() {}
}
pub enum State {
    Failed,
}
pub struct Hidden;
pub struct Unexported;
";

fn book_with_kit() -> Fixture {
    let book = Fixture::new();
    book.write("crates/scalewright/src/lib.rs", KIT);
    book.write("crates/scalewright/src/cloud.rs", CLOUD);
    let http = "pub struct Api;\npub fn get() {}\n";
    book.write("crates/scalewright/src/http/mod.rs", http);
    book
}

/// Where a page's links into the kit's documentation lead, in order.
fn links(book: &Fixture, page: &str) -> Vec<String> {
    let html = book.read(&format!("target/book/{page}.html"));
    let main = html.split("</main>").next().unwrap();
    let rests = main.split("href=\"../api/scalewright/").skip(1);
    let address = |rest: &str| rest.split('"').next().unwrap().to_owned();
    rests.map(address).collect()
}

#[test]
fn every_kind_of_name_leads_to_what_rustdoc_wrote_and_a_dead_link_fails() {
    let book = book_with_kit();
    let cases = [
        ("Machines", "trait.Machines.html"),
        ("Machines::create", "trait.Machines.html#tymethod.create"),
        ("Machines::account()", "trait.Machines.html#method.account"),
        (
            "Machines::Settings",
            "trait.Machines.html#associatedtype.Settings",
        ),
        (
            "Machines::NAME",
            "trait.Machines.html#associatedconstant.NAME",
        ),
        ("scalewright::Machine", "struct.Machine.html"),
        ("Machine::id", "struct.Machine.html#structfield.id"),
        ("Machine::new", "struct.Machine.html#method.new"),
        ("State::Failed", "enum.State.html#variant.Failed"),
        ("Api", "http/struct.Api.html"),
        ("http::get", "http/fn.get.html"),
    ];
    for (name, _) in cases {
        book.append(PAGE, &format!("`{name}`"));
    }
    book.append(PAGE, "`Hidden` `Unexported` `get` `other::Machine`");
    book.passes("book");
    assert_eq!(links(&book, "start/page"), cases.map(|(_, link)| link));

    book.append(
        PAGE,
        "[a](../api/scalewright/struct.Gone.html) [b](../api/scalewright/enum.State.html#gone)",
    );
    book.fails("book")
        .has("2 problems")
        .has("dead link `../api/scalewright/struct.Gone.html`")
        .has("dead link `../api/scalewright/enum.State.html#gone`");
}

#[test]
fn only_a_sections_first_plain_use_is_linked() {
    let book = book_with_kit();
    book.write(
        PAGE,
        "# `Api`\n\n[`Api`](#api) <a href=\"#api\">`Api`</a> `State` `State`\n\n## Next\n\n`State`",
    );
    book.passes("book --skip-api");
    assert_eq!(links(&book, "start/page"), ["enum.State.html"; 2]);
    Text(book.read("target/book/start/page.html")).has("</a> <code>State</code>");
}

#[test]
fn a_name_that_upstream_shares_is_linked_only_when_the_text_means_the_kits() {
    let book = book_with_kit();
    let text =
        "# A\n\n`Machine` `NodeGroups`\n\n## B\n\nThe kit's `Machine`, the `NodeGroups` trait.";
    book.write(PAGE, text);
    book.add_page("clouds/cluster-api.md", text);
    book.add_page("languages/go.md", "# Go\n\n`State` `State::Failed`");
    book.passes("book --skip-api");
    let [machine, groups] = ["struct.Machine.html", "trait.NodeGroups.html"];
    assert_eq!(links(&book, "start/page"), [machine, machine, groups]);
    assert_eq!(links(&book, "clouds/cluster-api"), [machine, groups]);
    assert_eq!(
        links(&book, "languages/go"),
        ["enum.State.html#variant.Failed"]
    );
}

#[test]
fn a_member_that_the_kit_lacks_fails_the_check() {
    let book = book_with_kit();
    let place = book.append(PAGE, "`Machine::new` `Machine::inner` `Lab::start`");
    book.fails("book --check").has("1 problem").has(&format!(
        "{place}: the kit's `Machine` has no public `Machine::inner`"
    ));
}
