//! What to edit, and in which order. It is printed, and is in the copy's README.

use super::provider::Provider;

/// A file name means the same in every provider. Each gets the lines for its files.
const ROLES: &[(&str, &str)] = &[
    (
        "src/settings.rs",
        "your cloud's settings. Keep or make the API's base URL one of them",
    ),
    (
        "src/config.rs",
        "your cloud's settings. Make the API's base URL one of them",
    ),
    ("src/clouds.rs", "the file that holds its credentials"),
    ("src/auth.rs", "where tokens come from"),
    ("src/model.rs", "the JSON that your cloud sends and takes"),
    ("src/api.rs", "its calls, paging and rate limits"),
    (
        "src/errors.rs",
        "what each refusal means. Say `NotFound` only for the cloud's own answer",
    ),
    ("src/catalog.rs", "its instance types"),
    ("src/order.rs", "the request that creates a machine"),
    (
        "src/cloud.rs",
        "replace the pretend cloud with calls to yours",
    ),
    (
        "src/service.rs",
        "its writes call the cloud under a lock. Move those calls to a background task",
    ),
    (
        "src/node_groups.rs",
        "your cloud's own groups, and the provider ID of a member",
    ),
    (
        "src/machines.rs",
        "list, get, create and delete, the states, and the provider ID",
    ),
    (
        "src/boots.rs",
        "delete it if a machine's own status shows that its create failed",
    ),
    (
        "src/constraints.rs",
        "the types and zones that an image allows. Delete it if every image boots everywhere",
    ),
    (
        "src/leftovers.rs",
        "the tags, ports or disks that outlast a machine. Delete it if none do",
    ),
    ("src/price.rs", "your cloud's rates"),
    ("config.yaml", "the settings that you have changed"),
    (
        "config.live.yaml",
        "your real cluster, with a `join` block if the provider makes single machines",
    ),
];

/// For a provider whose cloud is a Kubernetes API, which it needs a role to use.
const DECLARATIVE_ROLES: &[(&str, &str)] = &[
    ("src/keys.rs", "the names of your annotations"),
    ("src/model.rs", "your kinds, their owners and their fields"),
    ("rbac.yaml", "the RBAC permissions that those kinds need"),
    ("src/members.rs", "a machine's states, and its provider ID"),
    ("src/template.rs", "where a new Node's size is written"),
    (
        "src/scale.rs",
        "how your controller is told which machine goes",
    ),
    ("config.yaml", "your cluster, and the objects to scale"),
];

const EXPANDER_ROLES: &[(&str, &str)] = &[
    ("src/policy.rs", "the choice"),
    ("src/settings.rs", "the configuration's keys"),
    ("config.yaml", "your prices and rules"),
];

/// A numbered list, in Markdown.
pub fn steps(provider: &Provider) -> String {
    let roles = if provider.is_expander() {
        EXPANDER_ROLES
    } else if provider.has("rbac.yaml") {
        DECLARATIVE_ROLES
    } else {
        ROLES
    };
    let roles = roles.iter().filter(|(file, _)| provider.has(file));
    let mut steps: Vec<_> = roles
        .map(|(file, role)| format!("`{file}`: {role}"))
        .collect();
    if provider
        .files
        .values()
        .any(|text| text.contains("Pacing::immediate()"))
    {
        steps.push(
            "Delete `reconnect` from `src/machines.rs`. It suits only a pretend cloud".into(),
        );
    }
    if steps.is_empty() {
        steps.push("`src/lib.rs`: it maps the other files".into());
    }
    steps.push("`README.md`: rewrite what it says about the original".into());
    let numbered = (1..)
        .zip(steps)
        .map(|(number, step)| format!("{number}. {step}."));
    numbered.collect::<Vec<_>>().join("\n")
}

/// How to keep the tests passing, and away from the real cloud.
pub fn safety(provider: &Provider) -> String {
    let advice = match provider.fake_cloud() {
        Some(fake) => {
            include_str!("templates/with-fake.md").replace("@FAKE@", &fake.to_string_lossy())
        }
        None if provider.is_expander() => {
            "The tests read `tests/config.yaml`, so `config.yaml` is yours to change.".to_owned()
        }
        None if provider.has("tests/account.rs") => {
            include_str!("templates/with-account.md").to_owned()
        }
        None if provider.has("tests/behaviour.rs") => [
            include_str!("templates/without-fake.md"),
            include_str!("templates/behaviour.md"),
        ]
        .join("\n"),
        None => include_str!("templates/without-fake.md").to_owned(),
    };
    advice.trim_end().to_owned()
}
