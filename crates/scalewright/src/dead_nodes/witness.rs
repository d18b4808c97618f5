//! What the cloud is asked, whatever the provider's type.

use std::{
    any::{Any, type_name},
    collections::HashSet,
    sync::{Arc, Weak},
};

use crate::{Machines, Result, account::Account};

/// Where a machine was seen. Its absence from anywhere else proves nothing.
#[derive(Clone)]
pub(crate) enum Home {
    /// The provider and its account. It is written on the Node, and so outlasts the process.
    Account(String),
    /// For a provider that cannot name its account: one client, made from one configuration.
    Client(Weak<dyn Any + Send + Sync>),
}

impl PartialEq for Home {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Account(one), Self::Account(other)) => one == other,
            (Self::Client(one), Self::Client(other)) => one.ptr_eq(other),
            _ => false,
        }
    }
}

#[tonic::async_trait]
pub(crate) trait Witness: Send + Sync {
    async fn home(&self) -> Result<Home>;
    async fn listed(&self) -> Result<HashSet<String>>;
    async fn exists(&self, id: &str) -> Result<bool>;
}

#[tonic::async_trait]
impl<M: Machines> Witness for Account<M> {
    async fn home(&self) -> Result<Home> {
        let cloud = self.cloud();
        let account = self.call("account", cloud.account()).await?;
        let provider = type_name::<M>().split("::").next().unwrap_or_default();
        Ok(match account.filter(|name| !name.is_empty()) {
            Some(account) => Home::Account(format!("{provider}/{account}")),
            None => Home::Client(Arc::<M>::downgrade(&cloud)),
        })
    }

    async fn listed(&self) -> Result<HashSet<String>> {
        let machines = self.call("list", self.cloud().list()).await?;
        Ok(machines.into_iter().map(|machine| machine.id).collect())
    }

    async fn exists(&self, id: &str) -> Result<bool> {
        Ok(self.call("get", self.cloud().get(id)).await?.is_some())
    }
}
