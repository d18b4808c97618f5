//! A provider as a program: flags, logs, TLS, health and shutdown.

mod command;
mod flags;
mod security;
mod serve;
mod server;
mod services;
mod validate;

use std::{path::Path, process::ExitCode};

use tokio::net::TcpListener;

pub use self::security::Security;
use self::services::{Loader, Services};
pub(crate) use self::{
    flags::{ServerFlags, termination},
    server::{Ports, RequestLimits, Server},
};
use crate::{Error, ErrorKind, Machines, NodeGroups, Result, error::with_causes};

/// A whole provider, made from one of the kit's traits.
///
/// A provider's `main` is `Provider::machines::<MyCloud>().run()`.
#[derive(Clone, Debug)]
pub struct Provider {
    machines: Option<Loader>,
    node_groups: Option<Loader>,
}

impl Provider {
    /// A provider whose groups the kit makes out of single machines. It serves Karpenter too.
    pub fn machines<M: Machines>() -> Self {
        Self {
            machines: Some(services::of_machines::<M>),
            node_groups: None,
        }
    }

    /// A provider whose groups are the cloud's own.
    pub fn node_groups<G: NodeGroups>() -> Self {
        Self {
            machines: None,
            node_groups: Some(services::of_node_groups::<G>),
        }
    }

    /// A provider for a cloud that has both. It uses the cloud's own groups unless the
    /// configuration says `nativeGroups: false`. Karpenter always gets single machines.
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

    /// Serves on a bound listener until `shutdown` completes, then finishes the writes under way.
    /// Cluster Autoscaler's calls fail, and health is `NOT_SERVING`, until the cloud has been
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
            listener.into(),
            security,
            shutdown,
        )
        .await
    }
}

pub(crate) fn failed(doing: &str, error: &dyn std::error::Error) -> Error {
    Error::new(ErrorKind::Other, format!("{doing}: {}", with_causes(error)))
}
