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
