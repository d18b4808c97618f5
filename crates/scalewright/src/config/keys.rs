//! Every key of the file. The parser takes its lists of known keys from here, and the book its
//! tables.

use super::{
    DEFAULT_GPU_LABEL, MAX_GROUP_SIZE, MAX_GROUPS,
    pacing::{MAX_CONCURRENCY, MIN_LIST_INTERVAL},
    types::MAX_PATTERNS,
};
use crate::{
    Pacing,
    model::{credentials::MAX_SECRET_BYTES, duration},
    yaml::{MAX_DEPTH, MAX_EXPANDED_BYTES, MAX_FILE_BYTES},
};

pub(super) struct Section {
    pub name: &'static str,
    pub keys: &'static [Key],
}

pub(super) struct Key {
    pub name: &'static str,
    value: &'static str,
    pub absent: Absent,
    meaning: &'static str,
}

/// What holds when a key is left out.
pub(super) enum Absent {
    Refused,
    Literal(&'static str),
    Described(&'static str),
    /// The provider's value; the table shows the one in `Pacing::default()`.
    Paced(fn(Pacing) -> String),
}

use Absent::{Described, Literal, Paced, Refused};

const NONE: Absent = Described("none");
const CATALOG: Absent = Described("the catalog's");
const FLAG: Absent = Described("the autoscaler's");

const fn key(
    name: &'static str,
    value: &'static str,
    absent: Absent,
    meaning: &'static str,
) -> Key {
    Key {
        name,
        value,
        absent,
        meaning,
    }
}

pub(super) const SECTIONS: [&Section; 8] = [
    &TOP_LEVEL,
    &INSTANCE_TYPE,
    &NODE_GROUP,
    &TAINT,
    &OPTIONS,
    &CREDENTIAL,
    &JOIN,
    &KARPENTER,
];

#[rustfmt::skip]
pub(super) const TOP_LEVEL: Section = Section {
    name: "top-level",
    keys: &[
        key("cluster", "name", Refused, "The name in the tags of this cluster's machines, and in its Leases. Give each cluster its own."),
        key("instanceTypes", "list", NONE, "Adds to the cloud's catalog, or corrects it."),
        key("nodeGroups", "list", NONE, "The groups that the autoscaler may resize."),
        key("nativeGroups", "boolean", Described("`true`, if the provider can"), "For a provider with both kinds of group: `true` resizes the cloud's own, and `false` makes them out of single machines."),
        key("gpuLabel", "label key", Literal(DEFAULT_GPU_LABEL), "The label that tells the autoscaler that a Node has GPUs."),
        key("credentials", "map", NONE, "Where to find each secret that the provider asks for, by name."),
        key("join", "map", NONE, "How a new machine joins the cluster."),
        key("joins", "map", NONE, "More such blocks, each under a name that a group or a NodeClass can choose."),
        key("karpenter", "map", NONE, "Turns on the service for Karpenter. Without it, that service is on only if the file describes no node group."),
        key("provider", "map", NONE, "The provider's own settings."),
        key("listInterval", "duration", Paced(|pacing| duration::format(pacing.list_interval)), "The time between lists of the cloud while nothing happens."),
        key("listLag", "duration", Paced(|pacing| duration::format(pacing.list_lag)), "The longest that the cloud's reads trail its writes. Too short a value can make a second machine after a lost reply."),
        key("maxStaleness", "duration", Paced(|pacing| duration::format(pacing.max_staleness)), "The age of the last good list at which Refresh starts to fail. It must exceed `listInterval`."),
        key("cloudTimeout", "duration above zero", Paced(|pacing| duration::format(pacing.cloud_timeout)), "How long the kit waits for one of the provider's methods."),
        key("maxConcurrency", "whole number", Paced(|pacing| pacing.max_concurrency.to_string()), "How many creates, and how many deletes, may be under way at once."),
    ],
};

#[rustfmt::skip]
pub(super) const INSTANCE_TYPE: Section = Section {
    name: "instance-type",
    keys: &[
        key("name", "label value", Refused, "The cloud's name for the type, or a pattern such as `n2-*` that corrects many. No two entries may share it."),
        key("resources", "map of quantities", CATALOG, "A Node's capacity, by resource name."),
        key("overhead", "map of quantities", CATALOG, "The part of the capacity that pods cannot use."),
        key("pricePerHour", "number, 0 or more", CATALOG, "The on-demand price of one machine, in any one currency."),
        key("spotPricePerHour", "number, 0 or more", CATALOG, "The spot price, in the same currency."),
        key("architecture", "label value", Described("the catalog's, or `amd64`"), "The value of `kubernetes.io/arch`."),
        key("labels", "map of labels", CATALOG, "Labels on every Node of this type."),
    ],
};

#[rustfmt::skip]
pub(super) const NODE_GROUP: Section = Section {
    name: "node-group",
    keys: &[
        key("id", "name", Refused, "Goes into the tags of the group's machines, so a new ID is a new group. No two groups may share it."),
        key("instanceType", "text", NONE, "A type from the catalog or from `instanceTypes`. A provider of single machines needs it."),
        key("zone", "label value", NONE, "Where the machines are made. A provider of single machines needs it, or `zones`."),
        key("zones", "list of label values", NONE, "Makes one group for each of these zones, with the ID `ID-ZONE`. Each has the whole of `minSize` and `maxSize`."),
        key("capacityType", "`on-demand` or `spot`", Literal("on-demand"), "Whether the machines are on-demand or spot instances."),
        key("minSize", "whole number", Literal("0"), "The autoscaler does not shrink the group below this."),
        key("maxSize", "whole number", Refused, "The group does not grow above this. It is at least `minSize`."),
        key("labels", "map of labels", NONE, "Labels on the group's Nodes."),
        key("taints", "list", NONE, "Taints on the group's Nodes. No two may share both key and effect."),
        key("join", "map or name", Described("the top-level `join`"), "How this group's machines join: a block of its own, or a name from `joins`."),
        key("options", "map", NONE, "Overrides the autoscaler's settings for this group."),
        key("provider", "map", NONE, "The provider's own settings for this group."),
    ],
};

/// `Taint` is public and has its own `Deserialize`; a test holds this list to it.
#[rustfmt::skip]
pub(super) const TAINT: Section = Section {
    name: "taint",
    keys: &[
        key("key", "label key", Refused, "What a toleration names."),
        key("value", "label value", Described("empty"), "What a toleration may also have to match."),
        key("effect", "`NoSchedule`, `PreferNoSchedule` or `NoExecute`", Refused, "What happens to a pod without the toleration."),
    ],
};

#[rustfmt::skip]
pub(super) const OPTIONS: Section = Section {
    name: "options",
    keys: &[
        key("scaleDownUtilizationThreshold", "0 to 1", FLAG, "A Node whose pods request less than this share of it may be removed."),
        key("scaleDownGpuUtilizationThreshold", "0 to 1", FLAG, "The same for a GPU Node, counting GPUs alone."),
        key("scaleDownUnneededTime", "duration", FLAG, "How long a Node is unneeded before it is removed."),
        key("scaleDownUnreadyTime", "duration", FLAG, "The same for a Node that is not Ready."),
        key("maxNodeProvisionTime", "duration above zero", FLAG, "How long a machine has to become a Node."),
        key("zeroOrMaxNodeScaling", "boolean", FLAG, "The group goes from zero to `maxSize`, and back, all at once."),
        key("ignoreDaemonSetsUtilization", "boolean", FLAG, "DaemonSet pods do not count towards the thresholds."),
    ],
};

#[rustfmt::skip]
pub(super) const CREDENTIAL: Section = Section {
    name: "credential",
    keys: &[
        key("file", "path", NONE, "A file that holds the secret, such as a mounted Secret."),
        key("env", "text", NONE, "The name of an environment variable that holds it."),
    ],
};

#[rustfmt::skip]
pub(super) const JOIN: Section = Section {
    name: "join",
    keys: &[
        key("method", "`kubeadm`, `k3s`, `rke2` or `custom`", Refused, "The program that joins the machine. `custom` is any user data of your own."),
        key("server", "text", Described("that of `cluster-info`"), "The server's address, as a new machine reaches it. `k3s` and `rke2` need it."),
        key("caCertHash", "`sha256:` and 64 hex digits", Described("the cluster's"), "The hash by which a machine knows the cluster's certificate authority."),
        key("tokenFile", "path", Described("a new token for each launch"), "A file that holds a join token of your own."),
        key("tokenLifetime", "`1m` to `24h`", Literal("30m"), "How long a token that the provider makes is valid."),
        key("tokenGroup", "text", Described("the method's, and kubeadm's for `custom`"), "The RBAC group that such a token belongs to."),
        key("privateAddress", "boolean", Literal("true"), "Whether the Node takes the machine's private address, where the provider knows one."),
        key("templateFile", "path", Described("the method's script"), "Your own template for the user data. `custom` needs it."),
    ],
};

#[rustfmt::skip]
pub(super) const KARPENTER: Section = Section {
    name: "karpenter",
    keys: &[
        key("enabled", "boolean", Literal("true"), "Whether the provider answers the bridge."),
        key("maxMachines", "whole number", Described("no limit"), "The most machines that Karpenter may have in one account."),
        key("zones", "list of label values", Described("the catalog's, or those of `nodeGroups`"), "The only zones to offer. A type that the cloud lists in no zone is offered in all of these."),
        key("soldOutFor", "duration above zero", Literal("3m"), "How long an offering that failed stays unavailable, and a class whose launch was refused stays not ready."),
        key("requireSecret", "boolean", Literal("false"), "Every NodeClass must name a Secret. With no `credentials` and no `nodeGroups` besides, the provider has no account of its own and serves only Karpenter."),
        key("secretSettings", "list of keys", NONE, "The keys of the top-level `provider` block that a Secret may set, such as `project`."),
    ],
};

/// One of the tables on the book's configuration page, as Markdown.
#[doc(hidden)]
pub fn configuration_table(name: &str) -> Option<String> {
    if name == "limits" {
        return Some(limits());
    }
    let section = SECTIONS.iter().find(|section| section.name == name)?;
    let mut table = "| Key | Value | Default | Meaning |\n|---|---|---|---|\n".to_owned();
    for Key {
        name,
        value,
        absent,
        meaning,
    } in section.keys
    {
        let default = match absent {
            Refused => "required".to_owned(),
            Literal(value) => format!("`{value}`"),
            Described(text) => (*text).to_owned(),
            Paced(value) => format!("the provider's, or `{}`", value(Pacing::default())),
        };
        table += &format!("| `{name}` | {value} | {default} | {meaning} |\n");
    }
    Some(table)
}

fn limits() -> String {
    let mebibytes = |bytes: usize| format!("{} MiB", bytes >> 20);
    let rows = [
        ("Size of the file", mebibytes(MAX_FILE_BYTES)),
        (
            "Size in memory, with aliases written out",
            mebibytes(MAX_EXPANDED_BYTES),
        ),
        ("Levels of nesting", MAX_DEPTH.to_string()),
        ("Node groups", MAX_GROUPS.to_string()),
        ("`join` blocks", super::join::MAX_JOINS.to_string()),
        ("Patterns in `instanceTypes`", MAX_PATTERNS.to_string()),
        ("`minSize` and `maxSize`", format!("0 to {MAX_GROUP_SIZE}")),
        ("`maxConcurrency`", format!("1 to {MAX_CONCURRENCY}")),
        (
            "`listInterval`",
            format!("at least `{}`", duration::format(MIN_LIST_INTERVAL)),
        ),
        (
            "Any duration",
            format!("`{}h`, which is ten years", duration::MAX_HOURS),
        ),
        ("Any quantity", "less than `8Ei`".to_owned()),
        ("Size of a secret", mebibytes(MAX_SECRET_BYTES)),
    ];
    let rows = rows.map(|(what, limit)| format!("| {what} | {limit} |\n"));
    format!("| What | Limit |\n|---|---|\n{}", rows.concat())
}
