//! Prices of nodes and pods.

use prost::Message;
use prost_types::Timestamp;
use scalewright::proto::{externalgrpc as pb, kubernetes as k8s};
use tonic::{Code, Status};

use crate::support::*;

const PRICED: &str = "
cluster: demo
instanceTypes:
  - {name: small, resources: {cpu: 2, memory: 4Gi}, pricePerHour: 0.5, spotPricePerHour: 0.25}
  - {name: gpu, resources: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 2}, pricePerHour: 8}
  - {name: unpriced, resources: {cpu: 2, memory: 4Gi}}
nodeGroups:
  - {id: web, instanceType: small, zone: a, maxSize: 1}
  - {id: spot, instanceType: small, zone: a, capacityType: spot, maxSize: 1}
  - {id: train, instanceType: gpu, zone: a, maxSize: 1}
  - {id: odd, instanceType: unpriced, zone: a, maxSize: 1}
";

fn at(seconds: i64) -> Option<Timestamp> {
    Some(Timestamp { seconds, nanos: 0 })
}

#[tokio::test(start_paused = true)]
async fn a_renamed_template_is_priced_by_its_labels_in_either_generation() {
    let autoscaler = farm_with(PRICED).await;
    for (group, expected) in [
        ("web", Ok(1.0)),
        ("spot", Ok(0.5)),
        ("train", Ok(16.0)),
        ("odd", Err(Code::NotFound)),
    ] {
        let labels = autoscaler
            .template(group)
            .await
            .unwrap()
            .metadata
            .unwrap()
            .labels;
        let node = Some(pb::ExternalGrpcNode {
            labels,
            ..Default::default()
        });
        let old = |seconds| Some(k8s::Time { seconds, nanos: 0 });
        let requests = [
            pb::PricingNodePriceRequest {
                node: node.clone(),
                start_timestamp: at(100),
                end_timestamp: at(7300),
                ..Default::default()
            },
            pb::PricingNodePriceRequest {
                node,
                start_time: old(100),
                end_time: old(7300),
                ..Default::default()
            },
        ];
        for request in requests {
            let answer = autoscaler.grpc().pricing_node_price(request).await;
            assert_eq!(
                answer
                    .map(|answer| answer.into_inner().price)
                    .map_err(|status| status.code()),
                expected
            );
        }
    }
}

fn container(requests: &[(&str, &str)]) -> k8s::Container {
    let requests = requests.iter().map(|(name, amount)| {
        (
            name.to_string(),
            k8s::Quantity {
                string: amount.to_string(),
            },
        )
    });
    let resources = k8s::ResourceRequirements {
        requests: requests.collect(),
        ..Default::default()
    };
    k8s::Container {
        resources: Some(resources),
        ..Default::default()
    }
}

async fn pod_price(
    config: &str,
    containers: Vec<k8s::Container>,
    init_containers: Vec<k8s::Container>,
) -> Result<f64, Status> {
    let pod = k8s::Pod {
        metadata: None,
        spec: Some(k8s::PodSpec {
            containers,
            init_containers,
            ..Default::default()
        }),
    };
    let request = pb::PricingPodPriceRequest {
        pod_bytes: pod.encode_to_vec(),
        start_timestamp: at(0),
        end_timestamp: at(3600),
        ..Default::default()
    };
    Ok(farm_with(config)
        .await
        .grpc()
        .pricing_pod_price(request)
        .await?
        .into_inner()
        .price)
}

#[tokio::test(start_paused = true)]
async fn a_pod_costs_its_largest_share_of_the_cheapest_type_that_has_what_it_needs() {
    let price = async |requests| {
        pod_price(PRICED, vec![container(requests)], vec![])
            .await
            .unwrap()
    };
    assert_eq!(price(&[("cpu", "1"), ("memory", "1Gi")]).await, 0.125);
    assert_eq!(price(&[("cpu", "1"), ("nvidia.com/gpu", "1")]).await, 4.0);
    assert!(price(&[]).await > 0.0);
}

#[tokio::test(start_paused = true)]
async fn a_sidecar_adds_to_a_pod_and_an_init_container_only_sets_its_peak() {
    let cpu = |amount| container(&[("cpu", amount)]);
    let sidecar = k8s::Container {
        restart_policy: "Always".into(),
        ..cpu("500m")
    };
    assert_eq!(
        pod_price(PRICED, vec![cpu("500m")], vec![cpu("500m")])
            .await
            .unwrap(),
        0.0625
    );
    assert_eq!(
        pod_price(PRICED, vec![cpu("500m")], vec![sidecar.clone()])
            .await
            .unwrap(),
        0.125
    );
    assert_eq!(
        pod_price(PRICED, vec![cpu("500m")], vec![sidecar, cpu("1500m")])
            .await
            .unwrap(),
        0.25
    );
}

#[tokio::test(start_paused = true)]
async fn garbage_is_refused_and_free_machines_still_give_pods_a_price() {
    let garbage = pod_price(PRICED, vec![container(&[("cpu", "lots")])], vec![]).await;
    assert_eq!(garbage.unwrap_err().code(), Code::InvalidArgument);
    assert!(
        pod_price(
            &CONFIG.replace("0.04", "0"),
            vec![container(&[("cpu", "1")])],
            vec![]
        )
        .await
        .unwrap()
            > 0.0
    );

    let autoscaler = farm_with(PRICED).await;
    for (start, end) in [(None, None), (at(1), at(0)), (at(i64::MIN), at(i64::MAX))] {
        let request = pb::PricingPodPriceRequest {
            pod: Some(k8s::Pod::default()),
            start_timestamp: start,
            end_timestamp: end,
            ..Default::default()
        };
        assert_eq!(
            autoscaler
                .grpc()
                .pricing_pod_price(request)
                .await
                .unwrap_err()
                .code(),
            Code::InvalidArgument
        );
    }
}
