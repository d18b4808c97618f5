//! Karpenter's claims, over a cloud that sells single machines.
//!
//! Karpenter keeps the intent and repeats its calls, so only `sweeps` runs unasked. `ledger`,
//! `price_list`, `stock` and `choosing` decide; `launch`, `lookup` and `reboot` carry out the calls,
//! through the `connection` that `accounts` keeps for each set of credentials.

mod account_name;
mod accounts;
mod choosing;
mod class;
mod class_prices;
mod connection;
mod constraints;
mod joins;
mod launch;
mod ledger;
mod lookup;
mod price_list;
mod reboot;
mod requirements;
mod setup;
mod stock;
mod sweeps;
mod tasks;

use std::{
    collections::{BTreeSet, HashMap},
    fmt::Write,
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::time::Instant;

use self::{
    accounts::Accounts,
    connection::Connection,
    joins::Joining,
    ledger::{ClaimKey, Ledger},
    tasks::{Flights, Tasks},
};
pub(crate) use self::{
    class::{Class, SecretData},
    launch::Claim,
    ledger::Entry,
    lookup::{Deletion, Found, Listing},
    price_list::{CAPACITY_TYPE_LABEL, Choice, PriceList, PricedType},
    reboot::Reboot,
    requirements::{Requirement, Test},
    setup::Setup,
    stock::Stock,
};
use crate::{
    Constraints, Error, ErrorKind, Machines, Result,
    cloud::{client::OwnClient, version::Version},
    cluster::{Cluster, Writer},
    config::KarpenterEntry,
    model::marks::Owner,
};

pub(crate) struct Claims<M: Machines> {
    pub writer: Writer,
    setup: Mutex<Arc<Setup>>,
    accounts: Accounts<M>,
    ledger: Arc<Mutex<Ledger>>,
    /// By provider ID.
    joining: Mutex<HashMap<String, Joining>>,
    tasks: Tasks,
    launches: Flights<ClaimKey, ClaimedMachine>,
    deletions: Flights<(ClaimKey, String), Deletion>,
    reboots: Flights<(ClaimKey, String), Reboot>,
}

/// A machine, and the catalog in which to look up what it is.
#[derive(Clone)]
pub(crate) struct ClaimedMachine {
    pub entry: Entry,
    pub catalog: Option<Arc<PriceList>>,
}

impl ClaimedMachine {
    pub fn choice(&self) -> Option<Choice<'_>> {
        self.catalog.as_ref()?.find(&self.entry.marks.offering)
    }
}

impl<M: Machines> Claims<M> {
    /// `own` is the client that Cluster Autoscaler's groups use, if they use this trait.
    pub fn new(
        version: &Arc<Version>,
        cluster: &Arc<Cluster>,
        own: Option<OwnClient<M>>,
    ) -> Result<Self> {
        let (ledger, tasks) = (Arc::<Mutex<Ledger>>::default(), Tasks::default());
        let writer = cluster.writer(Owner::Karpenter);
        Ok(Self {
            accounts: Accounts::new(own, writer.clone(), ledger.clone(), tasks.clone()),
            setup: Mutex::new(Arc::new(Setup::new::<M>(version, None)?)),
            writer,
            ledger,
            joining: Mutex::default(),
            tasks,
            launches: Flights::default(),
            deletions: Flights::default(),
            reboots: Flights::default(),
        })
    }

    fn setup(&self) -> Arc<Setup> {
        self.setup.lock().clone()
    }

    /// Checks a new version of the file, and changes nothing.
    pub fn prepare(&self, version: &Arc<Version>) -> Result<Setup> {
        Setup::new::<M>(version, Some(&self.setup()))
    }

    pub fn adopt(&self, setup: Setup) {
        *self.setup.lock() = Arc::new(setup);
    }

    /// With no class, it is the provider's own account.
    async fn connect(&self, class: Option<&Class>) -> Result<Arc<Connection<M>>> {
        self.accounts.connection(self.setup(), class).await
    }

    /// When the cloud's reads show all that any other process has written. A standby cannot say.
    fn settled_at(&self, connection: &Connection<M>) -> Result<Instant> {
        let term = self.writer.check_lease()?;
        Ok(term.settled_at(connection.setup.pacing.list_lag))
    }

