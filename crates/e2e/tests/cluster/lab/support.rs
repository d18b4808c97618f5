use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use scalewright_lab::{Cluster, ControlPlane, Installer, Lab, Provider};
use scalewright_proto::externalgrpc::cloud_provider_client::CloudProviderClient;
use scalewright_proto::externalgrpc::*;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tonic::transport::Channel;

/// Far more than any step needs.
pub const LIMIT: Duration = Duration::from_secs(120);

pub const BARE_CONFIG: &str = include_str!("../../../../reference-providers/bare/config.yaml");

/// One of the workspace's programs, which cargo puts one folder above this test.
pub fn built(name: &str) -> PathBuf {
    let program = profile_folder().join(name);
    assert!(
        program.exists(),
        "{name} is not built; run `cargo xtask test --only cluster-tests`"
    );
    program
}

fn profile_folder() -> PathBuf {
    std::env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .to_owned()
}

pub fn cache() -> PathBuf {
    profile_folder().with_file_name("tools").join("lab")
}

pub async fn programs() -> ControlPlane {
    Installer::new(cache())
        .pinned_control_plane()
        .await
        .unwrap()
}

/// A shell script that stands in for a program.
pub fn script(folder: &Path, name: &str, text: &str) -> PathBuf {
    let (source, program) = (folder.join(format!("{name}.txt")), folder.join(name));
    fs::write(&source, format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(&source, fs::Permissions::from_mode(0o755)).unwrap();
    // A file that this process wrote could still be open in another test's fork, and not run.
    assert!(
        Command::new("cp")
            .args([&source, &program])
            .status()
            .unwrap()
            .success()
    );
    program
}

/// Serves the bare provider in this process, and gives its address.
pub async fn bare() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let provider = bare_provider::Provider::from_yaml(BARE_CONFIG).unwrap();
    tokio::spawn(bare_provider::serve(
        provider,
        listener,
        None,
        std::future::pending(),
    ));
    address
}

pub async fn lab(provider: &str) -> Lab {
    let cluster = Cluster::start(&programs().await, None).await.unwrap();
    Lab::start(cluster, Provider::new(provider, None).unwrap(), |entry| {
        println!("{entry}")
    })
    .await
    .unwrap()
}

/// Makes the calls that an autoscaler would.
#[derive(Clone)]
pub struct Caller(CloudProviderClient<Channel>);

impl Caller {
    pub async fn to(address: impl std::fmt::Display) -> Self {
        Self(
            CloudProviderClient::connect(format!("http://{address}"))
                .await
                .unwrap(),
        )
    }

    pub async fn refresh(&self) {
        self.0.clone().refresh(RefreshRequest {}).await.unwrap();
    }

    /// Refreshes until the future is dropped. Machines are seen to boot only at a Refresh.
    pub async fn keep_refreshing(self) {
        loop {
            self.0.clone().refresh(RefreshRequest {}).await.ok();
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    pub async fn increase(&self, group: &str, delta: i32) {
        let request = NodeGroupIncreaseSizeRequest {
            id: group.into(),
            delta,
        };
        self.0
            .clone()
            .node_group_increase_size(request)
            .await
            .unwrap();
    }

    pub async fn delete_all(&self, group: &str) {
        let listed = self
            .0
            .clone()
            .node_group_nodes(NodeGroupNodesRequest { id: group.into() })
            .await
            .unwrap();
        let node = |instance: Instance| ExternalGrpcNode {
            provider_id: instance.id,
            ..Default::default()
        };
        let nodes = listed
            .into_inner()
            .instances
            .into_iter()
            .map(node)
            .collect();
        self.0
            .clone()
            .node_group_delete_nodes(NodeGroupDeleteNodesRequest {
                id: group.into(),
                nodes,
            })
            .await
            .unwrap();
    }
}

/// A program that a test started. It is killed when dropped.
pub struct Running {
    child: Child,
    output: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = File::options().append(true).open(output.path()).unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn()
            .unwrap();
        Self { child, output }
    }

    /// A provider program on a free port, and its address.
    pub async fn provider(name: &str, config: &Path) -> (Self, String) {
        let mut command = Command::new(built(&format!("{name}-provider")));
        let mut provider = Self::start(
            command
                .args(["--listen=127.0.0.1:0", "--insecure", "--config"])
                .arg(config),
        );
        let address = provider.address_after("listening").await;
        (provider, address)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.output.path()).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for a whole line that holds `text`.
    pub async fn line_with(&mut self, text: &str) -> String {
        eventually(text, || {
            let ended = self.child.try_wait().unwrap().is_some();
            let output = self.output();
            let line = output
                .split_inclusive('\n')
                .find(|line| line.contains(text) && line.ends_with('\n'));
            assert!(
                line.is_some() || !ended,
                "it ended without saying {text:?}:\n{output}"
            );
            line.map(str::to_owned)
        })
        .await
    }

    /// The loopback address on the first line that holds `text`.
    pub async fn address_after(&mut self, text: &str) -> String {
        let line = self.line_with(text).await;
        let (_, rest) = line.split_once("127.0.0.1:").unwrap();
        format!(
            "127.0.0.1:{}",
            rest.split(|c: char| !c.is_ascii_digit()).next().unwrap()
        )
    }

    pub async fn ended(&mut self) -> ExitStatus {
        eventually("the program to end", || self.child.try_wait().unwrap()).await
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            println!("{}", self.output());
        }
    }
}

pub async fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < LIMIT * 3, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// The live processes, each with its folder under /proc and its parent's ID.
pub fn processes() -> Vec<(PathBuf, u32)> {
    let describe = |folder: PathBuf| {
        let stat = fs::read_to_string(folder.join("stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|state| *state != "Z")?;
        Some((folder, fields.next()?.parse().ok()?))
    };
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| describe(entry.ok()?.path()))
        .collect()
}

/// The processes that run in a cluster's folder.
pub fn processes_in(folder: &Path) -> Vec<PathBuf> {
    let all = processes().into_iter().map(|(process, _)| process);
    all.filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == folder))
        .collect()
}

/// The local addresses of these processes' listening sockets, as /proc spells them.
pub fn listeners(processes: &[PathBuf]) -> Vec<String> {
    let descriptors = processes
        .iter()
        .flat_map(|process| fs::read_dir(process.join("fd")).unwrap());
    let open: Vec<_> = descriptors
        .filter_map(|descriptor| fs::read_link(descriptor.ok()?.path()).ok())
        .collect();
    let tables = ["tcp", "tcp6"]
        .map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default());
    let rows = tables
        .iter()
        .flat_map(|table| table.lines())
        .map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| row[3] == "0A" && open.contains(&format!("socket:[{}]", row[9]).into()))
        .map(|row| row[1].to_owned())
        .collect()
}

pub async fn assert_all_end(doomed: &[PathBuf]) {
    let all_gone = || {
        processes()
            .iter()
            .all(|(process, _)| !doomed.contains(process))
            .then_some(())
    };
    eventually("every process to end", all_gone).await;
}

#[track_caller]
pub fn assert_has(text: &str, expected: &str) {
    assert!(text.contains(expected), "no {expected:?} in:\n{text}");
}
