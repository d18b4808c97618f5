//! From a request to its options, within limits.

use std::collections::HashSet;

use scalewright_proto::expander::BestOptionsRequest;

use super::{Candidate, MAX_REQUEST_BYTES};
use crate::{Result, config::MAX_GROUPS, model::kubernetes::invalid, server::RequestLimits};

pub(crate) const LIMITS: RequestLimits = RequestLimits {
    bytes: MAX_REQUEST_BYTES,
    // Options, pods and templates together. Real ones reach the limit on bytes long before this.
    fields: 1_000_000,
    // Pods and templates stay slices of the request until a policy reads them.
    depth: 2,
};
/// Several times the URL by which some clouds name a group.
const MAX_ID_BYTES: usize = 1024;

/// The request's options, each group once.
pub(super) fn candidates(request: BestOptionsRequest) -> Result<Vec<Candidate>> {
    if request.options.len() > MAX_GROUPS {
        let problem = format!("the request is over the limit of {MAX_GROUPS} options");
        return Err(invalid(problem));
    }
    let (mut seen, mut candidates) = (HashSet::new(), Vec::new());
    for option in request.options {
        let group = option.node_group_id;
        if group.len() > MAX_ID_BYTES {
            let problem = format!("a group's ID is over the limit of {MAX_ID_BYTES} bytes");
            return Err(invalid(problem));
        }
        if !seen.insert(group.clone()) {
            continue;
        }
        // Releases 1.34.2 to 1.34.5 fill both generations of fields, with the same contents.
        let template = request.node_bytes_map.get(&group);
        candidates.push(Candidate {
            template: template.or(request.node_map.get(&group)).cloned(),
            group,
            node_count: option.node_count.try_into().unwrap_or(0),
            pods: if option.pod_bytes.is_empty() {
                option.pod
            } else {
                option.pod_bytes
            },
        });
    }
    Ok(candidates)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use prost::{Message, bytes::Bytes};

    use super::*;
    use crate::testing::Offer;

    fn encoded() -> Vec<u8> {
        let offer = Offer::new("web", 1).instance_type("small");
        Offer::request(&[offer.pods(2, &[("cpu", "1")])]).encode_to_vec()
    }

    #[test]
    fn pods_and_templates_are_slices_of_the_request() {
        let request = Bytes::from(encoded());
        let decoded = BestOptionsRequest::decode(request.clone()).unwrap();
        let option = candidates(decoded).unwrap().remove(0);
        let slices = Vec::from_iter(option.pods.iter().chain(&option.template));
        assert_eq!(slices.len(), 3);
        for slice in slices {
            assert!(request.as_ptr_range().contains(&slice.as_ptr()));
        }
    }

    proptest! {
        #[test]
        fn a_damaged_request_is_read_as_prost_reads_it(at in 0..encoded().len(), byte: u8) {
            let mut request = encoded();
            request[at] = byte;
            prop_assert!(LIMITS.check(&request).is_ok());
            let decoded = BestOptionsRequest::decode(request.as_slice());
            for option in decoded.map(|it| candidates(it).unwrap()).unwrap_or_default() {
                let pods = option.pods().map(|pod| pod?.requests());
                for error in pods.filter_map(Result::err) {
                    prop_assert_eq!(error.kind(), crate::ErrorKind::Invalid);
                }
            }
        }
    }
}
