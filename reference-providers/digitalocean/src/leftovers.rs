//! The tags that a claim's droplet leaves behind.
//!
//! The cloud keeps a tag after its last droplet has gone, and the claim's tag does not say whose it
//! is. So the droplet also gets a launch tag that does, and the two are deleted together.

use std::collections::HashSet;

use scalewright::{Error, ErrorKind, Leftover, Marks, Result};

use crate::{api::Client, settings::LONGEST_TAG};

/// The tag is a stored format. It has no colon, so that it is not read as a mark.
const LAUNCH: &str = "scalewright-launch";
const CLUSTER: &str = "scalewright-cluster";
const CLUSTER_UID: &str = "scalewright-cluster-uid";
const CLAIM: &str = "scalewright-claim";
const OWNER: &str = "scalewright-owner";

/// `None` for a group's droplet, which shares all its tags with others.
pub fn launch_tag(name: &str, marks: &Marks) -> Option<String> {
    let mark = |wanted| marks.pairs().find(|(key, _)| *key == wanted).map(|it| it.1);
    let parts = [
        LAUNCH,
        mark(CLUSTER)?,
        mark(CLUSTER_UID)?,
        marks.claim()?,
        name,
    ];
    Some(parts.join("_")).filter(|tag| tag.len() <= LONGEST_TAG)
}

fn from_launch_tag(tag: &str) -> Option<Leftover> {
    let [LAUNCH, cluster, cluster_uid, claim, name] = Vec::from_iter(tag.split('_'))[..] else {
        return None;
    };
    let marks = [
        (CLUSTER, cluster),
        (CLUSTER_UID, cluster_uid),
        (CLAIM, claim),
        (OWNER, "karpenter"),
    ];
    Some(Leftover::new(tag, name, Marks::from_pairs(marks)))
}

fn claim_tag(leftover: &Leftover) -> String {
    format!("{CLAIM}:{}", leftover.marks.claim().unwrap_or_default())
}

// ANCHOR: leftovers
pub async fn list(client: &Client) -> Result<Vec<Leftover>> {
    let tags = client.tags().await?;
    let in_use = tags.iter().filter(|tag| tag.is_in_use());
    let in_use: HashSet<_> = in_use.map(|tag| &tag.name).collect();
    let launches = tags.iter().filter_map(|tag| from_launch_tag(&tag.name));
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
