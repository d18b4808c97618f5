//! Prints the rules as Markdown, for the book's reference part.

use scalewright_check::rules::{self, Needs};

fn main() {
    let mut last_family = "";
    for rule in rules::all() {
        let family = rule.id.split('-').next().unwrap_or_default();
        if family != last_family {
            println!("\n## {}", title(family));
            last_family = family;
        }
        let checked = match rule.needs {
            Needs::Reads => "Checked by `scalewright check`".to_owned(),
            Needs::Refresh => "Checked by `scalewright check --refresh`".to_owned(),
            Needs::Mutation => "Checked by `scalewright check --mutate`".to_owned(),
            Needs::Cluster => "Checked by `scalewright doctor`".to_owned(),
            Needs::Inside(reason) => format!("Not checked: {reason}"),
            other => format!("Needs {other:?}"),
        };
        println!("\n### {}\n", rule.id);
        println!("**{}**\n", rule.summary.replace('<', "&lt;"));
        println!(
            "- {}; {}. Releases {}.",
            rule.level, rule.basis, rule.releases
        );
        println!("- If broken: {}", rule.harm);
        println!(
            "- Fix: {} [More](../{})",
            rule.fix.replace('<', "&lt;"),
            rule.page
        );
        if rule.needs != Needs::Cluster && rules::DOCTOR.rules.contains(&rule) {
            println!("- {checked}, and by `scalewright doctor`.");
        } else {
            println!("- {checked}.");
        }
    }
}

fn title(family: &str) -> &str {
    match family {
        "WIRE" => "The wire",
        "REFRESH" => "Refresh",
        "GROUPS" => "Groups",
        "FORNODE" => "From a node to its group",
        "NODES" => "Instances",
        "SIZE" => "Target size and increases",
        "DECREASE" => "Decreases",
        "DELETE" => "Deletions",
        "TEMPLATE" => "Templates",
        "OPTIONS" => "Options",
        "GPU" => "GPUs",
        "PRICE" => "Prices",
        "ERR" => "Errors",
        "CLEANUP" => "Cleanup",
        "CLUSTER" => "The live cluster",
        other => other,
    }
}
