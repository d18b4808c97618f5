//! Compiles the `.proto` files with protox, so that building needs no `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

const FILES: &[&str] = &["externalgrpc.proto", "karpenter.proto", "kubernetes.proto"];

fn main() -> Result<(), Box<dyn Error>> {
    for file in FILES {
        println!("cargo::rerun-if-changed={file}");
    }
    let descriptors = protox::compile(FILES, ["."])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    // Ordered maps make equal messages encode to equal bytes.
    tonic_prost_build::configure()
        .btree_map(".")
        // It has a `Debug` of its own, which hides the secrets.
        .skip_debug([".scalewright.karpenter.v1.Credentials"])
        .compile_fds(descriptors)?;
    Ok(())
}
