//! A value arrives intact wherever it stands, or the template is refused with the line.

use serde_json::Value as Json;

use super::{boot::Host, *};
use crate::join::{escape::Language, fault::Fault, template::Template};

const AWKWARD: [&str; 5] = [
    "abc.123",
    "pass!word#1",
    "memory<5%,a b",
    "x: y #z",
    "a/b&c",
];

fn render(source: &str, value: &str) -> Result<String, Fault> {
    let template = Template::new(source, Language::of(source)).unwrap();
    let code = "tries=0\nprovider_id=\"acme://$((tries + 7))\"\n".to_owned();
    let variables = minijinja::context! { v => value, code => template.code(code.clone()) };
    template.render(variables, vec![code])
}

fn run(script: &str) -> String {
    let booted = Host {
        programs: &["sh", "sed"],
        ..Host::default()
    }
    .boot(script);
    assert_eq!(booted.file("intruded"), None, "{script}");
    booted.output
}

fn yaml(text: &str) -> Json {
    serde_saphyr::from_str(text).expect(text)
}

/// Every awkward value must arrive. A hostile one may be refused, with its line.
fn assert_arrives(source: &str, read: impl Fn(&str) -> String) {
    let line = source
        .lines()
        .position(|line| line.contains("{{ v"))
        .unwrap()
        + 1;
    for value in AWKWARD.into_iter().chain(HOSTILE) {
        match render(source, value) {
            Ok(text) => assert_eq!(read(&text), value, "{text}"),
            Err(fault) => {
                let error = fault.in_file("t".as_ref());
                assert!(!AWKWARD.contains(&value), "{source}: {error}");
                assert_eq!(error.line, Some(line as u64), "{source}: {error}");
            }
        }
    }
}

fn refusal(source: &str, value: &str) -> String {
    render(source, value)
        .expect_err(source)
        .in_file("t".as_ref())
        .to_string()
}

/// Each prints the value and nothing else.
const COMMANDS: [&str; 17] = [
    "printf %s {{ v }}",
    "printf %s \"{{ v }}\"",
    "printf %s '{{ v }}'",
    "a=$(printf \"<{{ v }}\"); printf %s \"${a#<}\"",
    "printf %s \"$(echo x | sed \"s/x/{{ v }}/\")\"",
    "echo \"a={{ v }}\" >a.env; . ./a.env; printf %s \"$a\"",
    "a=\"x={{ v }};\"; a=${a#x=}; printf %s \"${a%;}\"",
    "printf %s \"$(printf %s {{ v }})\"",
    "printf %s \"$(printf %s \"{{ v }}\")\"",
    "a=`printf %s {{ v }}`; printf %s \"$a\"",
    "# it's a comment\nprintf %s {{ v }} # \"",
    ": $((1 << 2)) ${#0}\nprintf %s {{ v }}",
    "sh -c \"printf %s {{ v }}\"",
    "sh -ec 'printf %s \"{{ v }}\"'",
    "cat >a.sh <<'EOF'\nprintf %s {{ v }}\nEOF\n. ./a.sh",
    "sh <<EOF\nprintf %s \"{{ v }}\"\nEOF",
    "printf %s \"$(cat <<EOF\n{{ v }}\nEOF\n)\"",
];

fn commands() -> impl Iterator<Item = String> {
    COMMANDS
        .iter()
        .map(|it| it.replace("${#0}", "{% raw %}${#0}{% endraw %} "))
}

#[test]
fn anywhere_in_a_script() {
    for command in commands() {
        assert_arrives(&format!("#!/bin/sh\n{command}\n"), run);
    }
}

#[test]
fn anywhere_in_a_script_that_a_cloud_config_writes() {
    for command in commands() {
        let script = format!("#!/bin/sh\n{command}").replace('\n', "\n      ");
        let source =
            format!("#cloud-config\nwrite_files:\n  - content: |\n      {script}\n    path: /a\n");
        assert_arrives(&source, |text| {
            run(yaml(text)["write_files"][0]["content"].as_str().unwrap())
        });
    }
}

