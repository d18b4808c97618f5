//! Runs user data under a real shell, with nothing on its PATH that can leave a temp folder.

use std::{
    collections::BTreeMap,
    env, fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

const REAL_PROGRAMS: [&str; 4] = ["cat", "mkdir", "mktemp", "rm"];

/// The stubs are shell functions: a program written by one test thread cannot be run while
/// another thread's child still holds it open.
const STUBS: &str = r#"
intruder() { echo ran >>intruded; }
sleep() { :; }
getconf() { case $1 in PAGESIZE) echo 1 ;; _PHYS_PAGES) echo "$MEMORY" ;; *) return 1 ;; esac; }
stat() { [ "$4" = /var/lib ] && echo "$DISK * 1"; }
kubeadm() { [ "$1 $2" = "join --config" ] && cat "$3" >kubeadm.yaml; }
systemctl() { [ "$*" = "enable --now k3s-agent" ] && cat "$K3S_CONFIG_FILE" >k3s.yaml; }
acme_join() { printf '%s\0' "$@" >acme.args; }
curl() {
  read -r calls <calls
  echo $((calls + 1)) >calls
  for url; do :; done
  printf %s "$url" >url
  if [ "$calls" -lt "$OUTAGE" ]; then printf 99; return 18; fi
  printf %s "$ANSWER"
}
"#;

/// A machine that is about to boot.
#[derive(Clone)]
pub struct Host {
    pub shell: &'static str,
    pub memory: u64,
    pub disk: u64,
    /// What the metadata service says.
    pub answer: String,
    /// How many requests break off half-way first.
    pub outage: u32,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            shell: "sh",
            memory: 4 << 30,
            disk: 40 << 30,
            answer: "1\n".to_owned(),
            outage: 0,
        }
    }
}

pub struct Booted {
    folder: TempDir,
    pub succeeded: bool,
    pub output: String,
}

/// What reached the program that joins.
#[derive(Debug, PartialEq)]
pub struct Joined {
    pub server: String,
    pub token: String,
    /// By the name of the kubelet's flag.
    pub flags: BTreeMap<String, String>,
}

impl Host {
    pub fn boot(&self, script: &str) -> Booted {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        for name in ["bin", "tmp"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        for program in REAL_PROGRAMS {
            symlink(find(program), root.join("bin").join(program)).unwrap();
        }
        fs::write(root.join("calls"), "0\n").unwrap();
        fs::write(root.join("user-data"), script).unwrap();
        let output = Command::new(find(self.shell))
            .args(["-c", &format!("{STUBS}. ./user-data")])
            .current_dir(root)
            .env_clear()
            .env("PATH", root.join("bin"))
            .env("TMPDIR", root.join("tmp"))
            .env("K3S_CONFIG_FILE", root.join("k3s/config.yaml"))
            .env("MEMORY", self.memory.to_string())
            .env("DISK", self.disk.to_string())
            .env("ANSWER", &self.answer)
            .env("OUTAGE", self.outage.to_string())
            .output()
            .unwrap();
        Booted {
            folder,
            succeeded: output.status.success(),
            output: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        }
    }
}

impl Booted {
    pub fn file(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.folder.path().join(name)).ok()
    }

    pub fn mode(&self, name: &str) -> u32 {
        let metadata = fs::metadata(self.folder.path().join(name)).unwrap();
        metadata.permissions().mode() & 0o777
    }

    pub fn temp_files(&self) -> usize {
        fs::read_dir(self.folder.path().join("tmp"))
            .unwrap()
            .count()
    }

    pub fn joined(&self) -> Option<Joined> {
        let kubeadm = self.file("kubeadm.yaml").map(|yaml| kubeadm(&yaml));
        kubeadm
            .or_else(|| self.file("k3s.yaml").map(|yaml| k3s(&yaml)))
            .or_else(|| self.file("acme.args").map(|args| acme(&args)))
    }
}

fn find(program: &str) -> PathBuf {
    let folders = env::split_paths(&env::var_os("PATH").unwrap()).collect::<Vec<_>>();
    let mut paths = folders.iter().map(|folder| folder.join(program));
    paths.find(|path| Path::is_file(path)).expect(program)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn texts(list: &Value) -> Vec<String> {
    list.as_array().unwrap().iter().map(text).collect()
}

fn flag(argument: &str) -> (String, String) {
    let (name, value) = argument.split_once('=').unwrap();
    (name.trim_start_matches('-').to_owned(), value.to_owned())
}

fn kubeadm(yaml: &str) -> Joined {
    let config: Value = serde_saphyr::from_str(yaml).unwrap();
    let discovery = &config["discovery"]["bootstrapToken"];
    assert_eq!(texts(&discovery["caCertHashes"]), [super::HASH]);
    let node = &config["nodeRegistration"];
    let extra = node["kubeletExtraArgs"].as_array().unwrap().iter();
    let flags = extra.map(|flag| (text(&flag["name"]), text(&flag["value"])));
    let name = ("hostname-override".to_owned(), text(&node["name"]));
    Joined {
        server: text(&discovery["apiServerEndpoint"]),
        token: text(&discovery["token"]),
        flags: flags.chain([name]).collect(),
    }
}

fn k3s(yaml: &str) -> Joined {
    let config: Value = serde_saphyr::from_str(yaml).unwrap();
    let extra = texts(&config["kubelet-arg"]);
    let own = [
        ("hostname-override", text(&config["node-name"])),
        ("node-labels", texts(&config["node-label"]).join(",")),
        (
            "register-with-taints",
            texts(&config["node-taint"]).join(","),
        ),
    ];
    let own = own.into_iter().filter(|(_, value)| !value.is_empty());
    let own = own.map(|(name, value)| (name.to_owned(), value));
    let url = text(&config["server"]);
    Joined {
        server: url.strip_prefix("https://").unwrap().to_owned(),
        token: text(&config["token"]),
        flags: extra.iter().map(|text| flag(text)).chain(own).collect(),
    }
}

fn acme(arguments: &str) -> Joined {
    let arguments: Vec<_> = arguments.split_terminator('\0').collect();
    let ["--server", server, "--token", token, "--", flags @ ..] = &arguments[..] else {
        panic!("{arguments:?}");
    };
    Joined {
        server: server.to_string(),
        token: token.to_string(),
        flags: flags.iter().map(|text| flag(text)).collect(),
    }
}
