//! The files that a project needs and a folder of this repository does not.

use std::path::Path;

use anyhow::Result;

use super::name::Name;
use super::provider::Provider;
use super::rename::Renamer;
use super::{Files, advice, manifest};
use crate::markdown::{self, Flavor};
use crate::remote::Remote;
use crate::repo::{self, Repo};

const PROVIDER_README: &str = concat!(
    include_str!("templates/project.md"),
    "\n",
    include_str!("templates/ending.md")
);
const EXPANDER_README: &str = concat!(
    include_str!("templates/expander.md"),
    "\n",
    include_str!("templates/ending.md")
);
const TEMPLATES: [(&str, &str); 4] = [
    ("Dockerfile", include_str!("templates/Dockerfile")),
    (".dockerignore", include_str!("templates/dockerignore")),
    (".gitignore", include_str!("templates/gitignore")),
    (".github/workflows/ci.yml", include_str!("templates/ci.yml")),
];

/// The sections of a provider's README that are as true of a copy.
const KEPT_SECTIONS: [&str; 4] = ["Configuration", "Settings", "Flags", "Reasons"];

pub fn files(repo: &Repo, provider: &Provider, name: &Name) -> Result<Files> {
    // The README links to the repository on the web, or else to this clone.
    let clone = format!("file://{}", repo::url_path(&repo.root));
    let (home, sources, git_url) = match Remote::find(repo) {
        Some(remote) => (remote.url.clone(), remote.files_at("HEAD"), remote.url),
        None => (clone.clone(), clone, "URL".to_owned()),
    };
    let reference = kept_sections(&with_absolute_links(provider, &sources));
    let (readme, port) = if provider.is_expander() {
        (EXPANDER_README, 7000)
    } else {
        (PROVIDER_README, 8086)
    };
    let values = [
        ("@PORT@", port.to_string()),
        ("@PACKAGE@", name.package()),
        ("@DESCRIPTION@", name.description(provider)),
        ("@FROM@", provider.name.clone()),
        ("@RUST@", manifest::rust_version(repo)?),
        ("@STEPS@", advice::steps(provider)),
        ("@SAFETY@", advice::safety(provider)),
        ("@VALIDATE@", validate_note(provider)),
        ("@SETUP@", setup_note(provider)),
        (
            "@REFERENCE@",
            Renamer::new(provider, name)?.text(&reference),
        ),
        ("@HOME@", home),
        ("@SOURCES@", sources),
        ("@GIT_URL@", git_url),
    ];
    let mut files = Files::from([("LICENSE".into(), repo.read("LICENSE")?)]);
    for (path, template) in TEMPLATES.into_iter().chain([("README.md", readme)]) {
        let fill = |text: String, (key, value): &(&str, String)| text.replace(key, value);
        files.insert(path.into(), values.iter().fold(template.to_owned(), fill));
    }
    Ok(files)
}

/// The flag is the kit's, so a provider that does without the kit lacks it.
fn validate_note(provider: &Provider) -> String {
    let main = provider.files.get(Path::new("src/main.rs"));
    if !main.is_some_and(|main| main.contains("use scalewright::Provider;")) {
        return String::new();
    }
    "- `cargo run -- --config config.yaml --validate` lists the cloud once, prints the groups, and \
     changes nothing.\n\
     - Under TLS, the provider must see the cluster that it scales. It does so by itself in a pod, \
     and through `--kubeconfig FILE` elsewhere.\n"
        .to_owned()
}

/// What `config.yaml` needs before the provider can start.
fn setup_note(provider: &Provider) -> String {
    let command = format!("scalewright sim {}", provider.name);
    let config = provider.files.get(Path::new("config.yaml"));
    if config.is_some_and(|config| config.contains("management.kubeconfig")) {
        return "`config.yaml` reads `management.kubeconfig`. Apply `rbac.yaml` to your management \
                cluster,\nand save a kubeconfig for its account under that name.\n\n"
            .to_owned();
    }
    if config.is_some_and(|config| config.contains("local-openstack")) {
        return "In `config.yaml`, give the path of your `clouds.yaml`. For a cloud to try it on, run \
                `python3 local-openstack`\nin a checkout of Scalewright.\n\n"
            .to_owned();
    }
    if !config.is_some_and(|config| config.contains(&command)) {
        return String::new();
    }
    format!(
        "`config.yaml` points at a simulator of the original's cloud. Start it first, from a \
         checkout of Scalewright,\nwith `cargo run --bin scalewright -- sim {}`.\n\n",
        provider.name
    )
}

/// The provider's README, with each link to a file that the copy lacks sent to the repository.
fn with_absolute_links(provider: &Provider, sources: &str) -> String {
    let mut text = provider.readme.clone();
    let readme = provider.dir().join("README.md");
    let mut links = markdown::parse(&text, Flavor::GitHub).links;
    links.sort_by_key(|link| link.range.start);
    links.dedup_by_key(|link| link.range.start);
    for link in links.iter().rev().filter(|link| !link.target.contains(':')) {
        let (path, fragment) = link
            .target
            .split_at(link.target.find('#').unwrap_or(link.target.len()));
        let file = repo::resolve(&readme, if path.is_empty() { "README.md" } else { path });
        let found = text[link.range.clone()].rfind(&link.target);
        if let (Some(file), Some(at), false) = (file, found, provider.has(path)) {
            let start = link.range.start + at;
            let absolute = format!("{sources}/{}{fragment}", repo::url_path(&file));
            text.replace_range(start..start + link.target.len(), &absolute);
        }
    }
    text
}

fn kept_sections(readme: &str) -> String {
    let is_kept = |section: &&str| KEPT_SECTIONS.iter().any(|title| section.starts_with(title));
    let sections = readme.split("\n## ").skip(1).filter(is_kept);
    sections
        .map(|section| format!("## {}\n\n", section.trim_end()))
        .collect()
}
