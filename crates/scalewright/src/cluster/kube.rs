//! A real API server.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::{StreamExt, TryStreamExt, future::ready, stream::BoxStream};
use k8s_openapi::{
    api::{authorization::v1 as authorization, coordination::v1 as coordination, core::v1 as core},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Client, Config,
    api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions},
    config::{KubeConfigOptions, Kubeconfig},
    runtime::{WatchStreamExt, watcher},
};
use tokio::time::timeout;

use super::{
    Access, SYSTEM_NAMESPACE,
    api::{Api, Lease, Node, NodeEvent, Permission},
    election::LEASE_DURATION,
};
use crate::{Error, ErrorKind, Result, config, error::with_causes};

const SEEN_IN: &str = "scalewright.dev/seen-in";
const MIRROR_POD: &str = "kubernetes.io/config.mirror";
const DELETION_TAINTS: [&str; 3] = [
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/unregistered",
];
/// A Node can be tens of kilobytes, and a page is held whole while it is read.
const PAGE: u32 = 100;
const TIMEOUT: Duration = Duration::from_secs(15);

struct Server(Client);

pub(super) async fn connect(access: &Access) -> Result<Arc<dyn Api>> {
    crate::model::crypto::install();
    let mut config = match access {
        Access::Kubeconfig(path) => from_file(path).await?,
        Access::ServiceAccount => Config::incluster().map_err(not_found)?,
        Access::Ambient => Config::infer().await.map_err(not_found)?,
    };
    // Each caller has its own schedule, and a Lease must not wait behind a retry.
    config.default_retry = false;
    let client = Client::try_from(config).map_err(not_found)?;
    Ok(Arc::new(Server(client)))
}

async fn from_file(path: &Path) -> Result<Config> {
    // The parser's message quotes the file, which holds a credential.
    let file = Kubeconfig::read_from(path).map_err(|_| match crate::yaml::read(path) {
        Err(unreadable) => unreadable.into(),
        Ok(_) => Error::new(ErrorKind::Invalid, "this is not a kubeconfig").during(path.display()),
    })?;
    let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
    config.map_err(|error| not_found(error).during(path.display()))
}

fn not_found(error: impl std::error::Error) -> Error {
    Error::new(ErrorKind::Invalid, with_causes(&error)).during("finding the cluster")
}

impl Server {
    fn all_nodes(&self) -> kube::Api<core::Node> {
        kube::Api::all(self.0.clone())
    }

    fn leases(&self) -> kube::Api<coordination::Lease> {
        kube::Api::namespaced(self.0.clone(), SYSTEM_NAMESPACE)
    }
}

#[tonic::async_trait]
impl Api for Server {
    async fn allows(&self, permission: &Permission) -> Result<bool> {
        let attributes = authorization::ResourceAttributes {
            verb: Some(permission.verb.to_owned()),
            group: Some(permission.group.to_owned()),
            resource: Some(permission.resource.to_owned()),
            namespace: permission.namespace.map(str::to_owned),
            name: permission.name.clone(),
            ..Default::default()
        };
        let mut review = authorization::SelfSubjectAccessReview::default();
        review.spec.resource_attributes = Some(attributes);
        let (reviews, params) = (kube::Api::all(self.0.clone()), PostParams::default());
        let review = ask("checking a permission", reviews.create(&params, &review)).await?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }

    async fn cluster_uid(&self) -> Result<String> {
        let namespaces = kube::Api::<core::Namespace>::all(self.0.clone());
        let namespace = ask(
            "reading the cluster's UID",
            namespaces.get(SYSTEM_NAMESPACE),
        )
        .await?;
        let uid = namespace.metadata.uid.unwrap_or_default();
        config::check_mark(&uid).map_err(|problem| Error::new(ErrorKind::Unavailable, problem))?;
        Ok(uid)
    }

