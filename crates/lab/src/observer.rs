//! Puts the cluster's pods and the autoscaler's Events on the timeline.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::api::core::v1::{self as core, Pod};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use tokio::time::sleep;

use crate::kubelets::pods::{node_of, phase_of, tend};
use crate::state::{Shared, TICK};
use crate::timeline::{Event, PodState};

/// Events that only repeat a call that the timeline shows.
const ECHOES: [&str; 3] = ["ScaledUpGroup", "ScaleDown", "ScaleDownEmpty"];

/// Karpenter has an Event for every step. Besides its warnings, only these say something new.
const DECISIONS: [&str; 2] = ["DisruptionLaunching", "DisruptionTerminating"];

/// Karpenter's warnings that are part of every deletion.
const ROUTINE: [&str; 1] = ["FailedDraining"];

pub async fn follow_pods(client: Client, shared: Arc<Shared>) {
    let api = Api::<Pod>::all(client.clone());
    loop {
        let listed = api.list(&ListParams::default()).await.map_err(Into::into);
        if let Some(pods) = shared.report("list pods", listed) {
            record_pods(&pods.items, &shared);
            if shared.state.lock().guests.is_none() {
                shared.report("start or stop a pod", tend(&client, &pods.items).await);
            }
        }
        sleep(TICK).await;
    }
}

pub async fn follow_events(client: Client, source: &str, shared: Arc<Shared>) {
    let mut seen = BTreeSet::new();
    loop {
        // One decision gives each pod the same Event. One of them tells the story.
        let mut told = BTreeSet::new();
        for event in shared
            .report("list Events", events(&client, source).await)
            .unwrap_or_default()
        {
            let is_new = seen.insert(event.uid()) && told.insert(event.message.clone());
            if is_new && is_news(&event) {
                let about = event.involved_object;
                let object = format!(
                    "{} {}",
                    about.kind.unwrap_or_default(),
                    about.name.unwrap_or_default()
                );
                shared.recorder.record(Event::Event {
                    object,
                    reason: event.reason.unwrap_or_default(),
                    message: event.message.unwrap_or_default(),
                });
            }
        }
        sleep(TICK * 2).await;
    }
}

fn is_news(event: &core::Event) -> bool {
    let reason = event.reason.as_deref().unwrap_or_default();
    let source = event.source.as_ref().and_then(|of| of.component.as_deref());
    match (source, event.type_.as_deref()) {
        (Some("karpenter"), Some("Warning")) => !ROUTINE.contains(&reason),
        // Each comes twice, for the claim and for its Node.
        (Some("karpenter"), _) => {
            DECISIONS.contains(&reason) && event.involved_object.kind.as_deref() != Some("Node")
        }
        _ => !ECHOES.contains(&reason),
    }
}

/// The autoscaler's Events, and those of controllers whose pods are refused; oldest first.
pub async fn events(client: &Client, source: &str) -> Result<Vec<core::Event>> {
    let api = Api::<core::Event>::all(client.clone());
    let mut events = Vec::new();
    for selector in [&format!("source={source}"), "reason=FailedCreate"] {
        events.extend(
            api.list(&ListParams::default().fields(selector))
                .await?
                .items,
        );
    }
    // Times are whole seconds, so the order of writing breaks ties.
    events.sort_by_key(|event| {
        let version = event
            .resource_version()
            .and_then(|version| version.parse::<u64>().ok());
        (event.last_timestamp.clone(), version)
    });
    Ok(events)
}

fn record_pods(pods: &[Pod], shared: &Shared) {
    let before = shared.state.lock().pods.clone();
    let mut now = BTreeMap::new();
    for pod in pods {
        let (state, node) = match phase_of(pod) {
            "Pending" => (PodState::Pending, None),
            "Running" => (PodState::Running, node_of(pod).map(str::to_owned)),
            _ => continue,
        };
        let name = format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name_any());
        if before.get(&name) != Some(&state) {
            shared.recorder.record(Event::Pod {
                name: name.clone(),
                state,
                node,
            });
        }
        now.insert(name, state);
    }
    for name in before.into_keys().filter(|name| !now.contains_key(name)) {
        shared.recorder.record(Event::Pod {
            name,
            state: PodState::Gone,
            node: None,
        });
    }
    shared.state.lock().pods = now;
}
