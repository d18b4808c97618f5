//! When each of the simulator's switches is on, and with what value.

use std::collections::BTreeMap;

use fastrand::Rng;
use scalewright_sim::{Cloud, Effect, Error, Setting, Simulator, Switch};
use serde_json::{Value, json};

use super::plan::Step;

const CALLS_BETWEEN_SWITCHES: usize = 50;
/// Under the soak's `listLag`, as a real cloud's lag must be under yours.
const LONGEST_LAG_MILLISECONDS: u32 = 200;
const NO_LIMIT: u32 = u32::MAX;
const ROUTES: [&str; 4] = ["create", "delete", "get", "list"];
/// Not `tag:read`, which also hides fields: a real token cannot lose it between two requests.
const SCOPES: [&str; 5] = [
    "account:read",
    "droplet:create",
    "droplet:delete",
    "droplet:read",
    "sizes:read",
];
/// Together, these make a droplet that the cloud never lets anyone delete.
const EXCLUSIVE: [&str; 2] = ["never-boots", "pending-event"];

/// The steps that turn switches on and off, each with the call that it comes before.
pub fn schedule(
    cloud: Cloud,
    rng: &mut Rng,
    operations: usize,
    kills: &[usize],
) -> Vec<(usize, Step)> {
    let (stalling, others): (Vec<_>, Vec<_>) = cloud.switches().partition(|it| stalls(cloud, it));
    let (mut steps, mut unused) = (Vec::new(), Vec::new());
    let mut busy_until = BTreeMap::new();
    for at in (0..operations).step_by(CALLS_BETWEEN_SWITCHES) {
        if unused.is_empty() {
            unused.clone_from(&others);
            rng.shuffle(&mut unused);
        }
        let Some(switch) = unused.pop() else { break };
        let slot = if EXCLUSIVE.contains(&switch.name) {
            EXCLUSIVE[0]
        } else {
            switch.name
        };
        let free_from = busy_until.entry(slot).or_default();
        let from = at.max(*free_from);
        *free_from = from + rng.usize(100..400);
        steps.push((from, Step::On(setting(switch, rng))));
        steps.push((*free_from, Step::Off(switch.name)));
    }
    for (kill, switch) in kills.iter().step_by(3).zip(stalling.iter().cycle()) {
        // No process could start while it is on, so it must not stand across another kill.
        let earlier = kills.iter().filter(|other| *other < kill).max();
        let from = kill.saturating_sub(rng.usize(10..60));
        let from = from.max(earlier.map_or(0, |earlier| earlier + 1));
        steps.push((from, Step::On(setting(switch, rng))));
        steps.push((*kill, Step::Off(switch.name)));
    }
    steps
}

/// The provider answers these by sending nothing for 10 seconds to 5 minutes. They come just
/// before a kill, so that the run does not sit that out.
fn stalls(cloud: Cloud, switch: &Switch) -> bool {
    matches!(switch.name, "minute-limit" | "hour-limit")
        || (switch.name == "throttle" && cloud == Cloud::Gce)
}

fn setting(switch: &Switch, rng: &mut Rng) -> Setting {
    let value = match switch.name {
        "minute-limit" | "hour-limit" => json!(0),
        "page-size" => json!(rng.u32(4..12)),
        "failed-page" => json!(rng.u32(1..=2)),
        "missing-scope" => json!(rng.choice(SCOPES)),
        "outage" => json!(rng.choice(["unavailable", "hang-up"])),
        "last-page" => json!(rng.choice(["no-links", "empty-links", "empty-pages"])),
        // A zone that the provider uses would keep it waiting for minutes.
        "zone-hangs" => json!("europe-west4-a"),
        "throttle" | "token-lifetime" => switch.sample_value(),
        _ if switch.sample_value().is_f64() => {
            json!(f64::from(rng.u32(20..=LONGEST_LAG_MILLISECONDS)) / 1000.0)
        }
        _ => switch.sample_value(),
    };
    let mut setting = Setting::new(switch.name).value(value);
    if switch.effect != Effect::Quirk {
        setting = setting.times(rng.u64(1..=4));
    }
    // Left to itself, a fault nearly always strikes a read.
    if switch.takes_route() && switch.name != "failed-page" && rng.bool() {
        setting = setting.route(ROUTES[rng.usize(..ROUTES.len())]);
    }
    setting
}

/// Turns a switch off. A cloud at rest is quick and has no rate limit.
pub fn reset(sim: &Simulator, switch: &str) -> Result<(), Error> {
    let value: Value = match switch {
        "boot-time" => json!(0.08),
        "delete-time" | "operation-time" => json!(0.01),
        "minute-limit" | "hour-limit" => json!(NO_LIMIT),
        _ => return sim.clear(switch),
    };
    sim.set(Setting::new(switch).value(value))
}

pub fn reset_all(sim: &Simulator, cloud: Cloud) -> Result<(), Error> {
    cloud.switches().try_for_each(|it| reset(sim, it.name))
}
