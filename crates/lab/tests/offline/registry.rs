//! Taking the autoscaler out of an image, from a registry on loopback.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use scalewright_lab::Installer;
use serde_json::{Value, json};
use tar::EntryType::{self, Link, Regular, Symlink};
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::assert_fails;

/// Each entry is a path, a kind, and the content or the link's target.
type Layer<'a> = &'a [(&'a str, EntryType, &'a str)];

const PLAIN: &[Layer] = &[&[("cluster-autoscaler", Regular, "the program")]];
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// Serves release 1.36.1 for several platforms, to clients that have fetched a token.
struct Registry {
    repository: String,
    /// By tag or digest.
    contents: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
    manifest: String,
    top_layer: String,
    cache: TempDir,
}

impl Registry {
    async fn with(layers: &[Layer<'_>]) -> Self {
        let mut contents = BTreeMap::new();
        let (foreign, _) = add_image(
            &mut contents,
            &[&[("cluster-autoscaler", Regular, "another platform's")]],
        );
        let (native, top_layer) = add_image(&mut contents, layers);
        let on = |architecture: &str, manifest: &Value| {
            let mut entry = manifest.clone();
            entry["platform"] = json!({"os": std::env::consts::OS.replace("macos", "darwin"), "architecture": architecture});
            entry
        };
        let index = json!({
            "schemaVersion": 2,
            "mediaType": "application/vnd.oci.image.index.v1+json",
            "manifests": [on("s390x", &foreign), on("amd64", &native), on("arm64", &native)],
        });
        contents.insert("v1.36.1".to_owned(), index.to_string().into());

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let contents = Arc::new(Mutex::new(contents));
        let served = contents.clone();
        let router = axum::Router::new().fallback(move |request: Request| async move {
            answer(&request, &address.to_string(), &served.lock())
        });
        tokio::spawn(axum::serve(listener, router).into_future());
        Self {
            repository: format!("{address}/autoscaling/cluster-autoscaler"),
            contents,
            manifest: native["digest"].as_str().unwrap().to_owned(),
            top_layer,
            cache: tempfile::tempdir().unwrap(),
        }
    }

    async fn install(&self, version: &str) -> anyhow::Result<String> {
        let program = Installer::new(self.cache.path())
            .autoscaler(&self.repository, version)
            .await?;
        assert_ne!(program.metadata()?.permissions().mode() & 0o100, 0);
        Ok(fs::read_to_string(program)?)
    }
}

fn answer(request: &Request, address: &str, contents: &BTreeMap<String, Vec<u8>>) -> Response {
    let path = request.uri().path();
    if path == "/token" {
        return axum::Json(json!({"token": "granted"})).into_response();
    }
    if request
        .headers()
        .get(header::AUTHORIZATION)
        .is_none_or(|value| value != "Bearer granted")
    {
        let challenge = format!(r#"Bearer realm="http://{address}/token",service="test""#);
        return (
            StatusCode::UNAUTHORIZED,
            [(header::WWW_AUTHENTICATE, challenge)],
        )
            .into_response();
    }
    match contents.get(path.rsplit('/').next().unwrap()) {
        Some(content) => content.clone().into_response(),
        None => {
            let errors =
                json!({"errors": [{"code": "MANIFEST_UNKNOWN", "message": "no such tag"}]});
            (StatusCode::NOT_FOUND, axum::Json(errors)).into_response()
        }
    }
}

/// The manifest's descriptor, and the top layer's digest.
fn add_image(contents: &mut BTreeMap<String, Vec<u8>>, layers: &[Layer]) -> (Value, String) {
    let mut add = |media_type: &str, content: Vec<u8>| {
        let hash = ring::digest::digest(&ring::digest::SHA256, &content);
        let hex: String = hash
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let descriptor = json!({"mediaType": media_type, "digest": format!("sha256:{hex}"), "size": content.len()});
        contents.insert(format!("sha256:{hex}"), content);
        descriptor
    };
    let layers: Vec<_> = layers
        .iter()
        .map(|layer| add("application/vnd.oci.image.layer.v1.tar+gzip", pack(layer)))
        .collect();
    let config = add("application/vnd.oci.image.config.v1+json", b"{}".into());
    let manifest =
        json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
    (
        add(MANIFEST, manifest.to_string().into()),
        layers.last().unwrap()["digest"]
            .as_str()
            .unwrap()
            .to_owned(),
    )
}

fn pack(layer: Layer) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, kind, text) in layer {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(*kind);
        if *kind == Regular {
            header.set_size(text.len() as u64);
            tar.append_data(&mut header, path, text.as_bytes()).unwrap();
        } else {
            header.set_size(0);
            tar.append_link(&mut header, path, text).unwrap();
        }
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&tar.into_inner().unwrap()).unwrap();
    gzip.finish().unwrap()
}

