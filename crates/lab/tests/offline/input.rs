use std::path::Path;

use scalewright_lab::{Provider, Workload, check_autoscaler};

use crate::assert_fails;

#[tokio::test]
async fn only_loopback_addresses_are_taken() {
    for address in ["127.0.0.1:1", "localhost:1", "[::1]:1"] {
        assert!(Provider::new(address, None).is_ok(), "{address}");
    }
    // `new` makes no connection.
    for address in [
        "192.0.2.1:1",
        "0.0.0.0:1",
        "localhost.invalid:1",
        "127.0.0.1@provider.invalid:1",
    ] {
        assert_fails(Provider::new(address, None), "not on loopback");
    }
    for address in ["8086", "127.0.0.1", "http://127.0.0.1:1", "127.0.0.1:99999"] {
        assert_fails(Provider::new(address, None), "not HOST:PORT");
    }
}

#[test]
fn flags_cannot_point_the_autoscaler_elsewhere() {
    let check = |flag: &str| check_autoscaler(Path::new("/bin/sh"), &[flag.to_owned()]);
    check("--expander=price").unwrap();
    check("--scan-interval=5s").unwrap();
    for flag in [
        "--kubeconfig=other",
        "--kubeconfig",
        "--cloud_provider=other",
        "--cloud-config=x",
        "--address=:1",
    ] {
        assert_fails(check(flag), "the lab sets");
    }
    assert_fails(
        check_autoscaler(Path::new("/"), &[]),
        "not an executable file",
    );
}

#[test]
fn a_faulty_workload_is_named() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n";
    Workload::parse(&format!("---\n{pod}---\n# nothing\n---\n{pod}")).unwrap();
    assert_fails(Workload::parse("# nothing\n"), "no Kubernetes object");
    assert_fails(
        Workload::parse(&format!("{pod}---\napiVersion: v1\nkind: Pod\n")),
        "object 2: it has no metadata.name",
    );
    assert_fails(
        Workload::parse("kind: List\nitems: [{kind: Pod}]"),
        "object 1: it has no apiVersion",
    );
    assert_fails(Workload::parse("a: [\n"), "line");
}
