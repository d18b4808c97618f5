//! The lab's own calls to the provider's Karpenter service.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use scalewright_client::Secrets;
use scalewright_client::text::{printable, some_of};
use scalewright_proto::karpenter::error::Kind;
use scalewright_proto::karpenter::provider_client::ProviderClient;
use scalewright_proto::karpenter::{self as wire, Class, InstanceType, ListResponse};
use tokio::time::{Instant, sleep};
use tonic::transport::Channel;

use super::{NodeClass, describe};
use crate::provider::{answer, lacks, when_up};
use crate::{Provider, pki};

/// A provider that has just started may wait out its cloud's lag before it trusts a list.
const FIRST_LIST_GRACE: Duration = Duration::from_secs(10);

impl Provider {
    /// Karpenter's List shows one cluster's machines, so it cannot tell whether the provider is in
    /// use elsewhere. Its node groups can, if it has any.
    pub(crate) async fn ensure_empty_for(&self, class: &NodeClass) -> Result<()> {
        let mut client = self.karpenter();
        let handshake = || async {
            let request = wire::HandshakeRequest { version: 1 };
            answer("Handshake", self.karpenter().handshake(request)).await
        };
        let greeting = when_up(handshake).await;
        let greeting = greeting.map_err(|error| {
            let context = if lacks("Handshake", &error) {
                format!(
                    "the provider at {} does not serve Karpenter",
                    self.target.address()
                )
            } else {
                self.unknown()
            };
            error.context(context)
        })?;
        refusal("Handshake", greeting.error, &Class::default())?;

        match when_up(|| self.list()).await {
            Err(error) if lacks("NodeGroups", &error) => {}
            groups => self.refuse_any(&groups.with_context(|| self.unknown())?)?,
        }

        let class = class.message(pki::random_token()?);
        let request = wire::ValidateClassRequest {
            class: Some(class.clone()),
        };
        let verdict = answer("ValidateClass", client.validate_class(request)).await;
        let verdict = verdict.map_err(|error| hidden(&error, &class))?.error;
        let wrong = verdict.filter(|error| error.kind() == Kind::ClassNotReady);
        refusal("ValidateClass", wrong, &class)
            .context("the provider cannot use the class's parameters or Secret")?;

        let listed = self.first_list(&class).await;
        let listed = listed.with_context(|| self.unknown())?;
        let machines: Vec<_> = listed.machines.iter().map(describe).collect();
        ensure!(
            machines.is_empty(),
            "the provider at {} lists machines for a cluster that does not exist yet: {}\n\
             Karpenter would delete them as orphans. List must leave out every machine that is \
             not tagged with the request's cluster_uid.",
            self.target.address(),
            Secrets::of(&class).hide(&some_of(&machines))
        );
        Ok(())
    }

    /// The list may have a gap: see [`require_whole`].
    pub(super) async fn machines(&self, class: &Class) -> Result<ListResponse> {
        let request = wire::ListRequest {
            class: Some(class.clone()),
            allow_gap: true,
        };
        let listed = answer("List", self.karpenter().list(request)).await;
        let mut listed = listed.map_err(|error| hidden(&error, class))?;
        refusal("List", listed.error.take(), class)?;
        let secrets = Secrets::of(class);
        listed.gap = printable(&secrets.hide(&listed.gap));
        for failure in listed.machines.iter_mut().flat_map(|it| &mut it.failure) {
            failure.reason = printable(&secrets.hide(&failure.reason));
            failure.message = printable(&secrets.hide(&failure.message));
        }
        Ok(listed)
    }

    /// Succeeds when the provider takes the deletion, or the machine has gone.
    pub(super) async fn delete_machine(
        &self,
        class: &Class,
        machine: &wire::Machine,
    ) -> Result<()> {
        let request = wire::DeleteRequest {
            class: Some(class.clone()),
            provider_id: machine.provider_id.clone(),
            claim_uid: machine.claim_uid.clone(),
        };
        let deleted = answer("Delete", self.karpenter().delete(request)).await;
        let error = deleted.map_err(|error| hidden(&error, class))?.error;
        refusal(
            "Delete",
            error.filter(|it| it.kind() != Kind::NotFound),
            class,
        )
    }

    pub(super) async fn catalog(&self, class: &Class) -> Result<Vec<InstanceType>> {
        let request = wire::GetCatalogRequest {
            class: Some(class.clone()),
            ..Default::default()
        };
        let catalog = answer("GetCatalog", self.karpenter().get_catalog(request)).await;
        let catalog = catalog.map_err(|error| hidden(&error, class))?;
        refusal("GetCatalog", catalog.error, class)?;
        Ok(catalog.instance_types)
    }

    async fn first_list(&self, class: &Class) -> Result<ListResponse> {
        let start = Instant::now();
        loop {
            let listed = self.machines(class).await;
            match listed.and_then(|list| require_whole(&list).map(|()| list)) {
                Err(error) if may_pass(&error) && start.elapsed() < FIRST_LIST_GRACE => {
                    sleep(Duration::from_millis(500)).await;
                }
                listed => return listed,
            }
        }
    }

    fn karpenter(&self) -> ProviderClient<Channel> {
        // A large cloud's catalog passes gRPC's usual limit.
        ProviderClient::new(self.channel.clone()).max_decoding_message_size(usize::MAX)
    }
}

/// A failure that the provider itself put in a reply.
#[derive(Debug)]
struct Refusal {
    kind: Kind,
    text: String,
}

impl Display for Refusal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn refusal(method: &str, error: Option<wire::Error>, class: &Class) -> Result<()> {
    let Some(error) = error else {
        return Ok(());
    };
    let text = format!("{method} failed: {}: {}", error.reason, error.message);
    let text = printable(&Secrets::of(class).hide(&text));
    Err(anyhow::anyhow!(Refusal {
        kind: error.kind(),
        text
    }))
}

/// Fails if the list may lack a machine.
pub(super) fn require_whole(list: &ListResponse) -> Result<()> {
    let text = format!("List is incomplete: {}", list.gap);
    let kind = Kind::Unspecified;
    ensure!(list.gap.is_empty(), Refusal { kind, text });
    Ok(())
}

pub fn may_pass(error: &anyhow::Error) -> bool {
    let refusal = error.downcast_ref::<Refusal>();
    refusal.is_some_and(|refusal| refusal.kind == Kind::Unspecified)
}

fn hidden(error: &anyhow::Error, class: &Class) -> anyhow::Error {
    anyhow::anyhow!(Secrets::of(class).hide(&error.to_string()))
}
