//! Templates that would overflow the stack, hang, or use up the memory.

use super::*;

const HEAD: &str = "#!/bin/sh\n{{ set_provider_id }}\n";
const TOO_MUCH: &str = "does too much work";

fn setup(body: &str) -> Setup {
    Setup::new("k3s").template(&format!("{HEAD}{body}"))
}

#[tokio::test(start_paused = true)]
async fn a_costly_template_is_refused_at_load() {
    let looped = |body: &str| format!("{{% for i in range(99999) %}}{body}{{% endfor %}}");
    let with_namespace = |body: &str| format!("{{% set n = namespace(a='x') %}}{body}");
    let doubled = "{% set a = [a, a] %}{% set b = [b, b] %}".repeat(30);
    let doubled = |end: &str| format!("{{% set a = 1 %}}{{% set b = 1 %}}{doubled}{end}");
    for (body, expected) in [
        (
            format!("{{{{ 1{} }}}}", "+1".repeat(200_000)),
            "own.j2:3: the expression is too long",
        ),
        (
            format!("{{{{ name{} }}}}", "|trim".repeat(9000)),
            "expression is too long",
        ),
        (
            format!("{{{{ {}1 }}}}", "not ".repeat(9000)),
            "expression is too long",
        ),
        (
            format!("{{% set {} %}}", "(".repeat(9000)),
            "expression is too long",
        ),
        (format!("{{{{ {} }}}}", "[".repeat(900)), "recursion"),
        ("{% if 1 %}".repeat(900), "recursion"),
        (
            format!("{{% if 0 %}}{}", "{% elif 0 %}".repeat(90_000)),
            "template is too long",
        ),
        (looped(&looped(&looped(""))), TOO_MUCH),
        (looped(&"x".repeat(1000)), TOO_MUCH),
        (
            "{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}".into(),
            "recursion",
        ),
        ("{{ 'x' * 99999999 }}".into(), TOO_MUCH),
        ("{{ 'x' * 2000000 }}".into(), "prints more than 1 MiB"),
        ("{{ ([1] * 99999999) | join }}".into(), TOO_MUCH),
        ("{{ name | indent(9999999999, true) }}".into(), TOO_MUCH),
        ("{{ '%9999999999s' | format(name) }}".into(), TOO_MUCH),
        ("{{ [1] | batch(9999999999, 0) | length }}".into(), TOO_MUCH),
        ("{{ [1] | slice(9999999999) | length }}".into(), TOO_MUCH),
        (format!("{{{{ '!'{} }}}}", "|shell".repeat(99)), TOO_MUCH),
        (
            with_namespace(&looped("{% set n.a = n.a ~ n.a %}")),
            TOO_MUCH,
        ),
        (
            with_namespace(&looped("{% set n.a = [n.a] %}")),
            "nested too deeply",
        ),
        (doubled("{{ a | string }}"), TOO_MUCH),
        (
            format!("{{{{ {0} == {0} }}}}", "[[[0] * 999] * 999] * 999"),
            TOO_MUCH,
        ),
        (doubled("{{ a == b }}"), TOO_MUCH),
        (doubled("{{ {a: 1, b: 2} | length }}"), TOO_MUCH),
    ] {
        let refusal = setup(&body).refusal().await;
        assert!(refusal.contains(expected), "{body:.80}: {refusal}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_template_that_is_costly_only_at_launch_fails_the_launch() {
    let setup = setup("{% if '.' in token %}{{ token * 999999 }}{% endif %}");
    let autoscaler = setup.start().await;
    let failed = grow(&autoscaler, "web").await.remove(0);
    assert!(failed.error_message.contains(TOO_MUCH), "{failed}");
    assert!(autoscaler.cloud().made.lock().is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_deepest_templates_within_the_limits_and_namespaces_still_render() {
    for (body, expected) in [
        (format!("{{{{ 1{} }}}}", "+1".repeat(990)), "991"),
        (
            format!(
                "{{% if 0 %}}{}{{% else %}}end{{% endif %}}",
                "{% elif 0 %}".repeat(4900)
            ),
            "end",
        ),
        (
            "{{ [] | first | default('a') }}{% set x = name.missing %}\
             {{ x | default('b') }}{{ ['c', 'd'] | sort(reverse=true) | join }}\
             {% filter upper %}e{% endfilter %}{{ range(*[1, 3]) | join }}\
             {% with m = dict(**{'f': 'g'}) %}{% for k, v in m | items if v %}\
             {{ k }}{{ loop.cycle(v) }}{{ loop.revindex }}{% endfor %}{% endwith %}"
                .into(),
            "abdcE12fg1",
        ),
        (
            "{% for a in [[1, [2]], 3] recursive %}\
             {{ loop(a) ~ '.' if a is sequence else a }}{% endfor %}"
                .into(),
            "12..3",
        ),
        (
            "{% set a = 1 %}{% for i in range(9999) %}{% set a = [a] %}\
             {% if loop.last %}{{ a | string | length }}{% endif %}{% endfor %}"
                .into(),
            "3",
        ),
        (
            "{% set n = namespace(all=[]) %}{% for i in range(3) %}\
             {%- set n.all = n.all + [i] if i else [9] -%}{% endfor %}\
             {% set n.a, n.b = {'k': 'v'}, 2 %}{% set n.c | upper %}c{% endset %}\
             {{ n.all | join }}{{ n.a.k }}{{ n.b }}{{ n.c }}"
                .into(),
            "912v2C",
        ),
        (
            "{% set n = namespace() %}{% set m = namespace() %}{% set n.a = n %}\
             {% set m.a | default(m, true) %}{% endset %}{{ 'same' if n == m else 'not' }}"
                .into(),
            "same",
        ),
    ] {
        let setup = setup(&body);
        let (made, _) = launch(&setup.start().await, "web").await;
        assert_eq!(made.script().lines().last(), Some(expected), "{body:.80}");
    }
}
