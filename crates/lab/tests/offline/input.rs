use std::path::Path;

use scalewright_lab::{Expander, NodeClass, Provider, Workload, check_autoscaler, check_karpenter};

use crate::assert_fails;

#[tokio::test]
async fn only_loopback_addresses_are_taken() {
    for address in ["127.0.0.1:1", "localhost:1", "[::1]:1"] {
        assert!(Provider::new(address, None).is_ok(), "{address}");
    }
    // `new` makes no connection.
    for address in ["192.0.2.1:1", "0.0.0.0:1", "localhost.invalid:1"] {
        assert_fails(Provider::new(address, None), "not on loopback");
    }
    for address in [
        "8086",
        "127.0.0.1",
        "http://127.0.0.1:1",
        "127.0.0.1:99999",
        "127.0.0.1@provider.invalid:1",
    ] {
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
fn flags_cannot_point_the_bridge_elsewhere() {
    let check = |flag: &str| check_karpenter(Path::new("/bin/sh"), &[flag.to_owned()]);
    check("--provider-timeout=1s").unwrap();
    check("--secret-namespaces=kubeconfig").unwrap();
    for flag in [
        "--provider-address=127.0.0.1:1",
        "-provider-address",
        "--bind-address=::1",
        "--provider-insecure=false",
    ] {
        assert_fails(check(flag), "the lab sets");
    }
    assert_fails(
        check_karpenter(Path::new("/"), &[]),
        "not an executable file",
    );
}

#[test]
fn class_parameters_are_a_mapping() {
    for text in ["{}", "image: a", r#"{"image": "a"}"#] {
        assert!(NodeClass::parse(text).is_ok(), "{text}");
    }
    for text in ["class.yaml", "[a]", "image=a"] {
        assert_fails(NodeClass::parse(text), "not a mapping");
    }
    assert_fails(
        NodeClass::default().with_secret("a/b", "c"),
        "a Secret's key",
    );
}

#[tokio::test]
async fn an_expander_that_could_not_be_asked_is_refused() {
    let check = |flags: &str| {
        Expander::check_flags(&flags.split(' ').map(String::from).collect::<Vec<_>>())
    };
    check("--expander=priority,grpc --v=4").unwrap();
    check("--expander grpc").unwrap();
    assert_fails(check("--expander=price"), "leaves out grpc");
    assert_fails(check("--expander price"), "leaves out grpc");
    assert_fails(check("--grpc-expander-url=127.0.0.1:1"), "the lab sets");

    // `at` makes no connection.
    assert_fails(Expander::at("expander.invalid:7000", ""), "not on loopback");
    assert_fails(
        Expander::program(Path::new("/"), None),
        "not an executable file",
    );
    let missing = Some(Path::new("missing.yaml"));
    assert_fails(
        Expander::program(Path::new("/bin/sh"), missing),
        "cannot read missing.yaml",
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
