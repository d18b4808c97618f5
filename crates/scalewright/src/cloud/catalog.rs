//! The instance types of one account, read once for both autoscalers.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

use super::{
    account::Account,
    parts::{Gaps, Partial},
};
use crate::{InstanceType, Machines, Offering, Result};

/// After a read that failed, or lacked a part.
pub(crate) const RETRY_INTERVAL: Duration = Duration::from_secs(60);

/// Every type and offering that the cloud has listed since the start. One that has left stays, as
/// unavailable: machines of it may still run, and Karpenter would replace their Nodes.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct KnownTypes {
    by_name: BTreeMap<String, KnownType>,
    /// What the last read lacked.
    pub gaps: Gaps,
}

#[derive(Clone, PartialEq)]
pub(crate) struct KnownType {
    pub kind: InstanceType,
    pub withdrawn: bool,
}

impl KnownTypes {
    pub fn get(&self, name: &str) -> Option<&InstanceType> {
        self.by_name.get(name).map(|known| &known.kind)
    }

    pub fn iter(&self) -> impl Iterator<Item = &KnownType> {
        self.by_name.values()
    }

    pub fn adjusted(&self, adjust: impl Fn(&mut InstanceType)) -> Self {
        let mut types = self.clone();
        (types.by_name.values_mut()).for_each(|known| adjust(&mut known.kind));
        types
    }

    fn update(&mut self, read: Partial<InstanceType>) {
        self.gaps.update(read.gaps);
        for known in self.by_name.values_mut() {
            known.withdrawn = true;
        }
        for mut kind in read.items {
            let old = self
                .by_name
                .remove(&kind.name)
                .map(|old| old.kind.offerings);
            let mut places: BTreeSet<_> = kind.offerings.iter().map(place).collect();
            let gone = old.into_iter().flatten();
            let gone = gone.filter(|offering| places.insert(place(offering)));
            (kind.offerings).extend(gone.map(|offering| offering.with_available(false)));
            let withdrawn = false;
            self.by_name
                .insert(kind.name.clone(), KnownType { kind, withdrawn });
        }
    }
}

/// What tells one of a type's offerings from another.
pub(crate) fn place(offering: &Offering) -> (String, &'static str) {
    (offering.zone.clone(), offering.capacity_type.as_str())
}

#[derive(Default)]
pub(crate) struct Catalog {
    state: Mutex<State>,
    /// Held during a read, so that callers share it.
    reading: tokio::sync::Mutex<()>,
}

#[derive(Clone, Default)]
struct State {
    /// Replaced only when it changes, so that callers can tell by the pointer.
    types: Arc<KnownTypes>,
    /// Whether the account's own types are among them.
    was_read: bool,
    /// When this client last tried, and whether that worked.
    last_read: Option<(Instant, bool)>,
}

impl Catalog {
    /// For the client of a changed file, whose settings may reach other types.
    pub(super) fn successor(&self) -> Self {
        let state = State {
            last_read: None,
            ..self.state.lock().clone()
        };
        Self {
            state: Mutex::new(state),
            ..Self::default()
        }
    }

    /// Takes over the types that a class could buy with its last Secret, whose Nodes still run.
    pub fn inherit(&self, old: &Self) {
        let types = old.state.lock().types.clone();
        let mut state = self.state.lock();
        if !state.was_read {
            state.types = types;
        }
    }

    /// `None` until the first good read.
    pub fn known(&self) -> Option<Arc<KnownTypes>> {
        let state = self.state.lock();
        state.was_read.then(|| state.types.clone())
    }

    pub fn is_due(&self, max_age: Duration) -> bool {
        match self.state.lock().last_read {
            Some((at, true)) => at.elapsed() >= max_age,
            Some((at, false)) => at.elapsed() >= max_age.min(RETRY_INTERVAL),
            None => true,
        }
    }

    fn answered(&self, read: Result<Partial<InstanceType>>) -> Result<Arc<KnownTypes>> {
        let mut state = self.state.lock();
        let is_whole = read.as_ref().is_ok_and(|read| read.gaps.is_empty());
        state.last_read = Some((Instant::now(), is_whole));
        match read {
            Ok(listed) => {
                let mut types = KnownTypes::clone(&state.types);
                types.update(listed);
                if types != *state.types {
                    state.types = Arc::new(types);
                }
                state.was_read = true;
            }
            Err(error) if state.was_read => warn!("keeping the last good catalog: {error}"),
            Err(error) => return Err(error.during("reading the catalog")),
        }
        Ok(state.types.clone())
    }
}

impl<M: Machines> Account<M> {
    /// Reads the catalog if the last read is older than `max_age`. It fails only while there is
    /// no earlier one to go on with.
    pub async fn types(&self, max_age: Duration) -> Result<Arc<KnownTypes>> {
        let catalog = &self.client.catalog;
        let _alone = catalog.reading.lock().await;
        match catalog.known().filter(|_| !catalog.is_due(max_age)) {
            Some(types) => Ok(types),
            None => catalog.answered(self.read_list("catalog", self.cloud().catalog()).await),
        }
    }
}
