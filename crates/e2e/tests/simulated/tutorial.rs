//! A reader who types what the tutorial shows gets the project that the workspace compiles, and
//! sees what the pages say.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    process::Command,
};

use scalewright_e2e::{Process, assert_has, process, workspace};
use scalewright_sim::{Cloud, Setting, Simulator};
use serde_json::Value;

const PROJECT: &str = "reference-providers/acme";
const PAGES: [&str; 5] = [
    "smallest",
    "http",
    "lost-reply",
    "watch-it-scale",
    "go-live",
];
/// Commands make the first two.
const NOT_LISTED: [&str; 3] = ["Cargo.toml", "sim-token.txt", "README.md"];
/// The last page quotes these lines a second time.
const REMINDER: &str = "src/machines.rs:user-data";

fn pages() -> String {
    let read = |page| workspace::read(&format!("book/src/tutorial/{page}.md"));
    PAGES.map(read).concat()
}

fn source(file: &str) -> String {
    workspace::read(&format!("{PROJECT}/{file}"))
}

/// The lines that a compiler or a parser acts on.
fn code<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let matters = |line: &&str| !line.is_empty() && !line.starts_with("//");
    lines
        .map(str::trim)
        .filter(matters)
        .map(Into::into)
        .collect()
}

/// Each file as the pages' listings add up to it, in their order.
fn typed_files() -> BTreeMap<String, Vec<String>> {
    let (pages, opening) = (pages(), format!("{{{{#include ../../../{PROJECT}/"));
    let includes = pages.lines();
    let includes = includes.filter_map(|line| line.strip_prefix(&opening)?.strip_suffix("}}"));
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for include in includes.filter(|include| *include != REMINDER) {
        let (file, anchor) = include.split_once(':').unwrap_or((include, ""));
        let text = source(file);
        let shown = if anchor.is_empty() {
            &text
        } else {
            let (_, rest) = text.split_once(&format!("ANCHOR: {anchor}\n")).unwrap();
            rest.split_once(&format!("ANCHOR_END: {anchor}\n"))
                .unwrap()
                .0
        };
        let typed = files.entry(file.to_owned()).or_default();
        typed.extend(code(shown.lines()));
    }
    files
}

fn files_under(folder: &Path, root: &Path) -> Vec<String> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path, root));
        } else {
            files.push(path.strip_prefix(root).unwrap().display().to_string());
        }
    }
    files
}

#[test]
fn the_listings_add_up_to_every_file() {
    let (root, mut typed) = (workspace::path(PROJECT), typed_files());
    let mut files = files_under(&root, &root);
    files.retain(|file| !NOT_LISTED.contains(&file.as_str()));
    for file in files {
        let expected = code(source(&file).lines());
        assert_eq!(typed.remove(&file), Some(expected), "{file}");
    }
    assert_eq!(typed, BTreeMap::new());

    let token = source("sim-token.txt");
    assert_has(&pages(), &format!("echo {} >sim-token.txt", token.trim()));
}

/// The reader runs `first_calls` before `machines.rs` exists.
#[test]
fn the_client_needs_no_later_file() {
    let api = source("src/api.rs");
    assert!(!api.contains("crate::") && !api.contains("super::"));
    let example = source("examples/first_calls.rs");
    assert_eq!(
        example.matches("acme_provider").count(),
        example.matches("acme_provider::api::").count()
    );
}

/// Whether it is only for tests, its name, and its features.
type Dependency = (bool, String, BTreeSet<String>);

#[tokio::test]
async fn the_commands_add_the_manifests_dependencies() {
    let parse = |line: &str| -> Dependency {
        let words = Vec::from_iter(line.split(' '));
        let features = words.windows(2).filter(|pair| pair[0] == "--features");
        let features = features.flat_map(|pair| pair[1].split(',').map(Into::into));
        (
            words.contains(&"--dev"),
            words[0].into(),
            features.collect(),
        )
    };
    let pages = pages();
    let commands = pages.lines().filter_map(|it| it.strip_prefix("cargo add "));
    let added: BTreeSet<_> = commands.map(parse).collect();

    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--format-version=1"]);
    let metadata: Value = serde_json::from_str(&process::run(cargo).await.unwrap()).unwrap();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let package = packages.find(|it| it["name"] == "acme-provider").unwrap();
    let describe = |it: &Value| -> Dependency {
        let features = serde_json::from_value(it["features"].clone()).unwrap();
        let name = it["name"].as_str().unwrap();
        (it["kind"] == "dev", name.into(), features)
    };
    let declared = package["dependencies"].as_array().unwrap();
    assert_eq!(added, declared.iter().map(describe).collect());
}

fn provider(program: &str, config: &Path) -> Command {
    let mut command = Command::new(workspace::program(program));
    command.arg("--config").arg(config);
    command
}

/// Returns the report.
async fn assert_passes_the_checker(mut provider: Command) -> String {
    let mut provider = Process::start(provider.args(["--insecure", "--listen=127.0.0.1:0"]));
    let address = provider.address_after("listening").await.unwrap();
    provider.line_with("ready").await;
    let mut check = Command::new(workspace::program("scalewright"));
    check.args(["check", "--address", &address, "--group=web"]);
    check.args(["--mutate", "--yes", "--strict"]);
    let report = process::run(check).await.unwrap();
    assert_has(&report, "PASS: ");
    report
}

#[tokio::test]
async fn the_smallest_provider_passes_the_checker_as_recorded() {
    let config = workspace::path(PROJECT).join("examples/smallest.yaml");
    let report = assert_passes_the_checker(provider("examples/smallest", &config)).await;
    assert_has(&workspace::read("book/recorded/acme-check.txt"), &report);
}

#[tokio::test]
async fn the_finished_provider_validates_as_recorded_and_passes_the_checker_with_no_replies() {
    let cloud = Simulator::start(Cloud::DigitalOcean).await.unwrap();
    let url = cloud.api_url();
    let edits = [
        ("http://127.0.0.1:8091", url.as_str()),
        (
            "listInterval: 5s\nlistLag: 5s",
            "listInterval: 1s\nlistLag: 1s",
        ),
    ];
    let (_folder, config) = workspace::copy_sample("acme", "config.yaml", &edits);

    let mut validate = provider("acme-provider", &config);
    validate.arg("--validate");
    let recorded = workspace::read("book/recorded/acme-validate.txt");
    let (_command, recorded) = recorded.split_once('\n').unwrap();
    assert_eq!(process::run(validate).await.unwrap(), recorded);

    cloud.set(Setting::new("lost-reply")).unwrap();
    assert_passes_the_checker(provider("acme-provider", &config)).await;
    assert!(cloud.inventory().created > 0);
    assert_eq!(cloud.inventory().launched().count(), 0);
}
