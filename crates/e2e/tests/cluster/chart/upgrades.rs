//! No upgrade or rollback puts files in place that the provider could not start with.

use std::fs;

use scalewright_e2e::workspace;
use scalewright_lab::Workload;
use scalewright_sim::Setting;
use serde_json::{Value, json};

use super::cluster::{TestCluster, core};
use super::container::Container;
use super::helm::{self, render};
use crate::support::objects::text;

const VALUES: &str = "-f cluster-autoscaler.yaml";
const SOUND_TEMPLATE: &str = include_str!("join.sh.j2");

#[tokio::test]
async fn bad_files_never_reach_the_live_config_map() {
    let cluster = TestCluster::start().await;
    let upgrade = format!("upgrade demo ../chart {VALUES} {}", cluster.simulated());
    cluster.install_simulated(VALUES).await;

    let first = live_files(&cluster).await;
    for (mistake, cause) in [
        ("--set provider.config.listLagg=1s".to_owned(), "listLagg"),
        (
            "--set provider.config.nodeGroups[0].instanceType=huge".to_owned(),
            "huge",
        ),
        (with_template(&cluster, "#!/bin/sh\n{{ tokn }}"), "tokn"),
    ] {
        let refusal = validated(&cluster, &format!("{upgrade} {mistake}")).await;
        let complaint = refusal.unwrap_err();
        assert!(complaint.contains(cause), "{mistake}: {complaint}");
        assert_eq!(live_files(&cluster).await, first);
    }

    // Helm goes back by one revision, even to one that was refused.
    let refusal = validated(&cluster, "rollback demo").await;
    assert!(refusal.unwrap_err().contains("huge"));
    assert_eq!(live_files(&cluster).await, first);
    // It then allows no upgrade until a rollback has succeeded.
    let status = cluster.helm("status demo").await;
    assert!(status.contains("pending-rollback"), "{status}");
    cluster.helm("rollback demo 1").await;

    let sound = with_template(&cluster, SOUND_TEMPLATE);
    let accepted = validated(&cluster, &format!("{upgrade} {sound}")).await;
    accepted.unwrap();
    assert_eq!(live_files(&cluster).await["join.sh.j2"], SOUND_TEMPLATE);
    assert!(
        cluster
            .get(&core("configmaps/demo-validate"))
            .await
            .is_null()
    );

    cluster.cloud.set(Setting::new("outage")).unwrap();
    let repair = format!("{upgrade} --set provider.config.maxStaleness=9m");
    validated(&cluster, &repair).await.unwrap_err();
    cluster.helm("rollback demo --no-hooks").await;
    cluster
        .helm(&format!("{repair} --set provider.validate=never"))
        .await;
    assert!(text(&live_files(&cluster).await["config.yaml"]).contains("9m"));
}

#[tokio::test]
async fn the_cluster_is_renamed_only_on_purpose() {
    let cluster = TestCluster::start().await;
    cluster.install(VALUES).await;
    let (files, pod) = (
        live_files(&cluster).await,
        cluster.pod("demo-provider").await,
    );

    let rename = format!("{VALUES} --set provider.config.cluster=east");
    for consent in ["", "east"] {
        let consent = format!("--set provider.abandonCluster={consent}");
        let line = format!("upgrade demo ../chart --no-hooks {rename} {consent}");
        let refusal = helm::helm(&cluster.control_plane.kubeconfig(), &line).await;
        let step = "set provider.abandonCluster=production";
        assert!(refusal.unwrap_err().contains(step));
        assert_eq!(live_files(&cluster).await, files);
    }

    cluster
        .install(&format!(
            "{rename} --set provider.abandonCluster=production"
        ))
        .await;
    assert!(text(&live_files(&cluster).await["config.yaml"]).contains("cluster: east"));
    let is_new =
        async || cluster.pod("demo-provider").await["metadata"]["uid"] != pod["metadata"]["uid"];
    cluster.until("the provider to restart", is_new).await;
}

