//! Holds the `.proto` files to the bytes that four real autoscaler releases sent and accepted.

use std::{collections::BTreeSet, fs};

use base64::{Engine, prelude::BASE64_STANDARD};
use prost::Message;
use scalewright_proto::{externalgrpc::*, kubernetes};

const SERVICE: &str = "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/";
const EXPANDER: &str = "/grpcplugin.Expander/BestOptions";

/// A release, and the generations of fields that it speaks.
struct Release {
    name: &'static str,
    old: bool,
    new: bool,
}

const RELEASES: [Release; 4] = [
    Release {
        name: "1.30.0",
        old: true,
        new: false,
    },
    Release {
        name: "1.34.1",
        old: true,
        new: false,
    },
    Release {
        name: "1.34.5",
        old: true,
        new: true,
    },
    Release {
        name: "1.36.1",
        old: false,
        new: true,
    },
];

struct Call {
    method: String,
    request: Vec<u8>,
    response: Vec<u8>,
}

impl Release {
    /// Every call to the provider, in order.
    fn calls(&self) -> Vec<Call> {
        let path = format!(
            "{}/tests/traffic/{}.jsonl",
            env!("CARGO_MANIFEST_DIR"),
            self.name
        );
        let mut calls = Vec::new();
        for line in fs::read_to_string(path).unwrap().lines() {
            let line: serde_json::Value = serde_json::from_str(line).unwrap();
            let text = |key: &str| line[key].as_str().unwrap();
            if text("method") != EXPANDER {
                calls.push(Call {
                    method: text("method").strip_prefix(SERVICE).unwrap().to_owned(),
                    request: BASE64_STANDARD.decode(text("request")).unwrap(),
                    response: BASE64_STANDARD.decode(text("response")).unwrap(),
                });
            }
        }
        calls
    }

    fn requests<M: Message + Default>(&self, method: &str) -> Vec<M> {
        self.messages(method, |call| &call.request)
    }

    fn responses<M: Message + Default>(&self, method: &str) -> Vec<M> {
        self.messages(method, |call| &call.response)
    }

    fn messages<M: Message + Default>(&self, method: &str, side: fn(&Call) -> &[u8]) -> Vec<M> {
        let calls = self.calls();
        let matching = calls.iter().filter(|call| call.method == method);
        let messages: Vec<M> = matching
            .map(|call| M::decode(side(call)).unwrap())
            .collect();
        assert!(!messages.is_empty(), "{} has no {method}", self.name);
        messages
    }

    /// The value of a pair of fields. Exactly this release's generations must be set, and agree.
    fn either<T: PartialEq + std::fmt::Debug>(&self, old: Option<T>, new: Option<T>) -> T {
        assert_eq!(
            (old.is_some(), new.is_some()),
            (self.old, self.new),
            "{}",
            self.name
        );
        if self.old && self.new {
            assert_eq!(old, new, "{}", self.name);
        }
        new.or(old).unwrap()
    }

    fn seconds(&self, old: Option<kubernetes::Time>, new: Option<prost_types::Timestamp>) -> i64 {
        self.either(old.map(|time| time.seconds), new.map(|time| time.seconds))
    }
}

fn embedded<M: Message + Default>(bytes: &[u8]) -> Option<M> {
    (!bytes.is_empty()).then(|| M::decode(bytes).unwrap())
}

/// A decoder skips fields that it does not know, so decoding alone proves little. A request that
/// encodes to its old length lost nothing. (The bytes may differ: Go writes maps in any order.)
/// Responses spell out zeros, which shrink, so other tests check their values.
fn whole<Request: Message + Default, Response: Message + Default>(call: &Call) -> bool {
    let request = Request::decode(call.request.as_slice());
    request.is_ok_and(|request| request.encoded_len() == call.request.len())
        && Response::decode(call.response.as_slice()).is_ok()
}

/// For requests with Kubernetes' messages inside, which hold zeros and fields that we leave out.
fn in_part<Request: Message + Default, Response: Message + Default>(call: &Call) -> bool {
    Request::decode(call.request.as_slice()).is_ok()
        && Response::decode(call.response.as_slice()).is_ok()
}

