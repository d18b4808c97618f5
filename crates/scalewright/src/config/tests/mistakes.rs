//! Each mistake gets its line, its key and its fix.

use proptest::prelude::*;

use super::*;
use crate::{Pacing, text::suggest, yaml::read};

#[test]
fn the_books_samples_give_whole_messages() {
    let misspelt = include_str!("../samples/misspelt.yaml");
    for file in [
        misspelt.to_owned(),
        format!("\u{feff}{}", misspelt.replace('\n', "\r\n")),
    ] {
        assert_eq!(
            refusal(file),
            "4: nodeGroups[0].max_size: unknown key; did you mean `maxSize`?"
        );
    }
    assert_eq!(
        refusal(include_str!("../samples/unit.yaml")),
        "4: instanceTypes[0].resources.memory: `4GB` is not a quantity: \
         write `4Gi` (powers of 1024) or `4G` (of 1000)"
    );
    // Only the catalog can tell that this type is unknown, so the parser passes on its line.
    let group = &config(include_str!("../samples/unknown-type.yaml")).node_groups[0];
    assert_eq!(
        (group.line, group.instance_type.as_deref()),
        (Some(5), Some("smal"))
    );
}

#[test]
fn mistakes_in_a_group() {
    for (keys, wanted) in [
        (
            "minSize: 4",
            "minSize: 4 is above maxSize, which is 3; lower minSize",
        ),
        ("minSize: -1", "minSize: write a whole number from 0"),
        ("minSize: 1.5", "minSize: write a whole number from 0"),
        ("minSize: 010", "minSize: remove the leading zero"),
        ("zone: ''", "zone: is empty"),
        ("zone: [a, b]", "zone: found a list; write text"),
        (
            "capacityType: Spot",
            "capacityType: unknown value; did you mean `spot`?",
        ),
        ("labels: [a=b]", "labels: found a list; write a map"),
        (
            "labels: {a: b c}",
            "labels.a: `b c` is not a valid label value: use at most 63",
        ),
        (
            "labels: {a: null}",
            "labels.a: found no value; write text, in quotes",
        ),
        (
            "labels: {A.io/b: c}",
            "labels.A.io/b: `A.io/b` is not a valid key: before the `/`",
        ),
        (
            "taints: ['a=b:NoSchedule']",
            "taints[0]: write a taint, such as `{key: ",
        ),
        ("taints: [{key: a}]", "taints[0]: `effect` is missing"),
        (
            "taints: [{key: a!, effect: NoExecute}]",
            "taints[0].key: `a!` is not a valid key",
        ),
        (
            "taints: [{key: a, effect: noschedule}]",
            "taints[0].effect: unknown value; did you mean `NoSchedule`?",
        ),
        (
            "taints: [&t {key: a, effect: NoExecute}, *t]",
            "taints[1]: `a:NoExecute` is already used",
        ),
        (
            "options: {scaleDownUtilizationThreshold: 50}",
            "options.scaleDownUtilizationThreshold: write a share",
        ),
        (
            "options: {maxNodeProvisionTime: 0}",
            "options.maxNodeProvisionTime: write a time above zero",
        ),
        (
            "options: {zeroOrMaxNodeScaling: 1}",
            "options.zeroOrMaxNodeScaling: write `true` or `false`",
        ),
        (
            "provider: {image: x}",
            "provider.image: unknown key; nothing can be set here",
        ),
    ] {
        assert_refused(with_group(keys), &format!("2: nodeGroups[0].{wanted}"));
    }
}

#[test]
fn mistakes_in_an_instance_type() {
    for (keys, wanted) in [
        (
            "resources: {memory: 4}",
            "resources.memory: `4` counts bytes; write `4Mi` or `4Gi`",
        ),
        (
            "overhead: {memory: 512m}",
            "overhead.memory: `512m` counts fractions of a byte; write `512Mi`",
        ),
        (
            "resources: {ephemeral-storage: 40}",
            "resources.ephemeral-storage: `40` counts bytes",
        ),
        (
            "resources: {cpu: 500M}",
            "resources.cpu: `500M` is a million cores or more",
        ),
        (
            "resources: {cpu: }",
            "resources.cpu: found no value; write a quantity",
        ),
        ("resources: {cpu: 0,5}", "resources.5: unknown resource"),
        (
            "resources: {cpus: 2}",
            "resources.cpus: unknown resource; did you mean `cpu`?",
        ),
        (
            "resources: {gpu: 1}",
            "resources.gpu: unknown resource; write `cpu`, `memory`",
        ),
        (
            "resources: {a.io/gpu: 0.5}",
            "resources.a.io/gpu: Kubernetes counts this resource in whole",
        ),
        (
            "pricePerHour: -1",
            "pricePerHour: write a price of zero or more",
        ),
        ("pricePerHour: NaN", "pricePerHour: write a plain number"),
        (
            "spotPricePerHour: 1e999",
            "spotPricePerHour: write a plain number",
        ),
        (
            "architecture: x86_64",
            "architecture: Kubernetes calls `x86_64` `amd64`",
        ),
    ] {
        assert_refused(with_type(keys), &format!("2: instanceTypes[0].{wanted}"));
    }
}

