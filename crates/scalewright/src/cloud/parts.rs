//! Reads that may lack a part, such as one zone, and what the kit makes of the gap.

use std::{collections::BTreeMap, fmt, sync::Arc};

use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tracing::warn;

use super::{account::Account, budget};
use crate::{Error, ErrorKind, Result, metrics};

const PARTS_AT_ONCE: usize = 32;

/// A share of the cloud that can fail while the rest works.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Part {
    /// Everything in the zone of this name.
    Zone(String),
    /// The node group with this ID.
    Group(String),
}

impl Part {
    /// Everything in one zone.
    pub fn zone(name: impl Into<String>) -> Self {
        Self::Zone(name.into())
    }

    /// One node group.
    pub fn group(id: impl Into<String>) -> Self {
        Self::Group(id.into())
    }

    fn kind_and_name(&self) -> [&str; 2] {
        match self {
            Self::Zone(name) => ["zone", name],
            Self::Group(id) => ["group", id],
        }
    }

    /// The parts that a group's machines are in.
    pub(crate) fn holding(group: &str, zone: Option<&str>) -> impl Iterator<Item = Self> + use<> {
        let zone = zone.map(Self::zone);
        zone.into_iter().chain([Self::group(group)])
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [kind, name] = self.kind_and_name();
        write!(f, "the {kind} {name}")
    }
}

tokio::task_local! {
    static READING: Arc<Reading>;
}

struct Reading {
    deadline: Instant,
    gaps: Mutex<Gaps>,
}

/// Reads the parts of a list or a catalog, several at once, and returns the results in order.
///
/// A part that fails or hangs is left out, and the kit is told. It then takes nothing in that part
/// for gone, scales nothing there, and goes on with the rest.
///
/// ```
/// use scalewright::{Part, Result, read_parts};
///
/// async fn names_in(zone: &str) -> Result<Vec<String>> {
///     Ok(vec![format!("web-in-{zone}")])
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let reads = ["a", "b"].map(|zone| (Part::zone(zone), names_in(zone)));
/// assert_eq!(read_parts(reads).await?.concat(), ["web-in-a", "web-in-b"]);
/// # Ok(())
/// # }
/// ```
///
/// # Errors
///
/// Fails when no part can be read, and when the cloud asks for fewer requests. Anywhere but in a
/// `list` or a `catalog` that the kit has called, nobody would know of a gap, so any failure fails.
pub fn read_parts<T, F, I>(parts: I) -> impl Future<Output = Result<Vec<T>>> + use<T, F, I>
where
    F: Future<Output = Result<T>>,
    I: IntoIterator<Item = (Part, F)>,
{
    // Collected first, so that the future is `Send` whatever closures made the iterator.
    read_all(Vec::from_iter(parts))
}

async fn read_all<T, F: Future<Output = Result<T>>>(parts: Vec<(Part, F)>) -> Result<Vec<T>> {
    let reading = READING.try_with(Arc::clone).ok();
    let deadline = reading.as_ref().map(|reading| reading.deadline);
    let (mut waiting, mut running) = (parts.into_iter().enumerate(), FuturesUnordered::new());
    let (mut results, mut failures) = (BTreeMap::new(), BTreeMap::new());
    loop {
        while running.len() < PARTS_AT_ONCE
            && let Some((index, (part, read))) = waiting.next()
        {
            running.push(async move { (index, part, in_time(deadline, read).await) });
        }
        match running.next().await {
            None => break,
            Some((index, _, Ok(result))) => drop(results.insert(index, result)),
            Some((_, _, Err(error)))
                if reading.is_none() || error.kind() == ErrorKind::RateLimited =>
            {
                return Err(error);
            }
            Some((index, part, Err(error))) => drop(failures.insert(index, (part, error))),
        }
    }
    if results.is_empty()
        && let Some((_, (_, error))) = failures.pop_first()
    {
        return Err(error);
    }
    if let Some(reading) = reading {
        for (part, error) in failures.into_values() {
            reading.gaps.lock().insert(part, error);
        }
    }
    Ok(results.into_values().collect())
}

