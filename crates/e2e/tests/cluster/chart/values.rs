//! What the chart renders and refuses, with no cluster.

use serde_json::{Value, json};

use super::helm::{args, named, offline, render};
use crate::support::objects::items;

const AUTOSCALER: &str = "-f cluster-autoscaler.yaml";
const KARPENTER: &str = "-f karpenter.yaml";

/// Sound values, one mistake, and what the message must say.
#[rustfmt::skip]
const MISTAKES: &[(&str, &str, &str)] = &[
    ("", "logFormat=text", "provider.image must name an image"),
    ("", "provider.image=a:1", "provider.config is empty"),
    ("", "provider.image=a:1,provider.config=config.yaml", "use --set-file"),
    (AUTOSCALER, "provider.replicas=2", "'replicas' not allowed"),
    (AUTOSCALER, "mode=Karpenter", "must be one of 'cluster-autoscaler', 'karpenter', 'external'"),
    (AUTOSCALER, "provider.image=localhost:5000/provider", "with a tag or a digest"),
    (AUTOSCALER, "provider.removeDeadNodes=yes", "must be one of 'auto', true, false"),
    (AUTOSCALER, "provider.extraArgs={--no-cluster}", "has --no-cluster, which the chart sets"),
    (AUTOSCALER, "provider.config.cluster=7", "in quotes"),
    (AUTOSCALER, "provider.config.cluster=", "provider.config needs `cluster`"),
    (AUTOSCALER, "provider.extraArgs={--insecure}", "has --insecure, which the chart sets"),
    (AUTOSCALER, r"provider.files.config\.yaml=x", "made from provider.config"),
    (AUTOSCALER, "provider.kit=false", "clusterAutoscaler.sidecarImage must name"),
    (AUTOSCALER, "provider.kit=false,provider.removeDeadNodes=true", "built on the kit"),
    (AUTOSCALER, "clusterAutoscaler.image=", "clusterAutoscaler.image must name"),
    (AUTOSCALER, "clusterAutoscaler.timeout=30", "'/clusterAutoscaler/timeout'"),
    (AUTOSCALER, "clusterAutoscaler.extraArgs={--leader_elect=false}", "has --leader-elect,"),
    (AUTOSCALER, "placement.avoidLabels=null", "avoidLabels"),
    (AUTOSCALER, "tls.source=none,networkPolicy.enabled=false", "any pod could delete machines"),
    (AUTOSCALER, "karpenter.image=a:1", "set mode=karpenter"),
    (AUTOSCALER, "mode=external", "the chart runs no Cluster Autoscaler"),
    (AUTOSCALER, "mode=external,clusterAutoscaler.image=", "networkPolicy.clients must select"),
    (AUTOSCALER, "expander.enabled=true", "expander.image must name"),
    (AUTOSCALER, "expander.enabled=true,expander.image=a:1,expander.config.a=1,tls.source=none", "needs TLS"),
    (AUTOSCALER, "monitoring.podMonitor=true", "networkPolicy.scrapers"),
    (AUTOSCALER, "monitoring.rules=deploy/alerts.yaml", "--set-file monitoring.rules"),
    (KARPENTER, "mode=external,karpenter.image=", "set placement.nodeSelector"),
    (KARPENTER, "karpenter.image=", "karpenter.image must name"),
    (KARPENTER, "expander.enabled=true", "Karpenter has no expanders"),
    (KARPENTER, "provider.removeDeadNodes=true", "removes its own Nodes"),
    (KARPENTER, "provider.config.karpenter.enabled=false", "would refuse the bridge"),
    (KARPENTER, "tls.source=none", "karpenter.secrets needs TLS"),
    (KARPENTER, "karpenter.extraArgs={-secret-namespaces=a}", "has --secret-namespaces,"),
];

#[tokio::test]
async fn each_mistake_is_refused_with_its_cause() {
    for (values, mistake, cause) in MISTAKES {
        let rendered = offline(&format!("template demo ../chart {values} --set {mistake}")).await;
        let complaint = rendered.expect_err(mistake);
        assert!(complaint.contains(cause), "{mistake}: {complaint}");
    }
    for release in ["1st".to_owned(), "a.b".to_owned(), "a".repeat(44)] {
        let rendered = offline(&format!("template {release} ../chart {AUTOSCALER}")).await;
        assert!(rendered.unwrap_err().contains("the release's name must"));
    }
}

#[tokio::test]
async fn the_autoscaler_and_the_bridge_have_five_minutes_to_start() {
    for (values, name) in [(AUTOSCALER, "demo-autoscaler"), (KARPENTER, "demo-bridge")] {
        let objects = render(values).await;
        let pod = &named(&objects, "Deployment", name)["spec"]["template"]["spec"];
        let container = &pod["containers"][0];
        let probe = &container["startupProbe"];
        assert_eq!(probe["httpGet"], container["livenessProbe"]["httpGet"]);
        let number = |key: &str| probe[key].as_u64().unwrap();
        assert!(number("periodSeconds") * number("failureThreshold") >= 300);
    }
}

