//! When news arrives and when it shows: the background list, and Refresh.

use std::{sync::Arc, time::Duration};

use humantime::format_duration;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::{Backend, Groups, faults};
use crate::{
    Error, ErrorKind, Result,
    config::Reloader,
    metrics::{self, Scrape},
    model::{pacing::backoff, recent::Recent},
};

/// The most between two lists that writes are waiting for.
const AWAITED_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Refresher {
    pub backend: Arc<dyn Backend>,
    reloader: Arc<Reloader>,
    view: Mutex<View>,
    /// Keeps two Refresh calls from interleaving.
    publishing: Mutex<()>,
    /// The Nodes that the autoscaler has asked about.
    pub(super) joined: Mutex<Recent>,
}

#[derive(Default)]
struct View {
    groups: Option<Arc<Groups>>,
    /// When the last good list began.
    listed_at: Option<Instant>,
    /// When the list began that reads are answered from. Only Refresh moves it.
    shown_at: Option<Instant>,
    list_error: Option<Error>,
}

impl Refresher {
    pub fn new(backend: Arc<dyn Backend>, reloader: Arc<Reloader>) -> Self {
        Self {
            backend,
            reloader,
            view: Mutex::default(),
            publishing: Mutex::default(),
            joined: Mutex::default(),
        }
    }

    /// The groups as of the last Refresh. Before the first list it fails, because the autoscaler
    /// would believe an empty answer.
    pub fn groups(&self) -> Result<Arc<Groups>> {
        let view = self.view.lock();
        view.groups
            .clone()
            .ok_or_else(|| view.unavailable("the cloud has not been listed yet"))
    }

    pub fn measure(&self, scrape: &mut Scrape) {
        let limit = self.backend.pacing().max_staleness;
        scrape.set(&metrics::SNAPSHOT_MAX_AGE, &[], limit.as_secs_f64());
        if let Some(at) = self.view.lock().listed_at {
            scrape.set(&metrics::SNAPSHOT_AGE, &[], at.elapsed().as_secs_f64());
        }
        if let Ok(groups) = self.groups() {
            super::gauges::measure(&groups, &*self.backend, scrape);
        }
    }

    pub async fn refresh(&self) -> Result<()> {
        // First, because the new file may be what repairs a failing list.
        self.reloader.check().await;
        let _call = self.backend.writer().begin_call();
        self.groups()?;
        self.publish()?;
        // An autoscaler that went on would drain nodes that could not be deleted.
        self.check_may_write()?;
        self.check_staleness()
    }

    pub(super) fn check_may_write(&self) -> Result<()> {
        let writer = self.backend.writer();
        writer.check()?;
        writer.check_account()
    }

    fn publish(&self) -> Result<()> {
        let _alone = self.publishing.lock();
        let listed_at = self.view.lock().listed_at;
        let groups = self.backend.publish();
        if self.view.lock().groups.is_none() {
            faults::check_is_of_use(&groups, &*self.backend)?;
        }
        self.view.lock().shown_at = listed_at;
        let previous = self.view.lock().groups.replace(groups.clone());
        groups.log_changes_since(previous.as_deref());
        Ok(())
    }

    /// The age of the list that reads are answered from, and why it is too old, if it is.
    pub fn freshness(&self) -> Option<(Duration, Option<String>)> {
        let age = self.view.lock().shown_at?.elapsed();
        let limit = self.backend.pacing().max_staleness;
        let cause = match self.check_staleness() {
            // It goes into a header, and a client drops an answer whose headers are large.
            Err(error) => Some(error.message().chars().take(500).collect()),
            Ok(()) => (age > limit).then(|| "a newer list is waiting for a Refresh".to_owned()),
        };
        Some((age, cause))
    }

    fn check_staleness(&self) -> Result<()> {
        let limit = self.backend.pacing().max_staleness;
        let view = self.view.lock();
        if view
            .listed_at
            .is_some_and(|listed_at| listed_at.elapsed() <= limit)
        {
            return Ok(());
        }
        let limit = format_duration(limit);
        Err(view.unavailable(&format!(
            "the last good list is older than maxStaleness ({limit})"
        )))
    }

    async fn poll(&self) -> Result<()> {
        let began = Instant::now();
        let result = self.backend.poll().await;
        let mut view = self.view.lock();
        match &result {
            Ok(()) => {
                view.listed_at = Some(began);
                if view.list_error.take().is_some() {
                    info!("the cloud can be listed again");
                }
            }
            Err(error) => view.list_error = Some(error.clone()),
        }
        result
    }

    /// Takes the first snapshot with a single try, for callers that would rather fail than wait.
    pub async fn start_once(&self) -> Result<()> {
        self.poll().await?;
        self.publish()
    }

    /// Takes the first snapshot. It outwaits a failing cloud, and fails when no part of the
    /// configuration fits the cloud.
    pub async fn start(&self) -> Result<()> {
        let mut failures = 0u32;
        while let Err(error) = self.poll().await {
            failures = failures.saturating_add(1);
            warn!("not ready: {error}");
            sleep(backoff(failures)).await;
            self.reloader.check().await;
        }
        self.publish()
    }

    /// Lists and writes until `stop`, then finishes the writes that must not be dropped.
    pub async fn run(&self, stop: &CancellationToken) {
        tokio::select! {
            biased;
            () = self.backend.work(stop) => {}
            () = self.keep_listing() => {}
        }
    }

    async fn keep_listing(&self) {
        let mut failures = 0u32;
        loop {
            if failures == 0 {
                self.pause_between_lists().await;
            } else {
                let (now, longest) = (Instant::now(), self.backend.pacing().list_interval);
                let retry_at = now + backoff(failures).min(longest);
                sleep_until(retry_at.max(self.backend.next_list_at(now))).await;
            }
            failures = match self.poll().await {
                Ok(()) => 0,
                Err(error) => {
                    warn!("keeping the last good list: {error}");
                    failures.saturating_add(1)
                }
            };
        }
    }

    async fn pause_between_lists(&self) {
        let (activity, listed) = (self.backend.activity(), Instant::now());
        let mut lease_changes = self.backend.writer().changes();
        loop {
            let quiet = activity
                .last_write
                .lock()
                .map(|at| listed.saturating_duration_since(at));
            let pacing = self.backend.pacing();
            let (usual, soonest) = (
                (listed + pacing.pause(quiet)).max(self.backend.next_list_at(listed)),
                listed + pacing.shortest_pause().min(AWAITED_PAUSE),
            );
            let awaited = self.backend.awaited_list();
            tokio::select! {
                biased;
                () = sleep_until(awaited.map_or(usual, |at| at.clamp(soonest, usual))) => return,
                () = activity.changed.notified() => {}
                _ = lease_changes.changed() => {}
            }
        }
    }
}

impl View {
    fn unavailable(&self, problem: &str) -> Error {
        let message = match &self.list_error {
            Some(cause) => format!("{problem}: {cause}"),
            None => problem.to_owned(),
        };
        Error::new(ErrorKind::Unavailable, message)
    }
}