#[test]
fn anywhere_in_yaml_and_json() {
    for source in [
        "#cloud-config\na: {{ v }}\n",
        "#cloud-config\na: \"{{ v }}\"\n",
        "#cloud-config\na: '{{ v }}' # {{ v }}\n",
        "#cloud-config\na: |-\n  {{ v }}\n",
        "#cloud-config\nb: [\n  1,\n]\na: {{ v }}\n",
        "#cloud-config\na: {{ v | json }}\n",
        "#cloud-config\n{% set b %}a: \"{{ v }}\"{% endset %}{{ b }}\n",
        "version: v1\na: {{ v }}\n",
        "{\"a\": {{ v }}}",
        "{\"a\": \"{{ v }}\"}",
        "{\"a\": {{ v | json }}}",
    ] {
        assert_arrives(source, |text| yaml(text)["a"].as_str().unwrap().to_owned());
    }
}

#[test]
fn in_yaml_that_a_script_or_a_cloud_config_writes() {
    let a = |text: &str| yaml(text)["a"].as_str().unwrap().to_owned();
    for inner in ["{{ v }}", "\"{{ v }}\"", "{{ v | json }}"] {
        assert_arrives(
            &format!("#!/bin/sh\ncat >a.yaml <<EOF\na: {inner}\nEOF\ncat a.yaml\n"),
            |text| a(&run(text)),
        );
        assert_arrives(
            &format!("#cloud-config\npath: /a.yaml\ncontent: |\n  a: {inner}\n"),
            |text| a(yaml(text)["content"].as_str().unwrap()),
        );
    }
}

#[test]
fn in_the_commands_of_a_cloud_config() {
    for command in [
        "\"printf %s {{ v }}\"",
        "[sh, -c, \"printf %s {{ v }}\"]",
        "|\n    printf %s \"{{ v }}\"",
    ] {
        assert_arrives(
            &format!("#cloud-config\nruncmd:\n  - {command}\n"),
            |text| {
                let command = &yaml(text)["runcmd"][0];
                run(command.as_str().or(command[2].as_str()).unwrap())
            },
        );
    }
}

#[test]
fn the_kit_s_code_runs_wherever_a_script_stands() {
    let lines = "{{ code }}\necho \"$provider_id\"";
    let nested = format!("#!/bin/sh\nsh <<EOF\n{}\nEOF\n", lines.replace('$', "\\$"));
    assert_eq!(run(&render(&nested, "").unwrap()), "acme://7\n");
    for lines in [lines, &lines.replace("code", "code | indent(4)")] {
        let source = format!(
            "#cloud-config\nruncmd:\n  - |\n    {}\n",
            lines.replace('\n', "\n    ")
        );
        let config = yaml(&render(&source, "").unwrap());
        assert_eq!(run(config["runcmd"][0].as_str().unwrap()), "acme://7\n");
    }
}

#[test]
fn what_cannot_arrive_is_refused_with_the_line_and_the_fix() {
    for (source, value, expected) in [
        (
            "#cloud-config\na: 1\nb: https://{{ v }}\n",
            "x #y",
            "t:3: YAML would change this value",
        ),
        (
            "#cloud-config\nruncmd:\n  - echo; {{ code }}\n",
            "",
            "t:3: YAML would change this value",
        ),
        (
            "#cloud-config\npath: /etc/motd\ncontent: |\n  to {{ v }}\n",
            "x",
            "t:4: the language of this text is unknown",
        ),
        (
            "#!/bin/sh\ncat >/etc/motd <<EOF\nto {{ v }}\nEOF\n",
            "a<b",
            "t:3: the language of this text is unknown",
        ),
        (
            "#!/usr/bin/python3\nprint('{{ v }}')\n",
            "it's",
            "t:2: the language of this text is unknown",
        ),
        (
            "#!/bin/sh\n# {{ code }}\n",
            "",
            "t:2: this value has several lines",
        ),
        (
            "#!/bin/sh\necho \"${a:-{{ v }}}\"\n",
            "a}b",
            "t:2: this value cannot be escaped",
        ),
        (
            "## template: jinja\n#cloud-config\na: {{ v }}\n",
            "{{ x }}",
            "t:3: cloud-init would take",
        ),
        (
            "#cloud-config\na: [{{ v }}\n",
            "x",
            "of the result is not valid YAML",
        ),
        ("{\"a\": {{ v }},}", "x", "the result is not JSON"),
    ] {
        let refusal = refusal(source, value);
        assert!(refusal.contains(expected), "{source}: {refusal}");
    }
    let stated = render("#!/bin/sh\ncat <<EOF\nto {{ v | text }}\nEOF\n", "$a<b").unwrap();
    assert_eq!(run(&stated), "to $a<b\n");
}

