//! Where a class can launch: its image needs a disk and a region, and its network is in one region.

use std::collections::BTreeSet;

use scalewright::{Constraints, ErrorKind, Result};

use crate::{Parameters, api::Client};

pub async fn read(client: &Client, parameters: &Parameters) -> Result<Constraints> {
    let mut constraints = Constraints::default();
    if let Some(image) = if_readable(client.image(&parameters.image).await)? {
        constraints.disk_gibibytes = image.min_disk_size.unwrap_or_default();
        constraints.zones = image.regions;
    }
    if let Some(id) = &parameters.vpc_uuid
        && let Some(vpc) = if_readable(client.vpc(id).await)?
    {
        let mut zones = BTreeSet::from([vpc.region]);
        if let Some(with_image) = &constraints.zones {
            zones.retain(|zone| with_image.contains(zone));
        }
        constraints.zones = Some(zones);
    }
    Ok(constraints)
}

/// The token may lack the scope, or the ID may be wrong. A create's refusal then gives the cause.
fn if_readable<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if matches!(error.kind(), ErrorKind::Denied | ErrorKind::NotFound) => Ok(None),
        read => read.map(Some),
    }
}
