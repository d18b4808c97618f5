//! The provider as a server, with the sample files.

use std::{fs, future::pending, net::SocketAddr};

use cluster_api_provider::ClusterApi;
use scalewright::Security;
use serde_json::json;
use tokio::net::TcpListener;

use super::Live;

const CONFIG: &str = include_str!("../../../../../../reference-providers/cluster-api/config.yaml");
const ANNOTATIONS: &str =
    include_str!("../../../../../../reference-providers/cluster-api/annotations.yaml");

/// Serves empty MachineDeployments of these names, with their infrastructure provider running.
pub async fn serve(names: &[&str], test: impl AsyncFnOnce(&Live, SocketAddr)) {
    let capi = Live::new().await;
    for name in names {
        capi.group(
            "MachineDeployment",
            name,
            0,
            json!({"metadata": {"annotations": null}}),
        )
        .await;
        capi.patch(
            "MachineDeployment",
            name,
            serde_saphyr::from_str(ANNOTATIONS).unwrap(),
        )
        .await;
    }
    let config = CONFIG.replace("=default", &format!("={}", capi.namespace));
    let file = capi.folder.path().join("config.yaml");
    fs::write(&file, format!("{config}listInterval: 200ms\n")).unwrap();

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let provider = scalewright::Provider::node_groups::<ClusterApi>();
    tokio::select! {
        ended = provider.serve(&file, listener, Security::insecure(), pending()) => panic!("the provider stopped: {ended:?}"),
        () = capi.keep_playing() => {}
        () = test(&capi, address) => {}
    }
}

#[tokio::test]
async fn it_passes_the_strict_mutating_check() {
    serve(
        &["batch", "web"],
        async |_, address| match scalewright_check::verify(address).await {
            Ok(report) => println!("{report}"),
            Err(error) => panic!("{error}"),
        },
    )
    .await;
}
