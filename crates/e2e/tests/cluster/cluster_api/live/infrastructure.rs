//! Plays an infrastructure provider and its kubelets. It acts only while a test lets it play.

use std::{
    sync::atomic::Ordering,
    time::{Duration, SystemTime},
};

use scalewright_e2e::{nodes, until};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{INFRASTRUCTURE, Live, is_deleting, reference};
use crate::{
    chart::kubelets,
    support::{
        api::{CSI_NODES, NODES, crd, plural},
        objects::{condition, label, name, text},
    },
};

/// On a MachinePool: its infrastructure removes the oldest machine, whichever is annotated.
pub const IGNORES_ANNOTATION: &str = "example.com/ignores-delete-machine";

/// Only providers of this contract report why a machine has failed.
const VERSION: &str = "v1beta1";
const MACHINE: &str = "TestMachine";
const TEMPLATE: &str = "TestMachineTemplate";
const POOL: &str = "TestMachinePool";
const CONTROL_PLANE: &str = "TestControlPlane";
const HEARTBEAT: Duration = Duration::from_secs(15);

pub fn definitions() -> [Value; 4] {
    [MACHINE, TEMPLATE, POOL, CONTROL_PLANE].map(|kind| {
        let mut definition = crd(INFRASTRUCTURE, VERSION, kind, &plural(kind));
        definition["metadata"]["labels"] = json!({format!("cluster.x-k8s.io/{VERSION}"): VERSION});
        definition
    })
}

impl Live {
    /// Cluster API drains and deletes Nodes only in a cluster that has a control plane.
    pub(super) async fn add_control_plane(&self) -> Value {
        let status =
            json!({"initialized": true, "ready": true, "externalManagedControlPlane": true});
        self.add(CONTROL_PLANE, "demo", json!({"status": status}))
            .await
    }

    pub(super) async fn add_template(&self, name: &str) -> Value {
        let spec = json!({"template": {"spec": {"image": name}}});
        self.add(TEMPLATE, name, json!({"spec": spec})).await
    }

    pub(super) async fn add_pool(&self, name: &str) -> Value {
        let status = json!({"ready": true, "infrastructureMachineKind": MACHINE});
        self.add(POOL, name, json!({"status": status})).await
    }

    /// Returns a reference to the new object.
    async fn add(&self, kind: &str, name: &str, mut object: Value) -> Value {
        object["apiVersion"] = json!(format!("{INFRASTRUCTURE}/{VERSION}"));
        object["kind"] = json!(kind);
        object["metadata"]["name"] = json!(name);
        self.create(object).await;
        reference(kind, name)
    }

    pub(super) async fn fail(&self, machine: &str, reason: &str, message: &str) {
        let status = json!({"status": {"failureReason": reason, "failureMessage": message}});
        let path = format!("{}/{machine}/status", self.path_of(MACHINE));
        self.api.patch(&path, status).await;
    }

    pub async fn keep_playing(&self) {
        loop {
            self.play().await;
        }
    }

    pub(super) async fn play_until(&self, what: &str, holds: impl AsyncFn() -> bool) {
        until(what, async || {
            self.play().await;
            holds().await
        })
        .await;
    }

    async fn play(&self) {
        for pool in self.list("MachinePool").await {
            self.size_pool(&pool).await;
        }
        for machine in self.api.list(&self.path_of(MACHINE)).await {
            let path = format!("{}/{}", self.path_of(MACHINE), name(&machine));
            if is_deleting(&machine) {
                let released = json!({"metadata": {"finalizers": null}});
                self.patch_unless_gone(&path, released).await;
            } else if machine["status"].is_null() {
                self.boot(name(&machine), &path).await;
            } else {
                self.heartbeat(name(&machine)).await;
            }
        }
        // The controllers look at an object at most once a second.
        sleep(Duration::from_millis(500)).await;
    }

    pub(super) fn provider_id(&self, machine: &str) -> String {
        format!("test://zone-a/{machine}")
    }

