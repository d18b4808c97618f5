//! Replays what four real releases sent, and judges each of the kit's answers.
//!
//! The recorded provider had its own IDs, `example://spot-1` to `-3` for three launches that
//! failed and `example://web-4` to `-6` for three machines. They are swapped for the kit's.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use prost::Message;
use scalewright::{
    proto::{externalgrpc as pb, kubernetes::Node},
    testing::Autoscaler,
};
use serde::Deserialize;

use crate::{clouds::Farm, support::*};

const RECORDED_CLOUD: &str = "
cluster: demo
listLag: 0s
listInterval: 1s
instanceTypes:
  - {name: small, resources: {cpu: 2, memory: 4Gi}, pricePerHour: 0.03}
nodeGroups:
  - {id: spot, instanceType: small, zone: zone-a, capacityType: spot, maxSize: 10}
  - {id: web, instanceType: small, zone: zone-a, maxSize: 10, options: {scaleDownUnreadyTime: 7m}}
";

#[derive(Deserialize)]
struct Call {
    method: String,
    request: String,
    response: String,
}

struct Replay {
    autoscaler: Autoscaler<Farm>,
    /// The kit's ID for each recorded one.
    ids: HashMap<String, String>,
}

fn decode<T: Message + Default>(base64: &str) -> T {
    T::decode(BASE64_STANDARD.decode(base64).unwrap().as_slice()).unwrap()
}

impl Replay {
    fn translate(&self, node: &mut pb::ExternalGrpcNode) {
        if let Some(id) = self.ids.get(&node.provider_id) {
            node.provider_id.clone_from(id);
        }
    }

