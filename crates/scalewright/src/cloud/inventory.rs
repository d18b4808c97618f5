//! The single machines of the provider's own account, whatever the provider's type.

use std::{
    any::{Any, type_name},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::{
    account::Account,
    client::{Client, OwnClient, Predecessor},
    parts::Partial,
    version::Version,
};
use crate::{
    Context, Machine, Machines, Result,
    cluster::{Cluster, Writer},
    config,
    model::marks::Owner,
};

/// Where a machine was seen. Its absence from anywhere else proves nothing.
#[derive(Clone)]
pub(crate) enum Home {
    /// It is written on the Node, and so outlasts the process.
    Account {
        provider: &'static str,
        name: Arc<str>,
    },
    /// For a provider that cannot name its account: one client, made from one configuration.
    Client(Weak<dyn Any + Send + Sync>),
}

impl PartialEq for Home {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Account { name, .. }, Self::Account { name: other, .. }) => name == other,
            (Self::Client(one), Self::Client(other)) => one.ptr_eq(other),
            _ => false,
        }
    }
}

#[tonic::async_trait]
pub(crate) trait Inventory: Send + Sync {
    async fn home(&self) -> Result<Home>;
    async fn list(&self) -> Result<Partial<Machine>>;
    async fn get(&self, id: &str) -> Result<Option<Machine>>;
    /// For an operator's own choice, which needs no Lease.
    async fn delete(&self, machine: &Machine) -> Result<()>;
}

struct Own<M> {
    client: OwnClient<M>,
    writer: Writer,
}

pub(crate) fn of<M: Machines>(client: OwnClient<M>, cluster: &Arc<Cluster>) -> Arc<dyn Inventory> {
    let writer = cluster.writer(Owner::ClusterAutoscaler);
    Arc::new(Own { client, writer })
}

/// With a client of its own, for where the groups have none to share.
pub(crate) async fn connect<M: Machines>(
    version: &Version,
    cluster: &Arc<Cluster>,
) -> Result<Arc<dyn Inventory>> {
    let settings = config::settings(version.path(), &version.bytes, &Default::default())?;
    let context = Context::of(&version.config);
    let client =
        Client::<M>::of_machines(settings.value, version, context, Predecessor::None).await?;
    Ok(of(Arc::new(Mutex::new(client)), cluster))
}

impl<M> Own<M> {
    fn account(&self) -> Account<M> {
        Account {
            client: self.client.lock().clone(),
            writer: self.writer.clone(),
        }
    }
}

#[tonic::async_trait]
impl<M: Machines> Inventory for Own<M> {
    async fn home(&self) -> Result<Home> {
        let account = self.account();
        let provider = type_name::<M>().split("::").next().unwrap_or_default();
        Ok(match account.name().await? {
            Some(name) => Home::Account { provider, name },
            None => Home::Client(Arc::<M>::downgrade(account.cloud())),
        })
    }

    async fn list(&self) -> Result<Partial<Machine>> {
        self.account().list().await
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        self.account().get(id).await
    }

    async fn delete(&self, machine: &Machine) -> Result<()> {
        let account = self.account();
        account
            .read("delete", account.cloud().delete(machine))
            .await
    }
}
