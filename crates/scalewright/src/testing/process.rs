//! What a provider inside a test has in place of a program's start.

use std::{future::pending, sync::Arc};

use tokio_util::task::AbortOnDropHandle;

use crate::{
    Result,
    cloud::version::Version,
    cluster::{self, api::Api},
};

/// A process's view of its cluster. With none, `is_first` says that no process came before it.
pub(super) fn cluster_of(
    version: &Version,
    cluster: Option<&super::Cluster>,
    is_first: bool,
) -> Arc<cluster::Cluster> {
    let name = &version.config.cluster;
    match cluster.map(|cluster| Arc::new(cluster.connection()) as Arc<dyn Api>) {
        None if is_first => cluster::Cluster::untouched(name),
        api => cluster::Cluster::new(name, api),
    }
}

/// Follows the cluster until the handle is dropped. The first election is over when it returns.
pub(super) async fn attach(cluster: &Arc<cluster::Cluster>) -> Result<AbortOnDropHandle<()>> {
    let (watch, cluster) = (cluster.attach().await?, cluster.clone());
    let mut follow = Box::pin(async move {
        cluster.follow(watch).await;
        pending().await
    });
    let _ = futures_util::FutureExt::now_or_never(&mut follow);
    Ok(AbortOnDropHandle::new(tokio::spawn(follow)))
}