async fn program_in(layers: &[Layer<'_>]) -> anyhow::Result<String> {
    Registry::with(layers).await.install("1.36.1").await
}

#[tokio::test]
async fn this_platforms_program_is_pulled_with_a_token_and_then_cached() {
    let registry = Registry::with(PLAIN).await;
    assert_eq!(registry.install("1.36.1").await.unwrap(), "the program");
    registry.contents.lock().clear();
    assert_eq!(registry.install("v1.36.1").await.unwrap(), "the program");
}

#[tokio::test]
async fn a_corrupt_blob_or_manifest_is_refused_and_not_cached() {
    let registry = Registry::with(PLAIN).await;
    for digest in [&registry.top_layer, &registry.manifest] {
        // In a layer this is gzip's time stamp, which nothing but the digest protects.
        let flip = || registry.contents.lock().get_mut(digest).unwrap()[5] ^= 1;
        flip();
        assert_fails(registry.install("1.36.1").await, "Invalid digest");
        flip();
    }
    assert_eq!(registry.install("1.36.1").await.unwrap(), "the program");
}

#[tokio::test]
async fn a_wrong_version_is_named() {
    let registry = Registry::with(PLAIN).await;
    assert_fails(
        registry.install("1.99.0").await,
        "cluster-autoscaler:v1.99.0",
    );
    for version in ["1.36", "latest", "1.2.3/../x"] {
        assert_fails(registry.install(version).await, "is not a release");
    }
}

#[tokio::test]
async fn upper_layers_replace_and_hide_lower_ones() {
    let newer: Layer = &[
        ("./cluster-autoscaler", Regular, "newer"),
        (".wh.cluster-autoscaler", Regular, ""),
    ];
    assert_eq!(program_in(&[PLAIN[0], newer]).await.unwrap(), "newer");
    assert_fails(
        program_in(&[PLAIN[0], &[(".wh.cluster-autoscaler", Regular, "")]]).await,
        "no file /cluster-autoscaler",
    );
    let linked: Layer = &[
        ("opt/ca", Regular, "old"),
        ("cluster-autoscaler", Symlink, "opt/ca"),
    ];
    for whiteout in ["opt/.wh..wh..opq", ".wh.opt"] {
        assert_fails(
            program_in(&[linked, &[(whiteout, Regular, "")]]).await,
            "no file /opt/ca",
        );
    }
}

#[tokio::test]
async fn links_are_followed_inside_the_image_only() {
    let lower: Layer = &[
        ("usr/bin/ca", Regular, "linked"),
        ("bin", Symlink, "usr/bin"),
    ];
    assert_eq!(
        program_in(&[lower, &[("cluster-autoscaler", Symlink, "/bin/ca")]])
            .await
            .unwrap(),
        "linked"
    );
    let hard: Layer = &[("cluster-autoscaler", Link, "usr/bin/ca")];
    assert_eq!(
        program_in(&[lower, hard, &[(".wh.usr", Regular, "")]])
            .await
            .unwrap(),
        "linked"
    );

    let outside = tempfile::NamedTempFile::new().unwrap();
    let target = format!("../../../../../..{}", outside.path().display());
    assert_fails(
        program_in(&[&[("cluster-autoscaler", Symlink, &target)]]).await,
        "the image has no file",
    );
    assert_fails(
        program_in(&[&[("cluster-autoscaler", Symlink, "cluster-autoscaler")]]).await,
        "loop",
    );
}
