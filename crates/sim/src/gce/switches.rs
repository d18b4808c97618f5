//! The switches that only Compute Engine has.

use crate::Effect::{Fault, Quirk, Refusal};
use crate::Switch;
use crate::faults::switches;
use crate::switch::Takes::{Count, Nothing, Seconds, Text};

switches! {
    TOKEN_LIFETIME = Switch::new("token-lifetime", Quirk, Seconds(600.0),
        "Issues tokens that last this long. Normally an hour. The fixed token never expires.");
    LENGTH_REQUIRED = Switch::new("length-required", Quirk, Nothing,
        "Answers 411 to a POST with no `Content-Length`.");
    EMPTY_LISTS = Switch::new("empty-lists", Quirk, Nothing,
        "Sends an empty list as `[]`. Normally the field is left out.");
    EMPTY_PAGES = Switch::new("empty-pages", Quirk, Nothing,
        "Makes every other page empty, starting with the first, with a token for the next.");
    PAGINATED = Switch::new("paginated", Quirk, Nothing,
        "Makes every group `PAGINATED`. Normally only `demo-spot` is.");
    OTHER_LINK_HOST = Switch::new("other-link-host", Quirk, Nothing,
        "Writes links on `compute.googleapis.com` instead of `www.googleapis.com`.");
    OPERATION_TIME = Switch::new("operation-time", Quirk, Seconds(2.0),
        "Takes this long to finish a group's operation. Normally 0.1 seconds.");
    OPERATION_EXPIRY = Switch::new("operation-expiry", Quirk, Seconds(1.0),
        "Answers 404 for an operation this long after it finished. Normally an hour.");
    EARLY_WAIT = Switch::new("early-wait", Quirk, Nothing,
        "Returns from `wait` at once, finished or not.");
    FAILED_INSERT_VISIBLE = Switch::new("failed-insert-visible", Quirk, Nothing,
        "Shows an instance whose insert will fail as `PROVISIONING`, until it does.");
    REPAIR_RENAMES = Switch::new("repair-renames", Quirk, Nothing,
        "Replaces a group's lost member under a new name. Normally the name stays.");
    QUEUED_MEMBERS = Switch::new("queued-members", Quirk, Nothing,
        "Gives a group's new member no URL until its instance is made, so only its name deletes it.");
    MINUTE_LIMIT = Switch::new("minute-limit", Quirk, Count { sample: 1000, least: 0 },
        "Allows this many requests until the next full minute. Normally 1,500.");
    LAUNCH_ERROR = Switch::new("launch-error", Refusal, Text("IP_SPACE_EXHAUSTED"),
        "Fails each launch with this error code.");
    SPENT_QUOTA = Switch::new("spent-quota", Refusal, Text("CPUS"),
        "Fails each launch that needs this quota, such as `CPUS_ALL_REGIONS`, `N2_CPUS`, \
         `PREEMPTIBLE_CPUS` or `NVIDIA_L4_GPUS`. `QUOTA@REGION` confines it to a region.");
    FAILED_OPERATION = Switch::new("failed-operation", Fault, Nothing,
        "Accepts a write and does nothing. Its operation ends with `INTERNAL_ERROR` inside a 200.").by_route();
    NOT_READY = Switch::new("not-ready", Fault, Nothing,
        "Answers 400 `resourceNotReady` to a write.").by_route();
    ZONE_DOWN = Switch::new("zone-down", Fault, Text("us-central1-a"),
        "Shows this zone as `DOWN`, answers 503 within it, and moves it to the aggregated \
         list's `unreachables`.");
    ZONE_HANGS = Switch::new("zone-hangs", Fault, Text("us-central1-a"),
        "Does nothing for a request within this zone, and holds its 503 back for ten minutes.");
}
