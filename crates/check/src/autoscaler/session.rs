//! A connection and its findings, with the one place that decides which rule a failed call breaks.

use std::time::Duration;

use scalewright_client::Peer;
use scalewright_proto::externalgrpc::{NodeGroup, cloud_provider_server::SERVICE_NAME};
use tokio::time::{Instant, sleep};
use tonic::Code;

use super::calls::SERVICE;
use crate::{
    Error, Target,
    autoscaler::view::View,
    findings::Findings,
    rpc::{Client, Failure, Kind, Method},
    rules::*,
};

/// A live autoscaler changes things between two calls, so a mismatch counts only when this many
/// looks in a row all show it.
pub const LOOKS: usize = 4;
pub const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

const REQUIRED: [Method; 8] = [
    "Refresh",
    "NodeGroups",
    "NodeGroupForNode",
    "NodeGroupTargetSize",
    "NodeGroupNodes",
    "NodeGroupIncreaseSize",
    "NodeGroupDeleteNodes",
    "NodeGroupDecreaseTargetSize",
];

pub struct Session {
    pub target: Target,
    pub peer: Peer,
    pub client: Client,
    pub findings: Findings,
}

impl Session {
    pub async fn open(target: &Target, findings: Findings) -> Result<Self, Error> {
        let (client, peer) = Client::connect(target, SERVICE).await?;
        Ok(Self {
            target: target.clone(),
            peer,
            client,
            findings,
        })
    }

    /// The first list of groups. A provider that is starting gets `patience` to become available.
    pub async fn first_groups(&self, patience: Duration) -> Result<Vec<NodeGroup>, Failure> {
        let began = Instant::now();
        loop {
            match self.client.groups().await {
                Err(Failure {
                    kind: Kind::Refused(Code::Unavailable, _),
                    ..
                }) if began.elapsed() < patience => sleep(BETWEEN_LOOKS).await,
                answer => return answer,
            }
        }
    }

    /// Without groups there is nothing to check, and that is not a pass.
    pub fn require_groups(
        &self,
        answer: Result<Vec<NodeGroup>, Failure>,
        hint: &str,
    ) -> Result<Vec<NodeGroup>, Error> {
        let cause = match answer {
            Ok(groups) if !groups.is_empty() => return Ok(groups),
            Ok(_) => format!("the provider lists no node groups{hint}"),
            Err(failure) if failure.is_unimplemented() => {
                format!(
                    "the server speaks gRPC, but does not serve {SERVICE_NAME}. Is this the provider's port?"
                )
            }
            Err(failure) if failure.is_refusal() => failure
                .as_denied_access()
                .unwrap_or_else(|| format!("NodeGroups got {failure}{hint}")),
            Err(failure) => format!("NodeGroups got {failure}"),
        };
        Err(Error::cannot_check(self.target.address(), cause))
    }

    /// Passes an answer on, or records its failure. `rule` is the one that wanted it to succeed.
    pub async fn expect<T>(&mut self, rule: &Rule, answer: Result<T, Failure>) -> Option<T> {
        match answer {
            Ok(value) => {
                self.findings.tested(rule);
                Some(value)
            }
            Err(failure) => {
                self.blame(rule, &failure).await;
                None
            }
        }
    }

    pub async fn blame(&mut self, rule: &Rule, failure: &Failure) {
        let broken = match failure.kind {
            Kind::NotSent => return,
            Kind::TimedOut(_) | Kind::Unreadable(_) => WIRE_3,
            _ if failure.is_unimplemented() && REQUIRED.contains(&failure.method) => ERR_1,
            _ => rule,
        };
        self.findings
            .broken(broken, &failure.sent, failure.to_string());
        if broken != rule {
            self.findings.note(rule, format!("fix {} first", broken.id));
        }
        if matches!(failure.kind, Kind::Disconnected(_)) {
            self.stop_if_dead(&failure.sent).await;
        }
    }

    async fn stop_if_dead(&mut self, after: &str) {
        for _ in 0..LOOKS {
            sleep(BETWEEN_LOOKS).await;
            if self.client.groups().await.is_ok() {
                return;
            }
        }
        self.client.give_up();
        self.findings
            .stop(format!("the provider stopped serving after {after}"));
    }

    /// Whether an error about a group stands: the group may have gone since it was listed.
    pub async fn is_fair(&self, group: &str, failure: &Failure) -> bool {
        if !failure.is_refusal() {
            return true;
        }
        let listed = self.client.groups().await;
        listed.is_ok_and(|groups| groups.iter().any(|listed| listed.id == group))
    }

    /// Reads a group, and holds a failure against it.
    pub async fn view(&mut self, group: &str) -> Option<View> {
        match View::read(&self.client, group).await {
            Err(failure) if !self.is_fair(group, &failure).await => None,
            answer => self.expect(GROUPS_2, answer).await,
        }
    }
}
