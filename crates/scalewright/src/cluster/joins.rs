//! Stops a group or a class from launching machines that never become Nodes.

use std::{collections::HashMap, time::Duration};

use humantime::format_duration;
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{error, info, warn};

use crate::{
    Error, ErrorKind, Result,
    metrics::{self, Scrape},
};

const MOST_FAILURES: u32 = 3;
/// Twice the time that either autoscaler gives a machine to join.
const FIRST_BACKOFF: Duration = Duration::from_secs(30 * 60);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8 * 60 * 60);

#[derive(Default)]
pub(crate) struct Joins(Mutex<HashMap<String, Record>>);

#[derive(Default)]
struct Record {
    /// Of all that decides whether a machine can join. A change may be the fix.
    revision: u64,
    /// Machines that never joined, with no join in between.
    failures: u32,
    /// Whether a machine has joined since the last launch. A few that fail beside it prove nothing.
    has_joined: bool,
    /// The last back-off: its end, and its length.
    backoff: Option<(Instant, Duration)>,
}

impl Record {
    fn backoff_end(&self) -> Option<Instant> {
        let (end, _) = self.backoff?;
        (Instant::now() < end).then_some(end)
    }

    fn problem(&self, group: &str) -> String {
        let length = format_duration(self.backoff.map_or(FIRST_BACKOFF, |(_, length)| length));
        format!(
            "{} machines of {group} in a row never joined the cluster, so it launches no more \
             for {length}, or until the configuration or the join token changes. Check a \
             machine's boot log, the join token and the API server's address, and that the \
             autoscaler's provision time is longer than a boot",
            self.failures
        )
    }
}

impl Joins {
    /// Fails while the group is backed off.
    pub fn check(&self, group: &str, revision: u64) -> Result<()> {
        let mut records = self.0.lock();
        match records.get(group) {
            Some(record) if record.revision != revision => drop(records.remove(group)),
            Some(record) if record.backoff_end().is_some() => {
                // The kind that makes a class not ready.
                return Err(Error::new(ErrorKind::Invalid, record.problem(group)));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn launched(&self, group: &str, revision: u64) {
        let mut records = self.0.lock();
        let record = records.entry(group.to_owned()).or_default();
        (record.revision, record.has_joined) = (revision, false);
    }

    pub fn joined(&self, group: &str) {
        if let Some(record) = self.0.lock().get_mut(group) {
            if record.backoff_end().is_some() {
                info!(%group, "a machine has joined, so launches go on");
            }
            (record.failures, record.has_joined, record.backoff) = (0, true, None);
        }
    }

    pub fn never_joined(&self, group: &str, id: &str, revision: u64) {
        warn!(%group, %id, "a machine never joined the cluster");
        metrics::NEVER_JOINED.with(&[group]).inc();
        let mut records = self.0.lock();
        let record = records.entry(group.to_owned()).or_insert(Record {
            revision,
            ..Record::default()
        });
        if record.has_joined {
            return;
        }
        record.failures = record.failures.saturating_add(1);
        if record.failures >= MOST_FAILURES && record.backoff_end().is_none() {
            let longer = |(_, last): (_, Duration)| (2 * last).min(LONGEST_BACKOFF);
            let length = record.backoff.map_or(FIRST_BACKOFF, longer);
            record.backoff = Some((Instant::now() + length, length));
            error!("{}", record.problem(group));
        }
    }

    pub(super) fn measure(&self, scrape: &mut Scrape) {
        for (group, record) in &*self.0.lock() {
            let is_backed_off = record.backoff_end().is_some();
            scrape.set(&metrics::JOIN_BACKOFF, &[group], is_backed_off);
        }
    }
}