    async fn call(&mut self, method: &str, call: &Call) -> Result<(), tonic::Status> {
        let (mut grpc, sent) = (self.autoscaler.grpc(), call.request.as_str());
        match method {
            "Refresh" => drop(grpc.refresh(decode::<pb::RefreshRequest>(sent)).await?),
            "Cleanup" => drop(grpc.cleanup(decode::<pb::CleanupRequest>(sent)).await?),
            "NodeGroups" => {
                let bounds = |answer: pb::NodeGroupsResponse| {
                    Vec::from_iter(
                        answer
                            .node_groups
                            .into_iter()
                            .map(|group| (group.id, group.min_size, group.max_size)),
                    )
                };
                let answer = grpc
                    .node_groups(decode::<pb::NodeGroupsRequest>(sent))
                    .await?
                    .into_inner();
                assert_eq!(bounds(answer), bounds(decode(&call.response)));
            }
            "NodeGroupForNode" => {
                let mut request: pb::NodeGroupForNodeRequest = decode(sent);
                self.translate(request.node.as_mut().unwrap());
                let id = request.node.as_ref().unwrap().provider_id.clone();
                let mut expected = None;
                for group in ["spot", "web"] {
                    let listed = self
                        .autoscaler
                        .instances(group)
                        .await?
                        .iter()
                        .any(|instance| instance.id == id);
                    if listed || id.starts_with(&format!("scalewright://pending/{group}/")) {
                        expected = Some(group.to_owned());
                    }
                }
                let answer = grpc
                    .node_group_for_node(request)
                    .await?
                    .into_inner()
                    .node_group
                    .map(|group| group.id);
                assert_eq!(answer, expected, "{id}");
                let recorded = decode::<pb::NodeGroupForNodeResponse>(&call.response)
                    .node_group
                    .map(|group| group.id);
                assert!(recorded.is_none() || answer == recorded, "{id}");
            }
            "NodeGroupTargetSize" => {
                let answer = grpc
                    .node_group_target_size(decode::<pb::NodeGroupTargetSizeRequest>(sent))
                    .await?;
                assert_eq!(answer.into_inner(), decode(&call.response));
            }
            "NodeGroupNodes" => {
                let request: pb::NodeGroupNodesRequest = decode(sent);
                let answer = grpc.node_group_nodes(request).await?.into_inner().instances;
                let classes = |instances: &[pb::Instance]| {
                    let statuses = instances
                        .iter()
                        .map(|instance| instance.status.clone().unwrap());
                    let staying = statuses.filter(|status| status.instance_state != 3);
                    Vec::from_iter(staying.map(|s| {
                        (
                            s.instance_state,
                            s.error_info.map(|e| e.instance_error_class),
                        )
                    }))
                };
                let recorded = decode::<pb::NodeGroupNodesResponse>(&call.response).instances;
                assert_eq!(classes(&answer), classes(&recorded));
                self.ids.extend(
                    recorded
                        .into_iter()
                        .zip(answer)
                        .map(|(theirs, ours)| (theirs.id, ours.id)),
                );
            }
            "NodeGroupTemplateNodeInfo" => {
                let request: pb::NodeGroupTemplateNodeInfoRequest = decode(sent);
                let answer = grpc
                    .node_group_template_node_info(request)
                    .await?
                    .into_inner();
                let node = Node::decode(answer.node_bytes.as_slice()).unwrap();
                assert_eq!(node.status.as_ref().unwrap().allocatable["cpu"].string, "2");
                assert_eq!(answer.node_info, Some(node));
            }
            "NodeGroupGetOptions" => {
                let request: pb::NodeGroupAutoscalingOptionsRequest = decode(sent);
                let answer = grpc
                    .node_group_get_options(request.clone())
                    .await?
                    .into_inner()
                    .node_group_autoscaling_options;
                assert_eq!(answer.is_some(), request.id == "web");
                if let Some(options) = answer {
                    assert_eq!(options.scale_down_unready_duration.unwrap().seconds, 420);
                    let provision = options.max_node_provision_duration.unwrap().seconds;
                    assert!(provision > 0);
                    assert_eq!(
                        options.max_node_provision_time.unwrap().duration,
                        provision * 1_000_000_000
                    );
                    assert_eq!(
                        options.scale_down_utilization_threshold,
                        request.defaults.unwrap().scale_down_utilization_threshold
                    );
                }
            }
            "NodeGroupIncreaseSize" => {
                let request: pb::NodeGroupIncreaseSizeRequest = decode(sent);
                self.autoscaler.cloud().world().sold_out_zones =
                    Vec::from_iter((request.id == "spot").then(|| "zone-a".to_owned()));
                grpc.node_group_increase_size(request).await?;
                wait(1).await;
            }
            "NodeGroupDeleteNodes" => {
                let mut request: pb::NodeGroupDeleteNodesRequest = decode(sent);
                request
                    .nodes
                    .iter_mut()
                    .for_each(|node| self.translate(node));
                grpc.node_group_delete_nodes(request).await?;
            }
            "PricingNodePrice" => {
                let price = grpc
                    .pricing_node_price(decode::<pb::PricingNodePriceRequest>(sent))
                    .await?
                    .into_inner()
                    .price;
                assert_eq!(price, 0.03);
            }
            "PricingPodPrice" => {
                let price = grpc
                    .pricing_pod_price(decode::<pb::PricingPodPriceRequest>(sent))
                    .await?
                    .into_inner()
                    .price;
                // A quarter of a machine for the autoscaler's own pod, and more for the workload's.
                assert!((0.0075..0.03).contains(&price), "{price}");
            }
            "GPULabel" => {
                let answer = grpc.gpu_label(decode::<pb::GpuLabelRequest>(sent)).await?;
                assert_eq!(answer.into_inner().label, "scalewright.dev/gpu");
            }
            "GetAvailableGPUTypes" => {
                let answer = grpc
                    .get_available_gpu_types(decode::<pb::GetAvailableGpuTypesRequest>(sent))
                    .await?;
                assert!(answer.into_inner().gpu_types.is_empty());
            }
            _ => panic!("no judge for {method}"),
        }
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn every_recorded_call_gets_a_sound_answer() {
    for release in ["1.30.0", "1.34.1", "1.34.5", "1.36.1"] {
        let path = format!(
            "{}/../../proto/tests/traffic/{release}.jsonl",
            env!("CARGO_MANIFEST_DIR")
        );
        let mut replay = Replay {
            autoscaler: farm_with(RECORDED_CLOUD).await,
            ids: HashMap::new(),
        };
        let mut replayed = 0;
        for (line, text) in (1..).zip(std::fs::read_to_string(path).unwrap().lines()) {
            let call: Call = serde_json::from_str(text).unwrap();
            if let Some(method) = call
                .method
                .strip_prefix("/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/")
            {
                replay
                    .call(method, &call)
                    .await
                    .unwrap_or_else(|status| panic!("{release}, line {line}: {status}"));
                replayed += 1;
            }
        }
        assert!(replayed > 200, "{release}: {replayed}");
        let cloud = replay.autoscaler.cloud();
        assert_eq!(cloud.world().servers.len(), 3, "{release}");
        assert_eq!(cloud.live_ids(), [""; 0], "{release}");
    }
}
