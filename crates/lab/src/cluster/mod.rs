//! A throw-away control plane.

mod access;
mod joining;
mod process;

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

pub use self::joining::GUESTS_SERVER;
pub use self::process::Process;
use self::process::Watchdog;

/// How long a program may take to start. It needs seconds, unless the machine is overloaded.
pub const START_LIMIT: Duration = Duration::from_secs(180);

/// etcd has no password, so it listens only in the cluster's folder, which no other user can enter.
/// It wants a socket's name to look like `HOST:PORT`.
const ETCD_SOCKET: &str = "etcd-client:0";

/// Where the control plane's programs are. [`Installer`](crate::Installer) finds them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ControlPlane {
    /// `etcd`
    pub etcd: PathBuf,
    /// `kube-apiserver`
    pub api_server: PathBuf,
    /// `kube-scheduler`
    pub scheduler: PathBuf,
    /// `kube-controller-manager`
    pub controller_manager: PathBuf,
}

impl ControlPlane {
    /// The four programs in one folder, under their usual names.
    pub fn in_folder(folder: &Path) -> Self {
        Self {
            etcd: folder.join("etcd"),
            api_server: folder.join("kube-apiserver"),
            scheduler: folder.join("kube-scheduler"),
            controller_manager: folder.join("kube-controller-manager"),
        }
    }
}

/// A real etcd, API server, scheduler and controller manager on loopback, with no Nodes.
///
/// Dropping it ends the programs and removes its folder.
pub struct Cluster {
    client: kube::Client,
    pub(crate) api_port: u16,
    pub(crate) logs: PathBuf,
    // Dropped in this order: the programs first, then the folder that they write to.
    processes: Mutex<Vec<Process>>,
    folder: TempDir,
    _janitor: Watchdog,
}

impl Cluster {
    /// Starts the programs and waits until the cluster accepts pods.
    ///
    /// Each program's log goes to `NAME.log` in `logs`, or else in the cluster's own folder.
    pub async fn start(programs: &ControlPlane, logs: Option<&Path>) -> Result<Self> {
        // The API server cannot be handed a socket, so another process may take its port first.
        let mut attempts_left = 5;
        loop {
            attempts_left -= 1;
            match Self::attempt(programs, logs).await {
                Err(error)
                    if attempts_left > 0
                        && error.to_string().contains("address already in use") => {}
                result => return result,
            }
        }
    }

