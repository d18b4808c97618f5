//! What a policy sees of pods and templates.

use prost::Message;
use scalewright::{
    ErrorKind, Taint, TaintEffect, expander::Pod, proto::kubernetes as k8s, testing::Offer,
};

use super::shown;

fn pod(spec: k8s::PodSpec) -> Pod {
    let pod = k8s::Pod {
        spec: Some(spec),
        ..Default::default()
    };
    let options = shown(&Offer::request(&[Offer::new("web", 1).pod(&pod)]));
    options[0].pods().next().unwrap().unwrap()
}

fn cpu(amount: &str) -> k8s::ResourceRequirements {
    let string = amount.to_owned();
    k8s::ResourceRequirements {
        requests: [("cpu".to_owned(), k8s::Quantity { string })].into(),
        ..Default::default()
    }
}

/// An amount that starts with `+` is a sidecar's.
fn containers(amounts: &[&str]) -> Vec<k8s::Container> {
    let container = |amount: &&str| k8s::Container {
        resources: Some(cpu(amount)),
        restart_policy: if amount.starts_with('+') {
            "Always"
        } else {
            ""
        }
        .to_owned(),
        ..Default::default()
    };
    amounts.iter().map(container).collect()
}

#[test]
fn requests_are_what_the_scheduler_reserves() {
    let spec = |init, main| k8s::PodSpec {
        init_containers: containers(init),
        containers: containers(main),
        ..Default::default()
    };
    let whole = k8s::PodSpec {
        resources: Some(cpu("4")),
        overhead: cpu("250m").requests,
        ..spec(&[], &["1"])
    };
    for (spec, expected) in [
        (spec(&[], &["100m", "200m"]), "300m"),
        (spec(&["2", "3"], &["1"]), "3"),
        (spec(&["+1"], &["2"]), "3"),
        (spec(&["+1", "4"], &["2"]), "5"),
        (spec(&["4", "+1"], &["2"]), "4"),
        (whole, "4250m"),
    ] {
        let requests = pod(spec).requests().unwrap();
        assert_eq!(requests.get("cpu").unwrap().to_string(), expected);
    }
    let error = pod(spec(&[], &["hunter2"])).requests().unwrap_err();
    assert_eq!(error.message(), "the amount of `cpu` is not a quantity");
}

#[test]
fn tolerations_match_as_in_kubernetes() {
    let taint = Taint::new("gpu", "yes", TaintEffect::NoSchedule);
    for (fields, expected) in [
        (["gpu", "", "yes", "NoSchedule"], true),
        (["gpu", "Equal", "no", ""], false),
        (["gpu", "Exists", "", ""], true),
        (["", "Exists", "", ""], true),
        (["cpu", "Exists", "", ""], false),
        (["gpu", "Exists", "", "NoExecute"], false),
    ] {
        let [key, operator, value, effect] = fields.map(str::to_owned);
        let pod = pod(k8s::PodSpec {
            tolerations: vec![k8s::Toleration {
                key,
                operator,
                value,
                effect,
            }],
            ..Default::default()
        });
        assert_eq!(pod.tolerates(&taint), expected, "{fields:?}");
    }
}

#[test]
fn a_pod_shows_its_scheduling_fields() {
    let pod = pod(k8s::PodSpec {
        node_selector: [("disk".to_owned(), "ssd".to_owned())].into(),
        priority: -5,
        priority_class_name: "batch".to_owned(),
        ..Default::default()
    });
    assert_eq!(pod.node_selector()["disk"], "ssd");
    assert_eq!((pod.priority(), pod.priority_class()), (-5, Some("batch")));
}

#[test]
fn a_template_has_its_taints() {
    let template = |effect: &str| {
        let mut node = k8s::Node::default();
        node.spec.get_or_insert_default().taints.push(k8s::Taint {
            key: "gpu".to_owned(),
            effect: effect.to_owned(),
            ..Default::default()
        });
        let mut request = Offer::request(&[Offer::new("web", 1)]);
        request
            .node_bytes_map
            .insert("web".to_owned(), node.encode_to_vec().into());
        shown(&request)[0].template()
    };
    let taint = Taint::new("gpu", "", TaintEffect::NoExecute);
    assert_eq!(template("NoExecute").unwrap().taints, [taint]);
    assert!(template("Never").unwrap_err().message().contains("`Never`"));
}

#[test]
fn exp_5_a_bad_pod_or_template_fails_only_when_it_is_read() {
    let offers = ["a", "b"].map(|group| Offer::new(group, 1).pods(3, &[]));
    let mut request = Offer::request(&offers);
    request.options[0].pod_bytes[0] = vec![0xff].into();
    request.options[0].pod_bytes[1] = vec![0; 4 << 20].into();
    request.node_bytes_map = [("a".to_owned(), vec![0xff].into())].into();

    let options = shown(&request);
    let [damaged, huge, sound] = Vec::from_iter(options[0].pods()).try_into().unwrap();
    assert!(damaged.unwrap_err().message().contains("cannot be decoded"));
    assert!(huge.unwrap_err().message().contains("limit of 3 MiB"));
    assert_eq!(sound.unwrap().name(), "pod-2");
    let kinds = Vec::from_iter(options.iter().map(|it| it.template().unwrap_err().kind()));
    assert_eq!(kinds, [ErrorKind::Invalid, ErrorKind::NotFound]);
}

#[test]
fn exp_6_no_debug_output_shows_a_pod() {
    let mut pod = k8s::Pod::default();
    let metadata = pod.metadata.get_or_insert_default();
    metadata.name = "hunter2".to_owned();
    metadata
        .annotations
        .insert("manifest".into(), "hunter2".into());
    let offers = [Offer::new("web", 1).pod(&pod)];
    let request = Offer::request(&offers);
    let options = shown(&request);
    let pod = options[0].pods().next().unwrap().unwrap();
    assert_eq!(pod.annotation("manifest"), Some("hunter2"));

    let text = format!("{offers:?} {request:?} {options:?} {pod:?}");
    assert!(text.contains("web") && !text.contains("hunter2"), "{text}");
    // Nor as a list of its bytes.
    assert!(!text.contains("104, 117"), "{text}");
}
