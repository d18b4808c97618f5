//! A provider's own timings are held to the limits of the configuration's.

use std::time::Duration;

use scalewright::{
    Change, Context, ErrorKind, NoParameters, NodeGroup, NodeGroups, Pacing, Result,
    testing::Autoscaler,
};

use crate::{clouds::Pools, support::CONFIG};

struct Odd<const CASE: u8>(Pools);

impl<const CASE: u8> NodeGroups for Odd<CASE> {
    type Settings = NoParameters;

    fn pacing() -> Pacing {
        let mut pacing = Pacing::default();
        match CASE {
            0 => pacing.list_lag = Duration::MAX,
            1 => pacing.list_interval = Duration::ZERO,
            2 => pacing.max_concurrency = 0,
            3 => pacing.cloud_timeout = Duration::ZERO,
            _ => (pacing.list_interval, pacing.max_staleness) = (Duration::MAX / 2, Duration::MAX),
        }
        pacing
    }

    async fn connect(_: NoParameters, context: &Context) -> Result<Self> {
        Pools::connect(Default::default(), context).await.map(Self)
    }

    async fn list(&self, named: &[String]) -> Result<Vec<NodeGroup>> {
        self.0.list(named).await
    }

    async fn get(&self, id: &str) -> Result<Option<NodeGroup>> {
        self.0.get(id).await
    }

    async fn grow(&self, change: &Change) -> Result<()> {
        self.0.grow(change).await
    }

    async fn remove(&self, change: &Change) -> Result<()> {
        self.0.remove(change).await
    }

    async fn cancel(&self, change: &Change) -> Result<()> {
        self.0.cancel(change).await
    }
}

async fn is_refused_until_overridden<const CASE: u8>(key: &str, value: &str) {
    let started = Autoscaler::<Odd<CASE>>::node_groups(CONFIG).await;
    let error = started.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(error.message().contains(key), "{error}");
    let config = format!("{CONFIG}{key}: {value}\n");
    Autoscaler::<Odd<CASE>>::node_groups(&config).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn timings_that_would_crash_spin_or_stall_are_refused_at_the_start() {
    is_refused_until_overridden::<0>("listLag", "1s").await;
    is_refused_until_overridden::<1>("listInterval", "1s").await;
    is_refused_until_overridden::<2>("maxConcurrency", "1").await;
    is_refused_until_overridden::<3>("cloudTimeout", "1s").await;
    is_refused_until_overridden::<4>("listInterval", "1s").await;
}
