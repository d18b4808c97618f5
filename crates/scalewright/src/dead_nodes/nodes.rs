//! The three things that are done with Nodes: list, annotate and delete.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client, Config,
    api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, Preconditions},
};

use crate::{Error, ErrorKind, Result, error::with_causes};

const HOME: &str = "scalewright.dev/seen-in";
/// A Node can be tens of kilobytes.
const PAGE: u32 = 200;
const TIMEOUT: Duration = Duration::from_secs(30);

/// What matters here of one Node.
pub(super) struct Summary {
    pub name: String,
    pub uid: String,
    pub version: String,
    pub provider_id: String,
    pub is_ready: bool,
    pub home: Option<String>,
}

pub(super) struct Nodes(Api<Node>);

impl Nodes {
    /// Uses `KUBECONFIG`, `~/.kube/config` or the pod's service account.
    pub async fn connect() -> Result<Self> {
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but the server uses it too"
        )]
        // It fails only when a provider is installed already, which serves as well.
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut config = Config::infer()
            .await
            .map_err(failed("finding the cluster"))?;
        config.read_timeout = Some(TIMEOUT);
        let client = Client::try_from(config).map_err(failed("finding the cluster"))?;
        Ok(Self(Api::all(client)))
    }

    /// The Nodes that have a provider ID, and that nobody is deleting.
    pub async fn list(&self) -> Result<Vec<Summary>> {
        let (mut nodes, mut params) = (Vec::new(), ListParams::default().limit(PAGE));
        loop {
            let page = self.0.list(&params).await;
            let page = page.map_err(failed("listing Nodes"))?;
            nodes.extend(page.items.into_iter().filter_map(summarise));
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(nodes),
            }
        }
    }

    pub async fn set_home(&self, node: &Summary, home: &str) -> Result<()> {
        let metadata = ObjectMeta {
            // The API server refuses the patch if the name is another Node's by now.
            uid: Some(node.uid.clone()),
            annotations: Some([(HOME.to_owned(), home.to_owned())].into()),
            ..ObjectMeta::default()
        };
        let patch = Patch::Merge(Node {
            metadata,
            ..Node::default()
        });
        let patched = self
            .0
            .patch(&node.name, &PatchParams::default(), &patch)
            .await;
        patched.map(drop).map_err(failed("annotating the Node"))
    }

    /// Deletes the Node only as it was listed. Returns whether it did.
    pub async fn delete(&self, node: &Summary) -> Result<bool> {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: Some(node.uid.clone()),
            resource_version: Some(node.version.clone()),
        });
        match self.0.delete(&node.name, &params).await {
            Ok(_) => Ok(true),
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(false),
            Err(error) => Err(failed("deleting the Node")(error)),
        }
    }
}

fn summarise(node: Node) -> Option<Summary> {
    let Node {
        metadata,
        spec,
        status,
    } = node;
    if metadata.deletion_timestamp.is_some() {
        return None;
    }
    let conditions = status.and_then(|it| it.conditions).unwrap_or_default();
    Some(Summary {
        name: metadata.name?,
        uid: metadata.uid?,
        version: metadata.resource_version?,
        provider_id: spec?.provider_id.filter(|id| !id.is_empty())?,
        is_ready: (conditions.iter()).any(|it| it.type_ == "Ready" && it.status == "True"),
        home: metadata.annotations.and_then(|mut all| all.remove(HOME)),
    })
}

fn failed<E: std::error::Error>(doing: &str) -> impl Fn(E) -> Error {
    move |error| {
        let problem = format!("{doing}: {}", with_causes(&error));
        Error::new(ErrorKind::Other, problem)
    }
}
