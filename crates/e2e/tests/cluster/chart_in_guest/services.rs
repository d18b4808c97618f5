//! What a guest lacks for pods to call Services: kube-proxy, and names.

use serde_json::{Value, json};

use super::release::Release;
use crate::chart::cluster::core;
use crate::chart::helm::NAMESPACE;
use crate::support::objects::{name, text};

pub async fn start(release: &Release) {
    release.apply(include_str!("services.yaml")).await;
    let admin = release.cluster().kubeconfig();
    let kubeconfig = release.kubeconfig_for(&admin, "kube-system", "kube-proxy");
    let mut kubeconfig: Value = serde_json::from_str(&kubeconfig.await).unwrap();
    kubeconfig["clusters"][0]["cluster"]["server"] = json!("https://10.0.2.100:6443");
    let dns = include_str!("dns.py");
    let script = format!(
        "cat >/run/dns.py <<'END'\n{dns}END
        echo '{kubeconfig}' >/run/kube-proxy.conf
        mkdir /run/names
        ip address add 10.96.0.10/32 dev lo
        systemd-run python3 /run/dns.py
        systemd-run kube-proxy --kubeconfig /run/kube-proxy.conf --proxy-mode nftables"
    );
    release.shell(&script).await;

    let call = "curl --silent --max-time 10 --cacert /etc/kubernetes/pki/ca.crt \
        https://10.96.0.1/livez || true";
    let is_routed = async || release.shell(call).await == "ok";
    release.until("kube-proxy", is_routed).await;
}

/// Gives each of the release's Services its name.
pub async fn publish(release: &Release) {
    for service in release.list(&core("services")).await {
        let (name, address) = (name(&service), text(&service["spec"]["clusterIP"]));
        let file = format!("/run/names/{name}.{NAMESPACE}.svc.cluster.local");
        release.shell(&format!("echo {address} >{file}")).await;
    }
}
