//! The book's examples, and the other forms of user data that nodes boot from.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value as Json, json};

use super::{boot::Host, *};

const MULTIPART: &str = "Content-Type: multipart/mixed; boundary=\"cut\"\n\n\
    --cut\nContent-Type: text/cloud-config\n\nnote: \"to {{ token }}\"\n\
    --cut\nContent-Type: text/x-shellscript\n\n#!/bin/sh\n{{ set_provider_id }}\nprintf %s \"{{ token }}\"\n\
    --cut--\n";

async fn user_data(setup: &Setup) -> (Made, Json) {
    let cluster = Cluster::new("uid");
    cluster.publish("kube-root-ca.crt", "ca.crt", "the authority\n");
    let (made, _) = launch(&setup.start_in(&cluster).await, "web").await;
    let parsed = serde_saphyr::from_str(made.script()).unwrap_or_default();
    (made, parsed)
}

#[tokio::test(start_paused = true)]
async fn the_cloud_config_joins() {
    let setup = Setup::new("k3s").template(include_str!("../examples/cloud-config.yaml.j2"));
    let (made, config) = user_data(&setup.edit("numbered: false", "numbered: true")).await;
    let script = config["write_files"][0]["content"].as_str().unwrap();
    let joined = Host::default().boot(script).joined().unwrap();
    assert_eq!(
        [&joined.token, &joined.flags["provider-id"]],
        [TOKEN, &made.machine.id]
    );
    assert!(joined.flags["eviction-hard"].starts_with("memory.available<100Mi,"));
}

#[tokio::test(start_paused = true)]
async fn the_talos_configuration_has_the_group_s_shape() {
    let setup = Setup::new("custom").template(include_str!("../examples/talos.yaml.j2"));
    let (made, _) = user_data(&setup).await;
    let documents: Vec<Json> = serde_saphyr::from_multiple(made.script()).unwrap();
    let [config, host] = documents.as_array().unwrap();
    assert_eq!(host["hostname"], made.launch.name);
    let kubelet = &config["machine"]["kubelet"]["extraConfig"];
    assert_eq!(kubelet["providerID"], made.machine.id);
    assert_eq!(kubelet["maxPods"], 62);
    assert_eq!(kubelet["systemReserved"], json!({"pid": "100"}));
    assert_eq!(
        kubelet["kubeReserved"],
        json!({"cpu": "100m", "memory": "412Mi", "ephemeral-storage": "2Gi"})
    );
    assert_eq!(
        kubelet["registerWithTaints"][0],
        json!({"key": "dedicated", "value": "web", "effect": "NoSchedule"})
    );
    assert_eq!(
        config["cluster"]["controlPlane"]["endpoint"],
        "https://api.invalid:6443"
    );
    assert_eq!(
        config["cluster"]["ca"]["crt"],
        BASE64_STANDARD.encode("the authority\n")
    );

    let looked_up = made
        .launch
        .user_data(ProviderId::from_metadata("acme://", METADATA))
        .await;
    assert!(
        looked_up
            .unwrap_err()
            .message()
            .contains("learns its ID when it boots")
    );
}

#[tokio::test(start_paused = true)]
async fn the_ignition_configuration_holds_a_script_that_joins() {
    let setup = Setup::new("kubeadm").template(include_str!("../examples/ignition.json.j2"));
    let (made, config) = user_data(&setup).await;
    assert!(
        config["systemd"]["units"][0]["contents"]
            .as_str()
            .unwrap()
            .starts_with("[Unit]\n")
    );
    let source = config["storage"]["files"][0]["contents"]["source"]
        .as_str()
        .unwrap();
    let script = BASE64_STANDARD
        .decode(source.strip_prefix("data:;base64,").unwrap())
        .unwrap();
    let script = String::from_utf8(script)
        .unwrap()
        .replace("/etc/kubernetes/", "./");
    let (built_in, _) = user_data(&Setup::new("kubeadm")).await;
    let built_in = built_in
        .script()
        .replace(&built_in.launch.name, &made.launch.name);
    assert_eq!(
        Host::default().boot(&script).joined().unwrap(),
        Host::default().boot(&built_in).joined().unwrap()
    );

    // systemd tries again, and kubeadm refuses a machine that a failed join has left files on.
    let failing = Host {
        failures: 1,
        ..Host::default()
    };
    let booted = failing.boot(&script);
    assert!(!booted.succeeded);
    assert_eq!(booted.file("kubeadm.calls").unwrap(), "join\nreset\n");
}

#[tokio::test(start_paused = true)]
async fn a_space_after_a_tag_is_harmless_unless_it_comes_before_a_script() {
    let source = include_str!("../examples/ignition.json.j2");
    let setup = Setup::new("custom").template(&source.replace("endset %}", "endset %} "));
    assert_eq!(user_data(&setup).await.1["ignition"]["version"], "3.4.0");
    let setup = Setup::new("custom").template(&source.replace("script %}", "script %} "));
    assert!(setup.refusal().await.contains("white space stands before"));
}

#[tokio::test(start_paused = true)]
async fn each_part_of_multipart_user_data_is_escaped_in_its_own_language() {
    let (setup, token) = (Setup::new("k3s").template(MULTIPART), "a\"b$c");
    setup.write("token", token);
    let (made, _) = user_data(&setup).await;
    let bodies = made
        .script()
        .split("\n--cut")
        .filter_map(|part| part.split_once("\n\n"));
    let bodies = Vec::from_iter(bodies.map(|(_, body)| body));
    let [config, script] = bodies.last_chunk().unwrap();
    assert_eq!(
        serde_saphyr::from_str::<Json>(config).unwrap()["note"],
        format!("to {token}")
    );
    assert_eq!(Host::default().boot(script).output, token);
}

#[tokio::test(start_paused = true)]
async fn cloud_init_s_own_tags_stay() {
    let source = "## template: jinja\n#cloud-config\n\
                  fqdn: {% raw %}{{ v1.local_hostname }}{% endraw %}.{{ zone }}.example.com\n";
    let (made, _) = user_data(&Setup::new("custom").template(source)).await;
    assert!(
        made.script()
            .ends_with("fqdn: {{ v1.local_hostname }}.zone-a.example.com\n")
    );
}

#[tokio::test(start_paused = true)]
async fn user_data_over_the_cloud_s_limit_is_refused_before_any_launch() {
    let setup = Setup::new("custom").template(&format!("#!/bin/sh\n#{}", "x".repeat(512 << 10)));
    let refusal = setup.refusal().await;
    assert!(
        refusal.contains("has 524299 bytes, and this cloud takes at most 524288"),
        "{refusal}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_real_token_that_would_be_garbled_fails_the_load() {
    let setup = Setup::new("custom").template("#cloud-config\n\nnote: to {{ token }}\n");
    setup.write("token", "s3cret #1");
    let refusal = setup.refusal().await;
    assert!(
        refusal.contains("own.j2:3: YAML would change") && !refusal.contains("s3cret"),
        "{refusal}"
    );
}
