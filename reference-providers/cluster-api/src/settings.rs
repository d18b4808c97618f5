//! The configuration's `provider` block.

use std::{env, path::PathBuf};

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use scalewright::{Context, Error, Result};
use serde::Deserialize;

use crate::{errors::with_causes, scope::Spec};

/// The configuration's top-level `provider` block.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The cluster that holds the Cluster API objects.
    pub management: Connection,
    /// The cluster that holds the Nodes. It is read only for a Machine that has joined and has no
    /// `spec.providerID`.
    pub workload: Option<Connection>,
    /// Which objects to scale. Without this key, those of the configuration's `cluster`.
    pub discover: Option<Vec<Spec>>,
    /// The API group. It defaults to `CAPI_GROUP`, and then to `cluster.x-k8s.io`.
    #[serde(default = "default_group")]
    pub api_group: String,
    /// The API version. It defaults to `CAPI_VERSION`, and then to the server's preferred one.
    #[serde(default = "default_version")]
    pub api_version: Option<String>,
    /// The architecture of a group that states none. It defaults to
    /// `CAPI_SCALE_ZERO_DEFAULT_ARCH`, and then to `amd64`.
    #[serde(default = "default_architecture")]
    pub default_architecture: String,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn default_group() -> String {
    variable("CAPI_GROUP").unwrap_or_else(|| "cluster.x-k8s.io".to_owned())
}

fn default_version() -> Option<String> {
    variable("CAPI_VERSION")
}

fn default_architecture() -> String {
    variable("CAPI_SCALE_ZERO_DEFAULT_ARCH").unwrap_or_else(|| "amd64".to_owned())
}

/// How to reach one cluster. Nothing is inferred, so a run on a laptop cannot scale whichever
/// cluster `kubectl` last pointed at.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Connection {
    /// A kubeconfig file. A relative path starts at the configuration file's folder.
    pub kubeconfig: Option<PathBuf>,
    /// A context of that file, instead of its current one.
    pub context: Option<String>,
    /// Use the service account of the pod that the provider runs in.
    #[serde(default)]
    pub in_cluster: bool,
}

impl Connection {
    /// Reads the credentials afresh, and calls nothing. `key` names this block in errors.
    pub(crate) async fn client(&self, key: &str, context: &Context) -> Result<Client> {
        let invalid = |text: &str| Error::invalid(format!("provider.{key}: {text}"));
        let mut config = match (&self.kubeconfig, self.in_cluster, &self.context) {
            (Some(path), false, _) => {
                let config = self.read_kubeconfig(context.path(path)).await;
                config.map_err(|text| invalid(&text))?
            }
            (None, true, None) => Config::incluster()
                .map_err(|error| invalid(&format!("`inCluster` works only in a pod: {error}")))?,
            (None, true, Some(_)) => return Err(invalid("`context` needs a `kubeconfig`")),
            _ => return Err(invalid("give either `kubeconfig` or `inCluster: true`")),
        };
        // A hidden retry could make a write that took effect look refused.
        config.default_retry = false;
        Client::try_from(config).map_err(|error| invalid(&with_causes(&error)))
    }

    async fn read_kubeconfig(&self, path: PathBuf) -> Result<Config, String> {
        use kube::config::KubeconfigError::{Parse, ReadConfig};
        let explain = |error| match error {
            // The parser quotes the file, which holds credentials.
            Parse(_) => format!("{} is not a valid kubeconfig", path.display()),
            ReadConfig(cause, _) => format!("cannot read {}: {cause}", path.display()),
            error => format!("{}: {}", path.display(), with_causes(&error)),
        };
        let file = Kubeconfig::read_from(&path).map_err(explain)?;
        let mut clusters = file.clusters.iter().flat_map(|named| &named.cluster);
        let names_proxy = clusters.any(|cluster| cluster.proxy_url.is_some());
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..Default::default()
        };
        let config = Config::from_custom_kubeconfig(file, &options).await;
        let mut config = config.map_err(explain)?;
        // Built without its proxy features, kube would refuse to run wherever HTTPS_PROXY is set.
        config.proxy_url.take_if(|_| !names_proxy);
        Ok(config)
    }
}
