//! The mistakes that `scalewright lab` finds before it downloads or starts anything.

use std::fs;

use tempfile::NamedTempFile;

use crate::check::expect;

#[tokio::test]
async fn class_and_tls_flags_are_read_as_the_check_reads_them() {
    let (list, empty) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
    fs::write(&list, "[1]").unwrap();
    let (list, empty) = (list.path().display(), empty.path().display());
    for (flags, text) in [
        (format!("--class-parameters @{list}"), "not a mapping"),
        (format!("--class-parameters {list}"), "write @"),
        (format!("--class-secret a={empty}"), "is empty"),
        (
            format!("--class-secret a={list} --class-secret a={list}"),
            "twice",
        ),
        (
            format!("--tls-cert {list} --tls-key {list} --tls-ca {list}"),
            "holds no PEM certificate",
        ),
    ] {
        let lab = format!("lab --address 127.0.0.1:1 --karpenter /bin/sh {flags}");
        expect(&lab, 2, text).await;
    }
}

#[tokio::test]
async fn a_native_provider_takes_manifests_and_none_of_the_bridges_flags() {
    for (flags, text) in [
        ("--karpenter /bin/sh", "--address"),
        ("--native a.yaml", "--karpenter"),
        ("--native a.yaml --karpenter /none", "not an executable"),
        ("--native a.yaml --karpenter /bin/sh", "cannot read a.yaml"),
        (
            "--native a.yaml --karpenter /bin/sh --class-secret a=b",
            "cannot be used with",
        ),
    ] {
        expect(&format!("lab {flags}"), 2, text).await;
    }
}
