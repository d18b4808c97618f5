//! The one call.

use std::sync::Arc;

use scalewright_proto::expander::{
    BestOptionsRequest, BestOptionsResponse, ExpansionOption,
    expander_server::{self, ExpanderServer},
};
use tokio::{sync::watch, task::spawn_blocking};
use tonic::{Request, Response, Status};

use super::{Expander, MAX_REQUEST_BYTES, answer, report};
use crate::{Error, ErrorKind};

pub(super) struct Service<E>(watch::Receiver<Arc<E>>);

impl<E: Expander> Service<E> {
    pub fn server(policy: watch::Receiver<Arc<E>>) -> ExpanderServer<Self> {
        ExpanderServer::new(Self(policy)).max_decoding_message_size(MAX_REQUEST_BYTES)
    }
}

#[tonic::async_trait]
impl<E: Expander> expander_server::Expander for Service<E> {
    async fn best_options(
        &self,
        request: Request<BestOptionsRequest>,
    ) -> Result<Response<BestOptionsResponse>, Status> {
        let policy = self.0.borrow().clone();
        let answered = spawn_blocking(move || answer(&*policy, request.into_inner())).await;
        // A panic's message may quote a pod, so it does not go to the caller.
        let panicked = |_| Err(Error::new(ErrorKind::Other, "the policy panicked"));
        let answer = answered.unwrap_or_else(panicked);
        let answer = answer.inspect(report::answer).inspect_err(report::failure);

        // The autoscaler reads only the IDs, and up to 1.26 takes at most 4 MiB.
        let groups = answer.map_err(Error::into_status)?.groups;
        let options = groups.into_iter().map(|node_group_id| ExpansionOption {
            node_group_id,
            ..Default::default()
        });
        let options = options.collect();
        Ok(Response::new(BestOptionsResponse { options }))
    }
}
