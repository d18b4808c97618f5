//! What people type and save, and the values that it must give.

use super::*;
use crate::{
    CapacityType, GroupOptions, Pacing, Quantity, Taint, TaintEffect, config::JoinMethod,
    yaml::read,
};

#[test]
fn the_in_memory_sample_gives_its_values() {
    let (config, settings) = load(IN_MEMORY).unwrap();
    assert_eq!(config.cluster, "demo");
    assert_eq!(config.gpu_label, "scalewright.dev/gpu");
    assert_eq!(config.pacing(Pacing::immediate()), Ok(Pacing::immediate()));

    let [small, gpu] = &config.instance_types[..] else {
        panic!("two types")
    };
    assert_eq!((small.line, small.price_per_hour), (Some(6), Some(0.03)));
    assert_eq!(small.resources.get("memory"), Some(Quantity::gibibytes(4)));
    assert_eq!(small.overhead.get("cpu"), Some(Quantity::milli(100)));
    assert_eq!(
        gpu.resources.get("example.com/fpga"),
        Some(Quantity::whole(2))
    );

    let [web, train] = &config.node_groups[..] else {
        panic!("two groups")
    };
    assert_eq!((web.line, web.min_size, web.max_size), (Some(15), 0, 20));
    assert_eq!(web.labels["example.com/tier"], "web");
    assert!(web.options.is_empty());
    assert_eq!(
        train.taints,
        [Taint::new(
            "nvidia.com/gpu",
            "present",
            TaintEffect::NoSchedule
        )]
    );

    let quota = BTreeMap::from([("gpu".to_owned(), 1)]);
    assert_eq!(
        settings,
        Settings {
            boot_time: Duration::from_secs(1),
            quota
        }
    );
}

#[test]
fn every_key_of_the_first_release_reaches_its_own_field() {
    let seconds = Duration::from_secs;
    let config = config(include_str!("../samples/first-release.yaml"));
    assert_eq!(config.gpu_label, "example.com/accelerator");
    assert_eq!(config.native_groups, Some(false));
    let pacing = Pacing {
        list_interval: seconds(30),
        list_lag: seconds(10),
        max_staleness: seconds(5400),
        cloud_timeout: seconds(90),
        max_concurrency: 4,
    };
    assert_eq!(config.pacing(Pacing::default()), Ok(pacing));

    let sold = &config.instance_types[0];
    assert_eq!(
        (sold.price_per_hour, sold.spot_price_per_hour),
        (Some(1.2), Some(0.4))
    );
    assert_eq!(sold.architecture.as_deref(), Some("arm64"));
    assert_eq!(sold.labels["example.com/disk"], "nvme");

    let group = &config.node_groups[0];
    assert_eq!(group.instance_type.as_deref(), Some("gpu-large"));
    assert_eq!(group.zone.as_deref(), Some("zone-a"));
    assert_eq!(
        (group.min_size, group.capacity_type),
        (1, Some(CapacityType::Spot))
    );
    let options = GroupOptions {
        scale_down_utilization_threshold: Some(0.4),
        scale_down_gpu_utilization_threshold: Some(0.2),
        scale_down_unneeded_time: Some(seconds(1800)),
        scale_down_unready_time: Some(seconds(3600)),
        max_node_provision_time: Some(seconds(1200)),
        zero_or_max_node_scaling: Some(false),
        ignore_daemon_sets_utilization: Some(true),
    };
    assert_eq!(group.options, options);

    let join = config.join.unwrap();
    assert_eq!(
        (join.method, &*join.server.unwrap()),
        (JoinMethod::Kubeadm, "10.0.0.1:6443")
    );
    assert_eq!(
        join.ca_cert_hash,
        Some(format!("sha256:{}", "0123456789abcdef".repeat(4)))
    );
    assert_eq!(join.template_file, Some("etc/join.sh.j2".into()));
    assert_eq!(
        join.token.unwrap().source_name(),
        "the credential file /run/secrets/join-token"
    );
    assert_eq!(
        config.credentials["billing"].source_name(),
        "the environment variable BILLING_TOKEN"
    );
}

/// Everything that a file says, without the lines that it says it on.
fn meaning(file: impl AsRef<[u8]>) -> String {
    let (mut config, settings) = load(file).unwrap();
    config
        .instance_types
        .iter_mut()
        .for_each(|entry| entry.line = None);
    config
        .node_groups
        .iter_mut()
        .for_each(|entry| entry.line = None);
    format!("{config:?} {settings:?}")
}

