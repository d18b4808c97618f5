//! Remembers what each class's image can boot, so that Karpenter's calls cost the cloud nothing.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

use super::{
    class::Recipe,
    connection::failed_read,
    tasks::{Latest, Tasks},
};
use crate::{Constraints, Machines, Result, cloud::account::Account};

const MAX_AGE: Duration = Duration::from_secs(5 * 60);
/// For the parameters of a class that has changed, or is gone.
const LONGEST_IDLE: Duration = Duration::from_secs(60 * 60);

/// By the fingerprint of the parameters, with the time of the last use.
#[derive(Default)]
pub(super) struct KnownConstraints(Mutex<HashMap<String, (Instant, Arc<Reads>)>>);

#[derive(Default)]
struct Reads {
    /// The failure is in the value, so that it stands for longer than `Latest` would keep it.
    latest: Latest<Result<Constraints>>,
    last_good: Mutex<Option<Constraints>>,
}

impl KnownConstraints {
    /// Waits for the cloud, and can fail, only until the first good answer.
    pub async fn of<M: Machines>(
        &self,
        recipe: &Recipe<M::Parameters>,
        account: &Account<M>,
        tasks: &Tasks,
    ) -> Result<Constraints> {
        let reads = self.reads(&recipe.fingerprint);
        let start = || {
            tasks.read(read(
                reads.clone(),
                account.clone(),
                recipe.parameters.clone(),
            ))
        };
        let last_good = reads.last_good.lock().clone();
        let Some(constraints) = last_good else {
            let pause = account.pacing().list_interval / 4;
            return reads
                .latest
                .get(|began| began.elapsed() < pause, start)
                .await?;
        };
        drop(reads.latest.renew(|began| began.elapsed() < MAX_AGE, start));
        Ok(constraints)
    }

    fn reads(&self, fingerprint: &str) -> Arc<Reads> {
        let (mut known, now) = (self.0.lock(), Instant::now());
        if !known.contains_key(fingerprint) {
            known.retain(|_, (used, _)| now < *used + LONGEST_IDLE);
        }
        let entry = known.entry(fingerprint.to_owned());
        let (used, reads) = entry.or_insert_with(|| (now, Arc::default()));
        *used = now;
        reads.clone()
    }
}

async fn read<M: Machines>(
    reads: Arc<Reads>,
    account: Account<M>,
    parameters: M::Parameters,
) -> Result<Result<Constraints>> {
    let method = account.cloud().constraints(&parameters);
    let answer = account.read("constraints", method).await;
    let answer =
        answer.map_err(|error| failed_read(error.during("reading what the class can boot")));
    match &answer {
        Ok(constraints) => *reads.last_good.lock() = Some(constraints.clone()),
        Err(error) => warn!("{error}"),
    }
    Ok(answer)
}