    async fn boot(&self, name: &str, path: &str) {
        let id = self.provider_id(name);
        let claimed = json!({
            "metadata": {"finalizers": ["example.com/machine"]},
            "spec": {"providerID": id},
        });
        if !self.patch_unless_gone(path, claimed).await {
            return;
        }
        self.made.fetch_add(1, Ordering::Relaxed);
        let room = json!({"cpu": "2", "memory": "4Gi", "pods": "110"});
        let mut node = kubelets::node(name, &id, json!({}), json!([]), &room);
        node["status"]["conditions"] = healthy();
        self.api.post(CSI_NODES, nodes::csi_node(name)).await;
        self.api.post(NODES, node).await;
        let ready = json!({"status": {"ready": true}});
        self.api.patch(&format!("{path}/status"), ready).await;
    }

    async fn heartbeat(&self, name: &str) {
        let path = format!("{NODES}/{name}/status");
        let node = self.api.get(&path).await;
        let last = humantime::parse_rfc3339(text(&condition(&node, "Ready")["lastHeartbeatTime"]));
        if last.is_ok_and(|last| last + HEARTBEAT < SystemTime::now()) {
            let status = json!({"status": {"conditions": healthy()}});
            self.patch_unless_gone(&path, status).await;
        }
    }

    /// Starts or stops one machine, and reports which there are.
    async fn size_pool(&self, pool: &Value) {
        let (pool_name, pool_key) = (name(pool), self.key("pool-name"));
        let mut members = self.api.list(&self.path_of(MACHINE)).await;
        members.retain(|machine| {
            let is_stopped = machine["spec"]["stopped"] == true || is_deleting(machine);
            label(machine, &pool_key) == pool_name && !is_stopped
        });
        let ids = Vec::from_iter(members.iter().map(|it| self.provider_id(name(it))));
        let path = format!("{}/{pool_name}", self.path_of(POOL));
        let listed = json!({"spec": {"providerIDList": ids}, "status": {"replicas": ids.len()}});
        self.api.patch(&path, listed.clone()).await;
        self.api.patch(&format!("{path}/status"), listed).await;

        let wanted = pool["spec"]["replicas"].as_u64().unwrap() as usize;
        if members.len() < wanted {
            let number = self.made.load(Ordering::Relaxed) + 1;
            let name = format!("{}-{pool_name}-{number:02}", self.namespace);
            let labels = json!({pool_key: pool_name, self.key("cluster-name"): "demo"});
            self.add(MACHINE, &name, json!({"metadata": {"labels": labels}}))
                .await;
        } else if members.len() > wanted {
            let (marked, mut names) = (self.marked().await, members.iter().map(name));
            let honors = pool["metadata"]["annotations"][IGNORES_ANNOTATION].is_null();
            let chosen = names.find(|name| honors && marked.iter().any(|it| it == name));
            let victim = chosen.unwrap_or(name(&members[0]));
            let path = format!("{}/{victim}", self.path_of(MACHINE));
            self.patch_unless_gone(&path, json!({"spec": {"stopped": true}}))
                .await;
            self.delete("Machine", victim).await;
        }
    }

    fn path_of(&self, kind: &str) -> String {
        self.collection(&format!("{INFRASTRUCTURE}/{VERSION}"), kind)
    }

    /// The controllers may delete an object at any moment.
    async fn patch_unless_gone(&self, path: &str, patch: Value) -> bool {
        match self.api.call("PATCH", path, patch).await {
            Err(kube::Error::Api(status)) if status.code == 404 => false,
            answer => answer.expect(path).is_object(),
        }
    }
}

/// Cluster API counts a Machine as available only if its Node reports all four conditions.
fn healthy() -> Value {
    let ready = &nodes::status("True")["conditions"][0];
    let pressures = ["MemoryPressure", "DiskPressure", "PIDPressure"].map(|kind| {
        let mut pressure = ready.clone();
        (pressure["type"], pressure["status"]) = (json!(kind), json!("False"));
        pressure
    });
    pressures.into_iter().chain([ready.clone()]).collect()
}
