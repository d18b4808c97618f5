//! A client under the kit's safeguards. Every call to a provider's methods passes through here.

use std::sync::Arc;

use tokio::time::Instant;

use super::client::Client;
use crate::{
    Error, ErrorKind, Pacing, Result,
    cluster::{Pin, Writer},
    model::credentials::Snapshot,
};

/// A client, as one autoscaler may use it: in the pinned account, and for writes under the Lease.
pub(crate) struct Account<C> {
    pub client: Arc<Client<C>>,
    pub writer: Writer,
}

impl<C> Clone for Account<C> {
    fn clone(&self) -> Self {
        Self {
            client: self.client.clone(),
            writer: self.writer.clone(),
        }
    }
}

impl<C> Account<C> {
    pub fn cloud(&self) -> &Arc<C> {
        self.client.cloud()
    }

    pub fn pacing(&self) -> Pacing {
        self.client.pacing
    }

    pub fn is_of_secret(&self) -> bool {
        self.client.context.is_of_secret()
    }

    /// When calls may go on, after the cloud asked for fewer.
    pub fn held_until(&self) -> Instant {
        self.client.held_until()
    }

    /// A write that had to wait would act on a read that is old by then.
    pub fn check_not_held(&self) -> Result<()> {
        if self.held_until() <= Instant::now() {
            return Ok(());
        }
        let problem = "the cloud has asked for a pause";
        Err(Error::new(ErrorKind::RateLimited, problem))
    }

    /// The account's name now, if the provider can tell.
    pub async fn name(&self) -> Result<Option<Arc<str>>> {
        let credentials = self.client.credentials().await;
        let name = self.client.name(&credentials, true).await?;
        if !self.is_of_secret() {
            self.writer.admit(Pin::Configuration, name.as_deref())?;
        }
        Ok(name)
    }

    /// Holds a class's Secret to one account. The configuration's credentials are always held.
    pub async fn admit_class(&self, class: &str) -> Result<()> {
        if !self.is_of_secret() {
            return Ok(());
        }
        let credentials = self.client.credentials().await;
        let name = self.client.name(&credentials, false).await?;
        self.writer.admit(Pin::Class(class), name.as_deref())
    }

    async fn admitted_credentials(&self) -> Result<Snapshot> {
        let credentials = self.client.credentials().await;
        if !self.is_of_secret() {
            let name = self.client.name(&credentials, false).await?;
            self.writer.admit(Pin::Configuration, name.as_deref())?;
        }
        Ok(credentials)
    }

    /// Runs a method that needs no Lease.
    pub async fn read<T>(
        &self,
        operation: &str,
        method: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let credentials = self.admitted_credentials().await?;
        self.client.call(operation, &credentials, method).await
    }

    /// Runs a method that changes the cloud. It is dropped the moment that the Lease is in doubt,
    /// since the provider may be holding its request back for a rate limit.
    pub async fn write<T>(
        &self,
        operation: &str,
        method: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let term = self.writer.check()?;
        let mut was_begun = false;
        let write = async {
            let credentials = self.admitted_credentials().await?;
            self.writer.pins_written().await;
            was_begun = true;
            self.client.call(operation, &credentials, method).await
        };
        tokio::select! {
            biased;
            () = self.writer.lost(term) => {}
            result = write => return result,
        }
        let kind = if was_begun {
            ErrorKind::OutcomeUnknown
        } else {
            ErrorKind::Unavailable
        };
        Err(Error::new(kind, "the provider no longer holds its Lease"))
    }
}
