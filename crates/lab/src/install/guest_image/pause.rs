//! A container image that does nothing, since a guest can reach no registry.

use std::io;

use ring::digest::{SHA256, digest};
use serde_json::json;

use crate::pki::hex;

/// The image that every guest has. Its container waits until it is told to stop.
pub const PAUSE_IMAGE: &str = "localhost/pause:1";

/// An archive such as `docker save` writes, around Debian's statically linked `catatonit`.
pub fn archive(catatonit: &[u8]) -> io::Result<Vec<u8>> {
    let layer = tar(&[("catatonit", catatonit)])?;
    let layer_id = format!("sha256:{}", hex(digest(&SHA256, &layer).as_ref()));
    let config = json!({
        "architecture": "amd64",
        "os": "linux",
        "config": {"Entrypoint": ["/catatonit", "-P"], "User": "65535:65535"},
        "rootfs": {"type": "layers", "diff_ids": [layer_id]},
    });
    let manifest =
        json!([{"RepoTags": [PAUSE_IMAGE], "Config": "config.json", "Layers": ["layer.tar"]}]);
    tar(&[
        ("layer.tar", &layer),
        ("config.json", config.to_string().as_bytes()),
        ("manifest.json", manifest.to_string().as_bytes()),
    ])
}

fn tar(files: &[(&str, &[u8])]) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, name, *content)?;
    }
    archive.into_inner()
}
