//! Compiles the `.proto` files with protox, so that building needs no `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

const FILES: &[&str] = &[
    "expander.proto",
    "externalgrpc.proto",
    "karpenter.proto",
    "kubernetes.proto",
];

fn main() -> Result<(), Box<dyn Error>> {
    for file in FILES {
        println!("cargo::rerun-if-changed={file}");
    }
    // One set for each protocol, so that a server's reflection lists only what it serves.
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for protocol in ["expander", "externalgrpc", "karpenter"] {
        let set = protox::compile([format!("{protocol}.proto")], ["."])?;
        fs::write(out.join(format!("{protocol}.bin")), set.encode_to_vec())?;
    }
    // Ordered maps make equal messages encode to equal bytes.
    tonic_prost_build::configure()
        .btree_map(".")
        // So that a new call or enum value breaks nobody's build.
        .generate_default_stubs(true)
        .enum_attribute(".", "#[non_exhaustive]")
        // Pods and nodes stay slices of the request, which can be tens of megabytes.
        .bytes(".grpcplugin")
        // Each has a `Debug` of its own, which hides the secrets.
        .skip_debug([
            ".grpcplugin.ExpansionOption",
            ".scalewright.karpenter.v1.Credentials",
        ])
        .compile_fds(protox::compile(FILES, ["."])?)?;
    Ok(())
}
