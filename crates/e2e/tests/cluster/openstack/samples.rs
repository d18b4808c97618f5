//! The samples for a real cloud, which no test may connect with.

use openstack_provider::{Parameters, Settings};
use scalewright::testing::parse_config;
use scalewright_e2e::workspace::read;
use serde_json::Value;

#[test]
fn the_live_configuration_and_the_charts_example_parse() {
    let values: Value = serde_saphyr::from_str(&read("deploy/examples/openstack.yaml")).unwrap();
    let in_chart = values["provider"]["config"].to_string();
    for text in [
        read("reference-providers/openstack/config.live.yaml"),
        in_chart,
    ] {
        let settings = parse_config::<Settings, Parameters>(&text).unwrap();
        assert!(!settings.allow_plain_http);
    }
}
