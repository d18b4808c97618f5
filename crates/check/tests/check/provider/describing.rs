//! Groups, instances, templates and options.

use prost::Message;
use scalewright_proto::{
    externalgrpc::{instance_status::InstanceState, *},
    kubernetes as k8s,
};

use super::{MAX_SIZE, Machine, Provider, Quirk::*};

pub const GPU_LABEL: &str = "example.com/gpu";

impl Provider {
    pub fn group(&self, id: &str) -> NodeGroup {
        let min_size = match id {
            "batch" if self.has(MinAboveMax) => MAX_SIZE + 1,
            "batch" if self.has(NoOptionalCalls) => 1,
            _ => 0,
        };
        NodeGroup {
            id: id.to_owned(),
            min_size,
            max_size: MAX_SIZE,
            ..Default::default()
        }
    }

    pub fn instance(&self, machine: &Machine) -> Instance {
        let state = match machine.boots_in {
            _ if self.has(NoStates) => InstanceState::Unspecified,
            0 if !machine.sold_out => InstanceState::InstanceRunning,
            _ => InstanceState::InstanceCreating,
        };
        let has_error = machine.sold_out || (self.has(ErrorWhileRunning) && machine.boots_in == 0);
        let (code, message, class) = if self.has(WrongImage) {
            ("INVALID", "there is no image ubunto", 99)
        } else {
            ("OutOfStock", "none left", 1)
        };
        let error_info = has_error.then(|| InstanceErrorInfo {
            error_code: code.into(),
            error_message: message.into(),
            instance_error_class: if self.has(OddErrorClass) { 2 } else { class },
        });
        Instance {
            id: self.id(machine),
            status: Some(InstanceStatus {
                instance_state: state.into(),
                error_info,
            }),
        }
    }

    pub fn template(&self) -> NodeGroupTemplateNodeInfoResponse {
        let mut labels = vec![
            ("kubernetes.io/os", "linux"),
            ("topology.kubernetes.io/zone", "a"),
        ];
        labels.extend((!self.has(NoArchitecture)).then_some(("kubernetes.io/arch", "amd64")));
        labels.extend(self.has(GpuLabelWithoutGpu).then_some((GPU_LABEL, "none")));
        let mut amounts = vec![
            ("cpu", "2"),
            ("memory", "4Gi"),
            ("ephemeral-storage", "40G"),
        ];
        amounts.extend((!self.has(NoPods)).then_some(("pods", "110")));
        let resources = || {
            amounts
                .iter()
                .map(|(name, amount)| {
                    (
                        name.to_string(),
                        k8s::Quantity {
                            string: amount.to_string(),
                        },
                    )
                })
                .collect()
        };
        let labels = labels
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        let node = k8s::Node {
            metadata: Some(k8s::ObjectMeta {
                labels,
                ..Default::default()
            }),
            status: Some(k8s::NodeStatus {
                capacity: resources(),
                allocatable: resources(),
                ..Default::default()
            }),
            ..Default::default()
        };
        let node_bytes = if self.has(OldFieldsOnly) || self.has(EmptyTemplate) {
            Vec::new()
        } else if self.has(JsonTemplate) {
            br#"{"kind":"Node"}"#.to_vec()
        } else {
            node.encode_to_vec()
        };
        let node_info = Some(node).filter(|_| !self.has(NewFieldsOnly) && !self.has(EmptyTemplate));
        NodeGroupTemplateNodeInfoResponse {
            node_info,
            node_bytes,
        }
    }

    pub fn options(
        &self,
        mut options: NodeGroupAutoscalingOptions,
    ) -> Option<NodeGroupAutoscalingOptions> {
        options
            .max_node_provision_time
            .map(drop)
            .or(options.max_node_provision_duration.map(drop))?;
        if self.has(OverridesOptions) {
            options.scale_down_utilization_threshold = 0.0;
        } else if self.has(MixesOptions) {
            options.scale_down_utilization_threshold = options.scale_down_gpu_utilization_threshold;
        } else if !self.has(EchoesOptions) {
            return None;
        }
        Some(options)
    }
}
