//! Which cluster a provider attaches to, if any.

use std::sync::Arc;

use crate::{
    Error, ErrorKind, Result,
    cluster::{Access, api::Api},
};

#[derive(Clone, Debug, Default)]
pub(super) enum Attachment {
    /// The pod's own. A developer's kubeconfig is never picked up: a trial must not write there.
    #[default]
    Unstated,
    Through(Access),
    NoCluster,
}

impl Attachment {
    /// `is_trial` says whether the provider may run with no cluster, unasked.
    pub async fn connect(&self, is_trial: bool) -> Result<Option<Arc<dyn Api>>> {
        let access = match self {
            Self::Unstated => Access::of_pod(),
            Self::Through(access) => Some(access.clone()),
            Self::NoCluster => return Ok(None),
        };
        match access {
            Some(access) => access.connect().await.map(Some),
            None if is_trial => Ok(None),
            None => {
                let problem = "the provider must see its cluster to delete machines safely: run \
                               it in a pod that mounts a service account's token, or pass \
                               --kubeconfig FILE. To go without those checks, pass --no-cluster";
                Err(Error::new(ErrorKind::Invalid, problem))
            }
        }
    }
}