    /// A client with every right.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// A kubeconfig file with every right, for `kubectl` and other programs.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder().join(access::KUBECONFIG)
    }

    /// A folder that only this user can read, and that goes when the cluster does.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs one more program in [`folder`](Self::folder), with a clean environment, for as long as
    /// the cluster lives. If it ends, [`check`](Self::check) fails.
    pub fn spawn(
        &self,
        name: &str,
        program: &Path,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<()> {
        self.spawn_with(name, program, args, &[])
    }

    /// Kills the program of that name, if it runs.
    pub fn kill(&self, name: &str) {
        self.processes.lock().retain(|process| process.name != name);
    }

    /// Fails if a program has ended, with its name and last lines.
    pub fn check(&self) -> Result<()> {
        // Oldest first: when etcd dies, the others follow.
        self.processes
            .lock()
            .iter_mut()
            .rev()
            .try_for_each(Process::check)
    }

    /// Polls `condition` until it holds. Fails when `limit` passes or a program ends.
    ///
    /// `what` completes the words "waiting for".
    pub async fn wait_until<F: Future<Output = bool>>(
        &self,
        what: &str,
        limit: Duration,
        mut condition: impl FnMut() -> F,
    ) -> Result<()> {
        let pause = || sleep(Duration::from_millis(100));
        let holds = async {
            while !condition().await {
                pause().await;
            }
        };
        let crash = async {
            loop {
                if let Err(error) = self.check() {
                    return error;
                }
                pause().await;
            }
        };
        tokio::select! {
            biased;
            error = crash => Err(error),
            held = timeout(limit, holds) => match held {
                Ok(()) => Ok(()),
                Err(_) => bail!("gave up waiting for {what} after {} s", limit.as_secs()),
            },
        }
    }

    /// Like [`spawn`](Self::spawn), for a program that finds its cluster through `KUBECONFIG`.
    pub(crate) fn spawn_client(&self, name: &str, program: &Path, args: Vec<String>) -> Result<()> {
        self.spawn_with(name, program, args, &[("KUBECONFIG", access::KUBECONFIG)])
    }

    fn spawn_with(
        &self,
        name: &str,
        program: &Path,
        args: impl IntoIterator<Item = impl Into<OsString>>,
        variables: &[(&str, &str)],
    ) -> Result<()> {
        let mut command = Process::isolated(program, self.folder())?;
        command.args(args.into_iter().map(Into::<OsString>::into));
        self.run(name, command.envs(variables.iter().copied()))
    }

    /// Runs a user's own command, as their shell would.
    pub(crate) fn spawn_shell(&self, name: &str, script: &str) -> Result<()> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script]);
        self.run(name, shell.env("LAB_KUBECONFIG", self.kubeconfig()))
    }

    fn run(&self, name: &str, command: &mut Command) -> Result<()> {
        let process = Process::start(name, command, self.logs.join(format!("{name}.log")))?;
        // The newest is dropped first, so that no program sees its server go.
        self.processes.lock().insert(0, process);
        Ok(())
    }

    pub(crate) fn recent_log(&self, name: &str) -> Vec<String> {
        let processes = self.processes.lock();
        let process = processes.iter().find(|process| process.name == name);
        process.map(Process::recent_log).unwrap_or_default()
    }

    async fn attempt(programs: &ControlPlane, logs: Option<&Path>) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("scalewright-lab-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot make a temporary folder")?;
        let logs = path::absolute(logs.unwrap_or(folder.path()))?;
        fs::create_dir_all(&logs).with_context(|| format!("cannot make {}", logs.display()))?;
        let api_port = free_port().context("cannot listen on 127.0.0.1")?;
        let cluster = Self {
            client: access::grant(folder.path(), &format!("https://127.0.0.1:{api_port}"))?,
            api_port,
            logs,
            processes: Mutex::default(),
            _janitor: Watchdog::removing(folder.path()).context("cannot run /bin/sh")?,
            folder,
        };
        cluster.start_servers(programs).await?;
        cluster.start_controllers(programs).await?;
        Ok(cluster)
    }

    async fn start_servers(&self, programs: &ControlPlane) -> Result<()> {
        let etcd = format!("unix://{ETCD_SOCKET}");
        let etcd_flags = [
            &format!("--listen-client-urls={etcd}"),
            &format!("--advertise-client-urls={etcd}"),
            "--listen-peer-urls=unix://etcd-peer:0",
            "--data-dir=etcd",
            // The only member need not wait a second to elect itself.
            "--heartbeat-interval=20",
            "--election-timeout=200",
        ];
        self.spawn("etcd", &programs.etcd, etcd_flags)?;
        // An API server that comes too early backs off for a second.
        let listens = || async { self.folder().join(ETCD_SOCKET).exists() };
        self.wait_until("etcd", START_LIMIT, listens).await?;

        let flags = [
            &format!("--etcd-servers={etcd}"),
            &format!("--secure-port={}", self.api_port),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=Node,RBAC",
            "--allow-privileged=true",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
        ];
        self.spawn(
            "kube-apiserver",
            &programs.api_server,
            flags
                .into_iter()
                .chain(access::FLAGS)
                .chain(joining::API_SERVER_FLAGS),
        )?;
        let ready = || async {
            let Ok(request) = http::Request::get("/readyz").body(Vec::new()) else {
                return false;
            };
            self.client.request_text(request).await.is_ok()
        };
        self.wait_until("kube-apiserver", START_LIMIT, ready).await
    }

    async fn start_controllers(&self, programs: &ControlPlane) -> Result<()> {
        let flags = [
            &format!("--kubeconfig={}", access::KUBECONFIG),
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ];
        self.spawn("kube-scheduler", &programs.scheduler, flags)?;
        // Its default is a system folder, which it would create.
        let plugins = ["--flex-volume-plugin-dir=volume-plugins"];
        self.spawn(
            "kube-controller-manager",
            &programs.controller_manager,
            flags
                .into_iter()
                .chain(plugins)
                .chain(joining::CONTROLLER_MANAGER_FLAGS),
        )?;
        // No pod is admitted until the controller manager has made this.
        let accounts = Api::<ServiceAccount>::default_namespaced(self.client());
        let exists = || async { accounts.get("default").await.is_ok() };
        self.wait_until("kube-controller-manager", START_LIMIT, exists)
            .await
    }
}

fn free_port() -> std::io::Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
