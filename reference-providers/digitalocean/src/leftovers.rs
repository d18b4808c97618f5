//! The tags that a claim's droplet leaves behind.
//!
//! The cloud keeps a tag after its last droplet has gone, and the claim's tag does not say whose it
//! is. So the droplet also gets a launch tag that does, and the two are deleted together.

use std::collections::HashSet;

use scalewright::{Error, ErrorKind, Leftover, Result};

use crate::api::Client;

fn claim_tag(leftover: &Leftover) -> String {
    leftover.marks.claim_tag().unwrap_or_default()
}

// ANCHOR: leftovers
pub async fn list(client: &Client) -> Result<Vec<Leftover>> {
    let tags = client.tags().await?;
    let in_use = tags.iter().filter(|tag| tag.is_in_use());
    let in_use: HashSet<_> = in_use.map(|tag| &tag.name).collect();
    let launches = tags.iter().filter_map(|tag| Leftover::from_tag(&tag.name));
    let is_unused = |it: &Leftover| !in_use.contains(&it.id) && !in_use.contains(&claim_tag(it));
    Ok(launches.filter(is_unused).collect())
}

pub async fn delete(client: &Client, leftover: &Leftover) -> Result<()> {
    // Deleting a tag strips it from its droplets, and one without its claim's tag is nobody's.
    let name = claim_tag(leftover);
    if client.tag(&name).await?.is_some_and(|tag| tag.is_in_use()) {
        let problem = format!("the tag {name} is in use again");
        return Err(Error::new(ErrorKind::Other, problem));
    }
    client.delete_tag(&name).await?;
    // Last, so that a failure leaves it for the next sweep to find.
    client.delete_tag(&leftover.id).await
}
// ANCHOR_END: leftovers