#[tokio::test]
async fn the_api_server_refuses_a_renderers_rename() {
    let cluster = TestCluster::start().await;
    let apply_first_wave = async |change: &str| {
        let values = format!("{VALUES} --set provider.validate=always,provider.{change}");
        let mut objects = render(&values).await;
        let wave = "argocd.argoproj.io/sync-wave";
        objects.retain(|object| object["metadata"]["annotations"][wave] == "-1");
        let workload = Workload::parse(&objects[0].to_string()).unwrap();
        workload.apply(&cluster.control_plane).await
    };
    apply_first_wave("config.listLag=1s").await.unwrap();
    apply_first_wave("config.listLag=2s").await.unwrap();
    let refusal = apply_first_wave("config.cluster=east").await.unwrap_err();
    assert!(format!("{refusal:#}").contains("immutable"), "{refusal:#}");
    let on_purpose = "config.cluster=east,provider.abandonCluster=production";
    apply_first_wave(on_purpose).await.unwrap();
}

#[tokio::test]
async fn a_renderer_gets_the_job_only_if_it_asks() {
    let no_kit = "--set provider.kit=false,clusterAutoscaler.sidecarImage=a:1";
    for (values, has_job) in [
        ("", false),
        ("--set provider.validate=always", true),
        ("--is-upgrade", true),
        (&format!("--is-upgrade {no_kit}"), false),
    ] {
        let objects = render(&format!("{VALUES} {values}")).await;
        let is_job = |object: &Value| object["kind"] == "Job";
        assert_eq!(objects.iter().any(is_job), has_job, "{values}");
    }
}

#[tokio::test]
async fn the_job_has_the_permissions_that_come_with_the_upgrade() {
    let cluster = TestCluster::start().await;
    cluster
        .apply(&workspace::read(
            "reference-providers/cluster-api/rbac.yaml",
        ))
        .await;
    cluster.install("-f cluster-api.yaml").await;
    let wider = "--set provider.bindings[0].namespace=kube-public";
    let line = format!("upgrade demo ../chart -f cluster-api.yaml {wider}");
    let may_list = async || {
        let what = "list machines.cluster.x-k8s.io kube-public";
        cluster.may("demo-provider", what).await
    };
    let job = async {
        let container = Container::of(&cluster, "demo-validate", "validate").await;
        assert!(container.kubeconfig().is_some());
        cluster.until("the new binding", may_list).await;
        end(&cluster, &container, "Failed").await;
    };
    let kubeconfig = cluster.control_plane.kubeconfig();
    let (upgraded, ()) = tokio::join!(helm::helm(&kubeconfig, &line), job);
    upgraded.unwrap_err();
    let is_revoked = async || !may_list().await;
    cluster.until("the binding to go again", is_revoked).await;
}

async fn live_files(cluster: &TestCluster) -> Value {
    cluster.get(&core("configmaps/demo-provider")).await["data"].clone()
}

fn with_template(cluster: &TestCluster, template: &str) -> String {
    let join = json!({
        "method": "k3s",
        "server": "127.0.0.1:6443",
        "tokenFile": "/var/run/secrets/digitalocean/token",
        "templateFile": "join.sh.j2",
    });
    let values = json!({"provider": {"config": {"join": join}, "files": {"join.sh.j2": template}}});
    let file = cluster.control_plane.folder().join("join-values.json");
    fs::write(&file, values.to_string()).unwrap();
    format!("-f {}", file.display())
}

/// Runs Helm, and the Job that it waits for. Gives the Job's verdict, which Helm must share.
async fn validated(cluster: &TestCluster, line: &str) -> Result<String, String> {
    let job = async {
        let container = Container::of(cluster, "demo-validate", "validate").await;
        let config = fs::read_to_string(container.path(&container.flag("--config")));
        assert!(config.unwrap().contains(&cluster.cloud.api_url()));
        let verdict = container
            .run(&workspace::program("digitalocean-provider"))
            .await;
        let phase = verdict.as_ref().map_or("Failed", |_| "Succeeded");
        end(cluster, &container, phase).await;
        verdict
    };
    let kubeconfig = cluster.control_plane.kubeconfig();
    let (helm, verdict) = tokio::join!(helm::helm(&kubeconfig, line), job);
    assert_eq!(helm.is_ok(), verdict.is_ok(), "{helm:?} {verdict:?}");
    verdict
}

async fn end(cluster: &TestCluster, container: &Container<'_>, phase: &str) {
    let name = text(&container.pod["metadata"]["name"]);
    let status = json!({"status": {"phase": phase}});
    let path = core(&format!("pods/{name}/status"));
    cluster.patch(&path, status).await;
}
