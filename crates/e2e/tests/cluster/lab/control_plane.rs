//! Starting and ending a control plane.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;

use scalewright_lab::{Cluster, Workload};

use crate::support::{api::KubeApi, control_plane, procfs::*, programs::script};

#[tokio::test]
async fn two_clusters_run_apart_on_loopback_and_end_even_in_a_panic() {
    let programs = control_plane::programs().await;
    let (first, second) = tokio::try_join!(
        Cluster::start(&programs, None),
        Cluster::start(&programs, None)
    )
    .unwrap();
    let namespace =
        Workload::parse("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").unwrap();
    namespace.apply(&first).await.unwrap();
    for (cluster, expected) in [(&first, true), (&second, false)] {
        let api = KubeApi(cluster.client());
        let found = api.find("/api/v1/namespaces", "shop").await;
        assert_eq!(found.is_some(), expected);
    }

    let folders = [first.folder().to_owned(), second.folder().to_owned()];
    let running: Vec<_> = folders
        .iter()
        .flat_map(|folder| processes_in(folder))
        .collect();
    assert_eq!(running.len(), 8);
    for folder in &folders {
        assert_eq!(fs::metadata(folder).unwrap().mode() & 0o777, 0o700);
    }
    // The two API servers. A port of etcd's would let any local user in.
    let listeners = listeners(&running);
    assert!(
        listeners.len() == 2 && listeners.iter().all(|address| is_loopback(address)),
        "{listeners:?}"
    );

    drop(first);
    let panicked = tokio::spawn(async move {
        let _held = second;
        panic!("on purpose");
    });
    assert!(panicked.await.unwrap_err().is_panic());
    assert!(running.iter().all(|process| !process.exists()));
    assert!(folders.iter().all(|folder| !folder.exists()));
}

#[tokio::test]
async fn a_port_that_was_taken_meanwhile_is_replaced() {
    let scratch = tempfile::tempdir().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut programs = control_plane::programs().await;
    let (tried, port) = (
        scratch.path().join("tried"),
        taken.local_addr().unwrap().port(),
    );
    let first_time_on_a_taken_port = format!(
        "if mkdir '{}'; then set -- \"$@\" --secure-port={port}; fi\nexec '{}' \"$@\"",
        tried.display(),
        programs.api_server.display()
    );
    programs.api_server = script(
        scratch.path(),
        "kube-apiserver",
        &first_time_on_a_taken_port,
    );
    let cluster = Cluster::start(&programs, None).await.unwrap();
    assert!(tried.exists());
    assert_eq!(
        cluster.client().apiserver_version().await.unwrap().minor,
        "34"
    );
}

#[tokio::test]
async fn a_crashed_program_is_named_with_its_last_lines_and_its_children_end() {
    let scratch = tempfile::tempdir().unwrap();
    let mut programs = control_plane::programs().await;
    let child = scratch.path().join("child");
    let crash = format!(
        "sleep 1000 & echo $! >'{}'\nprintf 'out of \\033[31mdisk\\n' >&2\nexit 3",
        child.display()
    );
    programs.api_server = script(scratch.path(), "kube-apiserver", &crash);
    let error = Cluster::start(&programs, Some(scratch.path()))
        .await
        .err()
        .unwrap()
        .to_string();
    assert_eq!(
        error,
        "kube-apiserver ended (exit status: 3). Its last lines:\n  out of \\u{1b}[31mdisk"
    );
    assert!(scratch.path().join("etcd.log").exists());
    assert_all_end(&[format!("/proc/{}", fs::read_to_string(child).unwrap().trim()).into()]).await;
}
