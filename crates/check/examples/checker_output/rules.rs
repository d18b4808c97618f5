//! Prints the rules as Markdown, for the book's reference part.

use scalewright_check::rules::{self, Needs};

pub fn print() {
    print_summary();
    print_details();
}

fn print_summary() {
    println!("\n## Summary\n");
    println!("| Rule | Level | What it requires |");
    println!("|---|---|---|");
    for rule in rules::all() {
        println!(
            "| [{}](#{}) | {} | {} |",
            rule.id,
            rule.id.to_lowercase(),
            rule.level,
            rule.summary.replace('<', "&lt;").replace('|', "\\|")
        );
    }
}

fn print_details() {
    let mut last_family = "";
    for rule in rules::all() {
        let family = family(rule.id);
        if family != last_family {
            println!("\n## {}", title(family));
            last_family = family;
        }
        let check = if rules::KARPENTER.rules.contains(&rule) {
            "scalewright check --karpenter"
        } else if rules::EXPANDER.rules.contains(&rule) {
            "scalewright check --expander"
        } else {
            "scalewright check"
        };
        let checked = match rule.needs {
            Needs::Reads => format!("Checked by `{check}`"),
            Needs::Refresh => "Checked by `scalewright check --refresh`".to_owned(),
            Needs::Mutation => format!("Checked by `{check} --mutate`"),
            Needs::Cluster => "Checked by `scalewright doctor`".to_owned(),
            Needs::Inside(reason) => format!("Not checked: {reason}"),
            other => format!("Needs {other:?}"),
        };
        println!("\n### {}\n", rule.id);
        println!("**{}**\n", rule.summary.replace('<', "&lt;"));
        print!("- {}; {}.", rule.level, rule.basis);
        if !rule.releases.is_empty() {
            print!(" Releases {}.", rule.releases);
        }
        println!();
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

fn family(id: &str) -> &str {
    id.rsplit_once('-').map_or(id, |(family, _)| family)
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
        "EXP" => "Expanders",
        "KARP-CREATE" => "Karpenter: Create",
        "KARP-DELETE" => "Karpenter: Delete",
        "KARP-GET" => "Karpenter: Get",
        "KARP-LIST" => "Karpenter: List",
        "KARP-TYPES" => "Karpenter: the catalog",
        "KARP-NODE" => "Karpenter: Nodes",
        "KARP-DRIFT" => "Karpenter: drift",
        "KARP-CLASS" => "Karpenter: classes",
        "KARP-BRIDGE" => "Karpenter: the bridge",
        other => other,
    }
}
