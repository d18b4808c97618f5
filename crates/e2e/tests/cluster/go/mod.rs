//! The two providers in Go, under the checker and under real Karpenter.

mod externalgrpc;
mod karpenter;

use std::path::PathBuf;

use scalewright_e2e::workspace;

fn program(provider: &str) -> PathBuf {
    let program = workspace::path("target/tools").join(provider);
    assert!(
        program.exists(),
        "{provider} is not built; run `cargo xtask test --only cluster-tests`"
    );
    program
}

fn file(relative: &str) -> PathBuf {
    workspace::path("reference-providers").join(relative)
}
