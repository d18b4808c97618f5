//! Whether the provider's answers describe the cloud as it is now.

use std::time::Duration;

use scalewright_proto::externalgrpc::{
    NodeGroupsRequest, cloud_provider_client::CloudProviderClient,
};
use tokio::time::timeout;
use tonic::metadata::MetadataMap;

use crate::{Target, autoscaler::session::Session, rules::CLUSTER_4};

/// On the answer to NodeGroups: the age, in seconds, of the list that reads are answered from.
const AGE: &str = "scalewright-list-age";
/// Beside it, when the provider holds that list to be too old: the cause.
const STALE: &str = "scalewright-stale-bin";

/// Sends Refresh, which a provider fails when its list is too old.
pub async fn refresh(session: &mut Session) {
    let answer = session.client.refresh().await;
    session.expect(CLUSTER_4, answer).await;
}

/// Reads what the provider says of its own list.
pub async fn check(session: &mut Session, has_refreshed: bool) {
    let headers = headers(&session.target).await.unwrap_or_default();
    let findings = &mut session.findings;
    let age = headers.get(AGE).and_then(|age| age.to_str().ok());
    let Some(seconds) = age.and_then(|age| age.parse().ok()) else {
        if !has_refreshed {
            findings.note(
                CLUSTER_4,
                "the provider does not say how old its list is, so it needs --refresh",
            );
        }
        return;
    };
    let age = humantime::format_duration(Duration::from_secs(seconds));
    let found = format!("answers from a list that is {age} old");
    findings.tested(CLUSTER_4);
    match headers.get_bin(STALE) {
        Some(cause) => {
            let cause = cause.to_bytes().unwrap_or_default();
            let cause = String::from_utf8_lossy(&cause);
            findings.broken(CLUSTER_4, "NodeGroups()", format!("{found}: {cause}"));
        }
        None => findings.note(CLUSTER_4, format!("the provider {found}")),
    }
}

/// A call that fails has no headers to judge. The other checks say why calls fail.
async fn headers(target: &Target) -> Option<MetadataMap> {
    let mut client = CloudProviderClient::new(target.endpoint().ok()?.connect_lazy());
    let call = client.node_groups(NodeGroupsRequest {});
    let answer = timeout(target.call_deadline(), call).await.ok()?.ok()?;
    Some(answer.metadata().clone())
}
