//! The one thing that is asked of the cluster: its Nodes.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use k8s_openapi::api::core::v1 as api;
use kube::{
    Api, Client, Config,
    api::ListParams,
    config::{KubeConfigOptions, Kubeconfig},
};

use crate::{Error, nodes::Labels, quantity, text::root_cause};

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
        let bad = |error: &dyn std::error::Error| {
            // Later lines may quote the file, and its credentials.
            let text = error.to_string();
            Error::new(format!(
                "cannot use the kubeconfig: {}",
                text.lines().next().unwrap_or_default()
            ))
        };
        let options = KubeConfigOptions {
            context,
            ..Default::default()
        };
        let config = match kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).map_err(|error| bad(&error))?;
                Config::from_custom_kubeconfig(file, &options)
                    .await
                    .map_err(|error| bad(&error))?
            }
            None if options.context.is_some() => Config::from_kubeconfig(&options)
                .await
                .map_err(|error| bad(&error))?,
            None => Config::infer().await.map_err(|error| bad(&error))?,
        };
        let url = config.cluster_url.to_string();
        let client = Client::try_from(config).map_err(|error| bad(&error))?;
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
