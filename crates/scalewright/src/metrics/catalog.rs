//! Every metric. Alerts and dashboards depend on these names: add, but never rename.

use super::{About, Counter, Histogram, Metric};

pub(super) static COUNTERS: &[&Metric<Counter>] = &[
    &CALLS,
    &CLOUD_CALLS,
    &CLOUD_HTTP_REQUESTS,
    &UNREAD_PARTS,
    &LAUNCH_FAILURES,
    &CONNECTIONS_REFUSED,
    &DEAD_NODES_REMOVED,
    &DELETES_REFUSED,
    &NEVER_JOINED,
    &KARPENTER_ERRORS,
    &EXPANDER_OPTIONS,
    &EXPANDER_DECISIONS,
];
pub(super) static HISTOGRAMS: &[&Metric<Histogram>] = &[&CALL_DURATION, &CLOUD_CALL_DURATION];
pub(super) static GAUGES: &[&About] = &[
    &READY,
    &CONNECTIONS,
    &CERTIFICATE_EXPIRY,
    &CERTIFICATE_RELOAD_OK,
    &CONFIG_OK,
    &SNAPSHOT_AGE,
    &SNAPSHOT_MAX_AGE,
    &GROUP_TARGET_SIZE,
    &GROUP_MIN_SIZE,
    &GROUP_MAX_SIZE,
    &GROUP_INSTANCES,
    &GROUP_FAULTY,
    &LEASE_HELD,
    &WRITES_STOPPED,
    &STRAY_MACHINES,
    &JOIN_BACKOFF,
];

pub static CALLS: Metric<Counter> = Metric::counter(About {
    name: "calls",
    labels: &["service", "method", "code"],
    help: "gRPC calls, by status. `Cancelled` means that the caller left or its deadline passed",
});

pub static CLOUD_CALLS: Metric<Counter> = Metric::counter(About {
    name: "cloud_calls",
    labels: &["operation", "result"],
    help: "Calls of the provider's own methods, such as `list`. The result is `OK` or an error code",
});

pub static CLOUD_HTTP_REQUESTS: Metric<Counter> = Metric::counter(About {
    name: "cloud_http_requests",
    labels: &["method", "status"],
    help: "Requests sent by the kit's HTTP client, each page and retry included. The status is `none` without an answer",
});

pub static UNREAD_PARTS: Metric<Counter> = Metric::counter(About {
    name: "unread_parts",
    labels: &["kind", "name"],
    help: "Lists and catalogs that lacked a `zone` or a `group`, which could not be read",
});

pub static LAUNCH_FAILURES: Metric<Counter> = Metric::counter(About {
    name: "launch_failures",
    labels: &["group", "code"],
    help: "Launches that failed for good. Karpenter's are under the group `karpenter.sh`",
});

pub static CONNECTIONS_REFUSED: Metric<Counter> = Metric::counter(About {
    name: "connections_refused",
    labels: &["reason"],
    help: "Connections turned away: `no_certificate`, `bad_certificate`, `handshake`, `slow` or `too_many`",
});

pub static DEAD_NODES_REMOVED: Metric<Counter> = Metric::counter(About {
    name: "dead_nodes_removed",
    labels: &[],
    help: "Nodes deleted because their machine is gone",
});

pub static DELETES_REFUSED: Metric<Counter> = Metric::counter(About {
    name: "deletes_refused",
    labels: &["reason"],
    help: "Deletes that the kit refused or called off: `pods`, `not_ours` or `no_heartbeats`",
});

pub static NEVER_JOINED: Metric<Counter> = Metric::counter(About {
    name: "never_joined",
    labels: &["group"],
    help: "Machines that were deleted without ever becoming a Node. A class is `karpenter.sh/NAME`",
});

pub static KARPENTER_ERRORS: Metric<Counter> = Metric::counter(About {
    name: "karpenter_errors",
    labels: &["method", "code"],
    help: "Errors sent to the Karpenter bridge. They travel inside a reply, so `calls_total` says `Ok`",
});

pub static EXPANDER_OPTIONS: Metric<Counter> = Metric::counter(About {
    name: "expander_options",
    labels: &["verdict", "reason", "group"],
    help: "What an expander made of each option",
});

pub static EXPANDER_DECISIONS: Metric<Counter> = Metric::counter(About {
    name: "expander_decisions",
    labels: &["decision"],
    help: "How an expander's calls ended",
});

pub static CALL_DURATION: Metric<Histogram> = Metric::seconds(About {
    name: "call_duration_seconds",
    labels: &["service", "method"],
    help: "Time from a gRPC call's headers to its answer",
});

pub static CLOUD_CALL_DURATION: Metric<Histogram> = Metric::seconds(About {
    name: "cloud_call_duration_seconds",
    labels: &["operation"],
    help: "Time in the provider's own methods",
});

pub static READY: About = About {
    name: "ready",
    labels: &[],
    help: "1 from the first good list until shutdown begins, unless the provider is a standby",
};

pub static CONNECTIONS: About = About {
    name: "connections",
    labels: &[],
    help: "Open gRPC connections",
};

pub static CERTIFICATE_EXPIRY: About = About {
    name: "certificate_expiry_timestamp_seconds",
    labels: &["certificate"],
    help: "When certificates end: the `server`'s chain, the longest-lived `client_ca`, and the first of any connected `client`",
};

pub static CERTIFICATE_RELOAD_OK: About = About {
    name: "certificate_reload_ok",
    labels: &[],
    help: "0 while the TLS files cannot be used, and older ones are served",
};

pub static CONFIG_OK: About = About {
    name: "config_ok",
    labels: &[],
    help: "0 while the configuration file is refused, and an older one is used",
};

pub static SNAPSHOT_AGE: About = About {
    name: "snapshot_age_seconds",
    labels: &[],
    help: "Time since the last good list of the cloud began",
};

pub static SNAPSHOT_MAX_AGE: About = About {
    name: "snapshot_max_age_seconds",
    labels: &[],
    help: "`maxStaleness`: the age at which Refresh starts to fail",
};

pub static GROUP_TARGET_SIZE: About = About {
    name: "group_target_size",
    labels: &["group"],
    help: "The target size, as Cluster Autoscaler is told it",
};

pub static GROUP_MIN_SIZE: About = About {
    name: "group_min_size",
    labels: &["group"],
    help: "The group's `minSize`",
};

pub static GROUP_MAX_SIZE: About = About {
    name: "group_max_size",
    labels: &["group"],
    help: "The group's `maxSize`",
};

pub static GROUP_INSTANCES: About = About {
    name: "group_instances",
    labels: &["group", "state"],
    help: "Instances that are `creating`, `running`, `deleting` or `failed`",
};

pub static GROUP_FAULTY: About = About {
    name: "group_faulty",
    labels: &["group"],
    help: "1 while a group cannot grow, because it cannot be listed or the cloud no longer sells its type",
};

pub static LEASE_HELD: About = About {
    name: "lease_held",
    labels: &["owner"],
    help: "1 while this process is the one that writes for `cluster-autoscaler` or for `karpenter`",
};

pub static WRITES_STOPPED: About = About {
    name: "writes_stopped",
    labels: &["reason"],
    help: "1 while the credentials reach another `account`, or the provider watches the `wrong_cluster`",
};

pub static STRAY_MACHINES: About = About {
    name: "stray_machines",
    labels: &["reason", "group"],
    help: "Machines with this cluster's tags that no autoscaler will delete",
};

pub static JOIN_BACKOFF: About = About {
    name: "join_backoff",
    labels: &["group"],
    help: "1 while a group or a class launches nothing, because its machines never joined",
};
