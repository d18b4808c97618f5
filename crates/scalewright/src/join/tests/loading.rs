//! What is refused before any machine is bought, and when files are read.

use super::{boot::Host, *};
use crate::join::access::host_and_port;

#[tokio::test(start_paused = true)]
async fn without_a_join_block_there_is_no_user_data_and_no_rule() {
    let mut setup = Setup::new("k3s").edit("example.com/tier", "node-role.kubernetes.io/web");
    setup.config.truncate(setup.config.find("join:").unwrap());
    let (made, template) = launch(&setup.start().await, "plain").await;
    assert!(made.user_data.is_none());
    assert_eq!(template.status.unwrap().allocatable["memory"].string, "2G");
}

#[tokio::test(start_paused = true)]
async fn labels_follow_the_kubelets_rule() {
    let with = |key| Setup::new("kubeadm").edit("example.com/tier", key);
    for key in [
        "node-role.kubernetes.io/web",
        "node-restriction.kubernetes.io/web",
        "kubernetes.io/web",
        "xnode.kubernetes.io/web",
        "a.k8s.io/web",
    ] {
        let expected = format!(
            "config.yaml:11: nodeGroups[0].labels: a kubelet refuses to start with the label \
             `{key}`: use a domain of your own, as in `example.com/web`"
        );
        assert_eq!(with(key).refusal().await, expected);
    }
    for key in [
        "node.kubernetes.io/web",
        "a.kubelet.kubernetes.io/web",
        "topology.kubernetes.io/region",
        "cluster.x-k8s.io/web",
        "kubernetes.io",
    ] {
        let template = with(key).start().await.template("web").await.unwrap();
        assert_eq!(template.metadata.unwrap().labels[key], "true");
    }
}

