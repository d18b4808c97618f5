//! A group's template against its Ready Nodes. Of labels and taints, only what all of them share
//! counts, since people label and taint single Nodes by hand.

use std::collections::BTreeSet;

use scalewright_client::quantity;
use scalewright_proto::kubernetes as k8s;

use super::cluster::{self, Node};
use crate::{
    autoscaler::{read::template, session::Session},
    rules::TEMPLATE_4,
};

/// The share of a Node's room that a careful template may leave out. None may promise more than a
/// Node has: a pod that fits only the template gets a machine, and stays pending.
const MARGIN: f64 = 0.1;
/// Taints that Kubernetes or the autoscaler adds for a while.
const PASSING_TAINTS: [&str; 7] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
];

pub async fn check(session: &mut Session, group: &str, nodes: &[&Node]) {
    let nodes: Vec<_> = nodes.iter().copied().filter(|node| node.ready).collect();
    let Some(example) = nodes.first() else {
        return session.findings.note(
            TEMPLATE_4,
            format!("group {group:?} has no Ready Node to compare"),
        );
    };
    let raw = match session.client.template(group).await {
        Ok(raw) => raw,
        Err(failure) if failure.is_refusal() => {
            return session
                .findings
                .note(TEMPLATE_4, format!("{} got {failure}", failure.sent));
        }
        Err(failure) => return session.blame(TEMPLATE_4, &failure).await,
    };
    let differences = match raw.node() {
        Ok(template) => [
            labels(&template.metadata.unwrap_or_default(), &nodes),
            taints(&template.spec.unwrap_or_default(), &nodes),
            resources(&template.status.unwrap_or_default(), &nodes),
        ]
        .concat(),
        Err(problem) => vec![problem],
    };
    session.findings.tested(TEMPLATE_4);
    for difference in differences {
        let sent = format!(
            "NodeGroupTemplateNodeInfo({group:?}), against Nodes such as {}",
            example.name
        );
        session.findings.broken(TEMPLATE_4, sent, difference);
    }
}

fn labels(template: &k8s::ObjectMeta, nodes: &[&Node]) -> Vec<String> {
    let mut found = Vec::new();
    for (key, value) in template
        .labels
        .iter()
        .filter(|(key, _)| *key != "kubernetes.io/hostname")
    {
        if nodes.iter().all(|node| node.labels.get(key) != Some(value)) {
            found.push(format!("the label {key}={value}, which no Node has"));
        }
    }
    // Agents add many labels that no template could know, so only the usual ones are missed.
    for key in template::USUAL_LABELS
        .into_iter()
        .chain(["node.kubernetes.io/instance-type"])
    {
        if !template.labels.contains_key(key)
            && nodes.iter().all(|node| node.labels.contains_key(key))
        {
            found.push(format!("no label {key}, which every Node has"));
        }
    }
    found
}

fn taints(template: &k8s::NodeSpec, nodes: &[&Node]) -> Vec<String> {
    let promised = template
        .taints
        .iter()
        .map(|taint| cluster::taint(&taint.key, &taint.value, &taint.effect));
    let promised: BTreeSet<_> = promised.collect();
    let all: BTreeSet<_> = nodes
        .iter()
        .flat_map(|node| &node.taints)
        .chain(&promised)
        .collect();
    let lasting = all
        .into_iter()
        .filter(|taint| !PASSING_TAINTS.iter().any(|start| taint.starts_with(start)));
    let judge = |taint: &String| match nodes
        .iter()
        .filter(|node| node.taints.contains(taint))
        .count()
    {
        0 => Some(format!("the taint {taint}, which no Node has")),
        count if count == nodes.len() && !promised.contains(taint) => {
            Some(format!("no taint {taint}, which every Node has"))
        }
        _ => None,
    };
    lasting.filter_map(judge).collect()
}

fn resources(template: &k8s::NodeStatus, nodes: &[&Node]) -> Vec<String> {
    let names: BTreeSet<_> = nodes
        .iter()
        .flat_map(|node| node.allocatable.keys())
        .chain(template.allocatable.keys())
        .collect();
    let judge = |name: &String| {
        let promised = template::amount(&template.allocatable, name);
        let real = nodes
            .iter()
            .map(|node| (node.allocatable.get(name).copied().unwrap_or(0.0), node));
        let (least, node) = real.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let promise = format!("{promised} of allocatable {name}");
        if quantity::exceeds(promised, least) {
            return Some(format!(
                "{promise}, where Node {} has only {least}",
                node.name
            ));
        }
        quantity::exceeds(least * (1.0 - MARGIN), promised)
            .then(|| format!("{promise}, where every Node has {least} or more"))
    };
    // Volume limits show in allocatable on some clouds, and no pod requests them.
    names
        .into_iter()
        .filter(|name| !name.starts_with("attachable-volumes-"))
        .filter_map(judge)
        .collect()
}
