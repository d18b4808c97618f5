//! Sends a change to a group, so that a repeat does nothing more.

use std::hash::{DefaultHasher, Hash, Hasher};

use scalewright::{Change, Error, ErrorKind, Result};
use serde_json::Value;
use uuid::Uuid;

use super::{ManagedGroups, model::ManagedInstance};
use crate::{api::Zone, errors::outcome_unknown};

const MOST_PER_REQUEST: usize = 1000;

impl ManagedGroups {
    /// Sends a change in batches, and waits until the group has scheduled each. No batch mixes two
    /// of the `lists`.
    pub(super) async fn send(
        &self,
        zone: Zone<'_>,
        change: &Change,
        method: &str,
        lists: &[Vec<Value>],
        mut body: Value,
    ) -> Result<()> {
        let token =
            Uuid::parse_str(&change.token).map_err(|error| Error::invalid(error.to_string()))?;
        let batches = Vec::from_iter(lists.iter().flat_map(|list| list.chunks(MOST_PER_REQUEST)));
        for (number, batch) in batches.into_iter().enumerate() {
            body["instances"] = batch.into();
            let id = request_id(token, batch);
            let sent = self
                .compute
                .change_group(zone, &change.group, method, &body, id);
            let error = match sent.await {
                Err(refusal) => refusal,
                Ok(accepted) => match self.compute.finish(accepted).await? {
                    None => continue,
                    // A retry has the same token, so it would only be shown this failure again.
                    Some(error) if error.kind().is_retried() => error.with_kind(ErrorKind::Other),
                    Some(error) => error,
                },
            };
            // A name is in use. If the cloud has forgotten the token, the members are our own.
            if error.kind() == ErrorKind::Refused {
                let members = self.compute.members(zone, &change.group).await;
                let is_ours = |member: &ManagedInstance| batch[0]["name"] == member.name;
                if members.map_err(outcome_unknown)?.iter().any(is_ours) {
                    continue;
                }
            }
            // Any other kind would say that the earlier batches had no effect.
            return Err(if number > 0 {
                outcome_unknown(error)
            } else {
                error
            });
        }
        Ok(())
    }
}

/// The same for a repeat, and new for a batch whose members have changed since the last try.
fn request_id(token: Uuid, batch: &[Value]) -> Uuid {
    let mut hasher = DefaultHasher::new();
    batch.hash(&mut hasher);
    // The shift spares the bits that make it a well-formed UUID.
    Uuid::from_u128(token.as_u128() ^ u128::from(hasher.finish() >> 2))
}
