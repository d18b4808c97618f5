//! Templates, and the checks that keep them usable.

use prost::Message;
use scalewright::{
    InstanceType, Offering, Quantity, Resources,
    proto::{externalgrpc as pb, kubernetes::Node},
    testing::Autoscaler,
};

use crate::{clouds::Farm, support::*};

const GPU: &str = "
cluster: demo
instanceTypes:
  - name: big
    resources: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 2, example.com/fpga: 1}
    overhead: {cpu: 0.25, memory: 1G}
nodeGroups:
  - id: train
    instanceType: big
    zone: zone-a
    maxSize: 1
    labels: {team: ml}
    taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
";

#[tokio::test(start_paused = true)]
async fn a_template_has_exact_resources_in_both_generations() {
    let autoscaler = farm_with(GPU).await;
    let request = pb::NodeGroupTemplateNodeInfoRequest { id: "train".into() };
    let answer = autoscaler
        .grpc()
        .node_group_template_node_info(request)
        .await
        .unwrap()
        .into_inner();
    let node = Node::decode(answer.node_bytes.as_slice()).unwrap();
    assert_eq!(answer.node_info.as_ref(), Some(&node));

    let status = node.status.unwrap();
    let allocatable: Vec<_> = status
        .allocatable
        .iter()
        .map(|(name, q)| format!("{name}={}", q.string))
        .collect();
    let memory = format!("memory={}", Quantity::bytes((64 << 30) - 1_000_000_000));
    assert_eq!(
        allocatable,
        [
            "cpu=7750m",
            "example.com/fpga=1",
            &memory,
            "nvidia.com/gpu=2",
            "pods=110"
        ]
    );
    assert_eq!(status.capacity["memory"].string, "64Gi");
    assert_eq!(node.spec.unwrap().taints[0].effect, "NoSchedule");
    assert_eq!(node.metadata.unwrap().labels["team"], "ml");
}

#[tokio::test(start_paused = true)]
async fn the_gpu_label_is_on_gpu_templates_only() {
    for (config, group, models) in [(GPU, "train", vec!["big"]), (CONFIG, "web", vec![])] {
        let autoscaler = farm_with(config).await;
        let label = autoscaler
            .grpc()
            .gpu_label(pb::GpuLabelRequest {})
            .await
            .unwrap()
            .into_inner()
            .label;
        let types = autoscaler
            .grpc()
            .get_available_gpu_types(pb::GetAvailableGpuTypesRequest {})
            .await
            .unwrap();
        let labels = autoscaler
            .template(group)
            .await
            .unwrap()
            .metadata
            .unwrap()
            .labels;
        assert_eq!(Vec::from_iter(labels.get(&label)), models);
        assert_eq!(
            Vec::from_iter(types.into_inner().gpu_types.into_keys()),
            models
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_template_that_would_mislead_is_refused_with_the_line_and_the_fix() {
    let cases = [
        (
            "{cpu: 0.25,",
            "{cpu: 250,",
            "6: instanceTypes[0].overhead.cpu: `250` is more than the `8`",
        ),
        (
            "instanceType: big",
            "instanceType: bgi",
            "nodeGroups[0].instanceType: unknown instance type `bgi`",
        ),
        (
            "    zone: zone-a\n",
            "",
            "nodeGroups[0].zone: this key is missing",
        ),
        (
            "cpu: 8, memory: 64Gi,",
            "cpu: 0.25, memory: 64Gi,",
            "leaves no `cpu` for pods",
        ),
        (
            "team: ml",
            "kubernetes.io/arch: arm64",
            "`kubernetes.io/arch` is `amd64` on these machines",
        ),
        (
            "nvidia.com/gpu: 2, example.com/fpga: 1}",
            "pods: 9}\n    labels: {scalewright.dev/gpu: a}",
            "is the GPU label",
        ),
    ];
    for (good, bad, expected) in cases {
        let error = Autoscaler::<Farm>::machines(&GPU.replace(good, bad))
            .await
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.starts_with("config.yaml:") && error.contains(expected),
            "{error}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_file_corrects_the_catalog_and_a_misspelt_zone_is_caught() {
    let mut autoscaler = farm().await;
    let resources = Resources::new()
        .with("cpu", Quantity::whole(64))
        .with("ephemeral-storage", Quantity::gibibytes(9));
    let mut small = InstanceType::new("small", resources.clone());
    small
        .offerings
        .push(Offering::new("zone-a").with_region("north"));
    let mut other = InstanceType::new("other", resources);
    other.offerings.push(Offering::new("zone-b"));
    autoscaler.cloud().world().catalog = vec![small, other];
    autoscaler.restart().await.unwrap();

    let node = autoscaler.template("web").await.unwrap();
    let capacity = node.status.unwrap().capacity;
    assert_eq!(
        (
            capacity["cpu"].string.as_str(),
            capacity["ephemeral-storage"].string.as_str()
        ),
        ("2", "9Gi")
    );
    assert_eq!(
        node.metadata.unwrap().labels["topology.kubernetes.io/region"],
        "north"
    );

    // Sold out there for now, perhaps.
    autoscaler.set_config(&CONFIG.replace("zone-a", "zone-b"));
    autoscaler.restart().await.unwrap();
    let described = autoscaler.groups().await.unwrap().remove(0).debug;
    assert!(
        described.ends_with("small in zone-b (not on sale there now)"),
        "{described}"
    );
    autoscaler.set_config(&CONFIG.replace("zone-a", "zone-aa"));
    let error = autoscaler.restart().await.unwrap_err().to_string();
    assert!(
        error.ends_with("unknown zone `zone-aa`; did you mean `zone-a`?"),
        "{error}"
    );
}
