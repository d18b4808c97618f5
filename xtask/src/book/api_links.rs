//! Links the kit's names in a page's text to the API documentation, and checks those links.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::api;
use super::expand::Edit;
use super::kit::{CRATE, Kit, Name};
use super::links::{Destination, destination};
use super::page::Page;
use super::sources::way_to_root;
use crate::markdown::{self, Code, Flavor, line_at};
use crate::problem::{Problem, fail_on};
use crate::repo::PAGES;

/// Names that Kubernetes, an autoscaler or a protocol uses too, with the start of the paths of the
/// pages where it may be theirs that is meant. There the text must say that it means the kit's.
const SHARED_NAMES: &[(&str, &[&str])] = &[
    ("", &["NodeGroup", "NodeGroups", "Expander"]),
    (
        "",
        &["Autoscaler", "Karpenter", "Instance", "Pod", "Request"],
    ),
    ("clouds/cluster-api", &["Machine", "Machines", "Secret"]),
    ("karpenter/", &["InstanceType", "Offering", "Secret"]),
];
/// On these pages, that goes for every name.
const PAGES_WITHOUT_THE_KIT: &[&str] = &[
    "languages/",
    "karpenter/methods",
    "reference/karpenter-protocol",
];

/// The edits that link the first use of each name in each section.
pub fn edits(kit: &Kit, page: &Path, text: &str) -> Vec<Edit> {
    let page = page.strip_prefix(PAGES).unwrap_or(page);
    let folder = format!("{}{}/{CRATE}", way_to_root(page), api::FOLDER);
    let document = markdown::parse(text, Flavor::MdBook);
    let mut linked = BTreeSet::new();
    let mut edits = Vec::new();
    for code in &document.codes {
        let name = kit.find(&code.text);
        let name = name.filter(|name| !is_shared(name, page) || is_called_the_kits(text, code));
        let section = (document.headings).partition_point(|it| it.start < code.range.start);
        if let Some(address) = name.and_then(|name| name.address)
            && linked.insert((section, address.clone()))
        {
            let link = format!("[{}]({folder}/{address})", &text[code.range.clone()]);
            edits.push((code.range.clone(), link));
        }
    }
    edits
}

fn is_shared(name: &Name, page: &Path) -> bool {
    let page = page.to_string_lossy();
    let is_here = |start: &&str| page.starts_with(start);
    let mut shared = SHARED_NAMES.iter();
    name.is_bare
        && (PAGES_WITHOUT_THE_KIT.iter().any(is_here)
            || shared.any(|(start, names)| is_here(start) && names.contains(&name.item)))
}

/// As in "the kit's `Machine`", "implements `NodeGroups`" and "the `Expander` trait".
fn is_called_the_kits(text: &str, code: &Code) -> bool {
    static BEFORE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i)(kit's|traits?,?|implement\w*|(?-i:With|Choose)|`Machines`\s+(or|and))\s+$",
        )
        .unwrap()
    });
    static AFTER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\s+(trait|provider)s?\b").unwrap());
    BEFORE.is_match(&text[..code.range.start]) || AFTER.is_match(&text[code.range.end..])
}

/// Finds each `Type::member` whose type is the kit's, and has no such member.
pub fn check_members(kit: &Kit, page: &Page) -> Vec<Problem> {
    let check = |code: &Code| {
        let Name { item, address, .. } = kit.find(&code.text)?;
        address.is_none().then(|| {
            page.at(line_at(&page.text, code.range.start)).problem(
                format!("the kit's `{item}` has no public `{}`", code.text),
                "correct the name; for another crate's type, start the path with that crate",
            )
        })
    };
    page.document.codes.iter().filter_map(check).collect()
}

/// Follows every link from the rendered pages into what rustdoc wrote.
pub fn check_rendered(site: &Path, pages: &[Page]) -> Result<()> {
    static LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"<a href="([^"]*)""#).unwrap());
    let mut problems = Vec::new();
    for page in pages {
        let file = page.path.strip_prefix(PAGES)?.with_extension("html");
        // A page that the summary does not list has no file.
        let html = fs::read_to_string(site.join(&file)).unwrap_or_default();
        for link in LINK.captures_iter(&html) {
            if let Destination::Local { path, fragment } = destination(&file, &link[1])
                && path.starts_with(api::FOLDER)
                && !has_target(&site.join(path), &fragment)
            {
                problems.push(page.at(1).problem(
                    format!("dead link `{}`: rustdoc wrote no such item", &link[1]),
                    "write the name as plain inline code, which the build links",
                ));
            }
        }
    }
    fail_on(problems)
}

fn has_target(file: &Path, fragment: &str) -> bool {
    let has_fragment = |html: String| html.contains(&format!(" id=\"{fragment}\""));
    fs::read_to_string(file).is_ok_and(|html| fragment.is_empty() || has_fragment(html))
}