#[test]
fn mistakes_at_the_top_level() {
    for (rest, wanted) in [
        (
            "nodegroups: []",
            "2: nodegroups: unknown key; did you mean `nodeGroups`?",
        ),
        (
            "cluster: other",
            "2: cluster: this key is already set on line 1",
        ),
        (
            "nodeGroups: {id: web}",
            "2: nodeGroups: found a map; write a list",
        ),
        (
            "nodeGroups:\n- id: web",
            "3: nodeGroups[0]: `maxSize` is missing",
        ),
        (
            "nodeGroups:\n- id: Web",
            "3: nodeGroups[0].id: `Web` cannot go in a cloud's tags",
        ),
        (
            "nodeGroups:\n- {id: a, maxSize: 1}\n- {id: a, maxSize: 1}",
            "4: nodeGroups[1].id: `a` is already used on line 3",
        ),
        (
            "instanceTypes:\n- name: a\n- name: a",
            "4: instanceTypes[1].name: `a` is already used",
        ),
        (
            "listInterval: 30",
            "2: listInterval: `30` is not a duration: add a unit, as in `30s`",
        ),
        (
            "listInterval: 99ms",
            "2: listInterval: write at least `100ms`",
        ),
        (
            "cloudTimeout: 0s",
            "2: cloudTimeout: write a time above zero",
        ),
        (
            "maxConcurrency: 0",
            "2: maxConcurrency: write a whole number from 1 to 1000",
        ),
        (
            "maxConcurrency: 1001",
            "2: maxConcurrency: write a whole number from 1 to 1000",
        ),
        (
            "credentials: {a: {}}",
            "2: credentials.a: name exactly one source",
        ),
        (
            "credentials: {a: {file: b, env: C}}",
            "2: credentials.a: name exactly one source",
        ),
        (
            "credentials: {a: {env: $B}}",
            "2: credentials.a.env: write the variable's name",
        ),
        ("join: {method: rke2}", "2: join: RKE2 needs `server`"),
        (
            "joins: {a: {method: custom}}",
            "2: joins.a: `custom` needs `templateFile`",
        ),
        (
            "join: {method: kubeadm, tokenLifetime: 25h}",
            "2: join.tokenLifetime: write a time from",
        ),
        (
            "join: {method: kubeadm, tokenGroup: 'system:masters'}",
            "2: join.tokenGroup: write a group",
        ),
        (
            "join: {method: k3s, server: a b}",
            "2: join.server: write the API server's address",
        ),
        (
            "join: {method: kubeadm, server: a, tokenFile: b, caCertHash: 'sha256:ab'}",
            "2: join.caCertHash: write `sha256:` and 64",
        ),
        ("---\ncluster: other", "3: a second document starts here"),
        ("x-a: *missing", "2: not valid YAML at column 6"),
        ("x-a: &a [*a]", "2: this alias is inside its own anchor"),
        ("x-a: {<<: text}", "2: <<: only maps can be merged"),
        ("gpuLabel: !Ref label", "2: YAML tags are not read"),
        (
            "gpuLabel: {{ .Values.label }}",
            "2: a key must be plain text",
        ),
        ("\u{a0}join: {}", "2: \\u{a0}join: unknown key"),
    ] {
        assert_refused(with_top(rest), wanted);
    }
    assert!(refusal(with_top("join:\n\tmethod: k3s")).ends_with("indent with spaces"));
}

#[test]
fn what_came_along_with_a_paste_is_named_with_its_line() {
    for (file, wanted) in [
        (
            format!("```yaml\n{IN_MEMORY}```"),
            "1: not valid YAML at column 1",
        ),
        (
            IN_MEMORY.replace(": demo", ":\u{a0}demo"),
            "Line 2 has U+00A0, which is not an ordinary space",
        ),
        (
            "{\n// a: b\n\"cluster\": \"a\",\n}".to_owned(),
            "3: not valid YAML",
        ),
    ] {
        let error = refusal(file);
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn a_file_that_is_not_a_configuration() {
    for empty in ["", "\u{feff}\n", "# nothing\n", "---\n"] {
        assert_refused(empty, " the file is empty");
    }
    assert_refused("{}", "1: `cluster` is missing");
    assert_refused("- cluster: demo", "1: found a list; write a map");
    assert_refused(b"cluster: demo\n# caf\xe9\n", "2: this is not UTF-8 text");
    assert_refused(
        "cluster: demo\n\0nodeGroups: []",
        "2: this is not UTF-8 text",
    );

    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path().to_owned(), folder.path().join("absent.yaml")] {
        let error = read(&path).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("{}: cannot be read: ", path.display())),
            "{error}"
        );
    }
}

