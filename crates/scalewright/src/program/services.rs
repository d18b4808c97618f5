//! Which autoscalers a configuration serves, and with which of the provider's traits.

use std::{path::Path, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde::de::IgnoredAny;

use super::Provider;
use crate::{
    Machines, NodeGroups, Result,
    claims::Claims,
    config::{self, ConfigError},
    groups::{Core, Fleet, MachineFleet, NativeFleet, Source},
    karpenter::Karpenter,
};

/// At least one of the two services is present.
#[derive(Default)]
pub(super) struct Services {
    /// Cluster Autoscaler's groups.
    pub core: Option<Arc<Core>>,
    pub karpenter: Option<Arc<dyn Karpenter>>,
    /// Reads the groups' machines one by one, where the kit makes the groups.
    #[cfg(feature = "kube")]
    pub witness: Option<Arc<dyn crate::dead_nodes::Witness>>,
}

pub(super) type Loader = for<'a> fn(Wanted<'a>) -> BoxFuture<'a, Result<Services>>;

#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    groups: bool,
    karpenter: bool,
}

impl Wanted<'_> {
    fn source(self) -> Source {
        Source::File(self.path.to_owned())
    }

    fn core(self, fleet: Arc<dyn Fleet>) -> Arc<Core> {
        Arc::new(Core::new(fleet, self.source(), self.bytes.to_vec()))
    }
}

pub(super) fn of_machines<M: Machines>(wanted: Wanted<'_>) -> BoxFuture<'_, Result<Services>> {
    async move {
        let (mut core, mut karpenter, mut own) = (None, None, None);
        if wanted.groups {
            let fleet = MachineFleet::<M>::load(wanted.path, wanted.bytes, None).await?;
            // One account has one rate limit, whichever autoscaler asks.
            own = Some(fleet.account.clone());
            core = Some(wanted.core(Arc::new(fleet)));
        }
        if wanted.karpenter {
            let claims =
                Claims::<M>::load(wanted.source(), wanted.bytes.to_vec(), own.clone()).await?;
            karpenter = Some(Arc::new(claims) as Arc<dyn Karpenter>);
        }
        Ok(Services {
            core,
            karpenter,
            #[cfg(feature = "kube")]
            witness: own.map(|account| account as _),
        })
    }
    .boxed()
}

pub(super) fn of_node_groups<G: NodeGroups>(wanted: Wanted<'_>) -> BoxFuture<'_, Result<Services>> {
    async move {
        let fleet = NativeFleet::<G>::load(wanted.path, wanted.bytes, None).await?;
        Ok(Services {
            core: Some(wanted.core(Arc::new(fleet))),
            ..Services::default()
        })
    }
    .boxed()
}

impl Provider {
    pub(super) async fn load(self, path: &Path) -> Result<Services> {
        let bytes = Source::File(path.to_owned()).read().await?;
        let (outline, IgnoredAny) = config::parse_native::<IgnoredAny, IgnoredAny>(path, &bytes)?;
        let mistake = |key, problem| Err(ConfigError::new(path, None, key, problem).into());
        let native = outline.native_groups.unwrap_or(self.node_groups.is_some());
        let wanted = Wanted {
            path,
            bytes: &bytes,
            groups: outline.has_own_account(),
            karpenter: outline.karpenter.enabled,
        };
        match (native, self.node_groups, self.machines) {
            (true, None, _) | (false, _, None) => mistake(
                "nativeGroups",
                "this provider has only the other kind of group: remove this key",
            ),
            (_, _, None) if outline.karpenter.is_asked_for() => mistake(
                "karpenter",
                "this provider launches no single machines, which Karpenter needs: remove this key",
            ),
            (true, Some(node_groups), None) => node_groups(wanted).await,
            (true, Some(node_groups), Some(machines)) if wanted.groups => {
                let mut services = node_groups(wanted).await?;
                let groups = false;
                services.karpenter = machines(Wanted { groups, ..wanted }).await?.karpenter;
                Ok(services)
            }
            (_, _, Some(machines)) => machines(wanted).await,
        }
    }
}
