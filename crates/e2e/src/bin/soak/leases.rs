//! The provider's two Leases, as the API server reports them.

use std::{
    cell::RefCell,
    collections::HashMap,
    convert::Infallible,
    pin::pin,
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::{Result, bail};
use futures_util::TryStreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, Client,
    api::{ListParams, Patch, PatchParams, WatchEvent, WatchParams},
};
use scalewright_e2e::soak::Owner;
use serde_json::json;

use crate::{connection::Shared, setup::CLUSTER};

pub struct Leases {
    api: Api<Lease>,
    /// The name of the process that holds each.
    holders: RefCell<HashMap<Owner, Option<String>>>,
}

impl Leases {
    pub fn new(client: Client) -> Self {
        Self {
            api: Api::namespaced(client, "kube-system"),
            holders: RefCell::default(),
        }
    }

    pub fn are_held_by(&self, process: &str) -> bool {
        let holders = self.holders.borrow();
        let is_held = |owner| {
            holders
                .get(owner)
                .is_some_and(|it| it.as_deref() == Some(process))
        };
        Owner::ALL.iter().all(is_held)
    }

    /// Frees the Leases of a process that is dead, as an operator could.
    pub async fn clear(&self) -> Result<()> {
        let patch = Patch::Merge(json!({"spec": {"holderIdentity": null}}));
        for owner in Owner::ALL {
            (self
                .api
                .patch(&name(owner), &PatchParams::default(), &patch))
            .await?;
        }
        Ok(())
    }

    /// Puts every change of holder in the record.
    pub async fn watch(&self, shared: &Shared) -> Result<Infallible> {
        let listed = self.api.list(&ListParams::default()).await?;
        (listed.iter()).try_for_each(|lease| self.observe(lease, shared))?;
        let mut version = listed.metadata.resource_version.unwrap_or_default();
        loop {
            let mut events = pin!(self.api.watch(&WatchParams::default(), &version).await?);
            while let Some(event) = events.try_next().await? {
                version = match event {
                    WatchEvent::Added(lease) | WatchEvent::Modified(lease) => {
                        self.observe(&lease, shared)?;
                        lease.metadata.resource_version.unwrap_or(version)
                    }
                    WatchEvent::Bookmark(bookmark) => bookmark.metadata.resource_version,
                    WatchEvent::Deleted(_) => version,
                    WatchEvent::Error(status) => bail!("{status}"),
                };
            }
        }
    }

    fn observe(&self, lease: &Lease, shared: &Shared) -> Result<()> {
        let is_its = |owner: &Owner| lease.metadata.name == Some(name(*owner));
        let (Some(owner), Some(spec)) = (Owner::ALL.into_iter().find(is_its), &lease.spec) else {
            return Ok(());
        };
        // The kit's identity is its `HOSTNAME` and a random suffix.
        let holder = (spec.holder_identity.as_ref()).and_then(|it| it.split('_').next());
        let before = (self.holders.borrow_mut()).insert(owner, holder.map(str::to_owned));
        if before.flatten().as_deref() == holder {
            return Ok(());
        }
        // The watch may be late, and the holder may have written by now.
        let mut since = shared.sim.now();
        if let (Some(_), Some(taken)) = (holder, &spec.renew_time) {
            since = SystemTime::from(taken.0)
                .duration_since(UNIX_EPOCH)?
                .as_secs_f64();
        }
        shared.note(|record, _| record.lease_passed(owner, holder, since));
        Ok(())
    }
}

fn name(owner: Owner) -> String {
    match owner {
        Owner::ClusterAutoscaler => format!("scalewright-{CLUSTER}-cluster-autoscaler"),
        Owner::Karpenter => format!("scalewright-{CLUSTER}-karpenter"),
    }
}
