//! Puts the service on a socket.

use std::pin::pin;
use std::time::Duration;

use anyhow::Context;
use scalewright_proto::externalgrpc::cloud_provider_server::CloudProviderServer;
use scalewright_proto::tonic::transport::{Server, ServerTlsConfig, server::TcpIncoming};
use tokio::{net::TcpListener, sync::oneshot, time::timeout};

use crate::Provider;

/// The autoscaler's default deadline: a call that takes longer has already failed.
const GRACE: Duration = Duration::from_secs(5);

/// Serves until `shutdown` completes, then gives calls in flight five seconds to finish.
///
/// Without `tls`, anyone who can reach the listener can delete machines.
///
/// ```
/// use bare_provider::{Provider, serve};
/// use scalewright_proto::externalgrpc::{cloud_provider_client::CloudProviderClient, *};
///
/// # #[tokio::main]
/// # async fn main() -> anyhow::Result<()> {
/// let provider = Provider::from_yaml(include_str!("../config.yaml"))?;
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
/// let url = format!("http://{}", listener.local_addr()?);
/// tokio::spawn(serve(provider, listener, None, std::future::pending()));
///
/// let mut client = CloudProviderClient::connect(url).await?;
/// let groups = client.node_groups(NodeGroupsRequest::default()).await?.into_inner().node_groups;
/// assert_eq!((groups[0].id.as_str(), groups[0].max_size), ("web", 20));
/// # Ok(())
/// # }
/// ```
///
/// # Errors
///
/// Fails if a certificate or the key cannot be used.
pub async fn serve(
    provider: Provider,
    listener: TcpListener,
    tls: Option<ServerTlsConfig>,
    shutdown: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let mut server = Server::builder();
    if let Some(tls) = tls {
        server = server
            .tls_config(tls)
            .context("cannot use the TLS certificate, key and client CA")?;
    }
    tracing::info!("listening on {}", listener.local_addr()?);
    // The autoscaler makes thousands of small calls, one after another. None should wait in TCP.
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    let (stop, stopped) = oneshot::channel::<()>();
    let service = CloudProviderServer::new(provider);
    let mut serving = pin!(
        server.serve_with_incoming_shutdown(service, incoming, async {
            stopped.await.ok();
        })
    );
    tokio::select! {
        result = &mut serving => return Ok(result?),
        () = shutdown => drop(stop),
    }
    // A client that connects and says nothing must not keep the process alive.
    Ok(timeout(GRACE, serving).await.unwrap_or(Ok(()))?)
}
