//! From Kubernetes' bytes to the kit's types. No error quotes the bytes.

use std::collections::BTreeMap;

use prost::Message;
use scalewright_proto::kubernetes as k8s;

use crate::{Error, ErrorKind, Resources, Result, config::excerpt};

/// More than an API server stores. Decoding multiplies the size, so it needs a bound of its own.
const MAX_OBJECT_BYTES: usize = 3 << 20;

pub(super) fn decode<M: Message + Default>(what: &str, bytes: &[u8]) -> Result<M> {
    if bytes.len() > MAX_OBJECT_BYTES {
        let limit = MAX_OBJECT_BYTES >> 20;
        return Err(invalid(format!(
            "a {what} is over the limit of {limit} MiB"
        )));
    }
    M::decode(bytes).map_err(|error| invalid(format!("a {what} cannot be decoded: {error}")))
}

pub(super) fn resources(amounts: &BTreeMap<String, k8s::Quantity>) -> Result<Resources> {
    let parse = |(name, amount): (&String, &k8s::Quantity)| match amount.string.parse() {
        Ok(amount) => Ok((name.clone(), amount)),
        Err(_) => Err(invalid(format!(
            "the amount of `{}` is not a quantity",
            excerpt(name)
        ))),
    };
    amounts.iter().map(parse).collect()
}

pub(super) fn invalid(problem: String) -> Error {
    Error::new(ErrorKind::Invalid, problem)
}
