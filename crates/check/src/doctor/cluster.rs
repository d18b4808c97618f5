//! The one thing that is asked of the cluster: its Nodes.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use k8s_openapi::api::core::v1 as api;
use kube::{
    Api, Client, Config,
    api::ListParams,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use scalewright_client::{quantity, text::root_cause};

use crate::{Error, Labels};

const PAGE: u32 = 500;
const TIME_FOR_A_PAGE: Duration = Duration::from_secs(30);

pub struct Cluster {
    nodes: Api<api::Node>,
    url: String,
}

#[derive(Clone, Default)]
pub struct Node {
    pub name: String,
    pub provider_id: String,
    pub labels: Labels,
    /// Each as `key=value:Effect`.
    pub taints: Vec<String>,
    pub allocatable: BTreeMap<String, f64>,
    pub ready: bool,
}

impl Cluster {
    pub async fn connect(
        kubeconfig: Option<PathBuf>,
        context: Option<String>,
    ) -> Result<Self, Error> {
        let inferred = match (&kubeconfig, &context) {
            (None, None) => Config::infer().await.ok(),
            _ => None,
        };
        let config = match inferred {
            Some(config) => config,
            None => load(kubeconfig, context).await?,
        };
        let url = config.cluster_url.to_string();
        let client = Client::try_from(config).map_err(unusable)?;
        Ok(Self {
            nodes: Api::all(client),
            url,
        })
    }

    pub async fn nodes(&self) -> Result<Vec<Node>, Error> {
        let failed =
            |cause: String| Error::new(format!("cannot list the Nodes of {}: {cause}", self.url));
        let mut params = ListParams::default().limit(PAGE);
        let mut nodes = Vec::new();
        loop {
            let page = tokio::time::timeout(TIME_FOR_A_PAGE, self.nodes.list(&params))
                .await
                .map_err(|_| failed(format!("no answer within {TIME_FOR_A_PAGE:?}")))?
                .map_err(|error| failed(root_cause(&error)))?;
            nodes.extend(page.items.into_iter().map(Node::from));
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(nodes),
            }
        }
    }
}

async fn load(path: Option<PathBuf>, context: Option<String>) -> Result<Config, Error> {
    let file = path.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    let file = file.map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, path) => Error::new(format!(
            "cannot read the kubeconfig {}: {cause}",
            path.display()
        )),
        other => unusable(other),
    })?;
    let names: Vec<_> = file.contexts.iter().map(|context| &context.name).collect();
    if let Some(wanted) = context.as_ref().or(file.current_context.as_ref())
        && !names.contains(&wanted)
    {
        return Err(Error::new(format!(
            "the kubeconfig has no context {wanted:?}; it has {names:?}"
        )));
    }
    let options = KubeConfigOptions {
        context,
        ..Default::default()
    };
    Config::from_custom_kubeconfig(file, &options)
        .await
        .map_err(unusable)
}

fn unusable(error: impl std::error::Error) -> Error {
    // Later lines may quote the file, and its credentials.
    let text = error.to_string();
    Error::new(format!(
        "cannot use the kubeconfig: {}",
        text.lines().next().unwrap_or_default()
    ))
}

pub fn taint(key: &str, value: &str, effect: &str) -> String {
    format!("{key}={value}:{effect}")
}

impl From<api::Node> for Node {
    fn from(node: api::Node) -> Self {
        let (spec, status) = (
            node.spec.unwrap_or_default(),
            node.status.unwrap_or_default(),
        );
        let taints = spec.taints.iter().flatten();
        let allocatable = status.allocatable.into_iter().flatten();
        Self {
            name: node.metadata.name.unwrap_or_default(),
            labels: node.metadata.labels.unwrap_or_default(),
            taints: taints
                .map(|found| {
                    taint(
                        &found.key,
                        found.value.as_deref().unwrap_or_default(),
                        &found.effect,
                    )
                })
                .collect(),
            provider_id: spec.provider_id.unwrap_or_default(),
            allocatable: allocatable
                .filter_map(|(name, amount)| Some((name, quantity::parse(&amount.0)?)))
                .collect(),
            ready: status
                .conditions
                .iter()
                .flatten()
                .any(|condition| condition.type_ == "Ready" && condition.status == "True"),
        }
    }
}
