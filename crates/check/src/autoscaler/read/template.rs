//! Templates: that they exist, decode, and describe a node that pods fit on.

use std::collections::BTreeMap;

use scalewright_client::{quantity, template::decode};
use scalewright_proto::{
    externalgrpc::NodeGroup,
    kubernetes::{Node, Quantity},
};

use super::{Generation, Spoken};
use crate::{Releases, autoscaler::session::Session, findings::Findings, rpc::Failure, rules::*};

const GPUS: [&str; 5] = [
    "nvidia.com/gpu",
    "amd.com/gpu",
    "gpu.intel.com/xe",
    "habana.ai/gaudi",
    "microsoft.com/directx",
];
pub const USUAL_LABELS: [&str; 3] = [
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "topology.kubernetes.io/zone",
];

pub async fn check(
    session: &mut Session,
    group: &NodeGroup,
    gpu_label: &str,
    spoken: &mut Spoken,
) -> Option<Node> {
    let raw = match session.client.template(&group.id).await {
        Ok(raw) => raw,
        Err(failure) => {
            judge_absence(session, group, &failure).await;
            return None;
        }
    };
    let findings = &mut session.findings;
    let sent = format!("NodeGroupTemplateNodeInfo({:?})", group.id);
    findings.tested(TEMPLATE_1);
    findings.tested(TEMPLATE_2);

    let new = Some(raw.new).filter(|bytes| !bytes.is_empty());
    let decoded = [raw.old, new].map(|bytes| bytes.as_deref().map(decode).transpose());
    let node = match decoded {
        [Err(problem), _] | [_, Err(problem)] => {
            findings.broken(TEMPLATE_1, &sent, problem);
            return None;
        }
        [Ok(None), Ok(None)] => {
            findings.broken(TEMPLATE_1, &sent, "OK, with neither nodeInfo nor nodeBytes");
            return None;
        }
        [Ok(Some(old)), Ok(None)] => {
            spoken.add(Generation::Old);
            Generation::New.report_unserved(findings, &sent, "nodeInfo and no nodeBytes");
            old
        }
        [Ok(None), Ok(Some(new))] => {
            spoken.add(Generation::New);
            Generation::Old.report_unserved(findings, &sent, "nodeBytes and no nodeInfo");
            new
        }
        [Ok(Some(old)), Ok(Some(new))] => {
            spoken.add(Generation::Old);
            spoken.add(Generation::New);
            if old != new {
                findings.broken(WIRE_2, &sent, "different Nodes in nodeInfo and nodeBytes");
            }
            let reads_old = findings
                .policy
                .release
                .is_some_and(|release| Releases::OLD_FIELDS_ONLY.contains(release));
            if reads_old { old } else { new }
        }
    };
    findings.tested(WIRE_1);
    findings.tested(WIRE_2);
    check_contents(findings, &sent, &node, gpu_label);
    Some(node)
}

async fn judge_absence(session: &mut Session, group: &NodeGroup, failure: &Failure) {
    if !session.is_fair(&group.id, failure).await {
        return;
    }
    if !failure.is_unimplemented() {
        session.blame(TEMPLATE_2, failure).await;
    } else if group.min_size == 0 && group.max_size > 0 {
        session.findings.broken(
            TEMPLATE_2,
            &failure.sent,
            format!("{failure}, for a group with minSize 0"),
        );
    } else {
        session.findings.tested(TEMPLATE_2);
        session.findings.broken_for(
            Releases::BEFORE_1_29,
            ERR_1,
            &failure.sent,
            "error Unimplemented",
        );
    }
}

pub fn amount(resources: &BTreeMap<String, Quantity>, name: &str) -> f64 {
    resources
        .get(name)
        .and_then(|amount| quantity::parse(&amount.string))
        .unwrap_or(0.0)
}

pub fn has_gpu(allocatable: &BTreeMap<String, Quantity>) -> bool {
    GPUS.iter().any(|name| amount(allocatable, name) > 0.0)
}

fn check_contents(findings: &mut Findings, sent: &str, node: &Node, gpu_label: &str) {
    let labels = node.metadata.clone().unwrap_or_default().labels;
    let status = node.status.clone().unwrap_or_default();
    let (capacity, allocatable) = (&status.capacity, &status.allocatable);

    findings.tested(TEMPLATE_3);
    let mut has_basics = true;
    for (map, resources, names) in [
        ("allocatable", allocatable, &["cpu", "memory", "pods"][..]),
        ("capacity", capacity, &["cpu", "memory"]),
    ] {
        let missing: Vec<_> = names
            .iter()
            .copied()
            .filter(|name| amount(resources, name) <= 0.0)
            .collect();
        if !missing.is_empty() {
            has_basics = false;
            findings.broken(
                TEMPLATE_3,
                sent,
                format!("a Node with no {} in {map}", missing.join(", ")),
            );
        }
    }
    if node.spec.as_ref().is_some_and(|spec| spec.unschedulable) {
        findings.broken(TEMPLATE_3, sent, "a Node with spec.unschedulable set");
    }

    findings.tested(TEMPLATE_4);
    let missing: Vec<_> = USUAL_LABELS
        .into_iter()
        .filter(|key| !labels.contains_key(*key))
        .collect();
    if !missing.is_empty() {
        findings.broken(
            TEMPLATE_4,
            sent,
            format!("a Node with no label {}", missing.join(", ")),
        );
    }
    // The rest would only repeat that a map is missing.
    if !has_basics {
        return;
    }
    if amount(allocatable, "ephemeral-storage") <= 0.0 {
        findings.broken(
            TEMPLATE_4,
            sent,
            "a Node with no ephemeral-storage in allocatable",
        );
    }
    for name in allocatable
        .keys()
        .filter(|name| capacity.contains_key(*name))
    {
        if quantity::exceeds(amount(allocatable, name), amount(capacity, name)) {
            findings.broken(
                TEMPLATE_4,
                sent,
                format!("a Node with more {name} in allocatable than in capacity"),
            );
        }
    }

    findings.tested(TEMPLATE_5);
    if labels.contains_key(gpu_label) && !has_gpu(allocatable) {
        findings.broken(
            TEMPLATE_5,
            sent,
            format!("a Node with the GPU label {gpu_label:?} and no allocatable GPU"),
        );
    }
}
