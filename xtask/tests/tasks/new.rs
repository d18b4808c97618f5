//! `new`. The `copies` step of `cargo xtask test --all` builds copies of the real providers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::fixture::{Fixture, LIB, MANIFEST, REMOTE, Text, run};

const PROVIDER: &str = r#"[package]
name = "demo-provider"
version = "0.1.0"
edition = "2024"

[dependencies]
# The kit.
scalewright = { path = "../../crates/scalewright", default-features = false }

[target.'cfg(unix)'.dev-dependencies.check]
path = "../../crates/check"
"#;

const LIBRARY: &str = r#"//! A provider for Demo's cloud.
//!
//! ```
//! assert_eq!(demo_provider::Demo::ID, "demo://");
//! ```

/// Demo calls them servers. See [`Demo::ID`], and <https://api.demo.example>.
pub struct Demo;

// ANCHOR: id
impl Demo {
    /// The same as Demo's own controller uses.
    pub const ID: &str = "demo://";
    pub const SAMPLE: Option<&str> = Some(include_str!("../config.yaml"));
    pub const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config.yaml");
}
// ANCHOR_END: id
"#;

const PROFILES: &str = "[profile.dev]\ndebug = false\n\n# Why.\n[profile.release]\nlto = true\n";

const README: &str = "# demo\n\nSee the guide.\n\n## Settings\n\n\
    [Keys](../../book/src/start/page.md#page), [sample](config.yaml).\n\n## Examples\n\nRun one.\n";

/// A pushed repository with one provider, and an empty folder to stand in.
struct Setting {
    repo: Fixture,
    here: TempDir,
}

impl Setting {
    fn new() -> Self {
        let repo = Fixture::new();
        repo.append("Cargo.toml", PROFILES);
        repo.package("crates/check");
        repo.write("crates/scalewright/Cargo.toml", KIT);
        repo.write(MANIFEST, PROVIDER);
        repo.write(LIB, LIBRARY);
        repo.write("reference-providers/demo/README.md", README);
        repo.write("reference-providers/demo/config.yaml", "cluster: demo\n");
        repo.write(
            "reference-providers/demo/examples/page.rs",
            "fn main() {}\n",
        );
        repo.write("LICENSE", "The licence.\n");
        let setting = Self {
            repo,
            here: TempDir::with_prefix("a home").unwrap(),
        };
        setting.cargo(&setting.repo.path(""), "generate-lockfile");
        let remote = "https://me:secret@example.com/owner/repo.git";
        setting.repo.push_to("origin", remote);
        setting
    }

    fn new_copy(&self, args: &str, succeeds: bool) -> Text {
        let mut command = self.repo.command(&format!("new {args}"));
        run(command.current_dir(&self.here), succeeds)
    }

    fn cargo(&self, dir: &Path, args: &str) -> Text {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.env("CARGO_TARGET_DIR", self.repo.path("target"));
        cargo.env("CARGO_HOME", self.repo.path("target/home"));
        // Git reads the folder in the remote's place, and may not use the network.
        let folder = format!("url.file://{}.insteadOf", self.repo.path("").display());
        cargo.envs([
            ("CARGO_NET_GIT_FETCH_WITH_CLI", "true"),
            ("GIT_ALLOW_PROTOCOL", "file"),
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", &folder),
            ("GIT_CONFIG_VALUE_0", REMOTE),
        ]);
        run(cargo.args(args.split(' ')).current_dir(dir), true)
    }

    fn path(&self, file: &str) -> PathBuf {
        self.here.path().join(file)
    }

    fn read(&self, file: &str) -> Text {
        Text(fs::read_to_string(self.path(file)).unwrap())
    }

    #[track_caller]
    fn wrote_nothing(&self) {
        assert_eq!(fs::read_dir(&self.here).unwrap().count(), 0);
    }
}

const KIT: &str = "[package]\nname = \"scalewright\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n\
    [dependencies]\ncheck = { path = \"../check\" }\n";

