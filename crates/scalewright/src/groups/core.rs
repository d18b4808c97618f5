//! When news arrives and when it shows: the background list, Refresh, and reloading.

use std::{sync::Arc, time::Duration};

use humantime::format_duration;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use super::{Fleet, Groups, Source};
use crate::{
    Error, ErrorKind, Result,
    metrics::{self, Scrape},
    pacing::backoff,
};

/// Refresh must answer well within its deadline, even from a hung file system.
const RELOAD_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Core {
    pub fleet: Arc<dyn Fleet>,
    source: Source,
    /// Also keeps two Refresh calls from interleaving.
    loaded: tokio::sync::Mutex<Loaded>,
    view: Mutex<View>,
}

struct Loaded {
    bytes: Vec<u8>,
    /// The problem already logged, so that a broken file is reported once and not every loop.
    problem: Option<Error>,
}

#[derive(Default)]
struct View {
    groups: Option<Arc<Groups>>,
    /// When the last good list began.
    listed_at: Option<Instant>,
    list_error: Option<Error>,
    config_refused: bool,
}

impl Core {
    pub fn new(fleet: Arc<dyn Fleet>, source: Source, bytes: Vec<u8>) -> Self {
        let loaded = tokio::sync::Mutex::new(Loaded {
            bytes,
            problem: None,
        });
        Self {
            fleet,
            source,
            loaded,
            view: Mutex::default(),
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

    pub fn config_ok(&self) -> bool {
        !self.view.lock().config_refused
    }

    pub fn measure(&self, scrape: &mut Scrape) {
        let limit = self.fleet.pacing().max_staleness;
        scrape.set(&metrics::SNAPSHOT_MAX_AGE, &[], limit.as_secs_f64());
        if let Some(at) = self.view.lock().listed_at {
            scrape.set(&metrics::SNAPSHOT_AGE, &[], at.elapsed().as_secs_f64());
        }
        if let Ok(groups) = self.groups() {
            super::gauges::measure(&groups, &*self.fleet, scrape);
        }
    }

    // ANCHOR: refresh
    pub async fn refresh(&self) -> Result<()> {
        let mut loaded = self.loaded.lock().await;
        // First, because the new file may be what repairs a failing list.
        self.reload(&mut loaded).await;
        self.groups()?;
        self.publish()?;
        self.check_staleness()
    }
    // ANCHOR_END: refresh

    fn publish(&self) -> Result<()> {
        let groups = self.fleet.publish()?;
        let previous = self.view.lock().groups.replace(groups.clone());
        groups.log_changes_since(previous.as_deref());
        Ok(())
    }

    fn check_staleness(&self) -> Result<()> {
        let limit = self.fleet.pacing().max_staleness;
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

    async fn reload(&self, loaded: &mut Loaded) {
        let path = self.source.path();
        let attempt = async {
            let bytes = self.source.read().await?;
            if bytes != loaded.bytes || self.fleet.other_files_changed().await {
                self.fleet.reconfigure(path, &bytes).await?;
                loaded.bytes = bytes;
                self.fleet.activity().note();
                info!(file = %path.display(), "loaded the changed configuration");
            }
            Ok(())
        };
        let problem = timeout(RELOAD_TIMEOUT, attempt).await.unwrap_or_else(|_| {
            Err(Error::new(
                ErrorKind::Other,
                format!("{}: loading timed out", path.display()),
            ))
        });
        let problem = problem.err();
        if let Some(error) = &problem
            && problem != loaded.problem
        {
            error!("keeping the last good configuration: {error}");
        }
        self.view.lock().config_refused = problem.is_some();
        loaded.problem = problem;
    }

    async fn survey(&self) -> Result<()> {
        let began = Instant::now();
        let result = self.fleet.survey().await;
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
        self.survey().await?;
        self.publish()
    }

    /// Takes the first snapshot. It outwaits a failing cloud, and fails when the configuration
    /// does not fit the cloud's catalogue.
    pub async fn start(&self) -> Result<()> {
        let mut failures = 0u32;
        while let Err(error) = self.survey().await {
            failures = failures.saturating_add(1);
            warn!("not ready: {error}");
            sleep(backoff(failures)).await;
            self.reload(&mut *self.loaded.lock().await).await;
        }
        let _no_refresh = self.loaded.lock().await;
        self.publish()
    }

    /// Lists and writes until `stop`, then finishes the writes that must not be dropped.
    pub async fn run(&self, stop: &CancellationToken) {
        tokio::select! {
            biased;
            () = self.fleet.work(stop) => {}
            () = self.keep_listing() => {}
        }
    }

    async fn keep_listing(&self) {
        let mut failures = 0u32;
        loop {
            if failures == 0 {
                self.pause_between_lists().await;
            } else {
                sleep(backoff(failures).min(self.fleet.pacing().list_interval)).await;
            }
            failures = match self.survey().await {
                Ok(()) => 0,
                Err(error) => {
                    warn!("keeping the last good list: {error}");
                    failures.saturating_add(1)
                }
            };
        }
    }

    async fn pause_between_lists(&self) {
        let (activity, listed) = (self.fleet.activity(), Instant::now());
        loop {
            let quiet = activity
                .last_write
                .lock()
                .map(|at| listed.saturating_duration_since(at));
            tokio::select! {
                biased;
                () = sleep_until(listed + self.fleet.pacing().pause(quiet)) => return,
                () = activity.changed.notified() => {}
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
