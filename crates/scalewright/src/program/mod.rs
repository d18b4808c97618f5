//! A provider as a program: flags, logs, TLS, health and shutdown.

mod command;
mod security;
mod serve;
mod validate;

use std::{path::Path, process::ExitCode, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde::de::IgnoredAny;
use tokio::net::TcpListener;

pub use self::security::Security;
use crate::{
    Machines, NodeGroups, Result,
    config::{self, ConfigError},
    groups::{Core, Fleet, MachineFleet, NativeFleet, Source},
};

type Loader = for<'a> fn(&'a Path, &'a [u8]) -> BoxFuture<'a, Result<Arc<dyn Fleet>>>;

/// A whole provider, made from one of the kit's traits.
///
/// A provider's `main` is `Provider::machines::<MyCloud>().run()`.
#[derive(Clone, Copy, Debug)]
pub struct Provider {
    machines: Option<Loader>,
    node_groups: Option<Loader>,
}

impl Provider {
    /// A provider whose groups the kit makes out of single machines.
    pub fn machines<M: Machines>() -> Self {
        let load: Loader = |path, bytes| {
            async move {
                Ok(Arc::new(MachineFleet::<M>::load(path, bytes, None).await?) as Arc<dyn Fleet>)
            }
            .boxed()
        };
        Self {
            machines: Some(load),
            node_groups: None,
        }
    }

    /// A provider whose groups are the cloud's own.
    pub fn node_groups<G: NodeGroups>() -> Self {
        let load: Loader = |path, bytes| {
            async move {
                Ok(Arc::new(NativeFleet::<G>::load(path, bytes, None).await?) as Arc<dyn Fleet>)
            }
            .boxed()
        };
        Self {
            machines: None,
            node_groups: Some(load),
        }
    }

    /// A provider for a cloud that has both. It uses the cloud's own groups unless the
    /// configuration says `nativeGroups: false`.
    pub fn both<G: NodeGroups, M: Machines>() -> Self {
        Self {
            machines: Self::machines::<M>().machines,
            ..Self::node_groups::<G>()
        }
    }

    /// Reads the command line, and serves until SIGINT or SIGTERM.
    pub fn run(self) -> ExitCode {
        command::run(self)
    }

    /// Serves Cluster Autoscaler on a bound listener until `shutdown` completes, then finishes
    /// the writes under way. Calls fail, and health is `NOT_SERVING`, until the cloud has been
    /// listed once.
    ///
    /// # Errors
    ///
    /// Fails when the configuration or the certificates cannot be used. A cloud that is down is
    /// waited for.
    pub async fn serve(
        self,
        config: impl AsRef<Path>,
        listener: TcpListener,
        security: Security,
        shutdown: impl Future<Output = ()>,
    ) -> Result<()> {
        serve::serve(
            self.load(config.as_ref()).await?,
            listener,
            security,
            shutdown,
        )
        .await
    }

    async fn load(self, path: &Path) -> Result<Arc<Core>> {
        let source = Source::File(path.to_owned());
        let bytes = source.read().await?;
        let (outline, IgnoredAny) = config::parse::<IgnoredAny, IgnoredAny>(path, &bytes)?;
        let load = match outline.native_groups {
            None => self.node_groups.or(self.machines),
            Some(true) => self.node_groups,
            Some(false) => self.machines,
        };
        let problem = "this provider has only the other kind of group: remove this key";
        let load = load.ok_or_else(|| ConfigError::new(path, None, "nativeGroups", problem))?;
        Ok(Arc::new(Core::new(
            load(path, &bytes).await?,
            source,
            bytes,
        )))
    }
}