/// The expected text is what the first release made of each.
#[test]
fn templates_that_were_right_render_as_they_did() {
    for (source, value, expected) in [
        (
            "#!/bin/sh\na {{ v }} {{ v | json }}",
            "x<1",
            r#"a x\<1 \"x\<1\""#,
        ),
        (
            "#!/bin/sh\na \"--b={{ v }}\" '{{ v }}'",
            "x.1",
            "a \"--b=x.1\" 'x.1'",
        ),
        ("#!/bin/sh\nsh -c \"a {{ v }}\"", "x<1", r#"sh -c "a x\<1""#),
        (
            "#!/bin/sh\ncat >a.sh <<'E'\na {{ v }}\nE",
            "x<1",
            "a x\\<1\nE",
        ),
        (
            "#!/bin/sh\ncat >/etc/default/kubelet <<E\nA={{ v }}\nE",
            "x<1",
            "A=x\\<1\nE",
        ),
        (
            "#!/bin/sh\ncat >a.yaml <<E\na: [{{ v }}]\nE",
            "b=c,d=e",
            "a: [b=c,d=e]\nE",
        ),
        ("#!/bin/sh\ncat >$a <<E\nto {{ v }}\nE", "x.1", "to x.1\nE"),
        (
            "#!/bin/sh\n{% set a %}b {{ v }}{% endset %}{{ a | upper }}",
            "x<1",
            "B X\\<1",
        ),
        (
            "#!/bin/sh\n{% for a in [[v]] recursive %}{{ loop(a) ~ '.' if a is sequence else a }}{% endfor %}",
            "x",
            "\nx.",
        ),
        (
            "#cloud-config\nruncmd:\n  - a --b {{ v }}",
            "x<1",
            "  - a --b \"x<1\"",
        ),
        (
            "#cloud-config\npath: a.json\ncontent: {{ v | json }}",
            "x",
            r#"content: "\"x\"""#,
        ),
        (
            "#cloud-config\npath: a.toml\ncontent: |\n  a = {{ v }}",
            "x",
            "  a = \"x\"",
        ),
        (
            "#cloud-config\npath: a.service\ncontent: |\n  ExecStart=a {{ v }}",
            "x",
            "  ExecStart=a \"x\"",
        ),
        (
            "#cloud-config\ncontent: |\n  #!/bin/sh\n  {{ code | indent(2) | safe }}",
            "",
            "  tries=0\n  provider_id=\"acme://$((tries + 7))\"",
        ),
    ] {
        let text = render(source, value).unwrap();
        assert!(text.trim_end().ends_with(expected), "{source}\n{text}");
    }
}

proptest::proptest! {
    #[test]
    fn no_template_panics(
        head in proptest::sample::select(&["#!/bin/sh\n", "#cloud-config\n", "{", "Content-Type: a; boundary=E\n", "## template: jinja\n"][..]),
        pieces in proptest::collection::vec(proptest::sample::select(&[
            "{{ v }}", "{{ code }}", "\"", "'", "`", "$(", ")", "((", "${ ", "}", "\\", "<<E", "<<-'E'", "\nE\n", "\n", "#", " ", "é",
            "a: ", "- ", "|\n  ", "content: ", "[", "]", "sh -c ", "\n--E\n", "zqhole", "0zq", "zqhole9zq",
        ][..]), 0..30),
    ) {
        let source = format!("{head} {}", pieces.concat());
        if Template::new(&source, Language::Shell).is_ok() {
            drop(render(&source, "a'\"\né"));
        }
    }
}