#[tokio::test(start_paused = true)]
async fn the_template_allows_for_what_a_kubelet_takes_unasked() {
    let autoscaler = Setup::new("k3s").start().await;
    for (group, name, expected) in [
        ("web", "memory", "3584Mi"),
        ("web", "ephemeral-storage", "34Gi"),
        ("train", "memory", "62364Mi"),
        ("plain", "ephemeral-storage", "22500194816"),
    ] {
        let status = autoscaler.template(group).await.unwrap().status.unwrap();
        assert_eq!(status.allocatable[name].string, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_type_that_no_kubelet_could_match_is_refused() {
    for (from, to, expected) in [
        (
            "nvidia.com/gpu: 1}",
            "nvidia.com/gpu: 2}\n    overhead: {nvidia.com/gpu: 1}",
            "cannot reserve `nvidia.com/gpu`",
        ),
        ("memory: 64Gi", "memory: 3Gi", "leaves none for pods"),
        ("api.invalid:6443", "api.invalid", "join.server: write"),
    ] {
        let refusal = Setup::new("k3s").edit(from, to).refusal().await;
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_server_is_an_address_or_an_https_url() {
    for (written, expected) in [
        ("10.0.0.1:6443", Some("10.0.0.1:6443")),
        ("https://api:6443/", Some("api:6443")),
        ("https://api", Some("api:443")),
        ("[fd00::1]:6443", Some("[fd00::1]:6443")),
        ("https://[fd00::1]", Some("[fd00::1]:443")),
        ("fd00::1", None),
        ("http://api:6443", None),
        ("https://api/path", None),
        (":6443", None),
    ] {
        assert_eq!(host_and_port(written).as_deref(), expected, "{written}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_mistake_in_a_template_is_found_at_load() {
    let script = |line| format!("#!/bin/sh\n{{{{ set_provider_id }}}}\n{line}");
    for (source, expected) in [
        (
            script("{{ tokn }}"),
            "own.j2: unknown variable `tokn`; did you mean `token`?",
        ),
        (
            script("{% if name == 'x' %}{{ rack }}{% endif %}"),
            "unknown variable `rack`",
        ),
        (script("{{ name.first }}"), "own.j2:3: undefined value"),
        (script("{{ taints[0] }}"), "own.j2:3: undefined value"),
        (
            script("{{ labels }}"),
            "own.j2:3: invalid operation: this is not text",
        ),
        (script("{{ name | nonsense }}"), "own.j2:3: unknown filter"),
        (script("{% if name %}"), "syntax error"),
        (
            script("echo ${#a}\njoin {# b #}"),
            "own.j2:3: Jinja reads `{#`",
        ),
        (
            script("a {% if name %}b{% endif %}\nc"),
            "own.j2:3: a tag removes the line break",
        ),
        (
            script("{{ set_kubelet_config }}"),
            "own.j2:3: `set_kubelet_config` must come after",
        ),
        (
            format!("\n{}", script("")),
            "own.j2:1: cloud-init runs nothing",
        ),
        (
            "# ours\n#cloud-config\na: {{ set_provider_id }}".to_owned(),
            "own.j2:1: cloud-init runs nothing",
        ),
        ("#!/bin/sh\n".to_owned(), "write `{{ set_provider_id }}`"),
        ("#!/usr/bin/python3\n".to_owned(), "own.j2:1: start with"),
        (String::new(), "own.j2:1: start with"),
    ] {
        let refusal = Setup::new("k3s").template(&source).refusal().await;
        assert!(refusal.contains(expected), "{refusal}");
    }

    let setup = Setup::new("k3s").template("").edit("own.j2", "absent.j2");
    assert!(setup.refusal().await.contains("absent.j2: cannot be read"));
}

#[tokio::test(start_paused = true)]
async fn a_reload_takes_a_good_template_and_keeps_the_last_for_a_bad_one() {
    let saying = |word| {
        format!("\u{feff}#!/usr/bin/env bash\r\n{{{{ set_provider_id }}}}\r\necho {word}\r\n")
    };
    let setup = Setup::new("k3s").template(&saying("first"));
    let autoscaler = setup.start().await;
    for (word, expected) in [("{{ tokn }}", "first\n"), ("third", "third\n")] {
        setup.write("own.j2", &saying(word));
        autoscaler.refresh().await.unwrap();
        let (made, _) = launch(&autoscaler, "web").await;
        assert_eq!(Host::default().boot(made.script()).output, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_token_is_read_at_each_launch() {
    let setup = Setup::new("kubeadm");
    let autoscaler = setup.start().await;
    for token in [TOKEN, "second.0123456789abcdef"] {
        setup.write("token", token);
        let (made, _) = launch(&autoscaler, "web").await;
        let joined = Host::default().boot(made.script()).joined().unwrap();
        assert_eq!(joined.token, token);
        assert!(!format!("{:?} {:?}", made.launch, made.user_data).contains(token));
    }
}

#[tokio::test(start_paused = true)]
async fn a_useless_token_buys_no_machine_and_is_not_quoted() {
    // It fails only for the real token, in a filter whose error quotes its argument.
    let quoting = "#!/bin/sh\n{{ set_provider_id }}\n\
                   {% if '.' in token %}{{ labels | map(token) | join }}{% endif %}";
    let pasted = format!("kubeadm join --token {TOKEN}");
    for (setup, token, code, expected) in [
        (Setup::new("k3s"), "\n", "DENIED", "token is empty"),
        (
            Setup::new("kubeadm"),
            &pasted,
            "INVALID",
            "holds no kubeadm token",
        ),
        (
            Setup::new("k3s").template(quoting),
            TOKEN,
            "INVALID",
            "own.j2:3: unknown filter",
        ),
    ] {
        setup.write("token", token);
        let autoscaler = setup.start().await;
        let failed = grow(&autoscaler, "web").await.remove(0);
        assert_eq!(failed.error_code, code);
        assert!(failed.error_message.contains(expected), "{failed}");
        assert!(!failed.error_message.contains(TOKEN));
        assert!(autoscaler.cloud().made.lock().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_quotes_the_token_reaches_the_autoscaler_without_it() {
    let setup = Setup::new("kubeadm");
    let autoscaler = setup.start().await;
    autoscaler.set_config(&setup.config.replace("id: web", "id: echo"));
    autoscaler.refresh().await.unwrap();
    autoscaler.increase("echo", 1).await.unwrap();
    let failed = autoscaler.settle("echo").await.unwrap();
    assert_eq!(failed[0].error_message, "bad user data: [token]");
}

/// The error of a failed machine or group is made during a list, with no launch at hand.
#[tokio::test(start_paused = true)]
async fn any_error_hides_the_token_from_the_start_and_after_it_has_rotated() {
    let (first, second) = ("Jk4w8Rt2Yp6Dn3Hs", "Bv7c1Mx5Qe9Lz2Fa");
    let quoting = |token| crate::Error::new(crate::ErrorKind::Other, format!("near {token}"));
    let setup = Setup::new("k3s");
    setup.write("token", first);
    let autoscaler = setup.start().await;
    assert_eq!(quoting(first).message(), "near [token]");

    setup.write("token", second);
    launch(&autoscaler, "web").await;
    for token in [first, second] {
        assert_eq!(quoting(token).message(), "near [token]");
    }
}

/// Users keep their templates, so no variable may go or change its type.
#[tokio::test(start_paused = true)]
async fn a_template_with_every_variable_of_the_first_release_is_filled_in() {
    let template = "#!/bin/sh\n{{ set_provider_id }}\n{{ set_kube_reserved }}\n\
        join {{ name }} {{ server }} {{ token }} {{ ca_cert_hash }} {{ max_pods + 1 }} \
        {{ eviction_hard }} {{ labels[0] }} {{ taints | join(',') }}";
    let setup = Setup::new("kubeadm").template(template);
    let (made, _) = launch(&setup.start().await, "web").await;
    let last = made.script().lines().last().unwrap().replace('\\', "");
    let name = &made.machine.name;
    let eviction = "memory.available<100Mi,nodefs.available<4Gi,nodefs.inodesFree<5%,\
        imagefs.available<15%,imagefs.inodesFree<5%";
    let taints = "dedicated=web:NoSchedule,example.com/new=:NoExecute";
    assert_eq!(
        last,
        format!("join {name} api.invalid:6443 {TOKEN} {HASH} 63 {eviction} empty= {taints}")
    );
}
