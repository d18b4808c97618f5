//! Runs a program as a pod's container: its arguments, variables, volumes and ServiceAccount.
//!
//! Mount paths move into a temporary folder, and every address becomes one on loopback.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use scalewright_e2e::process;
use serde_json::Value;

use super::cluster::{TestCluster, core, number_of};
use super::helm::NAMESPACE;
use crate::support::objects::{items, text};

const ENV: &str = "/usr/bin/env";
const TOKEN_MOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Container<'a> {
    cluster: &'a TestCluster,
    pub pod: Value,
    spec: Value,
}

impl<'a> Container<'a> {
    /// The container `name` of the pod whose name starts with `pod`, with its volumes in place.
    pub async fn of(cluster: &'a TestCluster, pod: &str, name: &str) -> Self {
        let pod = cluster.pod(pod).await;
        let all = ["initContainers", "containers"].map(|key| &pod["spec"][key]);
        let spec = all.into_iter().flat_map(items).find(|one| {
            // Upstream's chart puts the cloud provider before the name.
            text(&one["name"]).ends_with(name)
        });
        let mut spec = spec.expect(name).clone();
        spec["name"] = name.into();
        let container = Self { cluster, pod, spec };
        container.mount().await;
        container
    }

    /// Starts it, or starts it again.
    pub async fn start(&self, program: &Path, more: &[String]) {
        self.stop();
        let mut line = self.command_line(program).await;
        line.extend_from_slice(more);
        let env = Path::new(ENV);
        self.cluster
            .control_plane
            .spawn(&self.process(), env, line)
            .unwrap();
    }

    /// Runs it to its end.
    pub async fn run(&self, program: &Path) -> Result<String, String> {
        let mut command = Command::new(ENV);
        command.env_clear();
        command.args(self.command_line(program).await);
        process::run(command).await
    }

    /// The arguments of `env`.
    async fn command_line(&self, program: &Path) -> Vec<String> {
        let mut line: Vec<_> = items(&self.spec["env"]).map(|v| self.variable(v)).collect();
        let mut flags = Vec::new();
        // The token cannot be put where a pod has it, so each program is told where it is.
        if let Some(kubeconfig) = self.kubeconfig() {
            match text(&self.spec["name"]) {
                "provider" | "cluster-autoscaler" => {
                    flags.push(format!("--kubeconfig={}", kubeconfig.display()));
                }
                _ => line.push(format!("KUBECONFIG={}", kubeconfig.display())),
            }
        }
        line.push(program.display().to_string());
        let command = items(&self.spec["command"]).skip(1);
        for arg in command.chain(items(&self.spec["args"])) {
            line.push(self.localise(&self.on_loopback(text(arg))).await);
        }
        [line, flags].concat()
    }

    /// Kills it, and fails if the API server had refused it anything.
    pub fn stop(&self) {
        self.cluster.control_plane.kill(&self.process());
        let log = self.log();
        let is_refusal = |line: &&str| line.to_lowercase().contains("forbidden");
        let refusals: Vec<_> = log.lines().filter(is_refusal).collect();
        assert!(refusals.is_empty(), "{refusals:#?}");
    }

    pub fn log(&self) -> String {
        self.cluster.log(text(&self.spec["name"]))
    }

    /// Whether its `startup`, `liveness` or `readiness` probe passes.
    pub async fn passes(&self, probe: &str) -> bool {
        let probe = &self.spec[format!("{probe}Probe")];
        if let Some(tcp) = probe.get("tcpSocket") {
            let port = self.cluster.port(&self.pod, &tcp["port"]);
            let connection = tokio::net::TcpStream::connect(("127.0.0.1", port));
            return connection.await.is_ok();
        }
        let get = probe.get("httpGet").expect("it has no such probe");
        let answer = self.fetch(&get["port"], text(&get["path"])).await;
        answer.is_some_and(|(status, _)| status == 200)
    }

    pub async fn until_passes(&self, probe: &str) {
        let what = format!("the {probe} probe of {}", self.spec["name"]);
        let passes = async || self.passes(probe).await;
        self.cluster.until(&what, passes).await;
    }

