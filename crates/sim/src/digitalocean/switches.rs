//! The switches that only DigitalOcean has.

use crate::Effect::{Fault, Quirk, Refusal};
use crate::Switch;
use crate::faults::switches;
use crate::switch::Takes::{Count, Nothing, OneOf, Seconds};

const SCOPES: &[&str] = &[
    "droplet:create",
    "droplet:read",
    "droplet:update",
    "droplet:delete",
    "tag:read",
    "tag:create",
    "tag:delete",
    "image:read",
    "vpc:read",
    "sizes:read",
    "regions:read",
    "actions:read",
    "account:read",
];

switches! {
    STALE_TAGS = Switch::new("stale-tags", Quirk, Seconds(2.0),
        "Leaves a new droplet out of `tag_name` results for this long.");
    GPUS_UNTAGGED = Switch::new("gpus-not-by-tag", Quirk, Nothing,
        "Leaves GPU droplets out of `tag_name` and `name` results, as well as out of the plain list.");
    CREATE_ERRORS = Switch::new("create-errors", Refusal, Nothing,
        "Accepts a create, then turns its action `errored`. The droplet stays `new`.");
    CREATE_VANISHES = Switch::new("create-vanishes", Refusal, Nothing,
        "Accepts a create, then turns its action `errored`. The droplet disappears.");
    OLDEST_ACTIONS_FIRST = Switch::new("oldest-actions-first", Quirk, Nothing,
        "Lists the account's actions oldest first. Normally the newest come first.");
    GPU_QUOTA = Switch::new("gpu-quota", Refusal, Count { sample: 0, least: 0 },
        "Limits the account to this many GPU droplets. Normally only `quota` limits them.");
    CATALOG_SHOWS_STOCK = Switch::new("catalog-shows-stock", Quirk, Nothing,
        "Takes what is `sold-out` off the size and region lists, which otherwise still offer it.");
    ARCHIVE = Switch::new("archive", Quirk, Seconds(2.0),
        "Shows a droplet that is gone as `archive` for this long, before the 404.");
    PENDING_EVENT = Switch::new("pending-event", Quirk, Nothing,
        "Locks a new droplet while its create is in progress, and answers 422 to a delete.");
    LAST_PAGE = Switch::new("last-page", Quirk, OneOf(&["no-links", "empty-links", "empty-pages"]),
        "Ends a list with no `links`, `{}` or `{\"pages\":{}}`. Normally a later page links back.");
    INVALID_AS_400 = Switch::new("invalid-as-400", Quirk, Nothing,
        "Answers 400 instead of 422 to a bad name, tag, filter or `user_data`.");
    MISSING_SCOPE = Switch::new("missing-scope", Fault, OneOf(SCOPES),
        "Takes a scope from the token. Calls that need it get 403, and fields that need it are empty.");
    MINUTE_LIMIT = Switch::new("minute-limit", Quirk, Count { sample: 200, least: 0 },
        "Allows this many requests in any minute. Normally 250.");
    HOUR_LIMIT = Switch::new("hour-limit", Quirk, Count { sample: 4000, least: 0 },
        "Allows this many requests in any hour. Normally 5,000.");
}