    /// The cluster's checks on a write mean nothing for another cluster's machines.
    fn check_is_our_cluster(&self, class: &Class) -> Result<()> {
        let theirs = &class.cluster_uid;
        let Some(ours) = self.writer.cluster.uid().filter(|ours| ours != theirs) else {
            return Ok(());
        };
        let problem = format!(
            "the caller's cluster has the UID {theirs}, and this provider is attached to {ours}: \
             give each cluster its own provider, or start this one with --no-cluster for a trial"
        );
        Err(Error::new(ErrorKind::Invalid, problem))
    }

    pub fn entry(&self) -> KarpenterEntry {
        self.setup().config.karpenter.clone()
    }

    pub fn report_idle_patterns(&self, catalog: &PriceList) -> String {
        let names = Vec::from_iter(catalog.types.iter().map(|sold| sold.name.as_str()));
        self.setup().config.report_idle_patterns(&names)
    }

    pub async fn own_catalog(&self) -> Result<Arc<PriceList>> {
        self.connect(None).await?.catalog().await
    }

    /// The label keys that Karpenter must be told of.
    pub async fn label_keys(&self) -> Result<BTreeSet<String>> {
        let setup = self.setup();
        let mut keys = setup.configured_keys.clone();
        if !setup.config.karpenter.require_secret {
            keys.extend(self.own_catalog().await?.label_keys());
        }
        Ok(keys)
    }

    /// Returns the class's account.
    pub async fn validate(&self, class: &Class) -> Result<Arc<str>> {
        let recipe = class.launch::<M>(&self.setup())?;
        let connection = self.connect(Some(class)).await?;
        let interval = connection.setup.pacing.list_interval;
        // A list is the cheapest proof that the credentials still work.
        let listed = connection.list(|began| began.elapsed() < interval).await?;
        let catalog = connection.catalog_for(Some(&recipe)).await?;
        if catalog.types.is_empty() {
            let problem = "the provider has nothing to sell: in its configuration, check \
                           `instanceTypes` and `karpenter.zones`";
            return Err(Error::new(ErrorKind::Invalid, problem));
        }
        connection.account.admit_class(&class.name).await?;
        let constraints = connection.constraints(&recipe).await?;
        if !catalog
            .choices()
            .any(|it| stock::can_boot(&constraints, it))
        {
            let problem =
                format!("no offering can boot the class's image, which needs {constraints}");
            return Err(Error::new(ErrorKind::Invalid, problem));
        }
        self.check_can_join(&recipe, &catalog).await?;
        // Only a class that is not ready stops Karpenter from making claim after claim.
        connection.check_not_refused(&recipe.fingerprint)?;
        self.check_joins(&connection.setup, class, &recipe.fingerprint)
            .await?;
        Ok(listed.account)
    }

    pub async fn stock(&self, class: &Class) -> Result<Stock> {
        let connection = self.connect(Some(class)).await?;
        // A class that has gone wrong still has Nodes, whose types Karpenter must find.
        let recipe = class.launch::<M>(&self.setup()).ok();
        let constraints = match &recipe {
            Some(recipe) => connection.constraints(recipe).await.unwrap_or_default(),
            None => Constraints::default(),
        };
        let mut stock = connection.stock(recipe.as_ref(), &constraints).await?;
        // Otherwise Karpenter would make claim after claim.
        if let Some(limit) = self.entry().max_machines {
            let account = connection.name().await?;
            if self.ledger.lock().count(&account, None) >= limit as usize {
                stock.rule_out(|_| true);
            }
        }
        Ok(stock)
    }

    /// Fails on parameters that could launch no replacement.
    pub fn has_drifted(&self, class: &Class, fingerprint: &str) -> Result<bool> {
        let now = class.launch::<M>(&self.setup())?.fingerprint;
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_machine_s_name_ends_as_the_bridge_expects() {
        assert_eq!(
            super::digest(["this-cluster", "uid-gone"]),
            "7f62dbc088ced499"
        );
    }
}
