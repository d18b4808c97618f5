//! Scale from zero, and per-group options.

use std::{collections::BTreeMap, time::Duration};

use scalewright::proto::{externalgrpc as pb, kubernetes::Node};
use serde_json::{Value, json};

use super::{
    crds::{CURRENT, FORBIDDEN, INFRASTRUCTURE},
    namespace::*,
};

impl Namespace {
    /// Makes an infrastructure template.
    pub async fn recipe(&self, group: &str, name: &str, status: Value) {
        let api_version = format!("{group}/v1beta1");
        self.create(json!({"apiVersion": api_version, "kind": "MachineRecipe", "metadata": {"name": name}, "status": status})).await;
    }

    /// Makes a MachineDeployment with no capacity annotations but those in `edits`.
    pub async fn unsized_group(&self, name: &str, replicas: u32, edits: Value) -> String {
        let id = self
            .group(
                "MachineDeployment",
                name,
                replicas,
                capacity(json!({"cpu": null, "memory": null})),
            )
            .await;
        self.patch("MachineDeployment", name, edits).await;
        id
    }
}

fn capacity(values: Value) -> Value {
    let annotation = |(key, value): (&String, &Value)| (format!("{CAPACITY}/{key}"), value.clone());
    let annotations: Value = values.as_object().unwrap().iter().map(annotation).collect();
    json!({"metadata": {"annotations": annotations}})
}

fn allocatable(node: &Node) -> Value {
    let amounts = node.status.iter().flat_map(|status| &status.allocatable);
    amounts
        .map(|(name, amount)| (name, amount.string.clone()))
        .collect()
}

fn labels(node: &Node) -> &BTreeMap<String, String> {
    &node.metadata.as_ref().unwrap().labels
}

#[tokio::test]
async fn capi_18_annotations_overlay_the_status_and_an_unknown_empty_group_is_left_out() {
    on_both_versions(async |capi| {
        let status = json!({"capacity": {"cpu": "8", "memory": "16Gi"}, "nodeInfo": {"architecture": "arm64"}});
        for name in ["status", "both", "garbled"] {
            capi.recipe(INFRASTRUCTURE, name, status.clone()).await;
        }
        let annotated = capi.group("MachineDeployment", "annotated", 0, json!({})).await;
        let from_status = capi.unsized_group("status", 0, json!({})).await;
        let overlay = json!({
            "cpu": "7500m", "memory": "0", "ephemeral-disk": "50Gi", "maxPods": "20",
            "gpu-type": "nvidia.com/gpu", "gpu-count": "2",
            "labels": "cluster-api/accelerator=t4, kubernetes.io/arch=s390x,stray",
            "taints": "gpu=t4:NoSchedule,spot:NoExecute,odd:Never",
        });
        let both = capi.unsized_group("both", 0, capacity(overlay)).await;
        capi.unsized_group("garbled", 0, capacity(json!({"cpu": "many"}))).await;
        capi.unsized_group("cpu-only", 0, capacity(json!({"cpu": "2"}))).await;
        let running = capi.unsized_group("running", 1, json!({})).await;

        let provider = capi.provider().await;
        assert_eq!(group_ids(&provider).await, [&*annotated, &both, &running, &from_status]);
        assert_eq!(provider.template(&running).await.unwrap_err().code(), tonic::Code::Unimplemented);
        let node = provider.template(&annotated).await.unwrap();
        assert_eq!(allocatable(&node), json!({"cpu": "2", "memory": "4Gi", "pods": "110"}));
        let node = provider.template(&from_status).await.unwrap();
        assert_eq!(allocatable(&node), json!({"cpu": "7900m", "memory": "15701Mi", "pods": "110"}));
        assert_eq!(labels(&node)["kubernetes.io/arch"], "arm64");

        let node = provider.template(&both).await.unwrap();
        let expected = json!({"cpu": "7500m", "memory": "15701Mi", "ephemeral-storage": "50Gi", "pods": "20", "nvidia.com/gpu": "2"});
        assert_eq!(allocatable(&node), expected);
        let expected = json!({"cluster-api/accelerator": "t4", "kubernetes.io/arch": "s390x", "kubernetes.io/os": "linux"});
        assert_eq!(json!(labels(&node)), expected);
        let taints = node.spec.unwrap().taints.into_iter();
        let taints: Vec<_> = taints.map(|taint| [taint.key, taint.value, taint.effect]).collect();
        assert_eq!(taints, [["gpu", "t4", "NoSchedule"], ["spot", "", "NoExecute"]]);
    })
    .await;
}

#[tokio::test]
async fn room_for_the_kubelet_comes_off_the_status_alone_and_the_file_can_change_it() {
    let capi = Namespace::new(CURRENT).await;
    let status = json!({"capacity": {"cpu": 2, "memory": "5000Mi", "ephemeral-storage": "100Gi"}});
    let annotations = json!({"cpu": "1950m", "memory": "4700Mi", "ephemeral-disk": "90Gi"});
    let cases = [
        ("default", json!({}), ["1900m", "4544Mi", "85Gi"]),
        ("annotated", annotations, ["1950m", "4700Mi", "90Gi"]),
        ("corrected", json!({}), ["1900m", "4900Mi", "85Gi"]),
    ];
    for (name, annotations, _) in &cases {
        capi.recipe(INFRASTRUCTURE, name, status.clone()).await;
        capi.unsized_group(name, 0, capacity(annotations.clone()))
            .await;
    }
    let edits = json!({
        "instanceTypes": [{"name": "lean", "overhead": {"memory": "100Mi"}}],
        "nodeGroups": [{"id": capi.id("MachineDeployment", "corrected"), "maxSize": 9, "instanceType": "lean"}],
    });
    let provider = capi.provider_with(edits).await;
    for (name, _, [cpu, memory, disk]) in cases {
        let node = provider.template(&capi.id("MachineDeployment", name)).await;
        let expected =
            json!({"cpu": cpu, "memory": memory, "ephemeral-storage": disk, "pods": "110"});
        assert_eq!(allocatable(&node.unwrap()), expected, "{name}");
    }
}

