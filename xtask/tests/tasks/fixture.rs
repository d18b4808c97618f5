//! A small, sound repository in a temporary folder, for a test to break.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub const PAGE: &str = "book/src/start/page.md";
pub const LIB: &str = "reference-providers/demo/src/lib.rs";
pub const MANIFEST: &str = "reference-providers/demo/Cargo.toml";
/// The way from a page to the provider.
pub const DEMO: &str = "../../../reference-providers/demo";
/// No test contacts it.
pub const REMOTE: &str = "https://example.com/owner/repo";

const WORKSPACE: &str = r#"[workspace]
resolver = "3"
members = ["reference-providers/*", "crates/*", "xtask"]

[workspace.package]
rust-version = "1.90"
"#;

const LIBRARY: &str = "//! ```
//! assert_eq!(demo::Group::grow(1), 2);
//! ```

pub struct Group;

impl Group {
    // ANCHOR: grow
    pub fn grow(size: u32) -> u32 {
        size + 1
    }
    // ANCHOR_END: grow
}
";

pub struct Fixture(TempDir);

impl Fixture {
    pub fn new() -> Self {
        // The space catches paths that are split or left unquoted.
        let fixture = Self(TempDir::with_prefix("a book").unwrap());
        let real = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        fixture.copy(&real, Path::new("book/theme"));
        fixture.copy(&real, Path::new("book.toml"));
        fixture.write("Cargo.toml", WORKSPACE);
        fixture.package("xtask");
        fixture.package("crates/scalewright");
        fixture.package("reference-providers/demo");
        fixture.write(LIB, LIBRARY);
        fixture.write(
            "book/src/SUMMARY.md",
            "# Summary\n\n- [Page](start/page.md)\n",
        );
        fixture.write(PAGE, &format!("# Page\n\n{}", listing("src/lib.rs:grow")));
        fixture
    }

    fn copy(&self, root: &Path, path: &Path) {
        match fs::read_dir(root.join(path)) {
            Ok(entries) => {
                entries.for_each(|entry| self.copy(root, &path.join(entry.unwrap().file_name())));
            }
            Err(_) => self.write(path, &fs::read_to_string(root.join(path)).unwrap()),
        }
    }

    /// Adds an empty library, named after its folder.
    pub fn package(&self, dir: &str) {
        let name = dir.rsplit('/').next().unwrap();
        let manifest = format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n");
        self.write(format!("{dir}/Cargo.toml"), &manifest);
        self.write(format!("{dir}/src/lib.rs"), "//! A crate.\n");
    }

    pub fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    pub fn write(&self, file: impl AsRef<Path>, text: &str) {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Adds a paragraph to a file, and returns its place as a problem would name it.
    pub fn append(&self, file: &str, text: &str) -> String {
        let old = self.read(file);
        self.write(file, &format!("{old}\n{}\n", text.trim_end()));
        format!("{file}:{}", old.lines().count() + 2)
    }

    pub fn replace(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "{file} lacks {old}");
        self.write(file, &text.replace(old, new));
    }

    pub fn add_page(&self, name: &str, text: &str) {
        self.write(format!("book/src/{name}"), text);
        self.append("book/src/SUMMARY.md", &format!("- [Another]({name})"));
    }

    #[track_caller]
    pub fn git(&self, args: &str) -> Text {
        let mut git = Command::new("git");
        run(git.args(args.split(' ')).current_dir(&self.0), true)
    }

    /// Commits everything, and returns the commit.
    pub fn commit(&self) -> String {
        self.write(".gitignore", "/target\n");
        self.git("init");
        self.git("add .");
        let author = "-c user.name=test -c user.email=test@example.com";
        self.git(&format!(
            "{author} commit --no-gpg-sign --allow-empty -m Change"
        ));
        self.git("rev-parse HEAD").0.trim().to_owned()
    }

    /// Commits everything, and records that a remote at this address has the commit.
    pub fn push_to(&self, name: &str, url: &str) -> String {
        let commit = self.commit();
        self.git(&format!("config remote.{name}.url {url}"));
        self.git(&format!("update-ref refs/remotes/{name}/main HEAD"));
        commit
    }

    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
        command
            .args(args.split(' '))
            .arg("--root")
            .arg(self.0.path());
        command.env("CARGO_TARGET_DIR", self.path("target"));
        command.env_remove("SCALEWRIGHT_AUTOSCALERS");
        command.env_remove("SCALEWRIGHT_VENDOR_SCHEMAS");
        command
    }

    #[track_caller]
    pub fn passes(&self, args: &str) -> Text {
        run(&mut self.command(args), true)
    }

    #[track_caller]
    pub fn fails(&self, args: &str) -> Text {
        run(&mut self.command(args), false)
    }
}

#[track_caller]
pub fn run(command: &mut Command, succeeds: bool) -> Text {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(
        output.status.success(),
        succeeds,
        "{command:?} printed:\n{text}"
    );
    Text(text)
}

pub struct Text(pub String);

impl Text {
    #[track_caller]
    pub fn has(&self, part: &str) -> &Self {
        assert!(self.0.contains(part), "expected `{part}` in:\n{}", self.0);
        self
    }

    #[track_caller]
    pub fn lacks(&self, part: &str) -> &Self {
        assert!(
            !self.0.contains(part),
            "did not expect `{part}` in:\n{}",
            self.0
        );
        self
    }
}

pub fn include(label: &str, target: &str) -> String {
    format!("```{label}\n{{{{#include {target}}}}}\n```\n")
}

/// A Rust block that quotes the provider.
pub fn listing(target: &str) -> String {
    include("rust", &format!("{DEMO}/{target}"))
}
