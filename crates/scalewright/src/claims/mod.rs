//! Karpenter's claims, over a cloud that sells single machines.
//!
//! Karpenter keeps the intent and repeats its calls, so nothing here runs unasked. `ledger`,
//! `catalog` and `requirements` decide; `launch` and `lookup` carry out the calls, through the
//! `connection` that `accounts` keeps for each set of credentials.

mod accounts;
mod catalog;
mod class;
mod connection;
mod launch;
mod ledger;
mod lookup;
mod requirements;
mod setup;
mod stand_in;
mod tasks;

use std::{collections::BTreeSet, fmt::Write, sync::Arc};

use parking_lot::Mutex;
use tokio::time::Instant;

use self::{
    accounts::Accounts,
    connection::Connection,
    ledger::{ClaimKey, Ledger},
    setup::Reloader,
    tasks::{Flights, Tasks},
};
pub(crate) use self::{
    catalog::{Catalog, Choice, Sold},
    class::{Class, SecretData},
    connection::Stock,
    launch::Claim,
    ledger::Entry,
    lookup::{Deletion, Found},
    requirements::{Requirement, Test},
};
use crate::{
    Error, ErrorKind, Machines, Result, account::Account, config::KarpenterEntry, groups::Source,
};

pub(crate) struct Claims<M: Machines> {
    reloader: Reloader,
    accounts: Accounts<M>,
    ledger: Arc<Mutex<Ledger>>,
    /// An earlier process may have written to the cloud up to this moment.
    started: Instant,
    tasks: Tasks,
    launches: Flights<ClaimKey, Report>,
    deletions: Flights<(ClaimKey, String), Deletion>,
}

/// A machine, and the catalogue in which to look up what it is.
#[derive(Clone)]
pub(crate) struct Report {
    pub entry: Entry,
    pub catalog: Option<Arc<Catalog>>,
}

impl Report {
    pub fn choice(&self) -> Option<Choice<'_>> {
        self.catalog.as_ref()?.find(&self.entry.marks.offering)
    }
}

impl<M: Machines> Claims<M> {
    /// `own` is the connection that Cluster Autoscaler's groups use, if they use this trait.
    pub async fn load(
        source: Source,
        bytes: Vec<u8>,
        own: Option<Arc<Account<M>>>,
    ) -> Result<Self> {
        let reloader = Reloader::load::<M>(source, bytes).await?;
        let (ledger, tasks) = (Arc::<Mutex<Ledger>>::default(), Tasks::default());
        Ok(Self {
            accounts: Accounts::new(reloader.current(), own, ledger.clone(), tasks.clone())?,
            reloader,
            ledger,
            started: Instant::now(),
            tasks,
            launches: Flights::default(),
            deletions: Flights::default(),
        })
    }

    /// With no class, it is the provider's own account.
    async fn connect(&self, class: Option<&Class>) -> Result<Arc<Connection<M>>> {
        let setup = self.reloader.latest::<M>().await;
        self.accounts.connection(setup, class).await
    }

    pub fn config_ok(&self) -> bool {
        self.reloader.is_ok()
    }

    pub fn entry(&self) -> KarpenterEntry {
        self.reloader.current().config.karpenter.clone()
    }

    pub async fn own_catalog(&self) -> Result<Arc<Catalog>> {
        self.connect(None).await?.catalog().await
    }

    /// The label keys that Karpenter must be told of.
    pub async fn label_keys(&self) -> Result<BTreeSet<String>> {
        let setup = self.reloader.latest::<M>().await;
        let mut keys = catalog::configured_keys(&setup.config);
        if !setup.config.karpenter.require_secret {
            keys.extend(self.own_catalog().await?.label_keys());
        }
        Ok(keys)
    }

    /// Returns the class's account.
    pub async fn validate(&self, class: &Class) -> Result<Arc<str>> {
        let fingerprint = class.launch::<M>()?.fingerprint;
        let connection = self.connect(Some(class)).await?;
        let interval = connection.setup.pacing.list_interval;
        // A list is the cheapest proof that the credentials still work.
        let listed = connection.list(|began| began.elapsed() < interval).await?;
        if connection.catalog().await?.types.is_empty() {
            let problem = "the provider has nothing to sell: in its configuration, check \
                           `instanceTypes` and `karpenter.zones`";
            return Err(Error::new(ErrorKind::Invalid, problem));
        }
        if let Some(join) = &connection.setup.join {
            join.token().await?;
        }
        // Only a class that is not ready stops Karpenter from making claim after claim.
        connection.check_not_refused(&fingerprint)?;
        Ok(listed.account)
    }

    pub async fn stock(&self, class: &Class) -> Result<Stock> {
        self.connect(Some(class)).await?.stock().await
    }

    /// Fails on parameters that could launch no replacement.
    pub fn has_drifted(&self, class: &Class, fingerprint: &str) -> Result<bool> {
        let now = class.launch::<M>()?.fingerprint;
        Ok(!fingerprint.is_empty() && fingerprint != now)
    }

    /// Sends no more creates, and waits for the writes under way.
    pub async fn finish(&self) {
        self.tasks.finish().await;
    }

    /// Drops all work at once, as the death of the process would.
    pub fn kill(&self) {
        self.tasks.kill();
    }
}

/// The first 64 bits of a SHA-256, in hexadecimal. Marks and machine names hold these.
fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hex = whole_digest(parts);
    hex.truncate(16);
    hex
}

fn whole_digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut sha = ring::digest::Context::new(&ring::digest::SHA256);
    for part in parts {
        let part = part.as_ref();
        sha.update(&(part.len() as u64).to_be_bytes());
        sha.update(part);
    }
    let mut hex = String::new();
    for byte in sha.finish().as_ref() {
        // Writing to a string cannot fail.
        let _ = write!(hex, "{byte:02x}");
    }
    hex
}
