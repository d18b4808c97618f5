//! A fake of Cluster API's controllers. It acts only when a test calls it.

use std::{sync::atomic::Ordering, time::Duration};

use serde_json::{Value, json};
use tokio::time::sleep;

use super::namespace::{Namespace, name};

const REVISION: &str = "machinedeployment.clusters.x-k8s.io/revision";

fn owner(object: &Value) -> Value {
    json!([{
        "apiVersion": object["apiVersion"],
        "kind": object["kind"],
        "name": name(object),
        "uid": object["metadata"]["uid"],
    }])
}

fn owned_by<'a>(objects: &'a [Value], parent: &Value) -> Vec<&'a Value> {
    let is_owned = |object: &&Value| {
        object["metadata"]["ownerReferences"][0]["uid"] == parent["metadata"]["uid"]
    };
    objects.iter().filter(is_owned).collect()
}

fn is_deleting(machine: &Value) -> bool {
    machine["metadata"]["deletionTimestamp"].is_string()
}

impl Namespace {
    pub async fn keep_reconciling(&self) {
        loop {
            self.reconcile().await;
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// Brings every group to its replicas, with Machines that have joined.
    pub async fn reconcile(&self) {
        self.make_and_delete_machines().await;
        for machine in self.list("Machine").await {
            if is_deleting(&machine) {
                let released = json!({"metadata": {"finalizers": null}});
                self.patch("Machine", name(&machine), released).await;
            } else if machine["status"]["nodeRef"].is_null() {
                self.join(name(&machine)).await;
            }
        }
    }

    pub async fn join(&self, machine: &str) {
        let joined = json!({
            "spec": {"providerID": format!("test://zone-a/{machine}")},
            "status": {"nodeRef": {"name": machine}},
        });
        self.patch("Machine", machine, joined).await;
    }

    /// Leaves new Machines pending, and deleted ones held by their finalizers.
    pub async fn make_and_delete_machines(&self) {
        let sets = self.list("MachineSet").await;
        for deployment in self.list("MachineDeployment").await {
            let replicas = &deployment["spec"]["replicas"];
            match owned_by(&sets, &deployment)[..] {
                [] => self.add_set(&deployment, 1, replicas).await,
                [set] if set["spec"]["replicas"] != *replicas => {
                    self.patch(
                        "MachineSet",
                        name(set),
                        json!({"spec": {"replicas": replicas}}),
                    )
                    .await;
                }
                _ => {}
            }
        }
        let (sets, machines) = (self.list("MachineSet").await, self.list("Machine").await);
        for set in &sets {
            self.size_set(set, owned_by(&machines, set)).await;
        }
    }

    pub async fn add_set(&self, deployment: &Value, revision: u32, replicas: &Value) {
        let mut set = json!({
            "apiVersion": self.api_version(),
            "kind": "MachineSet",
            "metadata": {
                "name": format!("{}-r{revision}", name(deployment)),
                "annotations": deployment["metadata"]["annotations"],
                "labels": deployment["spec"]["template"]["metadata"]["labels"],
                "ownerReferences": owner(deployment),
            },
            "spec": deployment["spec"],
        });
        set["metadata"]["annotations"][REVISION] = json!(revision.to_string());
        set["spec"]["replicas"] = replicas.clone();
        self.create(set).await;
    }

    /// As in Cluster API, Machines that are being deleted still count.
    async fn size_set(&self, set: &Value, mut machines: Vec<&Value>) {
        let wanted = set["spec"]["replicas"].as_u64().unwrap() as usize;
        for _ in machines.len()..wanted {
            self.add_machine(set).await;
        }
        machines.sort_by_key(|machine| {
            let has_joined = machine["status"]["nodeRef"].is_object();
            (
                !is_deleting(machine),
                !self.is_marked(machine),
                has_joined,
                name(machine),
            )
        });
        for machine in machines.iter().take(machines.len().saturating_sub(wanted)) {
            self.delete("Machine", name(machine)).await;
        }
    }

    pub async fn add_machine(&self, parent: &Value) -> String {
        let template = &parent["spec"]["template"];
        let pool = template["metadata"]["labels"]["pool"].as_str().unwrap();
        let name = format!(
            "{pool}-{:02}",
            self.made.fetch_add(1, Ordering::Relaxed) + 1
        );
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