#[test]
fn a_copy_gets_the_kit_by_git_and_passes_its_tests_as_locked() {
    let setting = Setting::new();
    setting
        .new_copy("big-sky --from demo --dir new/sky", true)
        .has("1. `config.yaml`");

    let head = setting.repo.git("rev-parse HEAD").0;
    let manifest = setting.read("new/sky/Cargo.toml");
    manifest
        .has("# The kit.")
        .has("default-features = false")
        .has(&format!(r#"git = "{REMOTE}""#))
        .has("# Why.\n[profile.release]\nlto = true")
        .lacks("profile.dev")
        .lacks("path");
    for file in ["Cargo.toml", "Cargo.lock", "README.md"] {
        setting.read(&format!("new/sky/{file}")).lacks("secret");
    }
    assert_eq!(
        manifest
            .0
            .matches(&format!(r#"rev = "{}""#, head.trim()))
            .count(),
        2
    );

    let (copy, lock) = (setting.path("new/sky"), setting.read("new/sky/Cargo.lock"));
    setting
        .cargo(&copy, "test --locked")
        .has("big_sky_provider")
        .has("1 passed");
    setting.cargo(&copy, "fmt --check");
    setting.cargo(&copy, "update --workspace");
    assert_eq!(setting.read("new/sky/Cargo.lock").0, lock.0);
}

#[test]
fn the_provider_is_renamed_and_the_vendor_is_not() {
    let setting = Setting::new();
    setting.new_copy("acme --from demo --dir .", true);
    setting
        .read("src/lib.rs")
        .has("provider for Acme.")
        .has(r#"acme_provider::Acme::ID, "acme://""#)
        .has("Demo calls them servers. See [`Acme::ID`], and <https://api.demo.example>.")
        .lacks("own controller")
        .lacks("ANCHOR");
    setting.read("config.yaml").has("cluster: demo");
    setting
        .read("Dockerfile")
        .has("rust:1.90")
        .has("--bin acme-provider")
        .lacks("@");
    setting.read(".github/workflows/ci.yml").has(r#""1.90""#);
    setting.read("LICENSE").has("The licence.");
    setting
        .read("README.md")
        .has("# acme-provider")
        .has("scalewright doctor")
        .lacks("--validate")
        .has("/blob/HEAD/book/src/start/page.md#page), [sample](config.yaml)")
        .lacks("../")
        .lacks("Run one")
        .lacks("@");
    assert!(!setting.path("examples").exists());
}

#[test]
fn tests_that_run_the_provider_itself_get_a_configuration_of_their_own() {
    let setting = Setting::new();
    setting
        .new_copy("acme --from demo --dir pretend", true)
        .has("Write a fake");
    setting
        .read("pretend/src/lib.rs")
        .has("../tests/config.yaml")
        .has(r#""/tests/config.yaml""#);
    setting
        .read("pretend/tests/config.yaml")
        .has("never give it a real URL");

    setting.repo.write(
        "reference-providers/demo/tests/fake_cloud.rs",
        "//! A fake.\n",
    );
    setting
        .new_copy("acme --from demo --dir faked", true)
        .has("`tests/fake_cloud.rs`");
    assert!(!setting.path("faked/tests/config.yaml").exists());
}

#[test]
fn a_copy_of_an_expander_is_not_described_as_a_clouds_provider() {
    let setting = Setting::new();
    let write = |file, text| {
        setting
            .repo
            .write(format!("reference-providers/demo/{file}"), text)
    };
    write(
        "src/main.rs",
        "fn main() {\n    scalewright::expander::run()\n}\n",
    );
    write("src/policy.rs", "//! The choice.\n");
    setting
        .new_copy("acme --from demo --dir a", true)
        .has("1. `src/policy.rs`")
        .lacks("cloud");
    setting
        .read("a/README.md")
        .has("A Cluster Autoscaler expander for Acme")
        .has("check --expander")
        .has("## Upgrade Scalewright")
        .lacks("--insecure");
    setting.read("a/Dockerfile").has("EXPOSE 7000");
    setting.read("a/tests/config.yaml").lacks("machines");
}

#[test]
fn it_warns_of_a_revision_that_others_cannot_get() {
    let setting = Setting::new();
    setting
        .new_copy("acme --from demo --dir a", true)
        .lacks("warning");
    setting
        .repo
        .append("crates/scalewright/src/lib.rs", "// Changed.");
    setting
        .new_copy("acme --from demo --dir b", true)
        .has("uncommitted");

    setting.repo.commit();
    setting
        .new_copy("acme --from demo --dir c", true)
        .has("on no remote")
        .lacks("uncommitted");
    setting.read("c/Cargo.toml").has("path = ").lacks("git = ");

    setting.repo.push_to("fork", "git@example.com:me/fork.git");
    setting
        .new_copy("acme --from demo --dir d", true)
        .lacks("warning");
    setting
        .read("d/Cargo.toml")
        .has(r#"git = "https://example.com/me/fork""#);
}

#[test]
fn without_a_web_address_the_copy_depends_on_the_clone() {
    let setting = Setting::new();
    let depends_on_the_clone = |dir: &str| {
        setting
            .new_copy(&format!("acme --from demo --dir {dir}"), true)
            .has("no git remote on the web")
            .has("the Dockerfile");
        setting.read(&format!("{dir}/Cargo.toml")).lacks("git = ");
        setting
            .read(&format!("{dir}/README.md"))
            .has("(file:///")
            .has("a%20book")
            .lacks("example.com")
            .lacks("@");
    };
    setting.repo.push_to("origin", "/srv/git/repo.git");
    depends_on_the_clone("local-remote");
    setting.repo.git("config --remove-section remote.origin");
    depends_on_the_clone("no-remote");
    fs::remove_dir_all(setting.repo.path(".git")).unwrap();
    depends_on_the_clone("no-git");
    setting
        .cargo(&setting.path("no-git"), "test --locked")
        .has("1 passed");
}

#[test]
fn the_kit_can_be_asked_for_by_path() {
    let setting = Setting::new();
    setting
        .new_copy("acme --from demo --dir a --kit-path .", false)
        .has("has no crates/scalewright");
    setting.wrote_nothing();

    setting
        .new_copy("acme --from demo --dir a --kit-path", true)
        .has("the Dockerfile");
    setting
        .cargo(&setting.path("a"), "test --locked")
        .has("1 passed");
}

#[test]
fn a_bad_request_is_refused_with_its_fix() {
    let setting = Setting::new();
    for (name, fix) in [
        ("fn", "keyword; try `fn-cloud`"),
        ("self", "keyword"),
        ("1and1", "try `cloud-1and1`"),
        ("BigSky", "try `big-sky`"),
        ("big_sky", "try `big-sky`"),
        ("../up", "try `up`"),
        ("云", "such as `acme`"),
        ("ümlaut", "must be in ASCII"),
        ("acme-provider", "try `acme`"),
        ("scalewright", "a dependency; try `scalewright-cloud`"),
        ("check", "a dependency"),
        ("option", "a type `Option`"),
        (&"a".repeat(55), "at most 54"),
    ] {
        setting
            .new_copy(&format!("{name} --from demo --dir a"), false)
            .has(fix);
    }
    setting
        .new_copy("acme --from aws --dir a", false)
        .has("one of: demo");
    setting.wrote_nothing();
}

#[test]
fn it_never_overwrites() {
    let setting = Setting::new();
    fs::write(setting.path(".mine"), "mine").unwrap();
    for dir in [".", ".mine", ".mine/below", "missing/.."] {
        setting
            .new_copy(&format!("acme --from demo --dir {dir}"), false)
            .has("new or empty folder");
    }
    assert_eq!(setting.read(".mine").0, "mine");
    assert_eq!(fs::read_dir(&setting.here).unwrap().count(), 1);
}

#[test]
fn a_folder_that_holds_only_git_counts_as_empty() {
    let setting = Setting::new();
    fs::create_dir(setting.path(".git")).unwrap();
    fs::write(setting.path(".git/HEAD"), "mine").unwrap();
    setting.new_copy("acme --from demo --dir .", true);
    setting.read("Cargo.toml").has("acme-provider");
    assert_eq!(setting.read(".git/HEAD").0, "mine");
}

#[test]
fn a_copy_inside_another_workspace_builds_and_does_not_break_it() {
    let setting = Setting::new();
    fs::write(
        setting.path("Cargo.toml"),
        "[workspace]\nmembers = [\"crates/*\"]\n",
    )
    .unwrap();
    setting
        .new_copy("one --from demo --dir crates/one --kit-path", true)
        .has("as a member");
    setting
        .new_copy("two --from demo --dir tools/two --kit-path", true)
        .lacks("as a member");

    setting
        .cargo(&setting.path(""), "check")
        .has("one-provider");
    setting
        .cargo(&setting.path("tools/two"), "check --locked")
        .has("two-provider");
}

#[test]
fn a_go_provider_is_copied_without_go_and_keeps_its_old_name_only_as_its_origin() {
    for from in ["go-externalgrpc", "go-karpenter"] {
        let copy = TempDir::new().unwrap();
        let new = |flags: &str, succeeds| {
            let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
            xtask.arg("new").args(flags.split(' ')).env("PATH", "");
            run(
                xtask.args(["--from", from, "--dir"]).arg(copy.path()),
                succeeds,
            )
        };
        new("BigSky", false).has("try `big-sky`");
        new("big-sky --kit-path", false).has("does not use the kit");
        new("big-sky", true).has("`cloud.go`");
        new("big-sky", false).has("is not empty");

        let read = |file: &str| Text(fs::read_to_string(copy.path().join(file)).unwrap());
        read("go.mod").has("module example.com/big-sky-provider\n");
        read("memory.go").has("\"big-sky://");
        read("README.md").has(from).lacks("../").lacks("@");
        read("Dockerfile").has("FROM golang:1.").lacks("@");
        read(".github/workflows/ci.yml").has("go test");
        for file in ["main.go", "cloud.go", "provider.go"] {
            read(file).lacks(from).lacks("ANCHOR").lacks("\n\n\n");
        }
    }
}

#[test]
fn a_real_copy_has_the_tested_versions_and_none_of_the_old_name() {
    let copy = TempDir::new().unwrap();
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    xtask.args("new acme --from in-memory --kit-path --dir".split(' '));
    run(xtask.arg(copy.path()), true)
        .has("Delete `reconnect` from")
        .has("`tests/behaviour.rs`");

    let read = |file: &str| Text(fs::read_to_string(copy.path().join(file)).unwrap());
    for file in [
        "src/lib.rs",
        "src/main.rs",
        "src/machines.rs",
        "tests/behaviour.rs",
    ] {
        read(file)
            .lacks("InMemory")
            .lacks("in_memory")
            .lacks("in-memory")
            .lacks("../config.yaml");
    }
    read("src/machines.rs").lacks("Pacing");
    read("Cargo.toml").has(r#"default = ["kube"]"#);
    read("config.yaml").lacks("listLag");
    read("config.karpenter.yaml").lacks("listLag");
    read("tests/config.yaml").has("listLag: 0s");
    read("tests/contract.rs").has("listInterval: 1s");
    read("README.md").has("--validate");
    let (lock, tested) = (read("Cargo.lock"), include_str!("../../../Cargo.lock"));
    lock.has(r#"name = "tonic""#).lacks("mdbook");
    for checksum in lock.0.lines().filter(|line| line.starts_with("checksum")) {
        assert!(tested.contains(checksum), "{checksum}");
    }
}