    pub async fn fetch(&self, port: &Value, path: &str) -> Option<(u16, String)> {
        let port = self.cluster.port(&self.pod, port);
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let request = client.build().unwrap();
        let request = request.get(format!("http://127.0.0.1:{port}{path}"));
        let response = request.send().await.ok()?;
        Some((response.status().as_u16(), response.text().await.ok()?))
    }

    /// The value of one of its flags, as the chart wrote it.
    pub fn flag(&self, name: &str) -> String {
        let mut args = items(&self.spec["command"]).chain(items(&self.spec["args"]));
        let value = args.find_map(|arg| text(arg).strip_prefix(name)?.strip_prefix('='));
        value.expect(name).to_owned()
    }

    /// Where a file of the container really is.
    pub fn path(&self, inside: &str) -> PathBuf {
        let root = self.cluster.control_plane.folder().join("pods");
        let root = root.join(text(&self.pod["metadata"]["name"]));
        root.join(inside.trim_start_matches('/'))
    }

    /// None, unless the pod is given a token.
    pub fn kubeconfig(&self) -> Option<PathBuf> {
        Some(self.path(TOKEN_MOUNT).join("kubeconfig")).filter(|file| file.exists())
    }

    /// Brings its volumes up to date, as a kubelet does.
    pub async fn mount(&self) {
        for mount in items(&self.spec["volumeMounts"]) {
            assert!(mount["subPath"].is_null(), "it would never be updated");
            let folder = self.path(text(&mount["mountPath"]));
            fs::create_dir_all(&folder).unwrap();
            for (name, content) in self.files_of(mount).await {
                fs::write(folder.join("..new"), content).unwrap();
                fs::rename(folder.join("..new"), folder.join(name)).unwrap();
            }
        }
    }

    async fn files_of(&self, mount: &Value) -> BTreeMap<String, Vec<u8>> {
        if mount["mountPath"] == TOKEN_MOUNT {
            return [("kubeconfig".into(), self.own_kubeconfig().await.into())].into();
        }
        let mut volumes = items(&self.pod["spec"]["volumes"]);
        let volume = volumes.find(|one| one["name"] == mount["name"]).unwrap();
        if let Some(name) = volume["secret"]["secretName"].as_str() {
            return self.files_in(&format!("secrets/{name}")).await.expect(name);
        }
        if let Some(name) = volume["configMap"]["name"].as_str() {
            let path = format!("configmaps/{name}");
            return self.files_in(&path).await.expect(name);
        }
        // A later source replaces the files of an earlier one.
        let mut files = BTreeMap::new();
        for secret in items(&volume["projected"]["sources"]).map(|source| &source["secret"]) {
            let path = format!("secrets/{}", text(&secret["name"]));
            let found = self.files_in(&path).await;
            assert!(found.is_some() || secret["optional"] == true, "{path}");
            files.extend(found.unwrap_or_default());
        }
        files
    }

    async fn files_in(&self, path: &str) -> Option<BTreeMap<String, Vec<u8>>> {
        let source = self.cluster.get(&core(path)).await;
        let mut files = BTreeMap::new();
        for (name, content) in source["data"].as_object()? {
            let content = match text(&source["kind"]) {
                "Secret" => BASE64_STANDARD.decode(text(content)).unwrap(),
                _ => self.localise(text(content)).await.into(),
            };
            files.insert(name.clone(), content);
        }
        Some(files)
    }

    async fn own_kubeconfig(&self) -> String {
        let account = text(&self.pod["spec"]["serviceAccountName"]);
        let admin = self.cluster.control_plane.kubeconfig();
        self.cluster
            .kubeconfig_for(&admin, NAMESPACE, account)
            .await
    }

    fn process(&self) -> String {
        format!("pod-{}", text(&self.spec["name"]))
    }