    async fn lease(&self, name: &str) -> Result<Option<Lease>> {
        let lease = ask("reading the Lease", self.leases().get_opt(name)).await?;
        Ok(lease.map(|coordination::Lease { metadata, spec }| {
            let spec = spec.unwrap_or_default();
            Lease {
                version: metadata.resource_version,
                holder: spec.holder_identity.filter(|holder| !holder.is_empty()),
                renewed: spec.renew_time.map(|time| time.0.into()),
                labels: metadata.labels.unwrap_or_default(),
                annotations: metadata.annotations.unwrap_or_default(),
            }
        }))
    }

    async fn write_lease(&self, name: &str, lease: &Lease) -> Result<bool> {
        let micro_time = |time: SystemTime| time.try_into().ok().map(MicroTime);
        let object = coordination::Lease {
            metadata: ObjectMeta {
                name: Some(name.to_owned()),
                resource_version: lease.version.clone(),
                labels: Some(lease.labels.clone()),
                annotations: Some(lease.annotations.clone()),
                ..ObjectMeta::default()
            },
            spec: Some(coordination::LeaseSpec {
                holder_identity: lease.holder.clone(),
                lease_duration_seconds: LEASE_DURATION.as_secs().try_into().ok(),
                renew_time: lease.renewed.and_then(micro_time),
                ..Default::default()
            }),
        };
        let (leases, params) = (self.leases(), PostParams::default());
        let write = async {
            unless_outdated(match lease.version {
                Some(_) => leases.replace(name, &params, &object).await,
                None => leases.create(&params, &object).await,
            })
        };
        ask("writing the Lease", write).await
    }

    async fn public_config_map(&self, name: &str) -> Result<Option<BTreeMap<String, String>>> {
        let maps = kube::Api::<core::ConfigMap>::namespaced(self.0.clone(), "kube-public");
        let found = ask(&format!("reading kube-public/{name}"), maps.get_opt(name)).await?;
        Ok(found.map(|map| map.data.unwrap_or_default()))
    }

    async fn create_bootstrap_token(
        &self,
        name: &str,
        data: BTreeMap<String, String>,
    ) -> Result<()> {
        let mut secret = core::Secret {
            type_: Some("bootstrap.kubernetes.io/token".to_owned()),
            string_data: Some(data),
            ..Default::default()
        };
        secret.metadata.name = Some(name.to_owned());
        let secrets = kube::Api::namespaced(self.0.clone(), SYSTEM_NAMESPACE);
        let params = PostParams::default();
        ask("making a join token", secrets.create(&params, &secret))
            .await
            .map(drop)
    }

