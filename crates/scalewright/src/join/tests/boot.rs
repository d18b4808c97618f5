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

const REAL_PROGRAMS: [&str; 5] = ["cat", "cut", "mkdir", "mktemp", "rm"];

/// The stubs are shell functions: a program written by one test thread cannot be run while
/// another thread's child still holds it open.
const STUBS: &str = r#"
intruder() { echo ran >>intruded; }
sleep() { :; }
getconf() { case $1 in PAGESIZE) echo 1 ;; _PHYS_PAGES) echo "$MEMORY" ;; *) return 1 ;; esac; }
stat() { [ "$4" = /var/lib ] && echo "$DISK * 1"; }
kubeadm() {
  echo "$1" >>kubeadm.calls
  if [ "$FAILURES" -gt 0 ] && [ "$1" = join ]; then FAILURES=$((FAILURES - 1)); return 1; fi
  [ "$1 $2" != "join --config" ] || { cat "$3" >kubeadm.yaml; cat "$KUBEADM_PATCHES"/kubeletconfiguration* >kubelet.yaml; }
}
systemctl() {
  case $* in
    'enable --now k3s-agent --no-block') file=$K3S_CONFIG_FILE ;;
    'enable --now rke2-agent --no-block') file=$RKE2_CONFIG_FILE ;;
  esac
  cat "$file" >k3s.yaml && cat "${file%/*}/kubelet.yaml" >kubelet.yaml
}
ip() { echo "3: eth1    inet $5/20 scope global eth1"; }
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
    /// How many times `kubeadm join` fails first.
    pub failures: u32,
    /// More of this machine's programs, for its PATH.
    pub programs: &'static [&'static str],
}

impl Default for Host {
    fn default() -> Self {
        Self {
            shell: "sh",
            memory: 4 << 30,
            disk: 40 << 30,
            answer: "1\n".to_owned(),
            outage: 0,
            failures: 0,
            programs: &[],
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
        for program in REAL_PROGRAMS.iter().chain(self.programs) {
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
            .env("RKE2_CONFIG_FILE", root.join("rke2/config.yaml"))
            .env("KUBEADM_PATCHES", root.join("patches"))
            .env("FAILURES", self.failures.to_string())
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
        let mut joined = kubeadm
            .or_else(|| self.file("k3s.yaml").map(|yaml| k3s(&yaml)))
            .or_else(|| self.file("acme.args").map(|args| acme(&args)))?;
        joined.flags.extend(
            self.file("kubelet.yaml")
                .iter()
                .flat_map(|yaml| as_flags(yaml)),
        );
        Some(joined)
    }
}

fn find(program: &str) -> PathBuf {
    if program == "python3" {
        // The one on the PATH may be a version manager's script.
        let script = "import sys; print(sys.executable, end='')";
        let output = Command::new(program).args(["-c", script]).output();
        return String::from_utf8(output.expect(program).stdout)
            .unwrap()
            .into();
    }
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

/// A kubelet's configuration file, as the flags that would say the same.
fn as_flags(yaml: &str) -> Vec<(String, String)> {
    let config: Value = serde_saphyr::from_str(yaml).unwrap();
    let pairs = |key: &str, between: char| {
        let pairs = config[key].as_object().unwrap().iter();
        Vec::from_iter(pairs.map(|(name, it)| format!("{name}{between}{}", text(it)))).join(",")
    };
    let taint = |it: &Value| {
        format!(
            "{}={}:{}",
            text(&it["key"]),
            text(&it["value"]),
            text(&it["effect"])
        )
    };
    let taints = Vec::from_iter(
        config["registerWithTaints"]
            .as_array()
            .unwrap()
            .iter()
            .map(taint),
    );
    let flags = [
        ("provider-id", text(&config["providerID"])),
        ("max-pods", config["maxPods"].to_string()),
        ("kube-reserved", pairs("kubeReserved", '=')),
        ("eviction-hard", pairs("evictionHard", '<')),
        ("register-with-taints", taints.join(",")),
    ];
    let flags = flags.into_iter().filter(|(_, value)| !value.is_empty());
    flags
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

fn kubeadm(yaml: &str) -> Joined {
    let config: Value = serde_saphyr::from_str(yaml).unwrap();
    let discovery = &config["discovery"]["bootstrapToken"];
    let node = &config["nodeRegistration"];
    let extra = node["kubeletExtraArgs"].as_array().unwrap().iter();
    let flags = extra.map(|flag| (text(&flag["name"]), text(&flag["value"])));
    let name = ("hostname-override".to_owned(), text(&node["name"]));
    Joined {
        server: text(&discovery["apiServerEndpoint"]),
        token: text(&discovery["token"]),
        flags: flags
            .chain([
                name,
                ("ca-hash".to_owned(), text(&discovery["caCertHashes"][0])),
            ])
            .collect(),
    }
}

fn k3s(yaml: &str) -> Joined {
    let config: Value = serde_saphyr::from_str(yaml).unwrap();
    let extra = texts(&config["kubelet-arg"]);
    let own = [
        ("hostname-override", text(&config["node-name"])),
        ("node-labels", texts(&config["node-label"]).join(",")),
        (
            "node-ip",
            config["node-ip"].as_str().unwrap_or_default().to_owned(),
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
