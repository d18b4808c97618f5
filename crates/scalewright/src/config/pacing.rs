//! The top-level keys that override a provider's [`Pacing`].

use std::time::Duration;

use super::{Config, block::Block};
use crate::{
    Pacing,
    model::duration::{MAX_HOURS, format},
    yaml::{ConfigError, error::Mistake, field::Field},
};

pub(super) const MIN_LIST_INTERVAL: Duration = Duration::from_millis(100);
pub(super) const MAX_CONCURRENCY: usize = 1000;

#[derive(Clone, Debug)]
pub(super) struct PacingKeys {
    list_interval: Option<Duration>,
    list_lag: Option<Duration>,
    max_staleness: Option<Duration>,
    cloud_timeout: Option<Duration>,
    max_concurrency: Option<usize>,
    /// The line and key to name if `maxStaleness` turns out not to exceed `listInterval`.
    blamed: Option<(u64, String)>,
}

impl PacingKeys {
    pub fn read(top: &Block<'_>) -> Result<Self, Mistake> {
        let blamed = top.get("maxStaleness").or(top.get("listInterval"));
        Ok(Self {
            list_interval: top.optional("listInterval", list_interval)?,
            list_lag: top.optional("listLag", Field::duration)?,
            max_staleness: top.optional("maxStaleness", Field::duration)?,
            cloud_timeout: top.optional("cloudTimeout", Field::positive_duration)?,
            max_concurrency: top.optional("maxConcurrency", concurrency)?,
            blamed: blamed.map(|field| (field.line, field.path.clone())),
        })
    }

    pub fn apply(&self, defaults: Pacing) -> Result<Pacing, Mistake> {
        let pacing = Pacing {
            list_interval: self.list_interval.unwrap_or(defaults.list_interval),
            list_lag: self.list_lag.unwrap_or(defaults.list_lag),
            max_staleness: self.max_staleness.unwrap_or(defaults.max_staleness),
            cloud_timeout: self.cloud_timeout.unwrap_or(defaults.cloud_timeout),
            max_concurrency: self.max_concurrency.unwrap_or(defaults.max_concurrency),
        };
        if pacing.max_staleness > pacing.list_interval {
            return Ok(pacing);
        }
        let mistake = Mistake::new(format!(
            "maxStaleness ({}) must exceed listInterval ({}), or Refresh fails between lists; \
             raise the first or lower the second",
            format(pacing.max_staleness),
            format(pacing.list_interval),
        ));
        Err(match &self.blamed {
            Some((line, key)) => mistake.at(*line, key),
            None => mistake,
        })
    }
}

fn list_interval(field: &Field) -> Result<Duration, Mistake> {
    let interval = Some(field.duration()?).filter(|interval| *interval >= MIN_LIST_INTERVAL);
    interval.ok_or_else(|| field.mistake(format!("write at least `{}`", format(MIN_LIST_INTERVAL))))
}

fn concurrency(field: &Field) -> Result<usize, Mistake> {
    let expected = format!("a whole number from 1 to {MAX_CONCURRENCY}");
    let count = Some(field.integer(&expected)?).filter(|n| (1..=MAX_CONCURRENCY).contains(n));
    count.ok_or_else(|| field.expected(&expected))
}

/// A provider's timings with the file's overrides. The file's values are checked as they are
/// read; a provider's could stall the workers, spin the lists or overflow the clock.
pub(crate) fn checked_pacing<P>(
    config: &Config<P>,
    defaults: Pacing,
) -> Result<Pacing, ConfigError> {
    let pacing = config.pacing(defaults)?;
    let longest = Duration::from_secs(MAX_HOURS * 3600);
    let interval_fits = !pacing.list_interval.is_zero() && pacing.list_interval <= longest;
    let checks = [
        ("listInterval", interval_fits),
        ("listLag", pacing.list_lag <= longest),
        ("cloudTimeout", !pacing.cloud_timeout.is_zero()),
        ("maxConcurrency", pacing.max_concurrency > 0),
    ];
    let Some((key, _)) = checks.into_iter().find(|(_, fits)| !fits) else {
        return Ok(pacing);
    };
    let problem = "the provider's default is zero or far too long: set this key, or correct the provider's `pacing`";
    Err(ConfigError::new(&config.path, None, key, problem))
}