    fn watch_nodes(&self) -> BoxStream<'static, Result<NodeEvent>> {
        let mut listed = Vec::new();
        watcher(self.all_nodes(), watcher::Config::default().page_size(PAGE))
            .default_backoff()
            .map_err(|error| unavailable(&error).during("watching Nodes"))
            .try_filter_map(move |event| {
                ready(Ok(match event {
                    watcher::Event::Init => {
                        listed.clear();
                        None
                    }
                    watcher::Event::InitApply(node) => {
                        listed.push(summarise(node));
                        None
                    }
                    watcher::Event::InitDone => Some(NodeEvent::All(std::mem::take(&mut listed))),
                    watcher::Event::Apply(node) => Some(NodeEvent::Changed(summarise(node))),
                    watcher::Event::Delete(node) => node.metadata.name.map(NodeEvent::Deleted),
                }))
            })
            .boxed()
    }

    async fn nodes(&self) -> Result<Vec<Node>> {
        let (mut nodes, mut params) = (Vec::new(), ListParams::default().limit(PAGE));
        loop {
            let page = ask("listing Nodes", self.all_nodes().list(&params)).await?;
            nodes.extend(page.items.into_iter().map(summarise));
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(nodes),
            }
        }
    }

    async fn node(&self, name: &str) -> Result<Option<Node>> {
        let node = ask("reading the Node", self.all_nodes().get_opt(name)).await?;
        Ok(node.map(summarise))
    }

    async fn evictable_pod(&self, node: &str) -> Result<Option<String>> {
        let unfinished =
            format!("spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed");
        let params = ListParams::default().fields(&unfinished);
        let pods = kube::Api::<core::Pod>::all(self.0.clone());
        let pods = ask("listing the Node's pods", pods.list_metadata(&params)).await?;
        let pod = pods.into_iter().map(|pod| pod.metadata).find(is_evictable);
        Ok(pod.map(|pod| {
            let (namespace, name) = (pod.namespace, pod.name);
            [namespace.unwrap_or_default(), name.unwrap_or_default()].join("/")
        }))
    }

    async fn set_seen_in(&self, node: &Node, account: &str) -> Result<()> {
        let metadata = ObjectMeta {
            // The API server refuses the patch if the name is another Node's by now.
            uid: Some(node.uid.clone()),
            annotations: Some([(SEEN_IN.to_owned(), account.to_owned())].into()),
            ..ObjectMeta::default()
        };
        let patch = Patch::Merge(core::Node {
            metadata,
            ..Default::default()
        });
        let (nodes, params) = (self.all_nodes(), PatchParams::default());
        let patched = nodes.patch(&node.name, &params, &patch);
        ask("annotating the Node", patched).await.map(drop)
    }

    async fn delete_node(&self, node: &Node) -> Result<bool> {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: Some(node.uid.clone()),
            resource_version: Some(node.version.clone()),
        });
        let delete = async { unless_outdated(self.all_nodes().delete(&node.name, &params).await) };
        ask("deleting the Node", delete).await
    }
}

async fn ask<T>(doing: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let error = match timeout(TIMEOUT, request).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(kube::Error::Api(status))) if matches!(status.code, 401 | 403) => {
            Error::new(ErrorKind::Denied, status.message)
        }
        Ok(Err(error)) => unavailable(&error),
        Err(_) => Error::new(ErrorKind::Unavailable, "the API server does not answer"),
    };
    Err(error.during(doing))
}

fn unavailable(error: &dyn std::error::Error) -> Error {
    Error::new(ErrorKind::Unavailable, with_causes(error))
}

/// Whether a conditional write went through.
fn unless_outdated<T>(written: kube::Result<T>) -> kube::Result<bool> {
    match written {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(false),
        written => written.map(|_| true),
    }
}

/// A drain leaves static pods and those of a DaemonSet.
fn is_evictable(pod: &ObjectMeta) -> bool {
    let is_static = (pod.annotations.as_ref()).is_some_and(|all| all.contains_key(MIRROR_POD));
    let mut owners = pod.owner_references.iter().flatten();
    !is_static && !owners.any(|owner| owner.controller == Some(true) && owner.kind == "DaemonSet")
}

fn summarise(node: core::Node) -> Node {
    let (metadata, spec) = (node.metadata, node.spec.unwrap_or_default());
    let conditions = node.status.and_then(|it| it.conditions).unwrap_or_default();
    let ready = conditions.into_iter().find(|it| it.type_ == "Ready");
    let mut taints = spec.taints.iter().flatten();
    Node {
        name: metadata.name.unwrap_or_default(),
        uid: metadata.uid.unwrap_or_default(),
        version: metadata.resource_version.unwrap_or_default(),
        ready: ready.as_ref().and_then(|it| match it.status.as_str() {
            "True" => Some(true),
            "False" => Some(false),
            _ => None,
        }),
        heartbeat: ready.and_then(|it| Some(it.last_heartbeat_time?.0.into())),
        has_deletion_taint: taints.any(|taint| DELETION_TAINTS.contains(&taint.key.as_str())),
        is_terminating: metadata.deletion_timestamp.is_some(),
        seen_in: metadata.annotations.and_then(|mut all| all.remove(SEEN_IN)),
        provider_id: spec.provider_id.unwrap_or_default(),
    }
}
