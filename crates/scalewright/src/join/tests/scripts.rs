//! What the scripts do when they run.

use std::collections::BTreeMap;

use scalewright_proto::kubernetes as k8s;

use super::{boot::Host, *};
use crate::{
    ErrorKind, NodeAddress, Quantity, Taint, TaintEffect, join::Subject, model::shape::NodeShape,
};

fn amount(text: &str) -> f64 {
    text.parse::<Quantity>().unwrap().as_f64()
}

fn amounts(resources: &BTreeMap<String, k8s::Quantity>) -> BTreeMap<&str, f64> {
    let resources = resources.iter();
    resources
        .map(|(name, quantity)| (name.as_str(), amount(&quantity.string)))
        .collect()
}

fn pairs(list: &str, between: char) -> BTreeMap<String, String> {
    let pairs = list
        .split(',')
        .map(|pair| pair.split_once(between).unwrap());
    pairs
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
}

/// The kubelet's own sum, from its flags and what the machine has.
fn allocatable<'a>(
    flags: &BTreeMap<String, String>,
    capacity: &BTreeMap<&'a str, f64>,
) -> BTreeMap<&'a str, f64> {
    let reserved = pairs(&flags["kube-reserved"], '=');
    let thresholds = pairs(&flags["eviction-hard"], '<');
    let huge = capacity
        .iter()
        .filter(|(name, _)| name.starts_with("hugepages-"));
    let huge: f64 = huge.map(|(_, size)| size).sum();
    let left = |name: &str, size: f64| match name {
        "pods" => amount(&flags["max-pods"]),
        "cpu" => size - amount(&reserved[name]),
        "memory" => size - amount(&reserved[name]) - amount(&thresholds["memory.available"]) - huge,
        "ephemeral-storage" => {
            size - amount(&reserved[name]) - amount(&thresholds["nodefs.available"])
        }
        _ => size,
    };
    let capacity = capacity.iter();
    capacity
        .map(|(name, size)| (*name, left(name, *size)))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn the_node_equals_the_instance_and_the_template() {
    for (numbered, shell) in [("numbered: false", "sh"), ("numbered: true", "bash")] {
        for setup in Setup::all() {
            let setup = setup.edit("numbered: false", numbered);
            let autoscaler = setup.start().await;
            for (number, group) in (1..).zip(["web", "train", "plain"]) {
                let (made, template) = launch(&autoscaler, group).await;
                let status = template.status.unwrap();
                let capacity = amounts(&status.capacity);
                let host = Host {
                    shell,
                    memory: capacity["memory"] as u64,
                    disk: capacity
                        .get("ephemeral-storage")
                        .map_or(0, |size| *size as u64),
                    answer: format!("{number}\n"),
                    ..Host::default()
                };
                let booted = host.boot(made.script());
                assert_eq!((booted.succeeded, booted.output.as_str()), (true, ""));

                let joined = booted.joined().unwrap();
                assert_eq!(joined.server, "api.invalid:6443");
                assert_eq!(joined.token, TOKEN);
                let flags = joined.flags;
                assert_eq!(flags["hostname-override"], made.machine.name);
                assert_eq!(flags["provider-id"], made.machine.id);
                let labels = template.metadata.unwrap().labels;
                assert_eq!(pairs(&flags["node-labels"], '='), labels);
                let taints = template.spec.unwrap().taints.into_iter();
                let taints = taints.map(|t| format!("{}={}:{}", t.key, t.value, t.effect));
                let taints = taints.reduce(|all, next| format!("{all},{next}"));
                assert_eq!(flags.get("register-with-taints"), taints.as_ref());
                assert_eq!(allocatable(&flags, &capacity), amounts(&status.allocatable));
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_machine_smaller_than_advertised_reserves_less_and_warns_when_it_cannot() {
    let setup = Setup::new("kubeadm");
    let (made, template) = launch(&setup.start().await, "web").await;
    let status = template.status.unwrap();
    let mut host = Host::default();
    (host.memory, host.disk) = (3900 << 20, 39 << 30);
    let mut capacity = amounts(&status.capacity);
    capacity.insert("memory", host.memory as f64);
    capacity.insert("ephemeral-storage", host.disk as f64);
    let flags = host.boot(made.script()).joined().unwrap().flags;
    assert_eq!(allocatable(&flags, &capacity), amounts(&status.allocatable));

    host.memory = (3684 << 20) - 5;
    let booted = host.boot(made.script());
    assert!(booted.output.starts_with("memory is 5 bytes short"));
    assert!(booted.joined().unwrap().flags["kube-reserved"].ends_with("memory=0"));
}

#[tokio::test(start_paused = true)]
async fn the_id_is_fetched_until_it_comes_whole() {
    let setup = Setup::new("k3s").edit("numbered: false", "numbered: true");
    let (made, _) = launch(&setup.start().await, "web").await;
    let host = Host {
        outage: 29,
        ..Host::default()
    };
    let booted = host.boot(made.script());
    assert_eq!(booted.joined().unwrap().flags["provider-id"], "acme://1");
    assert_eq!(booted.file("url").unwrap(), METADATA);
}

#[tokio::test(start_paused = true)]
async fn a_machine_without_a_sound_id_does_not_join() {
    for setup in Setup::all() {
        let setup = setup.edit("numbered: false", "numbered: true");
        let (made, _) = launch(&setup.start().await, "web").await;
        let odd = ["", "\n", "<html>", "1 2", "1\n2", "$(intruder)"].map(|answer| (answer, 0));
        for (answer, outage) in odd.into_iter().chain([("1", 30)]) {
            let host = Host {
                answer: answer.to_owned(),
                outage,
                ..Host::default()
            };
            let booted = host.boot(made.script());
            assert!(!booted.succeeded && booted.output.contains("no usable id"));
            assert_eq!((booted.joined(), booted.file("intruded")), (None, None));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_token_is_left_in_no_file_that_others_can_read() {
    for method in ["kubeadm", "k3s"] {
        let setup = Setup::new(method);
        let (made, _) = launch(&setup.start().await, "web").await;
        let booted = Host::default().boot(made.script());
        assert_eq!((booted.succeeded, booted.temp_files()), (true, 0));
        if method == "k3s" {
            assert_eq!(booted.mode("k3s/config.yaml"), 0o600);
        }
    }
}

/// Renders past the checks that keep most of these values out in the first place.
#[tokio::test(start_paused = true)]
async fn no_value_can_change_a_script() {
    let control = Host::default().boot("echo $(intruder)");
    assert!(control.file("intruded").is_some());

    for setup in Setup::all() {
        let (made, _) = launch(&setup.start().await, "web").await;
        let join = made.launch.join.unwrap().join;
        for (value, shell) in HOSTILE.into_iter().flat_map(|v| [(v, "sh"), (v, "bash")]) {
            let shape = NodeShape {
                labels: [("key".to_owned(), value.to_owned())].into(),
                taints: vec![Taint::new("key", value, TaintEffect::NoSchedule)],
                ..NodeShape::clone(&made.launch.shape)
            };
            let url = format!("{METADATA}{value}");
            let subject = Subject {
                name: value,
                instance_type: value,
                zone: value,
                capacity_type: made.launch.capacity_type,
                shape: &shape,
                parameters: &Parameters::Null,
            };
            let mut access = join.trial_access();
            access.token = Some(Secret::new(value));
            let script = join.render(
                subject,
                &ProviderId::from_metadata("acme://", &url),
                &access,
            );
            let host = Host {
                shell,
                ..Host::default()
            };
            let booted = host.boot(&script.unwrap());
            assert_eq!((booted.succeeded, booted.output.as_str()), (true, ""));
            assert_eq!(booted.file("intruded"), None);
            assert_eq!(booted.file("url"), Some(url));
            let joined = booted.joined().unwrap();
            assert_eq!(joined.token, value);
            assert_eq!(joined.flags["hostname-override"], value);
            assert_eq!(joined.flags["node-labels"], format!("key={value}"));
            let taint = format!("key={value}:NoSchedule");
            assert_eq!(joined.flags["register-with-taints"], taint);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn kubeadm_is_tried_again_and_then_given_up() {
    let setup = Setup::new("kubeadm");
    let (made, _) = launch(&setup.start().await, "web").await;
    for (failures, has_joined) in [(4, true), (5, false)] {
        let booted = Host {
            failures,
            ..Host::default()
        }
        .boot(made.script());
        assert_eq!(
            (booted.succeeded, booted.joined().is_some()),
            (has_joined, has_joined)
        );
        assert_eq!(
            booted.file("kubeadm.calls").unwrap(),
            "join\nreset\n".repeat(4) + "join\n"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_machine_learns_its_id_and_its_address_from_any_source() {
    let files = Setup::new("k3s");
    let [id_file, ip_file] =
        [("id", "7\n"), ("ip", "fd00::5\n")].map(|(name, text)| files.write(name, text));
    let json = r#"{"server": {"id": 7}, "nics": [{"ip": "10.1.0.5"}]}"#;
    let by_file = ProviderId::from_file("acme://", id_file.to_str().unwrap());
    let known = "10.1.0.5".parse().unwrap();
    for (id, address, answer, expected) in [
        (
            by_file.clone(),
            NodeAddress::from_metadata(METADATA),
            "10.1.0.5",
            "10.1.0.5",
        ),
        (by_file.clone(), NodeAddress::known(known), "", "10.1.0.5"),
        (
            by_file,
            NodeAddress::from_file(ip_file.to_str().unwrap()),
            "",
            "fd00::5",
        ),
        (
            ProviderId::from_json_metadata("acme://", METADATA, "server.id"),
            NodeAddress::from_json_metadata(METADATA, "nics.0.ip"),
            json,
            "10.1.0.5",
        ),
    ] {
        for method in ["kubeadm", "k3s", "rke2"] {
            let setup = Setup::new(method);
            let (made, _) = launch(&setup.start().await, "web").await;
            let script = made
                .launch
                .user_data(id.clone().with_node_address(address.clone()))
                .await;
            let host = Host {
                answer: answer.to_owned(),
                programs: &["python3"],
                ..Host::default()
            };
            let booted = host.boot(script.unwrap().unwrap().expose());
            let flags = booted.joined().expect(&booted.output).flags;
            assert_eq!(
                [&flags["provider-id"], &flags["node-ip"]],
                ["acme://7", expected]
            );
            let has_interface = booted
                .file("k3s.yaml")
                .is_some_and(|it| it.contains("flannel-iface: \"eth1\""));
            assert_eq!(has_interface, method == "k3s");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_id_can_be_left_to_a_controller_and_the_address_to_the_kubelet() {
    for method in ["kubeadm", "k3s"] {
        let setup = Setup::new(method).edit("  server:", "  privateAddress: false\n  server:");
        let (made, _) = launch(&setup.start().await, "web").await;
        let id = ProviderId::from_cloud_controller()
            .with_node_address(NodeAddress::from_metadata(METADATA));
        let script = made.launch.user_data(id).await.unwrap().unwrap();
        let flags = Host::default()
            .boot(script.expose())
            .joined()
            .unwrap()
            .flags;
        assert_eq!(flags["cloud-provider"], "external");
        assert_eq!(
            (flags.get("provider-id"), flags.get("node-ip")),
            (None, None)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_cloud_config_is_escaped_as_yaml() {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct CloudConfig {
        note: String,
        runcmd: Vec<String>,
    }

    let source = "#cloud-config\nnote: {{ token }}\nruncmd:\n  - {{ set_provider_id }}\n  \
                  - {{ 'printf %s $provider_id ' ~ (token | shell) }}\n";
    let setup = Setup::new("k3s").template(source);
    let autoscaler = setup.start().await;
    for value in HOSTILE {
        setup.write("token", value);
        let (made, _) = launch(&autoscaler, "web").await;
        let config: CloudConfig = serde_saphyr::from_str(made.script()).unwrap();
        assert_eq!(config.note, value);
        let booted = Host::default().boot(&config.runcmd.join("\n"));
        assert_eq!(booted.output, format!("{}{value}", made.machine.id));
    }
}

#[tokio::test(start_paused = true)]
async fn an_id_that_a_kubelet_could_not_be_given_is_refused() {
    let setup = Setup::new("kubeadm");
    let (made, _) = launch(&setup.start().await, "web").await;
    let known = HOSTILE
        .into_iter()
        .chain(["", "a b"])
        .map(ProviderId::known);
    let fetched = [
        ("a b", METADATA),
        ("acme://", ""),
        ("acme://", "file:///id"),
    ];
    let fetched = fetched.map(|(prefix, url)| ProviderId::from_metadata(prefix, url));
    for id in known.chain(fetched) {
        let error = made.launch.user_data(id).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
    }
}
