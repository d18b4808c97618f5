//! The provider as a server, with the sample files: under the checker, and under the real
//! Cluster Autoscaler programs that `SCALEWRIGHT_AUTOSCALERS` names, as in `PATH`.

use std::{
    env, fs,
    future::pending,
    io::{self, Write},
    net::SocketAddr,
    path,
    sync::atomic::Ordering,
};

use cluster_api_provider::ClusterApi;
use scalewright::Security;
use scalewright_lab::{Cluster, Lab, timeline::Entry};
use serde_json::json;
use tokio::net::TcpListener;

use crate::{
    plane::{self, CURRENT, LIMIT},
    world::*,
};

const CONFIG: &str = include_str!("../../../../reference-providers/cluster-api/config.yaml");
const ANNOTATIONS: &str =
    include_str!("../../../../reference-providers/cluster-api/annotations.yaml");

/// Writes past the test harness, which hides what a passing test prints.
#[allow(clippy::explicit_write, reason = "the harness captures eprintln!")]
fn announce(text: impl std::fmt::Display) {
    writeln!(io::stderr(), "{text}").unwrap();
}

/// Leaves out the autoscaler's reads, and the placeholders that come and go.
fn announce_unless_routine(entry: &Entry) {
    let line = entry.to_string();
    let has = |text| line.contains(text);
    let is_write = has("IncreaseSize(") || has("DeleteNodes(");
    if is_write || !(has(" call ") || has(" ... ") || has("scalewright://")) {
        announce(line);
    }
}

/// Serves empty MachineDeployments of these names, with the controller running.
async fn serve(names: &[&str], test: impl AsyncFnOnce(&World, SocketAddr)) {
    let world = World::new(CURRENT).await;
    for name in names {
        world
            .group(
                "MachineDeployment",
                name,
                0,
                json!({"metadata": {"annotations": null}}),
            )
            .await;
        world
            .patch(
                "MachineDeployment",
                name,
                serde_saphyr::from_str(ANNOTATIONS).unwrap(),
            )
            .await;
    }
    let config = CONFIG.replace("=default", &format!("={}", world.namespace));
    let file = world.folder.path().join("config.yaml");
    fs::write(&file, format!("{config}listInterval: 200ms\n")).unwrap();

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let provider = scalewright::Provider::node_groups::<ClusterApi>();
    tokio::select! {
        ended = provider.serve(&file, listener, Security::insecure(), pending()) => panic!("the provider stopped: {ended:?}"),
        () = world.keep_reconciling() => {}
        () = test(&world, address) => {}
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

#[tokio::test]
async fn a_real_autoscaler_takes_a_deployment_from_zero_to_three_and_back() {
    let named = env::var_os("SCALEWRIGHT_AUTOSCALERS").unwrap_or_default();
    let programs: Vec<_> = env::split_paths(&named)
        .filter_map(|program| path::absolute(program).ok())
        .collect();
    if programs.is_empty() {
        announce(
            "\nNOT TESTED: grow-and-shrink for cluster-api. It needs the path of a real Cluster Autoscaler in SCALEWRIGHT_AUTOSCALERS.",
        );
    }
    for program in programs {
        serve(&["web"], async |world, address| {
            // The workload cluster is another control plane, which the provider cannot reach.
            let workload = Cluster::start(&plane::programs().await, None)
                .await
                .unwrap();
            let provider = scalewright_lab::Provider::new(&address.to_string(), None).unwrap();
            let lab = Lab::start(workload, provider, announce_unless_routine)
                .await
                .unwrap();
            lab.start_autoscaler(&program, &[]).await.unwrap();
            lab.grow_and_shrink(None, LIMIT).await.unwrap();
            assert_eq!(lab.stop().await.leftovers.unwrap(), [""; 0]);

            assert_eq!(world.made.load(Ordering::Relaxed), 3);
            assert_eq!(world.replicas("MachineDeployment", "web").await, 0);
            assert_eq!(world.machine_names().await, [""; 0]);
        })
        .await;
    }
}
