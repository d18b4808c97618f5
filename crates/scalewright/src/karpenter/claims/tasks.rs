//! Work that outlives the call that asked for it, and that overlapping calls share.

use std::{collections::HashMap, hash::Hash, sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Error, ErrorKind, Result};

/// How long a failed read stands, so that eager callers cannot hammer a cloud that is down.
const FAILURE_STANDS: Duration = Duration::from_secs(2);

pub(super) type Task<T> = Shared<BoxFuture<'static, Result<T>>>;

#[derive(Clone, Default)]
pub(super) struct Tasks {
    writes: TaskTracker,
    stopping: CancellationToken,
    killed: CancellationToken,
}

impl Tasks {
    pub fn read<T>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Task<T>
    where
        T: Clone + Send + 'static,
    {
        let task = tokio::spawn(self.killed.clone().run_until_cancelled_owned(work));
        async { task.await.ok().flatten().unwrap_or_else(|| Err(stopping())) }
            .boxed()
            .shared()
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.killed.clone().run_until_cancelled_owned(work));
    }

    /// Like a read, but shutdown waits for it.
    fn write<T>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Task<T>
    where
        T: Clone + Send + 'static,
    {
        self.read(self.writes.track_future(work))
    }

    /// Runs a wait that shutdown need not sit out.
    pub async fn unless_stopping<T>(&self, wait: impl Future<Output = T>) -> Result<T> {
        self.stopping
            .run_until_cancelled(wait)
            .await
            .ok_or_else(stopping)
    }

    pub async fn wait_until(&self, time: Instant) -> Result<()> {
        if Instant::now() >= time {
            return Ok(());
        }
        self.unless_stopping(sleep_until(time)).await
    }

    pub async fn finish(&self) {
        self.stopping.cancel();
        self.writes.close();
        self.writes.wait().await;
    }

    pub fn kill(&self) {
        self.killed.cancel();
    }
}

fn stopping() -> Error {
    Error::new(ErrorKind::Unavailable, "the provider is stopping")
}

/// At most one write for each key. A call that finds one under way gets its result.
pub(super) struct Flights<K, T>(Arc<Mutex<HashMap<K, Task<T>>>>);

impl<K, T> Default for Flights<K, T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K, T> Flights<K, T>
where
    K: Clone + Eq + Hash + Send + 'static,
    T: Clone + Send + Sync + 'static,
{
    pub fn join(
        &self,
        tasks: &Tasks,
        key: K,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        let mut under_way = self.0.lock();
        // A task that is still listed and yet has ended has panicked.
        if let Some(task) = under_way.get(&key).filter(|task| task.peek().is_none()) {
            return task.clone();
        }
        let (flights, landed) = (self.0.clone(), key.clone());
        let task = tasks.write(async move {
            let result = work.await;
            flights.lock().remove(&landed);
            result
        });
        under_way.insert(key, task.clone());
        task
    }
}

/// The newest read of one thing. Only one is ever under way.
pub(super) struct Latest<T>(Mutex<Option<(Instant, Task<T>)>>);

impl<T> Default for Latest<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone + Send + Sync + 'static> Latest<T> {
    /// The result of a read whose time of beginning is `fresh`, or that this call begins.
    pub async fn get(
        &self,
        fresh: impl Fn(Instant) -> bool,
        start: impl Fn() -> Task<T>,
    ) -> Result<T> {
        loop {
            let (usable, task) = self.renew(&fresh, &start);
            let result = task.await;
            if usable {
                return result;
            }
        }
    }

    /// Starts a read, unless the last will do or is still under way. Says whether it will do.
    pub fn renew(
        &self,
        fresh: impl Fn(Instant) -> bool,
        start: impl Fn() -> Task<T>,
    ) -> (bool, Task<T>) {
        let mut latest = self.0.lock();
        if let Some((began, task)) = &*latest {
            match task.clone().now_or_never() {
                None => return (fresh(*began), task.clone()),
                Some(Err(_)) if began.elapsed() >= FAILURE_STANDS => {}
                Some(_) if fresh(*began) => return (true, task.clone()),
                Some(_) => {}
            }
        }
        (true, latest.insert((Instant::now(), start())).1.clone())
    }
}
