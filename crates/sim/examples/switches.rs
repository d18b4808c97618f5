//! Prints the book's tables of switches.

use scalewright_sim::{Cloud, Switch};

fn main() {
    let has = |cloud: Cloud, switch: &Switch| {
        cloud
            .switches()
            .any(|other| (other.name, other.about) == (switch.name, switch.about))
    };
    let (both, digitalocean): (Vec<_>, _) = Cloud::DigitalOcean
        .switches()
        .partition(|switch| has(Cloud::Gce, switch));
    let gce: Vec<_> = Cloud::Gce
        .switches()
        .filter(|switch| !has(Cloud::DigitalOcean, switch))
        .collect();

    for (title, switches) in [
        ("On both clouds", both),
        ("On DigitalOcean", digitalocean),
        ("On Compute Engine", gce),
    ] {
        println!("\n### {title}\n\n| Switch | Effect | Value | What it does |\n|---|---|---|---|");
        for switch in switches {
            let route = if switch.takes_route() { " †" } else { "" };
            let sample = switch.sample_value();
            let value = if sample.is_boolean() {
                String::new()
            } else {
                format!("{} (`{sample}`)", switch.accepts())
            };
            let effect = format!("{:?}", switch.effect).to_lowercase();
            println!(
                "| `{}`{route} | {effect} | {value} | {} |",
                switch.name, switch.about
            );
        }
    }
}
