//! From a request's bytes to its options, within limits.

use std::collections::HashSet;

use prost::{
    DecodeError, Message,
    bytes::Bytes,
    encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field},
};
use scalewright_proto::expander::BestOptionsRequest;

use super::Candidate;
use crate::{Result, config::MAX_GROUPS, model::kubernetes::invalid};

/// Options, pods and templates together. Real ones reach the limit on bytes long before this.
const MAX_PARTS: usize = 1_000_000;
/// Several times the URL by which some clouds name a group.
const MAX_ID_BYTES: usize = 1024;
/// The number of the field `BestOptionsRequest.options`.
const OPTIONS: u32 = 1;

/// The request's options, each group once. Their pods and templates are slices of `encoded`.
pub(super) fn candidates(encoded: Bytes) -> Result<Vec<Candidate>> {
    check_counts(&encoded)?;
    let request = BestOptionsRequest::decode(encoded).map_err(undecodable)?;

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

/// Two bytes make an empty option, which takes a hundred once decoded. So count first.
fn check_counts(mut request: &[u8]) -> Result<()> {
    let (mut options, mut parts) = (0, 0);
    while !request.is_empty() {
        parts += 1;
        if let (OPTIONS, mut option) = next_field(&mut request).map_err(undecodable)? {
            options += 1;
            while !option.is_empty() && parts <= MAX_PARTS {
                parts += 1;
                next_field(&mut option).map_err(undecodable)?;
            }
        }
        if options > MAX_GROUPS || parts > MAX_PARTS {
            return Err(invalid(format!(
                "the request is over the limit of {MAX_GROUPS} options, or of {MAX_PARTS} pods and templates"
            )));
        }
    }
    Ok(())
}

/// Takes one field off a message. Its contents are empty unless it has a length.
fn next_field<'a>(message: &mut &'a [u8]) -> Result<(u32, &'a [u8]), DecodeError> {
    let (number, wire_type) = decode_key(message)?;
    let start = *message;
    skip_field(wire_type, number, message, DecodeContext::default())?;
    if wire_type != WireType::LengthDelimited {
        return Ok((number, &[]));
    }
    let mut contents = &start[..start.len() - message.len()];
    decode_varint(&mut contents)?;
    Ok((number, contents))
}

fn undecodable(error: DecodeError) -> crate::Error {
    invalid(format!("the request cannot be decoded: {error}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::Offer;

    fn encoded() -> Vec<u8> {
        let offer = Offer::new("web", 1).instance_type("small");
        Offer::request(&[offer.pods(2, &[("cpu", "1")])]).encode_to_vec()
    }

    #[test]
    fn pods_and_templates_are_slices_of_the_request() {
        let request = Bytes::from(encoded());
        let option = candidates(request.clone()).unwrap().remove(0);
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
            let is_sound = BestOptionsRequest::decode(request.as_slice()).is_ok();
            let options = candidates(request.into());
            prop_assert_eq!(options.is_ok(), is_sound);
            for option in options.unwrap_or_default() {
                let pods = option.pods().map(|pod| pod?.requests());
                for error in pods.filter_map(Result::err) {
                    prop_assert_eq!(error.kind(), crate::ErrorKind::Invalid);
                }
            }
        }
    }
}