#[test]
fn every_request_and_response_decodes() {
    for release in RELEASES {
        let mut methods = BTreeSet::new();
        for call in release.calls() {
            let decodes = match call.method.as_str() {
                "Refresh" => whole::<RefreshRequest, RefreshResponse>,
                "Cleanup" => whole::<CleanupRequest, CleanupResponse>,
                "GPULabel" => whole::<GpuLabelRequest, GpuLabelResponse>,
                "GetAvailableGPUTypes" => {
                    whole::<GetAvailableGpuTypesRequest, GetAvailableGpuTypesResponse>
                }
                "NodeGroups" => whole::<NodeGroupsRequest, NodeGroupsResponse>,
                "NodeGroupForNode" => whole::<NodeGroupForNodeRequest, NodeGroupForNodeResponse>,
                "NodeGroupTargetSize" => {
                    whole::<NodeGroupTargetSizeRequest, NodeGroupTargetSizeResponse>
                }
                "NodeGroupNodes" => whole::<NodeGroupNodesRequest, NodeGroupNodesResponse>,
                "NodeGroupIncreaseSize" => {
                    whole::<NodeGroupIncreaseSizeRequest, NodeGroupIncreaseSizeResponse>
                }
                "NodeGroupDeleteNodes" => {
                    whole::<NodeGroupDeleteNodesRequest, NodeGroupDeleteNodesResponse>
                }
                "NodeGroupTemplateNodeInfo" => {
                    whole::<NodeGroupTemplateNodeInfoRequest, NodeGroupTemplateNodeInfoResponse>
                }
                "NodeGroupGetOptions" => {
                    whole::<NodeGroupAutoscalingOptionsRequest, NodeGroupAutoscalingOptionsResponse>
                }
                "PricingNodePrice" => in_part::<PricingNodePriceRequest, PricingNodePriceResponse>,
                "PricingPodPrice" => in_part::<PricingPodPriceRequest, PricingPodPriceResponse>,
                other => panic!("{} called {other}", release.name),
            };
            assert!(
                decodes(&call),
                "{} {}: {:?} {:?}",
                release.name,
                call.method,
                call.request,
                call.response
            );
            methods.insert(call.method);
        }
        // No recorded run needed the fifteenth, NodeGroupDecreaseTargetSize.
        assert_eq!(methods.len(), 14, "{}", release.name);
    }
}

#[test]
fn durations_arrive_in_each_releases_generation() {
    for release in RELEASES {
        let seconds = |old: Option<kubernetes::Duration>, new: Option<prost_types::Duration>| {
            release.either(
                old.map(|old| old.duration / 1_000_000_000),
                new.map(|new| new.seconds),
            )
        };
        for request in release.requests::<NodeGroupAutoscalingOptionsRequest>("NodeGroupGetOptions")
        {
            let sent = request.defaults.unwrap();
            let timers = [
                seconds(
                    sent.scale_down_unneeded_time,
                    sent.scale_down_unneeded_duration,
                ),
                seconds(
                    sent.scale_down_unready_time,
                    sent.scale_down_unready_duration,
                ),
                seconds(
                    sent.max_node_provision_time,
                    sent.max_node_provision_duration,
                ),
            ];
            assert_eq!(timers, [2, 20 * 60, 15 * 60]);
            assert_eq!(sent.scale_down_utilization_threshold, 0.5);
        }
    }
}

#[test]
fn a_node_is_priced_for_an_hour_and_known_by_its_labels() {
    for release in RELEASES {
        for request in release.requests::<PricingNodePriceRequest>("PricingNodePrice") {
            let start = release.seconds(request.start_time, request.start_timestamp);
            let end = release.seconds(request.end_time, request.end_timestamp);
            assert_eq!(end - start, 3600);
            let node = request.node.unwrap();
            assert!(node.name.starts_with("template-node-for-"));
            assert_eq!(node.labels["node.kubernetes.io/instance-type"], "small");
        }
    }
}

