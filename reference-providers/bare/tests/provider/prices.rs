use scalewright_proto::externalgrpc::{cloud_provider_server::CloudProvider, *};
use scalewright_proto::kubernetes::{
    Container, Pod, PodSpec, Quantity, ResourceRequirements, Time,
};
use scalewright_proto::prost::Message;
use scalewright_proto::prost_types::Timestamp;
use scalewright_proto::tonic::{Code, Request};

use crate::support::sample;

fn old(hour: i64) -> Option<Time> {
    Some(Time {
        seconds: hour * 3600,
        nanos: 0,
        ..Default::default()
    })
}

fn new(hour: i64) -> Option<Timestamp> {
    Some(Timestamp {
        seconds: hour * 3600,
        nanos: 0,
    })
}

fn node_request(instance_type: &str) -> PricingNodePriceRequest {
    let labels = [(
        "node.kubernetes.io/instance-type".into(),
        instance_type.into(),
    )]
    .into();
    let node = Some(ExternalGrpcNode {
        labels,
        ..Default::default()
    });
    PricingNodePriceRequest {
        node,
        ..Default::default()
    }
}

fn container(cpu: &str) -> Container {
    let requests = [(
        "cpu".into(),
        Quantity {
            string: cpu.into(),
            ..Default::default()
        },
    )]
    .into();
    Container {
        resources: Some(ResourceRequirements {
            requests,
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn pod_request(spec: PodSpec) -> PricingPodPriceRequest {
    let pod = Pod {
        spec: Some(spec),
        ..Default::default()
    };
    PricingPodPriceRequest {
        pod_bytes: pod.encode_to_vec(),
        start_timestamp: new(0),
        end_timestamp: new(100),
        ..Default::default()
    }
}

fn running(cpus: &[&str]) -> PodSpec {
    PodSpec {
        containers: cpus.iter().copied().map(container).collect(),
        ..Default::default()
    }
}

async fn node_price(request: PricingNodePriceRequest) -> Result<f64, Code> {
    let answer = sample().pricing_node_price(Request::new(request)).await;
    Ok(answer.map_err(|status| status.code())?.into_inner().price)
}

/// Over the 100 hours of `pod_request`, one CPU costs 1.
async fn pod_price(request: PricingPodPriceRequest) -> Result<f64, Code> {
    let answer = sample().pricing_pod_price(Request::new(request)).await;
    let price = answer.map_err(|status| status.code())?.into_inner().price;
    Ok((price * 1e6).round() / 1e6)
}

#[tokio::test]
async fn a_node_is_priced_by_its_label_in_either_generation() {
    let mut request = node_request("gpu");
    (request.start_time, request.end_time) = (old(1), old(3));
    assert_eq!(node_price(request.clone()).await, Ok(2.4));
    (request.start_timestamp, request.end_timestamp) = (new(1), new(2));
    assert_eq!(node_price(request.clone()).await, Ok(1.2));
    (request.start_time, request.end_time) = (None, None);
    assert_eq!(node_price(request).await, Ok(1.2));
}

#[tokio::test]
async fn a_pod_is_priced_once_in_either_generation() {
    let mut request = pod_request(running(&["500m", "1"]));
    assert_eq!(pod_price(request.clone()).await, Ok(1.5));
    request.pod = Some(Pod::decode(request.pod_bytes.as_slice()).unwrap());
    (request.start_time, request.end_time) = (old(0), old(100));
    assert_eq!(pod_price(request.clone()).await, Ok(1.5));
    request.pod_bytes.clear();
    (request.start_timestamp, request.end_timestamp) = (None, None);
    assert_eq!(pod_price(request).await, Ok(1.5));
}

#[tokio::test]
async fn a_pod_pays_for_what_the_scheduler_reserves() {
    let mut spec = running(&["1"]);
    let sidecar = Container {
        restart_policy: "Always".into(),
        ..container("2")
    };
    spec.init_containers.push(sidecar);
    assert_eq!(pod_price(pod_request(spec.clone())).await, Ok(3.0));
    spec.init_containers.push(container("4"));
    assert_eq!(pod_price(pod_request(spec.clone())).await, Ok(6.0));
    spec.resources = container("8").resources;
    spec.overhead = container("250m").resources.unwrap().requests;
    assert_eq!(pod_price(pod_request(spec)).await, Ok(8.25));
}

#[tokio::test]
async fn what_cannot_be_priced_is_an_error_and_not_free() {
    let mut node = node_request("huge");
    assert_eq!(node_price(node.clone()).await, Err(Code::InvalidArgument));
    (node.start_time, node.end_time) = (old(2), old(1));
    assert_eq!(node_price(node.clone()).await, Err(Code::InvalidArgument));
    node.end_time = old(3);
    assert_eq!(node_price(node).await, Err(Code::NotFound));

    let pod = pod_request(running(&["lots"]));
    for pod_bytes in [pod.pod_bytes.clone(), vec![], vec![0xff]] {
        let request = PricingPodPriceRequest {
            pod_bytes,
            ..pod.clone()
        };
        assert_eq!(pod_price(request).await, Err(Code::InvalidArgument));
    }
}
