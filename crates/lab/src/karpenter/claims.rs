//! Puts NodeClaims on the timeline, and plays the agents that lift their startup taints.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::api::{DynamicObject, PostParams};
use kube::{Api, Client, ResourceExt};
use tokio::time::sleep;

use super::objects::{Condition, Kind};
use crate::kubelets::unless_gone;
use crate::state::{Shared, TICK};
use crate::timeline::{ClaimState, Event};

/// The steps that a claim can take, and the condition that shows each.
const STEPS: [(ClaimState, &str); 4] = [
    (ClaimState::Launched, "Launched"),
    (ClaimState::Registered, "Registered"),
    (ClaimState::Initialized, "Initialized"),
    (ClaimState::Drifted, "Drifted"),
];

pub async fn follow_claims(client: Client, shared: Arc<Shared>) {
    loop {
        let listed = Kind::NodeClaim.list(&client).await;
        if let Some(claims) = shared.report("list NodeClaims", listed) {
            record(&claims, &shared);
            let lifted = lift_startup_taints(&claims, &client).await;
            shared.report("lift a startup taint", lifted);
        }
        sleep(TICK * 2).await;
    }
}

fn record(claims: &[DynamicObject], shared: &Shared) {
    let mut before = shared.state.lock().karpenter.claims.clone();
    let mut now = BTreeMap::new();
    for claim in claims {
        let mut reached = before.remove(&claim.name_any()).unwrap_or_default();
        for state in states(claim) {
            if !reached.contains(&state) {
                reached.push(state);
                shared.recorder.record(Event::Claim {
                    name: claim.name_any(),
                    state,
                    detail: detail(claim, state),
                });
            }
        }
        now.insert(claim.name_any(), reached);
    }
    for name in before.into_keys() {
        shared.recorder.record(Event::Claim {
            name,
            state: ClaimState::Gone,
            detail: None,
        });
    }
    shared.state.lock().karpenter.claims = now;
}

/// All that is true of the claim, so that a step between two looks is not missed.
fn states(claim: &DynamicObject) -> Vec<ClaimState> {
    let taken = STEPS
        .iter()
        .filter(|(_, condition)| Condition::of(claim, condition).holds());
    let mut states = vec![ClaimState::Created];
    states.extend(taken.map(|(state, _)| *state));
    if claim.metadata.deletion_timestamp.is_some() {
        states.push(ClaimState::Deleting);
    }
    states
}

fn detail(claim: &DynamicObject, state: ClaimState) -> Option<String> {
    match state {
        ClaimState::Launched => {
            let labels = [
                "node.kubernetes.io/instance-type",
                "karpenter.sh/capacity-type",
                "topology.kubernetes.io/zone",
            ];
            let values = labels.map(|key| claim.labels().get(key).map_or("?", String::as_str));
            Some(values.join(", "))
        }
        ClaimState::Registered => Some(claim.data["status"]["nodeName"].as_str()?.to_owned()),
        ClaimState::Drifted => Some(Condition::of(claim, "Drifted").reason().to_owned()),
        _ => None,
    }
}

/// Only after registration, at which Karpenter would put the taints back.
async fn lift_startup_taints(claims: &[DynamicObject], client: &Client) -> Result<()> {
    let nodes = Api::<Node>::all(client.clone());
    for claim in claims {
        let is_starting = Condition::of(claim, "Registered").holds()
            && !Condition::of(claim, "Initialized").holds();
        let startup = claim.data["spec"]["startupTaints"].as_array();
        let name = claim.data["status"]["nodeName"].as_str();
        let (true, Some(startup), Some(name)) = (is_starting, startup, name) else {
            continue;
        };
        let Some(mut node) = nodes.get_opt(name).await? else {
            continue;
        };
        let taints = node
            .spec
            .get_or_insert_default()
            .taints
            .get_or_insert_default();
        let before = taints.len();
        taints.retain(|taint| {
            !startup
                .iter()
                .any(|other| other["key"] == taint.key && other["effect"] == taint.effect)
        });
        if taints.len() < before {
            unless_gone(nodes.replace(name, &PostParams::default(), &node).await)?;
        }
    }
    Ok(())
}
