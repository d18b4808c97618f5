//! Requests and answers in a few words.

use std::collections::BTreeSet;

use prost::Message;
use scalewright_client::template::RawTemplate;
use scalewright_proto::expander::{BestOptionsRequest, BestOptionsResponse};
use scalewright_proto::externalgrpc::*;

use crate::provider::Machine;

/// The message in a gRPC body: a flag for compression, four bytes of length, and the rest.
pub fn decode<M: Message + Default>(body: &[u8]) -> Option<M> {
    match body {
        [0, _, _, _, _, message @ ..] => M::decode(message).ok(),
        _ => None,
    }
}

pub fn request(method: &str, body: &[u8]) -> String {
    match method {
        "NodeGroupTargetSize" => say(body, |request: NodeGroupTargetSizeRequest| request.id),
        "NodeGroupNodes" => say(body, |request: NodeGroupNodesRequest| request.id),
        "NodeGroupTemplateNodeInfo" => {
            say(body, |request: NodeGroupTemplateNodeInfoRequest| request.id)
        }
        "NodeGroupGetOptions" => say(body, |request: NodeGroupAutoscalingOptionsRequest| {
            request.id
        }),
        "NodeGroupForNode" => say(body, |request: NodeGroupForNodeRequest| {
            node(request.node.unwrap_or_default())
        }),
        "PricingNodePrice" => say(body, |request: PricingNodePriceRequest| {
            node(request.node.unwrap_or_default())
        }),
        "NodeGroupIncreaseSize" => say(body, |request: NodeGroupIncreaseSizeRequest| {
            format!("{}, {:+}", request.id, request.delta)
        }),
        "NodeGroupDecreaseTargetSize" => {
            say(body, |request: NodeGroupDecreaseTargetSizeRequest| {
                format!("{}, {:+}", request.id, request.delta)
            })
        }
        "NodeGroupDeleteNodes" => say(body, |request: NodeGroupDeleteNodesRequest| {
            format!(
                "{}, {}",
                request.id,
                list(request.nodes.into_iter().map(node))
            )
        }),
        // The pods hold their environment's values, so nothing of them is shown.
        "BestOptions" => say(body, |request: BestOptionsRequest| {
            let options = request.options.iter();
            let options =
                options.map(|each| format!("{} {:+}", each.node_group_id, each.node_count));
            list(options.collect::<BTreeSet<_>>())
        }),
        _ => String::new(),
    }
}

pub fn answer(method: &str, body: &[u8]) -> String {
    match method {
        "NodeGroups" => say(body, |answer: NodeGroupsResponse| {
            let bounds =
                |group: NodeGroup| format!("{} {}..{}", group.id, group.min_size, group.max_size);
            list(answer.node_groups.into_iter().map(bounds))
        }),
        "NodeGroupForNode" => say(body, |answer: NodeGroupForNodeResponse| {
            or_else(answer.node_group.unwrap_or_default().id, "no group")
        }),
        "NodeGroupTargetSize" => say(body, |answer: NodeGroupTargetSizeResponse| {
            answer.target_size.to_string()
        }),
        "NodeGroupNodes" => say(body, |answer: NodeGroupNodesResponse| {
            let machines = answer.instances.into_iter().map(Machine::from);
            let mut machines: Vec<_> = machines
                .map(|machine| {
                    format!(
                        "{} {}",
                        machine.id,
                        format!("{:?}", machine.state).to_lowercase()
                    )
                })
                .collect();
            // A provider may list in any order, which is no news.
            machines.sort();
            list(machines)
        }),
        "NodeGroupTemplateNodeInfo" => say(body, template),
        "NodeGroupGetOptions" => say(body, |answer: NodeGroupAutoscalingOptionsResponse| {
            answer
                .node_group_autoscaling_options
                .map_or("the defaults", |_| "its own options")
                .to_owned()
        }),
        "PricingNodePrice" => say(body, |answer: PricingNodePriceResponse| {
            answer.price.to_string()
        }),
        "PricingPodPrice" => say(body, |answer: PricingPodPriceResponse| {
            answer.price.to_string()
        }),
        "GPULabel" => say(body, |answer: GpuLabelResponse| {
            or_else(answer.label, "none")
        }),
        "GetAvailableGPUTypes" => say(body, |answer: GetAvailableGpuTypesResponse| {
            list(answer.gpu_types.into_keys())
        }),
        "BestOptions" => say(body, |answer: BestOptionsResponse| {
            let ids = answer.options.into_iter().map(|each| each.node_group_id);
            list(ids.collect::<BTreeSet<_>>())
        }),
        _ => String::new(),
    }
}

fn template(answer: RawTemplate) -> String {
    match answer.node() {
        Ok(node) => {
            let allocatable = node.status.unwrap_or_default().allocatable;
            list(
                allocatable
                    .into_iter()
                    .map(|(name, amount)| format!("{name}={}", amount.string)),
            )
        }
        Err(problem) => problem,
    }
}

fn node(node: ExternalGrpcNode) -> String {
    // The name of a node that does not exist yet ends in a number that is new in every loop.
    if node.name.starts_with("template-node-for-") {
        return or_else(node.provider_id, "a planned node");
    }
    or_else(node.provider_id, &node.name)
}

pub fn say<M: Message + Default>(body: &[u8], words: impl FnOnce(M) -> String) -> String {
    decode(body).map_or_else(|| format!("{} unreadable bytes", body.len()), words)
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    or_else(items.into_iter().collect::<Vec<_>>().join(", "), "none")
}

pub fn or_else(text: String, if_empty: &str) -> String {
    if text.is_empty() {
        if_empty.to_owned()
    } else {
        text
    }
}