    fn variable(&self, variable: &Value) -> String {
        let source = &variable["valueFrom"];
        let value = if let Some(field) = source["fieldRef"]["fieldPath"].as_str() {
            let pointer = format!("/{}", field.replace('.', "/"));
            text(self.pod.pointer(&pointer).unwrap()).to_owned()
        } else if source["resourceFieldRef"]["resource"] == "limits.memory" {
            let limit = text(&self.spec["resources"]["limits"]["memory"]);
            let gibibytes: u64 = limit.trim_end_matches("Gi").parse().unwrap();
            (gibibytes << 30).to_string()
        } else {
            variable["value"].as_str().unwrap().to_owned()
        };
        format!("{}={value}", text(&variable["name"]))
    }

    /// Moves an address or a port of the pod's own.
    fn on_loopback(&self, arg: &str) -> String {
        let (flag, value) = arg.split_once('=').unwrap_or((arg, ""));
        let moved = |port: &str| self.cluster.port(&self.pod, &port.parse().unwrap());
        match (flag, value.rsplit_once(':')) {
            ("--bind-address", _) => format!("{flag}=127.0.0.1"),
            ("--metrics-port" | "--health-probe-port", _) => format!("{flag}={}", moved(value)),
            ("--listen" | "--metrics-listen" | "--address" | "--autoscaler", Some((_, port))) => {
                format!("{flag}=127.0.0.1:{}", moved(port))
            }
            _ => arg.to_owned(),
        }
    }

    /// Moves mount paths and the addresses of Services.
    pub async fn localise(&self, original: &str) -> String {
        let mut moved = original.to_owned();
        for inside in items(&self.spec["volumeMounts"]).map(|mount| text(&mount["mountPath"])) {
            moved = moved.replace(inside, self.path(inside).to_str().unwrap());
        }
        if moved.contains(".svc") {
            for service in self.cluster.list(&core("services")).await {
                let (name, port) = (&service["metadata"]["name"], &service["spec"]["ports"][0]);
                let address = format!("{}.{NAMESPACE}.svc:{}", text(name), port["port"]);
                if moved.contains(&address) {
                    let port = self.reach(&service, &port["targetPort"]).await;
                    moved = moved.replace(&address, &format!("127.0.0.1:{port}"));
                }
            }
        }
        let leaves_loopback = moved.contains("0.0.0.0") || moved.contains(".svc");
        assert!(!leaves_loopback, "{moved}");
        moved
    }

    /// The loopback port behind a Service. The NetworkPolicy must let this pod through.
    async fn reach(&self, service: &Value, port: &Value) -> u16 {
        let target = self.cluster.pod(text(&service["metadata"]["name"])).await;
        assert!(selects(&service["spec"]["selector"], &target));
        let admitted = admits(self.cluster, &self.pod, &target, port).await;
        assert!(admitted, "the NetworkPolicy drops calls to {service}");
        self.cluster.port(&target, port)
    }
}

pub fn selects(labels: &Value, pod: &Value) -> bool {
    let mut wanted = labels.as_object().unwrap().iter();
    wanted.all(|(key, value)| pod["metadata"]["labels"][key] == *value)
}

/// Reads the policies as a network plugin would, for two pods of the namespace.
pub async fn admits(cluster: &TestCluster, from: &Value, to: &Value, port: &Value) -> bool {
    let path = format!("/apis/networking.k8s.io/v1/namespaces/{NAMESPACE}/networkpolicies");
    let mut policies = cluster.list(&path).await;
    policies.retain(|policy| {
        items(&policy["spec"]["policyTypes"]).any(|kind| kind == "Ingress")
            && selects(&policy["spec"]["podSelector"]["matchLabels"], to)
    });
    let is_peer = |peer: &Value| {
        let labels = peer.pointer("/podSelector/matchLabels");
        labels.is_some_and(|labels| selects(labels, from))
    };
    let allows = |rule: &Value| {
        (rule["from"].is_null() || items(&rule["from"]).any(is_peer))
            && items(&rule["ports"]).any(|open| open["port"] == number_of(to, port))
    };
    let mut rules = policies
        .iter()
        .flat_map(|one| items(&one["spec"]["ingress"]));
    policies.is_empty() || rules.any(allows)
}
