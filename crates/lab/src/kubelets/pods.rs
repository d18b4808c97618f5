//! Pods start at once, run until they are deleted, and stop at once. No container runs.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::{now, unless_gone};

pub fn node_of(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

pub fn phase_of(pod: &Pod) -> &str {
    pod.status
        .as_ref()
        .and_then(|status| status.phase.as_deref())
        .unwrap_or("Pending")
}

/// Does for each pod that has a Node what that Node's kubelet would.
pub async fn tend(client: &Client, pods: &[Pod]) -> Result<()> {
    for pod in pods.iter().filter(|pod| node_of(pod).is_some()) {
        let api = Api::<Pod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
        let name = pod.name_any();
        if pod.metadata.deletion_timestamp.is_some() {
            // A StatefulSet's next pod has the same name.
            let this_pod = Preconditions {
                uid: pod.uid(),
                resource_version: None,
            };
            let at_once = DeleteParams::default()
                .grace_period(0)
                .preconditions(this_pod);
            unless_gone(api.delete(&name, &at_once).await)?;
        } else if phase_of(pod) == "Pending" {
            unless_gone(
                api.patch_status(
                    &name,
                    &PatchParams::default(),
                    &Patch::Strategic(running(pod)),
                )
                .await,
            )?;
        }
    }
    Ok(())
}

fn running(pod: &Pod) -> serde_json::Value {
    let conditions = ["Initialized", "ContainersReady", "Ready"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now()}));
    let containers = pod
        .spec
        .iter()
        .flat_map(|spec| &spec.containers)
        .map(|container| {
            json!({
                "name": container.name,
                "image": container.image,
                "imageID": "",
                "ready": true,
                "started": true,
                "restartCount": 0,
                "state": {"running": {"startedAt": now()}},
            })
        });
    json!({
        "metadata": {"resourceVersion": pod.resource_version()},
        "status": {
            "phase": "Running",
            "startTime": now(),
            "conditions": conditions,
            "containerStatuses": containers.collect::<Vec<_>>(),
        },
    })
}
