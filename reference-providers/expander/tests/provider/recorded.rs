//! Requests from real autoscalers. Each line of recorded.txt is a release and a request in base64.
//!
//! Every one offers three `small` nodes in `spot` or in `web`, for three pods.

use base64::{Engine, prelude::BASE64_STANDARD};
use expander_provider::{Cheapest, SAMPLE_CONFIG};
use scalewright::proto::prost::Message;
use scalewright::{proto::expander::BestOptionsRequest, testing::ExpanderCaller};

#[test]
fn every_release_gets_the_same_answers() {
    let spot_unless = |resource| {
        format!(
            "rules: [{{labels: {{example.com/group: spot}}, unlessRequested: {resource}, veto: true}}]"
        )
    };
    let cases: [(&str, &[&str]); 3] = [
        (SAMPLE_CONFIG, &["spot"]),
        (&spot_unless("nvidia.com/gpu"), &["web"]),
        (&spot_unless("cpu"), &["spot", "web"]),
    ];
    let lines = Vec::from_iter(include_str!("../recorded.txt").lines());
    assert_eq!(lines.len(), 4);
    for line in lines {
        let (release, request) = line.split_once(' ').unwrap();
        let request = BASE64_STANDARD.decode(request).unwrap();
        let request = BestOptionsRequest::decode(request.as_slice()).unwrap();
        for (config, expected) in cases {
            let caller = ExpanderCaller::<Cheapest>::new(config).unwrap();
            assert_eq!(caller.send(&request).unwrap().groups, expected, "{release}");
        }
    }
}