#[test]
fn the_way_a_file_is_saved_does_not_change_it() {
    let marked = format!("\u{feff}{IN_MEMORY}");
    let saved: [Vec<u8>; _] = [
        marked.clone().into(),
        marked.replace('\n', "\r\n").into(),
        IN_MEMORY.replace('\n', "\r").into(),
        IN_MEMORY.replace('\n', " \t\n").into(),
        IN_MEMORY.trim_end().into(),
        format!("\u{feff}---\n{IN_MEMORY}...\n").into(),
        format!("%YAML 1.2\n---\n# nothing\n---\n{IN_MEMORY}---\n").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for (index, file) in saved.iter().enumerate() {
        assert_eq!(meaning(file), meaning(IN_MEMORY), "form {index}");
    }
}

#[test]
fn json_is_read_compact_or_indented_with_tabs() {
    let json = serde_json::json!({
        "cluster": "demo",
        "nodeGroups": [{"id": "web", "maxSize": 3.0, "zone": null, "labels": {"a.io/b": true}}],
    });
    let wanted = meaning(with_group("labels: {a.io/b: 'true'}"));
    assert_eq!(meaning(json.to_string().replace('/', "\\/")), wanted);
    assert_eq!(meaning(format!("{json:#}").replace("  ", "\t")), wanted);
}

#[test]
fn quantities_keep_every_digit() {
    for (name, written, wanted) in [
        ("cpu", "2", Quantity::whole(2)),
        ("cpu", "\"2\"", Quantity::whole(2)),
        ("cpu", "0.5", Quantity::milli(500)),
        ("cpu", "500m", Quantity::milli(500)),
        ("memory", "4Gi", Quantity::bytes(4 << 30)),
        ("memory", "4G", Quantity::bytes(4_000_000_000)),
        ("memory", "1e9", Quantity::bytes(1_000_000_000)),
        (
            "memory",
            "9007199254740993.0",
            Quantity::bytes(9_007_199_254_740_993),
        ),
    ] {
        let config = config(with_type(&format!("resources: {{{name}: {written}}}")));
        assert_eq!(
            config.instance_types[0].resources.get(name),
            Some(wanted),
            "{written}"
        );
    }
}

#[test]
fn label_and_taint_values_stay_as_written() {
    for written in [
        "true",
        "True",
        "no",
        "1.10",
        "007",
        "1e3",
        "0x1F",
        "1_000",
        "2026-01-02",
    ] {
        let group = group(&format!(
            "labels: {{{written}: {written}}}, taints: [{{key: a, value: {written}, effect: NoExecute}}]"
        ));
        assert_eq!(group.labels[written], written);
        assert_eq!(group.taints[0].value, written);
    }
    let labels = group("labels: {a: , b: '', c: 'null', d: !!str null}").labels;
    assert_eq!(
        labels.into_values().collect::<Vec<_>>(),
        ["", "", "null", "null"]
    );
}

#[test]
fn a_label_with_nothing_after_its_colon_is_empty() {
    let file = with_top("nodeGroups:\n- id: a\n  labels:\n    worker:\n  maxSize: 1");
    assert_eq!(config(file).node_groups[0].labels["worker"], "");
}

#[test]
fn a_size_may_be_quoted_or_written_as_a_float() {
    for written in ["2", "'2'", "2.0", "2e0", "+2"] {
        assert_eq!(
            group(&format!("minSize: {written}")).min_size,
            2,
            "{written}"
        );
    }
}

#[test]
fn a_key_with_no_value_is_absent() {
    let file = "cluster: demo\ninstanceTypes:\nnodeGroups: ~\njoin: null\nlistLag:\nprovider:\n";
    assert_eq!(meaning(file), meaning("cluster: demo"));
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_sources_over_later() {
    let groups = config(include_str!("../samples/shared.yaml")).node_groups;
    let sizes: Vec<_> = groups
        .iter()
        .map(|group| (&*group.id, group.max_size))
        .collect();
    assert_eq!(sizes, [("web-a", 20), ("web-b", 5)]);

    let anchors = "x-a: &a {zone: a, maxSize: 9}\nx-b: &b {<<: *a, zone: b, minSize: 1}\n";
    let group = &config(format!("{anchors}{}", with_group("<<: [*a, *b]"))).node_groups[0];
    assert_eq!(
        (group.zone.as_deref(), group.min_size, group.max_size),
        (Some("a"), 1, 3)
    );
}

#[cfg(unix)]
#[tokio::test]
async fn the_file_and_its_credentials_follow_a_config_map_swap() {
    use std::{fs, os::unix::fs::symlink};

    let mount = tempfile::tempdir().unwrap();
    let at = |name: &str| mount.path().join(name);
    let publish = |version: &str| {
        fs::create_dir(at(version)).unwrap();
        let file = format!("cluster: {version}\ncredentials: {{token: {{file: token}}}}");
        fs::write(at(version).join("c.yaml"), file).unwrap();
        fs::write(at(version).join("token"), version).unwrap();
        symlink(version, at("..next")).unwrap();
        fs::rename(at("..next"), at("..data")).unwrap();
    };
    let load = || {
        parse::<(), ()>(&at("c.yaml"), &read(&at("c.yaml")).unwrap())
            .unwrap()
            .0
    };
    symlink("..data/c.yaml", at("c.yaml")).unwrap();
    symlink("..data/token", at("token")).unwrap();

    publish("one");
    let first = load();
    publish("two");
    fs::remove_dir_all(at("one")).unwrap();

    assert_eq!((&*first.cluster, &*load().cluster), ("one", "two"));
    assert_eq!(
        first.credentials["token"].read().await.unwrap().expose(),
        "two"
    );
}
