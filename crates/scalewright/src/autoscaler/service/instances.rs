//! Instances on the wire.

use scalewright_proto::externalgrpc::{self as pb, instance_status::InstanceState};

use crate::autoscaler::{Instance, Status};

/// Cluster Autoscaler drops a larger answer, so in a large stock-out the messages are cut to fit.
const LARGEST_ANSWER: usize = 4 << 20;
/// The most that an instance takes besides its ID and its message.
const BYTES_PER_INSTANCE: usize = 48;

pub(super) fn encode(instances: Vec<Instance>) -> Vec<pb::Instance> {
    let failed = instances
        .iter()
        .filter(|instance| matches!(instance.status, Status::Failed(_)))
        .count();
    let fixed: usize = instances
        .iter()
        .map(|instance| instance.id.len() + BYTES_PER_INSTANCE)
        .sum();
    let longest_message = LARGEST_ANSWER.saturating_sub(fixed) / failed.max(1);
    let encode_one = |Instance { id, status }| {
        let (state, error) = match status {
            Status::Creating => (InstanceState::InstanceCreating, None),
            // In any other state the autoscaler ignores the error.
            Status::Failed(error) => (InstanceState::InstanceCreating, Some(error)),
            Status::Running => (InstanceState::InstanceRunning, None),
            Status::Deleting => (InstanceState::InstanceDeleting, None),
        };
        let error_info = error.map(|error| pb::InstanceErrorInfo {
            error_code: error.kind().code().to_owned(),
            error_message: error.message()[..error.message().floor_char_boundary(longest_message)]
                .to_owned(),
            instance_error_class: error.kind().class(),
        });
        pb::Instance {
            id,
            status: Some(pb::InstanceStatus {
                instance_state: state.into(),
                error_info,
            }),
        }
    };
    instances.into_iter().map(encode_one).collect()
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::{Error, ErrorKind, config::MAX_GROUP_SIZE};

    #[test]
    fn the_largest_group_fits_one_answer_when_every_launch_fails() {
        let failed = Instance {
            id: format!("scalewright://pending/{0}/{0}", "x".repeat(63)),
            status: Status::Failed(Error::new(ErrorKind::QuotaExceeded, "é".repeat(1000))),
        };
        let instances = encode(vec![failed; MAX_GROUP_SIZE as usize]);
        assert!(pb::NodeGroupNodesResponse { instances }.encoded_len() < 4 << 20);
    }
}
