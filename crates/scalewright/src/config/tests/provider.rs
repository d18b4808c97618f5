//! A provider's own types get the same treatment as the kit's.

use serde::de::DeserializeOwned;

use super::*;
use crate::Quantity;

fn settings<S: DeserializeOwned>(block: &str) -> Result<S, String> {
    let parsed = parse::<S, ()>(Path::new("c.yaml"), with_top(block).as_bytes());
    parsed
        .map(|(_, settings)| settings)
        .map_err(|error| error.to_string())
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Image {
    #[serde(alias = "release")]
    version: String,
    disk: Option<Disk>,
    #[serde(default)]
    ports: Vec<(u16, bool)>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Disk {
    Local,
    Network { size: Quantity },
}

#[test]
fn a_block_fills_the_providers_own_type() {
    let block = "provider: {release: 24.10, disk: {network: {size: 1e9}}, ports: [['22', yes]]}";
    let disk = Some(Disk::Network {
        size: Quantity::bytes(1_000_000_000),
    });
    let image = Image {
        version: "24.10".to_owned(),
        disk,
        ports: vec![(22, true)],
    };
    assert_eq!(settings(block), Ok(image));
    let local = settings::<Image>("provider: {version: a, disk: local}");
    assert_eq!(local.unwrap().disk, Some(Disk::Local));
}

#[test]
fn an_absent_or_null_block_is_an_empty_map() {
    for block in ["", "provider:", "provider: null", "provider: {}"] {
        assert_eq!(settings(block), Ok(Settings::default()));
        assert_eq!(settings(block), Ok(()));
        assert_eq!(settings(block), Ok(serde_json::json!({})));
        assert!(
            settings::<Image>(block)
                .unwrap_err()
                .contains("provider: `version` is missing")
        );
    }
}

#[test]
fn a_mistake_in_a_block_gets_its_line_its_key_and_a_suggestion() {
    for (line, wanted) in [
        ("dsik: local", "dsik: unknown key; did you mean `disk`?"),
        ("disk: locl", "disk: unknown value; did you mean `local`?"),
        (
            "disk: {network: {sise: 1}}",
            "disk.network.sise: unknown key; did you mean `size`?",
        ),
        (
            "ports: [[70000, no]]",
            "ports[0][0]: write a whole number from 0 to 65535",
        ),
        (
            "ports: [[1, no, 2]]",
            "ports[0][2]: too many items; remove this",
        ),
    ] {
        let error = settings::<Image>(&format!("provider:\n  version: a\n  {line}"));
        assert_eq!(error, Err(format!("c.yaml:4: provider.{wanted}")));
    }
}

#[test]
fn each_group_has_its_own_block() {
    let groups = "nodeGroups:\n- {id: a, maxSize: 1, provider: {version: 1.10}}";
    let load = |rest: &str| parse::<(), Image>(Path::new("c.yaml"), with_top(rest).as_bytes());
    assert_eq!(
        load(groups).unwrap().0.node_groups[0].provider.version,
        "1.10"
    );
    let error = load(&format!("{groups}\n- {{id: b, maxSize: 1}}")).unwrap_err();
    assert_eq!(
        (error.line, &*error.key),
        (Some(4), "nodeGroups[1].provider")
    );
}
