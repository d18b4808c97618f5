//! `--validate`: the groups as the autoscaler would see them, for a person to read.

use std::collections::BTreeMap;

use super::{Provider, Services, machines::Listing};
use crate::{
    Quantity, Result,
    autoscaler::Refresher,
    cloud::template::NodeTemplate,
    text::{redaction::printable, rounded},
};

const LONGEST_LINE: usize = 64 << 10;

pub(super) async fn report(provider: &Provider, services: &Services) -> Result<String> {
    let mut report = String::new();
    if let Some(refresher) = &services.refresher {
        report += &groups(refresher).await?;
        if !services.karpenter.as_ref().is_some_and(|it| it.is_on()) {
            let groups = refresher.groups()?;
            let names = Vec::from_iter(groups.templates().map(|it| it.instance_type.as_str()));
            report += &services.version().config.report_idle_patterns(&names);
        }
    }
    report += &joins(services).await?;
    if let Some(karpenter) = &services.karpenter {
        report += &karpenter.report().await?;
    }
    match strays(provider, services).await {
        // An account that only resizes groups may have no permission to list single machines.
        Err(error) if services.group_machines.is_none() => {
            report += &format!("stray machines were not looked for: {error}\n");
        }
        strays => report += &strays?,
    }
    Ok(report)
}

async fn joins(services: &Services) -> Result<String> {
    let version = services.version();
    let mut notes = version.joins.check(&services.cluster, true).await?;
    // A cloud's own groups launch from templates of their own.
    let groups = version
        .config
        .node_groups
        .iter()
        .filter(|_| services.group_machines.is_some());
    let groups = groups.filter(|group| version.joins.of_group(group).is_none());
    let mut without = Vec::from_iter(groups.map(|group| group.id.as_str()));
    if services.karpenter.as_ref().is_some_and(|it| it.is_on()) && !version.joins.has_default() {
        without.push(if version.joins.has_named() {
            "classes that name none"
        } else {
            "Karpenter"
        });
    }
    if !without.is_empty() {
        notes.push(format!(
            "no `join` block for {}: machines get no user data, and become Nodes only if their image joins by itself",
            without.join(", ")
        ));
    }
    Ok(notes.iter().map(|note| shown(note)).collect())
}

async fn strays(provider: &Provider, services: &Services) -> Result<String> {
    let Some(cloud) = provider.inventory(services).await? else {
        return Ok(String::new());
    };
    let (listing, mut counts) = (Listing::read(services, &*cloud).await?, BTreeMap::new());
    listing.gaps.check()?;
    for stray in listing.strays() {
        *counts.entry(stray).or_insert(0) += 1;
    }
    let lines = counts.into_iter().map(|(stray, count)| {
        let (group, reason) = (&stray.group, stray.reason);
        shown(&format!("stray machines: {count} of `{group}` ({reason})"))
    });
    Ok(lines.collect())
}

async fn groups(refresher: &Refresher) -> Result<String> {
    refresher.start_once().await?;
    let groups = refresher.groups()?;
    if let Some(problem) = groups.problems.first() {
        return Err(problem.clone());
    }
    if groups.by_id.is_empty() {
        return Ok("there are no node groups\n".to_owned());
    }
    let any_priced = groups
        .templates()
        .any(|template| template.price_per_hour.is_some());
    let mut report = String::new();
    for group in groups.by_id.values() {
        report += &shown(&format!(
            "{group}; {} now",
            refresher.backend.target(&group.id)
        ));
        report.extend(
            group
                .template
                .iter()
                .map(|template| describe(template, any_priced)),
        );
    }
    Ok(report)
}

fn describe(template: &NodeTemplate, any_priced: bool) -> String {
    let shape = &template.shape;
    let allocatable = shape
        .allocatable
        .iter()
        .map(|(name, amount)| format!("{name}={}", readable(amount)));

    let price = match template.price_per_hour {
        Some(price) => Some(rounded(price).to_string()),
        None => any_priced.then(|| "none, so the price expander never picks this group".to_owned()),
    };
    [
        line("allocatable", allocatable),
        line("labels", shape.written_labels()),
        line("taints", shape.written_taints()),
        line("price per hour", price),
    ]
    .concat()
}

/// Nobody can compare ten digits of bytes with a Node by eye.
fn readable(amount: Quantity) -> String {
    let text = amount.to_string();
    match text.parse::<u64>() {
        Ok(bytes @ 0x10_0000..) => format!("{text} (about {}Mi)", bytes >> 20),
        _ => text,
    }
}

/// One line of the report, which holds names from the cloud.
fn shown(line: &str) -> String {
    printable(line, LONGEST_LINE) + "\n"
}

fn line(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let items = Vec::from_iter(items);
    if items.is_empty() {
        String::new()
    } else {
        shown(&format!("  {title}: {}", items.join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Context, InstanceType, Launch, Machine, Machines, NoParameters};

    struct Empty;

    impl Machines for Empty {
        type Settings = NoParameters;
        type Parameters = NoParameters;

        async fn connect(_: NoParameters, _: &Context) -> Result<Self> {
            Ok(Self)
        }

        async fn catalog(&self) -> Result<Vec<InstanceType>> {
            Ok(Vec::new())
        }

        async fn list(&self) -> Result<Vec<Machine>> {
            Ok(Vec::new())
        }

        async fn get(&self, _: &str) -> Result<Option<Machine>> {
            Ok(None)
        }

        async fn create(&self, _: &Launch<NoParameters>) -> Result<Machine> {
            panic!("validating must not write")
        }

        async fn delete(&self, _: &Machine) -> Result<()> {
            panic!("validating must not write")
        }
    }

    const CONFIG: &str = "
cluster: demo
instanceTypes: [{name: small, resources: {cpu: 2, memory: 4123873248}, pricePerHour: 1}]
nodeGroups:
  - {id: web, instanceType: small, zone: a, maxSize: 1}
  - {id: spot, instanceType: small, zone: a, maxSize: 1, capacityType: spot}
";

    async fn report_of(config: &str) -> Result<String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.yaml");
        std::fs::write(&path, config).unwrap();
        let provider = Provider::machines::<Empty>();
        report(&provider, &provider.load(&path, None).await?).await
    }

    #[tokio::test]
    async fn odd_sizes_are_made_readable_and_a_missing_price_is_pointed_out() {
        let report = report_of(CONFIG).await.unwrap();
        assert!(
            report.contains("memory=4123873248 (about 3932Mi)"),
            "{report}"
        );
        assert_eq!(
            report.matches("never picks this group").count(),
            1,
            "{report}"
        );
    }

    #[tokio::test]
    async fn a_file_with_no_way_to_join_is_pointed_out() {
        let report = report_of(CONFIG).await.unwrap();
        assert!(
            report.contains("no `join` block for web, spot: "),
            "{report}"
        );
        let report = report_of(&format!("{CONFIG}join: {{method: kubeadm}}"))
            .await
            .unwrap();
        assert!(
            report.ends_with("`join` needs the cluster: pass --kubeconfig to check it\n"),
            "{report}"
        );
    }

    #[tokio::test]
    async fn a_join_token_that_cannot_be_read_fails() {
        let join = "join: {method: k3s, server: '127.0.0.1:6443', tokenFile: nope}";
        let error = report_of(&format!("{CONFIG}{join}"))
            .await
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("every launch would fail: ") && error.contains("`join.tokenFile`"),
            "{error}"
        );
    }
}
