//! Sends a change to a group, so that a repeat does nothing more.

use scalewright::{Change, Error, ErrorKind, Result};
use serde_json::Value;
use uuid::Uuid;

use super::{ManagedGroups, model::ManagedInstance};
use crate::{api::Zone, errors::outcome_unknown};

const MOST_PER_REQUEST: usize = 1000;

impl ManagedGroups {
    /// Sends a change in batches, and waits until the group has scheduled each.
    pub(super) async fn send(
        &self,
        zone: Zone<'_>,
        change: &Change,
        method: &str,
        instances: &[Value],
        mut body: Value,
    ) -> Result<()> {
        let token =
            Uuid::parse_str(&change.token).map_err(|error| Error::invalid(error.to_string()))?;
        for (number, batch) in (0..).zip(instances.chunks(MOST_PER_REQUEST)) {
            body["instances"] = batch.into();
            let id = Uuid::from_u128(token.as_u128() ^ number);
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
