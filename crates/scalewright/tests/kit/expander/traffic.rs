//! The expander requests that four real releases sent.

use base64::{Engine, prelude::BASE64_STANDARD};
use prost::Message;
use scalewright::{
    Quantity, Taint, TaintEffect, proto::expander::BestOptionsRequest, testing::ExpanderCaller,
};

use super::{Scripted, shown};

const RELEASES: [&str; 4] = ["1.30.0", "1.34.1", "1.34.5", "1.36.1"];

/// The first offers `spot` and `web`. The second, after a stock-out, offers only `web`.
fn recorded(release: &str) -> [BestOptionsRequest; 2] {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../proto/tests/traffic");
    let text = std::fs::read_to_string(format!("{folder}/{release}.jsonl")).unwrap();
    let calls = text.lines().filter(|line| line.contains("/BestOptions"));
    let requests = calls.map(|line| {
        let call: serde_json::Value = serde_json::from_str(line).unwrap();
        let bytes = BASE64_STANDARD.decode(call["request"].as_str().unwrap());
        BestOptionsRequest::decode(bytes.unwrap().as_slice()).unwrap()
    });
    Vec::from_iter(requests).try_into().unwrap()
}

#[test]
fn exp_5_every_release_shows_the_same_pods_and_templates_once() {
    let not_ready = Taint::new("node.kubernetes.io/not-ready", "", TaintEffect::NoExecute);
    for release in RELEASES {
        let options = Vec::from_iter(recorded(release).iter().flat_map(shown));
        let groups = Vec::from_iter(options.iter().map(|option| option.group()));
        assert_eq!(groups, ["spot", "web", "web"], "{release}");

        for option in &options {
            assert_eq!(
                (option.node_count(), option.pod_count()),
                (3, 3),
                "{release}"
            );
            let template = option.template().unwrap();
            assert_eq!(template.labels["example.com/group"], option.group());
            assert_eq!(template.instance_type(), Some("small"));
            assert_eq!(
                template.capacity.get("memory"),
                Some(Quantity::gibibytes(4))
            );
            assert_eq!(template.allocatable.get("cpu"), Some(Quantity::whole(2)));

            for pod in option.pods().map(Result::unwrap) {
                let (kind, owner) = pod.controller().unwrap();
                assert_eq!((kind, pod.namespace()), ("ReplicaSet", "default"));
                assert!(pod.name().starts_with(owner) && pod.tolerates(&not_ready));
                assert_eq!(
                    (pod.labels()["app"].as_str(), pod.uid().len()),
                    ("shop", 36)
                );
                let requests = pod.requests().unwrap();
                assert_eq!(requests.get("cpu"), Some(Quantity::milli(1500)));
            }
        }
    }
}

#[test]
fn every_release_gets_the_favourite_and_then_the_fallback() {
    let caller = ExpanderCaller::<Scripted>::new("spot: [prefer]").unwrap();
    for release in RELEASES {
        let answers = recorded(release).map(|request| caller.send(&request).unwrap().groups);
        assert_eq!(answers, [["spot"], ["web"]], "{release}");
    }
}