#[tokio::test]
async fn every_container_is_read_only_and_probed() {
    let mut containers = 0;
    for values in [KARPENTER, "-f cluster-autoscaler.yaml -f expander.yaml"] {
        let lint = offline(&format!("lint --strict ../chart {values}")).await;
        lint.unwrap();
        for object in render(values).await {
            let pod = &object["spec"]["template"]["spec"];
            for container in items(&pod["containers"]).chain(items(&pod["initContainers"])) {
                assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
                let probes = ["livenessProbe", "startupProbe"];
                assert!(probes.iter().any(|probe| container[probe].is_object()));
                containers += 1;
            }
        }
    }
    assert_eq!(containers, 6);
}

#[tokio::test]
async fn only_what_is_read_once_restarts_a_pod() {
    let restarted = async |base: &str, change: &str| {
        let before = render(base).await;
        let after = render(&format!("{base} --set {change}")).await;
        [
            ("StatefulSet", "demo-provider"),
            ("Deployment", "demo-autoscaler"),
        ]
        .map(|(kind, name)| named(&before, kind, name) != named(&after, kind, name))
    };
    let config = "provider.config.listLag=9s";
    assert_eq!(restarted(AUTOSCALER, config).await, [false, false]);
    let timeout = "clusterAutoscaler.timeout=9s";
    assert_eq!(restarted(AUTOSCALER, timeout).await, [false, true]);
    let no_kit =
        format!("{AUTOSCALER} --set provider.kit=false,clusterAutoscaler.sidecarImage=a:1");
    assert_eq!(restarted(&no_kit, config).await, [true, false]);
}

#[tokio::test]
async fn the_priority_expander_may_watch_its_config_map() {
    for choice in [
        "--set clusterAutoscaler.extraArgs={--expander=priority}",
        "-f expander.yaml --set expander.fallback=priority",
    ] {
        let objects = render(&format!("{AUTOSCALER} {choice}")).await;
        let role = named(&objects, "Role", "scalewright:demo-autoscaler");
        let watches = |rule: &Value| items(&rule["verbs"]).any(|verb| verb == "watch");
        assert!(items(&role["rules"]).any(watches), "{choice}");
    }
}

#[tokio::test]
async fn only_an_autoscaler_that_has_the_flag_is_told_to_force_deletes() {
    for (image, has_flag) in [
        ("ca:v1.31.5", false),
        ("ca:v1.32.0", true),
        ("mirror:5000/ca:1.36.1-ours.2@sha256:ab", true),
        ("mirror/v1.36/ca:v1.29.0", false),
        ("ca@sha256:ab", false),
        ("ca:latest", false),
    ] {
        let objects = render(&format!(
            "{AUTOSCALER} --set clusterAutoscaler.image={image}"
        ))
        .await;
        let mut flags = args(named(&objects, "Deployment", "demo-autoscaler"));
        let is_passed = flags.any(|arg| arg == "--force-delete-unregistered-nodes=true");
        assert_eq!(is_passed, has_flag, "{image}");
    }
}

#[tokio::test]
async fn cert_manager_issues_one_short_lived_client_certificate_for_one_service() {
    for (values, secret, service) in [
        (AUTOSCALER, "demo-client-tls", "cluster-autoscaler"),
        (KARPENTER, "demo-bridge-tls", "karpenter"),
    ] {
        let objects = render(&format!("{values} --set tls.source=cert-manager")).await;
        let specs = objects.iter().map(|object| &object["spec"]);
        let is_client = |spec: &&Value| items(&spec["usages"]).any(|it| it == "client auth");
        let clients: Vec<_> = specs.filter(is_client).collect();
        assert_eq!(clients.len(), 1);
        let name = format!("{service}.client.scalewright.dev");
        assert_eq!(clients[0]["dnsNames"], json!([name]));
        assert_eq!(clients[0]["secretName"], secret);
        // deploy/alerts.yaml expects a renewal within four days.
        assert_eq!(clients[0]["duration"], "168h");
        assert_eq!(clients[0]["renewBefore"], "84h");
    }
}

#[tokio::test]
async fn only_the_expander_is_kept_from_calling_out() {
    let objects = render(&format!("{AUTOSCALER} -f expander.yaml")).await;
    let specs = objects.iter().map(|object| &object["spec"]);
    let limits_egress = |spec: &&Value| items(&spec["policyTypes"]).any(|kind| kind == "Egress");
    let limited: Vec<_> = specs
        .filter(limits_egress)
        .map(|spec| &spec["podSelector"]["matchLabels"]["app.kubernetes.io/component"])
        .collect();
    assert_eq!(limited, ["expander"]);
}

#[tokio::test]
async fn ipv6_addresses_get_brackets_where_a_port_follows() {
    let objects = render(&format!("{KARPENTER} --set bindAddress=::")).await;
    let has = |kind, name, flag: &str| {
        let pod = &named(&objects, kind, name)["spec"]["template"]["spec"];
        items(&pod["containers"][0]["args"]).any(|arg| arg == flag)
    };
    assert!(has("StatefulSet", "demo-provider", "--listen=[::]:8086"));
    assert!(has("Deployment", "demo-bridge", "--bind-address=::"));
}