/// A part gets half of the time that is left, so that one which hangs leaves time for the rest.
async fn in_time<T>(deadline: Option<Instant>, read: impl Future<Output = Result<T>>) -> Result<T> {
    let Some(deadline) = deadline else {
        return read.await;
    };
    let limit = deadline.saturating_duration_since(Instant::now()) / 2;
    let late = |_| Err(Error::new(ErrorKind::Unavailable, "no answer in time"));
    timeout(limit, read).await.unwrap_or_else(late)
}

/// What a read found, and what it lacks.
pub(crate) struct Partial<T> {
    pub items: Vec<T>,
    pub gaps: Gaps,
}

/// The parts that a read lacks, each with an error that names it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Gaps(BTreeMap<Part, Error>);

impl Gaps {
    pub fn insert(&mut self, part: Part, error: Error) {
        metrics::UNREAD_PARTS.with(&part.kind_and_name()).inc();
        let error = error.during(format_args!("{part} cannot be read"));
        self.0.insert(part, error.with_kind(ErrorKind::Unavailable));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails with the first gap.
    pub fn check(&self) -> Result<()> {
        self.errors().next().cloned().map_or(Ok(()), Err)
    }

    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.0.values()
    }

    /// Takes in the next read's gaps. One that lasts keeps its first cause, since a cloud's
    /// request IDs would make news of it each time.
    pub fn update(&mut self, mut next: Self) {
        self.0.retain(|part, _| next.0.contains_key(part));
        next.0.append(&mut self.0);
        *self = next;
    }

    pub fn of_zone(&self, zone: &str) -> Option<&Error> {
        self.0.get(&Part::zone(zone))
    }

    pub fn of_group(&self, group: &str, zone: Option<&str>) -> Option<&Error> {
        if self.is_empty() {
            return None;
        }
        Part::holding(group, zone).find_map(|part| self.0.get(&part))
    }

    pub fn zones(&self) -> impl Iterator<Item = &str> {
        zones_among(self.0.keys())
    }
}

fn zones_among<'a>(parts: impl Iterator<Item = &'a Part>) -> impl Iterator<Item = &'a str> {
    parts.filter_map(|part| match part {
        Part::Zone(zone) => Some(zone.as_str()),
        Part::Group(_) => None,
    })
}

/// The parts that a new writer's first lists lacked, and how many lists each has to make up. The
/// last writer may have left machines there.
#[derive(Default)]
pub(crate) struct Unseen(BTreeMap<Part, u32>);

impl Unseen {
    /// Takes in one of the first lists.
    pub fn missed(&mut self, gaps: &Gaps) {
        for part in gaps.0.keys() {
            *self.0.entry(part.clone()).or_default() += 1;
        }
    }

    /// Takes in a later list.
    pub fn made_up(&mut self, gaps: &Gaps) {
        self.0.retain(|part, owed| {
            *owed -= u32::from(!gaps.0.contains_key(part));
            *owed > 0
        });
    }

    pub fn has_group(&self, group: &str, zone: Option<&str>) -> bool {
        !self.0.is_empty() && Part::holding(group, zone).any(|part| self.0.contains_key(&part))
    }

    pub fn zones(&self) -> impl Iterator<Item = &str> {
        zones_among(self.0.keys())
    }
}

impl<C> Account<C> {
    /// Runs a method that lists something, and may leave parts out.
    pub async fn read_list<T>(
        &self,
        operation: &str,
        method: impl Future<Output = Result<Vec<T>>>,
    ) -> Result<Partial<T>> {
        let list = async {
            let reading = Arc::new(Reading {
                deadline: Instant::now() + self.pacing().cloud_timeout,
                gaps: Mutex::default(),
            });
            let items = READING.scope(reading.clone(), budget::as_list(method));
            let items = items.await?;
            let gaps = std::mem::take(&mut *reading.gaps.lock());
            Ok(Partial { items, gaps })
        };
        let read = self.read(operation, list).await?;
        if let Err(error) = read.gaps.check() {
            let parts = read.gaps.0.len();
            warn!(operation, parts, "going on without a part: {error}");
        }
        Ok(read)
    }
}
