use bare_provider::Provider;
use scalewright_proto::externalgrpc::{cloud_provider_server::CloudProvider, *};
use scalewright_proto::kubernetes::Node;
use scalewright_proto::prost::Message;
use scalewright_proto::tonic::{Code, Request};

use crate::support::*;

fn empty<T: Default>() -> Request<T> {
    Request::new(T::default())
}

/// Also checks that both generations carry the same Node.
async fn template(provider: &Provider, id: &str) -> Node {
    let request = Request::new(NodeGroupTemplateNodeInfoRequest {
        id: id.into(),
        ..Default::default()
    });
    let answer = provider
        .node_group_template_node_info(request)
        .await
        .unwrap()
        .into_inner();
    let new = Node::decode(answer.node_bytes.as_slice()).unwrap();
    assert_eq!(answer.node_info.as_ref(), Some(&new));
    new
}

async fn gpu_label_and_types(provider: &Provider) -> (String, Vec<String>) {
    let label = provider
        .gpu_label(empty())
        .await
        .unwrap()
        .into_inner()
        .label;
    let types = provider.get_available_gpu_types(empty()).await.unwrap();
    (label, types.into_inner().gpu_types.into_keys().collect())
}

#[tokio::test]
async fn a_template_carries_any_resource_with_labels_and_taints() {
    let web = template(&sample(), "web").await;
    let (labels, status) = (web.metadata.unwrap().labels, web.status.unwrap());
    assert_eq!(status.capacity["cpu"].string, "2");
    assert_eq!(status.allocatable["cpu"].string, "1900m");
    assert_eq!(status.allocatable["pods"].string, "110");
    assert_eq!(labels["kubernetes.io/os"], "linux");
    assert_eq!(labels["topology.kubernetes.io/zone"], "zone-a");
    assert_eq!(labels["example.com/tier"], "web");

    let train = template(&sample(), "train").await;
    assert_eq!(
        train.status.unwrap().allocatable["example.com/fpga"].string,
        "2"
    );
    assert_eq!(train.spec.unwrap().taints[0].effect, "NoSchedule");
}

#[tokio::test]
async fn values_reach_the_template_as_written() {
    let config = edited("example.com/tier: web", "a: true, b: 1.10").replace("1900m", "0.50");
    let web = template(&Provider::from_yaml(&config).unwrap(), "web").await;
    let labels = web.metadata.unwrap().labels;
    assert_eq!([&labels["a"], &labels["b"]], ["true", "1.10"]);
    assert_eq!(web.status.unwrap().allocatable["cpu"].string, "0.50");
}

#[tokio::test]
async fn the_gpu_label_goes_only_with_a_gpu() {
    let provider = sample();
    let (label, types) = gpu_label_and_types(&provider).await;
    assert_eq!(types, ["gpu"]);
    let labels = async |id| template(&provider, id).await.metadata.unwrap().labels;
    assert_eq!(labels("train").await[&label], "gpu");
    assert!(!labels("web").await.contains_key(&label));

    let without = Provider::from_yaml(&edited("nvidia.com/gpu: 1", "nvidia.com/gpu: 0")).unwrap();
    assert_eq!(gpu_label_and_types(&without).await, (String::new(), vec![]));
}

#[tokio::test]
async fn every_instance_resolves_to_its_listed_group() {
    let provider = sample();
    for group in provider
        .node_groups(empty())
        .await
        .unwrap()
        .into_inner()
        .node_groups
    {
        increase(&provider, &group.id, 2).await;
        let [first, second] = ids(&provider, &group.id).await.try_into().unwrap();
        assert_eq!(group_of(&provider, node(&first)).await, group);
        assert_eq!(group_of(&provider, fake_node(&second)).await, group);
    }
    assert_eq!(target(&provider, "train").await, 2);
}

#[tokio::test(start_paused = true)]
async fn any_other_node_has_no_group_and_no_error() {
    let provider = sample();
    increase(&provider, "web", 1).await;
    let gone = ids(&provider, "web").await.remove(0);
    delete(&provider, "web", &[node(&gone)]).await;
    let unlisted = provider
        .cloud()
        .create("another-group", "small", 1)
        .remove(0);
    wait_and_refresh(&provider, 2000).await;
    for id in ["", "bare://", "aws:///zone/i-1", "\0é", &gone, &unlisted] {
        assert_eq!(group_of(&provider, node(id)).await.id, "");
    }
}

#[tokio::test]
async fn options_are_absent() {
    let request = NodeGroupAutoscalingOptionsRequest {
        id: "web".into(),
        defaults: Some(Default::default()),
        ..Default::default()
    };
    let answer = sample()
        .node_group_get_options(Request::new(request))
        .await
        .unwrap();
    assert_eq!(answer.into_inner().node_group_autoscaling_options, None);
}

#[tokio::test]
async fn an_unknown_group_is_an_error_in_every_call() {
    let provider = sample();
    let codes = [
        code(provider.node_group_target_size(empty()).await),
        code(provider.node_group_nodes(empty()).await),
        code(provider.node_group_template_node_info(empty()).await),
        code(provider.node_group_get_options(empty()).await),
        increase(&provider, "nowhere", 1).await,
        decrease(&provider, "nowhere", -1).await,
        delete(&provider, "nowhere", &[]).await,
    ];
    assert_eq!(codes, [Code::NotFound; 7]);
}