#[test]
fn pods_arrive_in_each_releases_generation() {
    for release in RELEASES {
        let mut seen = BTreeSet::new();
        for request in release.requests::<PricingPodPriceRequest>("PricingPodPrice") {
            let start = release.seconds(request.start_time, request.start_timestamp);
            let end = release.seconds(request.end_time, request.end_timestamp);
            assert_eq!(end - start, 3600);

            let pod = release.either(request.pod, embedded(&request.pod_bytes));
            let name = pod.metadata.unwrap().name;
            let resources = pod.spec.unwrap().containers.remove(0).resources.unwrap();
            let owner = name.split('-').next().unwrap();
            seen.insert(format!("{owner} {}", resources.requests["cpu"].string));
        }
        assert_eq!(Vec::from_iter(seen), ["shop 1500m", "stabilize 500m"]);
    }
}

#[test]
fn each_release_got_templates_in_a_generation_that_it_reads() {
    for release in RELEASES {
        for response in
            release.responses::<NodeGroupTemplateNodeInfoResponse>("NodeGroupTemplateNodeInfo")
        {
            let old = response.node_info.filter(|_| release.old);
            let new = embedded(&response.node_bytes).filter(|_| release.new);
            let node = release.either(old, new);
            assert_eq!(node.metadata.unwrap().labels["kubernetes.io/os"], "linux");
            let status = node.status.unwrap();
            assert_eq!(status.capacity["memory"].string, "4Gi");
            assert_eq!(status.allocatable["pods"].string, "110");
        }
    }
}

#[test]
fn a_stock_out_is_deleted_by_provider_id_and_another_group_grows() {
    for release in RELEASES {
        let lists = release.responses::<NodeGroupNodesResponse>("NodeGroupNodes");
        let mut failed = BTreeSet::new();
        for instance in lists.into_iter().flat_map(|list| list.instances) {
            let status = instance.status.unwrap();
            if let Some(error) = &status.error_info {
                assert_eq!(
                    status.instance_state(),
                    instance_status::InstanceState::InstanceCreating
                );
                assert_eq!(error.instance_error_class, 1);
                failed.insert(instance.id);
            }
        }

        let deletion = release
            .requests::<NodeGroupDeleteNodesRequest>("NodeGroupDeleteNodes")
            .remove(0);
        assert_eq!((deletion.id.as_str(), deletion.nodes.len()), ("spot", 3));
        for node in deletion.nodes {
            assert!(failed.contains(&node.provider_id) && node.labels.is_empty());
            assert_eq!(
                node.annotations["k8s.io/cluster-autoscaler/fake-node-reason"],
                "create-error"
            );
        }

        let increases = release.requests::<NodeGroupIncreaseSizeRequest>("NodeGroupIncreaseSize");
        let increases = Vec::from_iter(
            increases
                .iter()
                .map(|request| (request.id.as_str(), request.delta)),
        );
        assert_eq!(increases, [("spot", 3), ("web", 3)]);
    }
}

#[test]
fn groups_sizes_and_prices_keep_their_values() {
    for release in RELEASES {
        for response in release.responses::<NodeGroupsResponse>("NodeGroups") {
            let groups = response.node_groups.iter();
            let groups = groups.map(|group| (group.id.as_str(), group.min_size, group.max_size));
            assert_eq!(Vec::from_iter(groups), [("spot", 0, 10), ("web", 0, 10)]);
        }
        let found = release.responses::<NodeGroupForNodeResponse>("NodeGroupForNode");
        assert!(
            found
                .into_iter()
                .filter_map(|found| found.node_group)
                .any(|group| group.id == "web")
        );

        let sizes = release.responses::<NodeGroupTargetSizeResponse>("NodeGroupTargetSize");
        assert_eq!(sizes.iter().map(|size| size.target_size).max(), Some(3));

        let nodes = release.responses::<PricingNodePriceResponse>("PricingNodePrice");
        let pods = release.responses::<PricingPodPriceResponse>("PricingPodPrice");
        assert_eq!(
            [nodes[0].price, nodes[1].price, pods[0].price],
            [0.01, 0.03, 0.005]
        );
    }
}
