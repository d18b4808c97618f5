//! MachineSets and Machines that a test writes itself, where no controller will change them.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::namespace::{Namespace, name};

fn owner(object: &Value) -> Value {
    json!([{
        "apiVersion": object["apiVersion"],
        "kind": object["kind"],
        "name": name(object),
        "uid": object["metadata"]["uid"],
    }])
}

fn owns_any(parent: &Value, objects: &[Value]) -> bool {
    let is_owned = |object: &Value| object["metadata"]["ownerReferences"] == owner(parent);
    objects.iter().any(is_owned)
}

impl Namespace {
    /// Makes the MachineDeployment `web` with running Machines, `web-01` and so on.
    pub async fn web(&self, replicas: u32) -> String {
        let id = self
            .group("MachineDeployment", "web", replicas, json!({}))
            .await;
        self.add_running_machines().await;
        id
    }

    pub async fn add_running_machines(&self) {
        for machine in self.add_pending_machines().await {
            self.join(&machine).await;
        }
    }

    /// Gives each new group as many Machines as it has replicas, and returns their names.
    pub async fn add_pending_machines(&self) -> Vec<String> {
        let sets = self.list("MachineSet").await;
        for deployment in self.list("MachineDeployment").await {
            if !owns_any(&deployment, &sets) {
                self.add_set(&deployment).await;
            }
        }
        let (machines, mut added) = (self.list("Machine").await, Vec::new());
        for set in self.list("MachineSet").await {
            if !owns_any(&set, &machines) {
                for _ in 0..set["spec"]["replicas"].as_u64().unwrap() {
                    added.push(self.add_machine(&set).await);
                }
            }
        }
        added
    }

    pub async fn join(&self, machine: &str) {
        let joined = json!({
            "spec": {"providerID": format!("test://zone-a/{machine}")},
            "status": {"nodeRef": {"name": machine}},
        });
        self.patch("Machine", machine, joined).await;
    }

    async fn add_set(&self, deployment: &Value) {
        self.create(json!({
            "apiVersion": self.api_version(),
            "kind": "MachineSet",
            "metadata": {
                "name": format!("{}-set", name(deployment)),
                "annotations": deployment["metadata"]["annotations"],
                "labels": deployment["spec"]["template"]["metadata"]["labels"],
                "ownerReferences": owner(deployment),
            },
            "spec": deployment["spec"],
        }))
        .await;
    }

    pub async fn add_machine(&self, parent: &Value) -> String {
        let template = &parent["spec"]["template"];
        let pool = template["metadata"]["labels"]["pool"].as_str().unwrap();
        let number = self.fixtures.fetch_add(1, Ordering::Relaxed) + 1;
        let name = format!("{pool}-{number:02}");
        let machine = json!({
            "apiVersion": self.api_version(),
            "kind": "Machine",
            "metadata": {
                "name": name,
                "labels": template["metadata"]["labels"],
                "finalizers": ["machine.cluster.x-k8s.io"],
                "ownerReferences": owner(parent),
            },
            "spec": template["spec"],
        });
        self.create(machine).await;
        name
    }
}
