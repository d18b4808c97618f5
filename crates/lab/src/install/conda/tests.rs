use std::fs;
use std::io::{Cursor, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::net::TcpListener;

use super::*;

fn tar() -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, content) in [("bin/other", "unwanted"), ("bin/tool", "the tool")] {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, path, content.as_bytes())
            .unwrap();
    }
    tar.into_inner().unwrap()
}

fn conda_file() -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(
        "pkg-tool-1.tar.zst",
        zip::write::SimpleFileOptions::default(),
    )
    .unwrap();
    zip.write_all(&zstd::encode_all(&tar()[..], 0).unwrap())
        .unwrap();
    zip.finish().unwrap().into_inner()
}

fn pin(file: &'static str, content: &[u8]) -> Package {
    let sha256 = pki::hex(digest::digest(&digest::SHA256, content).as_ref()).leak();
    Package {
        file,
        sha256,
        bytes: content.len() as u64,
        programs: &["tool"],
    }
}

/// A channel that answers every request with `content`, and counts them.
async fn channel(content: Vec<u8>) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let router = axum::Router::new().fallback(move || async move {
        counter.fetch_add(1, Ordering::SeqCst);
        content
    });
    tokio::spawn(axum::serve(listener, router).into_future());
    (url, requests)
}

#[tokio::test]
async fn both_package_formats_give_only_the_wanted_program() {
    let mut bz2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bz2.write_all(&tar()).unwrap();
    for (file, content) in [
        ("tool-1.conda", conda_file()),
        ("tool-1.tar.bz2", bz2.finish().unwrap()),
    ] {
        let cache = tempfile::tempdir().unwrap();
        let package = pin(file, &content);
        let folder = install(cache.path(), &channel(content).await.0, &package)
            .await
            .unwrap();
        assert_eq!(fs::read_to_string(folder.join("tool")).unwrap(), "the tool");
        assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
    }
}

#[tokio::test]
async fn two_installations_at_once_download_once() {
    let cache = tempfile::tempdir().unwrap();
    let package = pin("tool-1.conda", &conda_file());
    let (url, requests) = channel(conda_file()).await;
    let one = || install(cache.path(), &url, &package);
    let (first, second) = tokio::try_join!(one(), one()).unwrap();
    assert_eq!(first, second);
    assert_eq!(requests.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_cut_download_is_refused_and_leaves_no_entry() {
    let cache = tempfile::tempdir().unwrap();
    let package = pin("tool-1.conda", &conda_file());
    let (url, _) = channel(conda_file()[..50].to_vec()).await;
    let error = install(cache.path(), &url, &package).await.unwrap_err();
    assert!(format!("{error:#}").contains("not the pinned"), "{error:#}");
    let left: Vec<_> = fs::read_dir(cache.path())
        .unwrap()
        .map(|file| file.unwrap().file_name())
        .collect();
    assert_eq!(left, ["tool-1-linux-64.lock"]);
}

#[tokio::test]
async fn the_remains_of_a_killed_installation_are_replaced() {
    let cache = tempfile::tempdir().unwrap();
    let partial = cache.path().join("tool-1-linux-64.partial");
    fs::create_dir_all(partial.join("programs")).unwrap();
    fs::write(partial.join("programs/tool"), "the to").unwrap();
    let package = pin("tool-1.conda", &conda_file());
    let folder = install(cache.path(), &channel(conda_file()).await.0, &package)
        .await
        .unwrap();
    assert_eq!(fs::read_to_string(folder.join("tool")).unwrap(), "the tool");
    assert!(!partial.exists());
}
