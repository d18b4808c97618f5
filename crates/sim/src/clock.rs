//! Simulated time: Tokio's clock plus an offset that a test advances.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::time::Instant;

use crate::Error;

/// A moment, as the time since the Unix epoch.
pub(crate) type Time = Duration;

/// Bounds every duration and the offset, so that no sum overflows and every date can be printed.
pub(crate) const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

pub(crate) struct Clock {
    started: Instant,
    started_at: Time,
    offset: Duration,
}

impl Clock {
    pub fn start() -> Self {
        let started_at = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        Self {
            started: Instant::now(),
            started_at,
            offset: Duration::ZERO,
        }
    }

    pub fn now(&self) -> Time {
        self.started_at + self.started.elapsed() + self.offset
    }

    pub fn advance(&mut self, by: Duration) -> Result<(), Error> {
        let offset = self.offset.saturating_add(by);
        if offset > LONGEST {
            return Err(Error(
                "the clock cannot run more than 100 years ahead".into(),
            ));
        }
        self.offset = offset;
        Ok(())
    }
}

pub(crate) fn from_seconds(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds)
        .ok()
        .filter(|duration| *duration <= LONGEST)
}

pub(crate) fn rfc3339(time: Time) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + time).to_string()
}

/// The same moment as Compute Engine writes it: with milliseconds and an offset.
pub(crate) fn rfc3339_pacific(time: Time) -> String {
    let local = UNIX_EPOCH + time.saturating_sub(Duration::from_secs(7 * 3600));
    humantime::format_rfc3339_millis(local)
        .to_string()
        .replace('Z', "-07:00")
}
