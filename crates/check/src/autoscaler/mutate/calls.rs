//! The calls that change a cloud.

use scalewright_proto::externalgrpc as pb;

use crate::rpc::{Client, Failure};

#[derive(Clone)]
pub(super) enum Write {
    Increase(i32),
    Decrease(i32),
    Delete(Vec<pb::ExternalGrpcNode>),
    Cleanup,
}

impl Write {
    pub(super) async fn send(&self, client: &Client, group: &str) -> Result<(), Failure> {
        let (method, about, id) = (self.method(), self.arguments(group), group.to_owned());
        match self.clone() {
            Self::Increase(delta) => {
                client
                    .call(
                        method,
                        &about,
                        pb::NodeGroupIncreaseSizeRequest { id, delta },
                    )
                    .await
            }
            Self::Decrease(delta) => {
                client
                    .call(
                        method,
                        &about,
                        pb::NodeGroupDecreaseTargetSizeRequest { id, delta },
                    )
                    .await
            }
            Self::Delete(nodes) => {
                client
                    .call(
                        method,
                        &about,
                        pb::NodeGroupDeleteNodesRequest { id, nodes },
                    )
                    .await
            }
            Self::Cleanup => client.call(method, &about, ()).await,
        }
    }

    pub(super) fn describe(&self, group: &str) -> String {
        format!("{}({})", self.method(), self.arguments(group))
    }

    fn method(&self) -> &'static str {
        match self {
            Self::Increase(_) => "NodeGroupIncreaseSize",
            Self::Decrease(_) => "NodeGroupDecreaseTargetSize",
            Self::Delete(_) => "NodeGroupDeleteNodes",
            Self::Cleanup => "Cleanup",
        }
    }

    fn arguments(&self, group: &str) -> String {
        match self {
            Self::Increase(delta) | Self::Decrease(delta) => format!("{group:?}, {delta}"),
            Self::Delete(nodes) => {
                let ids: Vec<_> = nodes.iter().map(|node| &node.provider_id).collect();
                format!("{group:?}, {ids:?}")
            }
            Self::Cleanup => String::new(),
        }
    }
}