#[tokio::test]
async fn a_group_keeps_its_last_machine_until_something_says_what_a_new_one_would_be() {
    on_both_versions(async |capi| {
        let web = capi.unsized_group("web", 1, json!({})).await;
        capi.add_running_machines().await;
        let provider = capi.provider().await;
        let minimum = async || provider.groups().await.unwrap()[0].min_size;
        let last = provider.instances(&web).await.unwrap();
        assert_eq!(minimum().await, 1);
        provider.delete(&web, &last).await.unwrap_err();
        assert_eq!(capi.replicas("MachineDeployment", "web").await, 1);

        let size = capacity(json!({"cpu": "2", "memory": "4Gi"}));
        capi.patch("MachineDeployment", "web", size).await;
        shows(&provider, "a minimum of 0", async || minimum().await == 0).await;
        provider.delete(&web, &last).await.unwrap();
        assert_eq!(capi.replicas("MachineDeployment", "web").await, 0);
    })
    .await;
}

#[tokio::test]
async fn an_annotated_taint_overrides_the_specs_with_the_same_key_and_effect() {
    let capi = Namespace::new(CURRENT).await;
    let taint =
        |key| json!({"key": key, "value": "old", "effect": "NoSchedule", "propagation": "Always"});
    let mut edits = capacity(json!({"taints": "a=new:NoSchedule"}));
    edits["spec"] = json!({"template": {"spec": {"taints": [taint("a"), taint("b")]}}});
    let web = capi.group("MachineDeployment", "web", 0, edits).await;
    let taints = capi
        .provider()
        .await
        .template(&web)
        .await
        .unwrap()
        .spec
        .unwrap()
        .taints;
    let taints: Vec<_> = taints
        .into_iter()
        .map(|taint| [taint.key, taint.value])
        .collect();
    assert_eq!(taints, [["b", "old"], ["a", "new"]]);
}

#[tokio::test]
async fn capi_19_none_of_the_five_template_defects() {
    on_both_versions(async |capi| {
        // A bare number, a pod limit, no `nodeInfo`, and a kind with an irregular plural.
        let status = json!({"capacity": {"cpu": 4, "memory": "8Gi", "pods": "30"}});
        capi.recipe(INFRASTRUCTURE, "web", status.clone()).await;
        let written = json!({"node-role.kubernetes.io/web": "", "a.node.cluster.x-k8s.io/b": "c", "notnode.cluster.x-k8s.io/d": "e"});
        let edits = json!({"spec": {"template": {"metadata": {"labels": written}}}});
        let web = capi.unsized_group("web", 0, edits).await;
        capi.recipe(FORBIDDEN, "hidden", status).await;
        let edits = json!({"spec": {"template": {"spec": {"infrastructureRef": capi.reference(FORBIDDEN, "hidden")}}}});
        let hidden = capi.group("MachineDeployment", "hidden", 0, edits).await;

        let provider = capi.provider().await;
        let node = provider.template(&web).await.unwrap();
        assert_eq!(allocatable(&node), json!({"cpu": "3900m", "memory": "7673Mi", "pods": "30"}));
        let expected = json!({
            "a.node.cluster.x-k8s.io/b": "c",
            "kubernetes.io/arch": "amd64",
            "kubernetes.io/os": "linux",
            "node-role.kubernetes.io/web": "",
        });
        assert_eq!(json!(labels(&node)), expected);
        let node = provider.template(&hidden).await.unwrap();
        assert_eq!(allocatable(&node), json!({"cpu": "2", "memory": "4Gi", "pods": "110"}));
    })
    .await;
}

#[tokio::test]
async fn capi_20_options_overlay_the_defaults_and_none_are_sent_without_annotations() {
    on_both_versions(async |capi| {
        let web = capi.web(0).await;
        let minute = Duration::from_secs(60).try_into().ok();
        let defaults = pb::NodeGroupAutoscalingOptions {
            scale_down_utilization_threshold: 0.5,
            scale_down_unneeded_duration: minute,
            scale_down_unready_duration: minute,
            max_node_provision_duration: minute,
            ..Default::default()
        };
        let options = async || {
            let request = pb::NodeGroupAutoscalingOptionsRequest {
                id: web.clone(),
                defaults: Some(defaults),
            };
            let answer = capi
                .provider()
                .await
                .grpc()
                .node_group_get_options(request)
                .await;
            answer.unwrap().into_inner().node_group_autoscaling_options
        };
        assert_eq!(options().await, None);

        let annotations = json!({
            capi.key("autoscaling-options-scaledownunneededtime"): "1H30M",
            capi.key("autoscaling-options-scaledownutilizationthreshold"): "half",
        });
        capi.annotate("MachineDeployment", "web", annotations).await;
        let options = options().await.unwrap();
        assert_eq!(options.scale_down_unneeded_duration.unwrap().seconds, 5400);
        assert_eq!(options.scale_down_utilization_threshold, 0.5);
        assert_eq!(options.max_node_provision_duration, minute);
    })
    .await;
}
