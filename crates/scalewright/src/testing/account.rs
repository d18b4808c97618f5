//! The behaviour suite on a real account, for a provider that has no fake cloud.

use std::path::Path;

use super::{Autoscaler, Launches};
use crate::{Error, ErrorKind, Machines, Result, error::failed};

/// Runs [`Autoscaler::check_behaviour`] on an empty group of a configuration file, in real time
/// and in whichever cloud the file points at. It makes three machines there, and deletes them
/// even when the suite fails. It attaches to no cluster, so give the file no `join` block, and a
/// `cluster` name that nothing else uses.
///
/// # Errors
///
/// Fails with the step that went wrong, and with any machine that it could not delete.
pub async fn check_account<M: Machines>(config: impl AsRef<Path>, group: &str) -> Result<()> {
    let mut autoscaler = Autoscaler::<M>::machines_from_file(config.as_ref()).await?;
    // What the group held before is not ours to clean up.
    let before = autoscaler.instances(group).await;
    let was_empty = before.is_ok_and(|instances| instances.is_empty());
    let Err(violation) = autoscaler.check_behaviour(group, Launches::Run).await else {
        return Ok(());
    };
    if was_empty && let Err(seen) = autoscaler.empty(group).await {
        let problem = format!("{violation}. Delete the machines by hand, since {seen}");
        return Err(Error::new(ErrorKind::Other, problem));
    }
    Err(failed("the behaviour suite failed", &violation))
}