#[test]
fn staleness_is_compared_with_the_interval_that_is_in_force() {
    let pacing = |rest| config(with_top(rest)).pacing(Pacing::default());
    let error = pacing("listInterval: 5m").unwrap_err().to_string();
    assert!(error.starts_with("etc/c.yaml:2: listInterval: maxStaleness (5m) must exceed"));
    assert_eq!(pacing("maxStaleness: 30s").unwrap_err().key, "maxStaleness");
    assert!(pacing("maxStaleness: 30s\nlistInterval: 29s").is_ok());
}

#[test]
fn a_secret_in_the_wrong_place_is_refused_and_not_repeated() {
    for rest in [
        "credentials: s3cret",
        "credentials: {token: s3cret}",
        "credentials: {token: [s3cret]}",
        "credentials: {token: {value: s3cret}}",
        "credentials: {token:s3cret}",
        "credentials: {token: {env: TOKEN=s3cret}}",
        "join: {token: s3cret}",
        "join: {method: k3s, server: 'https://me:s3cret@a', tokenFile: b}",
        "provider: s3cret",
        "provider: {password: s3cret}",
        "provider: {password:s3cret}",
        "provider: {quota: s3cret}",
        "provider: {quota: {gpu: s3cret}}",
        "provider: {password: \"s3cret}",
        "provider: {password: *s3cret}",
        "provider: {password: !s3cret }",
    ] {
        let error = refusal(with_top(rest));
        assert!(!error.contains("s3cret"), "{error}");
    }
}

#[test]
fn a_suggestion_is_a_near_name_or_a_short_list() {
    assert_eq!(
        suggest("smlal", ["large", "small"]),
        "did you mean `small`?"
    );
    assert_eq!(
        suggest("max", ["minSize", "maxSize"]),
        "did you mean `maxSize`?"
    );
    assert_eq!(
        suggest("huge", ["gpu", "small"]),
        "the choices are `gpu`, `small`"
    );
    assert_eq!(suggest("huge", []), "there are none to choose from");
    let many: Vec<_> = (0..500).map(|n| format!("type-{n}")).collect();
    let listed = suggest("huge", many.iter().map(String::as_str));
    assert!(listed.ends_with("`type-14` and 485 more"), "{listed}");
}

proptest! {
    #[test]
    fn a_damaged_file_loads_or_gets_one_line_of_error(
        start in 0..EVERY_KEY.len(),
        length in 0..20usize,
        inserted in "[-:&*<{}\\[\\],'\"#!|>?\n\t 0a.é]{0,4}",
    ) {
        let mut file = EVERY_KEY.to_owned();
        file.replace_range(start..(start + length).min(file.len()), &inserted);
        if let Err(error) = load(&file) {
            prop_assert!(error.line.is_some(), "{error}");
            prop_assert_eq!(error.to_string().lines().count(), 1);
        }
    }
}

#[tokio::test]
async fn a_secret_in_place_of_its_path_or_name_is_called_by_its_key() {
    for rest in [
        "credentials: {token: {env: v1_s3cret0123456789abcdef0123456789abcdef}}",
        "credentials: {token: {file: v1_s3cret0123456789abcdef0123456789abcdef}}",
        "join: {method: k3s, server: a, tokenFile: s3cret.0123456789abcdef}",
        "join: {method: k3s, server: a, tokenFile: 'K10ab::server:s3cret'}",
        "credentials: {token: {file: s3cret}}",
        "credentials: {token: {file: s3cret/with+slash=}}",
    ] {
        let file = with_top(rest);
        let (config, ()) =
            crate::config::parse::<(), ()>("c.yaml".as_ref(), file.as_bytes()).unwrap();
        let of_join = config.join.and_then(|join| join.token);
        let credential = of_join.or(config.credentials.into_values().next()).unwrap();
        let shown = format!("{} {credential:?}", credential.read().await.unwrap_err());
        assert!(!shown.contains("s3cret"), "{shown}");
        assert!(
            shown.contains("`credentials.token.") || shown.contains("`join.tokenFile`"),
            "{shown}"
        );
    }
}
