//! The test plays Cluster Autoscaler, from the flags and files of its container.

use std::fs;

use scalewright_e2e::Caller;
use scalewright_proto::expander::expander_client::ExpanderClient;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity};

use super::{PROVIDER, VALUES, assert_probe_fails, start, start_sidecar};
use crate::attached::SEEN_IN;
use crate::chart::cluster::TestCluster;
use crate::chart::container::{Container, admits};
use crate::chart::workload;
use crate::support::choice_between;
use crate::support::objects::text;

#[tokio::test]
async fn provider_expander_and_sidecar_work_as_the_chart_runs_them() {
    let cluster = TestCluster::start().await;
    cluster.make_certificates("certs", &[]).await;
    cluster
        .install_simulated(&format!("{VALUES} -f expander.yaml"))
        .await;
    let provider = start(&cluster, "provider", PROVIDER).await;
    let expander = start(&cluster, "expander", "expander-provider").await;
    let autoscaler = Container::of(&cluster, "demo-autoscaler", "cluster-autoscaler").await;

    assert_eq!(ask_the_expander(&autoscaler).await, ["batch"]);
    grow_and_shrink(&cluster, &autoscaler).await;
    a_renewal_fails_the_probe_until_a_restart(&cluster, &autoscaler).await;
    provider.stop();
    expander.stop();

    assert_eq!(expander.kubeconfig(), None);
    assert!(!admits(&cluster, &expander.pod, &provider.pod, &json!("grpc")).await);
    assert!(!admits(&cluster, &autoscaler.pod, &provider.pod, &json!("metrics")).await);
    for what in [
        "get secrets scalewright",
        "list configmaps scalewright",
        "delete nodes",
    ] {
        assert!(!cluster.may("demo-autoscaler", what).await, "it may {what}");
    }
    for what in [
        "get secrets scalewright",
        "delete pods default",
        "update leases.coordination.k8s.io kube-system kube-scheduler",
    ] {
        assert!(!cluster.may("demo-provider", what).await, "it may {what}");
    }
}

/// Dials loopback, and verifies the name that the chart gave.
async fn connect(address: &str, host: &str, tls: ClientTlsConfig) -> Channel {
    let endpoint = Channel::from_shared(format!("https://{address}")).unwrap();
    let endpoint = endpoint.tls_config(tls.domain_name(host)).unwrap();
    endpoint.connect().await.unwrap()
}

async fn ask_the_expander(autoscaler: &Container<'_>) -> Vec<String> {
    let url = autoscaler.flag("--grpc-expander-url");
    let root = fs::read(autoscaler.path(&autoscaler.flag("--grpc-expander-cert"))).unwrap();
    let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(root));
    let host = url.split(':').next().unwrap();
    let channel = connect(&autoscaler.localise(&url).await, host, tls).await;
    let request = choice_between(["web", "batch"]);
    let answer = ExpanderClient::new(channel).best_options(request).await;
    let chosen = answer.unwrap().into_inner().options.into_iter();
    chosen.map(|option| option.node_group_id).collect()
}

async fn grow_and_shrink(cluster: &TestCluster, autoscaler: &Container<'_>) {
    let config = fs::read_to_string(autoscaler.path(&autoscaler.flag("--cloud-config")));
    let config: Value = serde_saphyr::from_str(&config.unwrap()).unwrap();
    let file = |key: &str| fs::read(text(&config[key])).expect(key);
    let tls = ClientTlsConfig::new()
        .identity(Identity::from_pem(file("cert"), file("key")))
        .ca_certificate(Certificate::from_pem(file("cacert")));
    let host = "demo-provider.scalewright.svc";
    let caller = Caller(connect(text(&config["address"]), host, tls).await);

    caller.increase("batch", 1).await.unwrap();
    let mut seen = Vec::new();
    let is_noticed = async || {
        caller.refresh().await;
        seen = cluster.list("/api/v1/nodes").await;
        seen.retain(|node| node["metadata"]["annotations"][SEEN_IN].is_string());
        !seen.is_empty()
    };
    cluster
        .until("the provider to notice a Node", is_noticed)
        .await;

    let id = text(&seen[0]["spec"]["providerID"]).to_owned();
    caller.delete("batch", &[id]).await.unwrap();
    let keep_refreshing = async {
        loop {
            caller.refresh().await;
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        }
    };
    tokio::select! {
        () = keep_refreshing => {}
        () = workload::until_the_machine_is_gone(cluster) => {}
    }
}

/// The autoscaler's health port. Like Go's server, it keeps an idle connection for ever.
struct HealthPort(JoinHandle<()>);

impl HealthPort {
    async fn open(cluster: &TestCluster, autoscaler: &Container<'_>, status: &'static str) -> Self {
        let address = autoscaler.flag("--address");
        let port = address.rsplit(':').next().unwrap().parse().unwrap();
        let port = cluster.port(&autoscaler.pod, &port);
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        Self(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
                connections.spawn(async move {
                    while lines
                        .next_line()
                        .await?
                        .is_some_and(|line| !line.is_empty())
                    {}
                    let answer = format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n");
                    lines.get_mut().write_all(answer.as_bytes()).await
                });
            }
        }))
    }

    /// A real restart keeps the port closed for about a second.
    async fn close(self, autoscaler: &Container<'_>) {
        self.0.abort();
        self.0.await.unwrap_err();
        assert_probe_fails(autoscaler, "not listening").await;
    }
}

async fn a_renewal_fails_the_probe_until_a_restart(
    cluster: &TestCluster,
    autoscaler: &Container<'_>,
) {
    let sidecar = start_sidecar(cluster, "demo-autoscaler").await;
    assert!(!autoscaler.passes("startup").await);
    let mut port = HealthPort::open(cluster, autoscaler, "200 OK").await;
    assert!(autoscaler.passes("startup").await);
    assert!(autoscaler.passes("liveness").await);
    // The same content in new files is no reason to restart.
    sidecar.mount().await;
    assert!(autoscaler.passes("liveness").await);

    for (folder, flags) in [("certs", &["--renew"][..]), ("new-authority", &[])] {
        cluster.make_certificates(folder, flags).await;
        sidecar.mount().await;
        // The kubelet acts on the third failure in a row.
        for _ in 0..3 {
            assert_probe_fails(autoscaler, "have changed").await;
        }
        port.close(autoscaler).await;
        port = HealthPort::open(cluster, autoscaler, "200 OK").await;
        assert!(autoscaler.passes("liveness").await);
    }

    // Without its certificate, the autoscaler could not start again.
    fs::remove_file(sidecar.path(&sidecar.flag("--watch"))).unwrap();
    assert!(autoscaler.passes("liveness").await);

    // A new sidecar may have missed a renewal.
    sidecar.stop();
    start_sidecar(cluster, "demo-autoscaler").await;
    assert_probe_fails(autoscaler, "unknown certificates").await;

    // The autoscaler's own verdict gets through.
    port.close(autoscaler).await;
    let _port = HealthPort::open(cluster, autoscaler, "500 Internal Server Error").await;
    let answer = autoscaler.fetch(&json!(8085), "/health-check").await;
    assert_eq!(answer.unwrap().0, 500);
}
