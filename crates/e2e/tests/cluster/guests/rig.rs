//! A lab with guests around the Compute Engine provider, and what must hold of any guest's Node.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use scalewright_e2e::{Caller, Process, assert_has, workspace};
use scalewright_lab::{Guests, Lab, NodeClass, PAUSE_IMAGE, Provider, Workload};
use scalewright_proto::externalgrpc::NodeGroupTemplateNodeInfoRequest;
use scalewright_proto::kubernetes::{Node, Quantity};
use scalewright_sim::{Cloud, Machine, Simulator};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::api::{KubeApi, NODES};
use crate::support::objects::{holds, items, name, text};
use crate::support::{control_plane, programs};

pub const GROUP: &str = "web";
pub const PARAMETERS: &str = "{template: global/instanceTemplates/demo-node}";
pub const PODS: &str = "/api/v1/namespaces/default/pods";
pub const REFUSAL: &str = "runs the pod default/fill";

/// Longer than the lab gives a guest, so that a failure comes with the boot log.
const LIMIT: Duration = Duration::from_secs(20 * 60);

pub struct Rig {
    pub lab: Lab,
    pub api: KubeApi,
    pub cloud: Arc<Simulator>,
    /// Its calls pass through the lab, as an autoscaler's do.
    pub caller: Caller,
    _provider: Process,
    _config: TempDir,
}

/// The sample that the book uses, for a simulator at that address.
pub fn sample(simulator: &str, edits: &[(&str, &str)]) -> (TempDir, PathBuf) {
    let edits = [&[("http://127.0.0.1:8092", simulator)], edits].concat();
    workspace::copy_sample("gce", "config.guests.yaml", &edits)
}

impl Rig {
    pub async fn start(class: Option<NodeClass>) -> Self {
        Self::with_images(class, &[]).await
    }

    pub async fn with_images(class: Option<NodeClass>, archives: &[PathBuf]) -> Self {
        let image = workspace::installer().guest_image().await.unwrap();
        let cloud = Arc::new(Simulator::start(Cloud::Gce).await.unwrap());
        let cluster = control_plane::start().await;
        cluster.accept_joins().await.unwrap();

        let (folder, config) = sample(&cloud.url(), &[]);
        std::fs::copy(cluster.kubeconfig(), folder.path().join("kubeconfig")).unwrap();
        let flags = "--insecure --kubeconfig kubeconfig";
        let (process, address) = programs::provider_with("gce", &config, flags).await;
        let mut provider = Provider::new(&address, None).unwrap();
        if let Some(class) = class {
            provider = provider.for_karpenter(class);
        }

        let lab = control_plane::lab_in(cluster, provider).await;
        // Removing the Node is then up to the provider, or to Karpenter.
        lab.keep_nodes();
        let mut guests = Guests::new(image, cloud.clone());
        for archive in archives {
            guests = guests.with_images(archive).unwrap();
        }
        lab.boot_guests(guests);
        Self {
            api: KubeApi(lab.cluster().client()),
            caller: Caller::to(lab.provider_address()),
            lab,
            cloud,
            _provider: process,
            _config: folder,
        }
    }

    pub async fn until(&self, what: &str, holds: impl AsyncFn() -> bool) {
        let slowly = || async {
            // The guest needs the cores more.
            tokio::time::sleep(Duration::from_secs(1)).await;
            holds().await
        };
        tokio::select! {
            waited = self.lab.wait_until(what, LIMIT, slowly) => waited.unwrap(),
            failure = self.lab.failed_join() => panic!("{failure:#}"),
        }
    }

    pub async fn apply(&self, object: Value) {
        let workload = Workload::parse(&object.to_string()).unwrap();
        workload.apply(self.lab.cluster()).await.unwrap();
    }

    /// Creates the pod `fill`, which asks for all of `allocatable`, to the byte.
    pub async fn create_pod(&self, allocatable: &Value) {
        let resources = ["cpu", "memory", "ephemeral-storage"];
        let requests = Value::from_iter(resources.map(|it| (it, allocatable[it].clone())));
        let container =
            json!({"name": "main", "image": PAUSE_IMAGE, "resources": {"requests": requests}});
        self.apply(json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "fill"},
            "spec": {
                "containers": [container],
                "nodeSelector": {"example.com/tier": "web"},
                "tolerations": [{"key": "example.com/dedicated", "operator": "Exists"}],
            },
        }))
        .await;
    }

    /// Gives the one machine and its Node, once the pod's container really runs there.
    pub async fn until_pod_runs(&self) -> (Machine, Value) {
        let runs = async || holds(&self.api.get(&format!("{PODS}/fill")).await, "Ready");
        self.until("the pod to run", runs).await;
        let machines = Vec::from_iter(self.cloud.inventory().launched().cloned());
        let [machine] = machines.try_into().unwrap();
        let [node] = self.api.list(NODES).await.try_into().unwrap();

        let script = "ctr --namespace k8s.io containers list";
        let containers = self.lab.run_in_guest(&machine.provider_id, script).await;
        // One is the pod's sandbox.
        assert_eq!(containers.unwrap().matches(PAUSE_IMAGE).count(), 2);
        (machine, node)
    }

    /// The kubelet got its certificate with a token that expires, made for this launch.
    pub async fn assert_joined_with_a_minted_token(&self, machine: &Machine) {
        let requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
        let [request] = self.api.list(requests).await.try_into().unwrap();
        let user = text(&request["spec"]["username"]);
        let id = user.strip_prefix("system:bootstrap:").expect(user);
        assert_has(&machine.metadata["user-data"], &format!("{id}."));

        let secrets = "/api/v1/namespaces/kube-system/secrets";
        let [secret] = self.api.list(secrets).await.try_into().unwrap();
        assert_eq!(name(&secret), format!("bootstrap-token-{id}"));
        assert!(secret["data"]["expiration"].is_string());
    }

    /// The machine was not touched, and its pod runs on.
    pub async fn assert_spared(&self, machine: &Machine) {
        let inventory = self.cloud.inventory();
        let found = inventory.launched().find(|it| it.id == machine.id);
        assert_eq!(found.map(|it| it.deleted_at), Some(None));
        assert!(holds(&self.api.get(&format!("{PODS}/fill")).await, "Ready"));
    }

    pub async fn until_nothing_is_left(self, machine: &Machine) {
        let is_empty = async || {
            self.cloud.inventory().launched().count() == 0 && self.api.list(NODES).await.is_empty()
        };
        self.until("the machine and its Node to go", is_empty).await;
        let has_ended = async || {
            let outcome = self.lab.run_in_guest(&machine.provider_id, "true").await;
            outcome.is_err_and(|error| error.to_string().contains("has no guest"))
        };
        self.until("the guest to end", has_ended).await;
        assert_eq!(self.cloud.inventory().created, 1);
        assert_eq!(self.lab.stop().await.leftovers.unwrap(), [""; 0]);
    }

    /// The group's template, with the fields of a Node.
    pub async fn template(&self) -> Value {
        let request = NodeGroupTemplateNodeInfoRequest { id: GROUP.into() };
        let mut client = self.caller.grpc();
        let answer = client.node_group_template_node_info(request).await.unwrap();
        let node: Node = prost::Message::decode(&*answer.into_inner().node_bytes).unwrap();
        let amount = |(name, amount): (String, Quantity)| (name, amount.string);
        let allocatable = node.status.unwrap().allocatable.into_iter().map(amount);
        let taints = node.spec.unwrap().taints.into_iter();
        let taints =
            taints.map(|it| json!({"key": it.key, "value": it.value, "effect": it.effect}));
        json!({
            "metadata": {"labels": node.metadata.unwrap().labels},
            "spec": {"taints": Value::from_iter(taints)},
            "status": {"allocatable": Value::from_iter(allocatable)},
        })
    }
}

/// `promise` is a group's template or a NodeClaim, which have these fields in the same places.
pub fn assert_node_equals(node: &Value, promise: &Value, machine: &Machine) {
    assert_eq!(node["spec"]["providerID"], machine.provider_id);

    for (key, value) in promise["metadata"]["labels"].as_object().unwrap() {
        if key != "kubernetes.io/hostname" {
            assert_eq!(node["metadata"]["labels"][key], *value, "{key}");
        }
    }
    assert_eq!(node["metadata"]["labels"]["example.com/release"], "1.10");

    let taints = |object: &Value| Vec::from_iter(items(&object["spec"]["taints"]).cloned());
    assert_eq!(taints(node), taints(promise));
    assert_eq!(taints(node).len(), 1);

    // A kubelet spells an amount in its own way, and lists the huge pages that it has none of.
    let allocatable = |object: &Value| {
        let amounts = object["status"]["allocatable"].as_object().unwrap().iter();
        let amounts = amounts.map(|(name, it)| (name.clone(), text(it).parse().unwrap()));
        let is_some = |(_, amount): &(_, scalewright::Quantity)| amount.as_f64() > 0.0;
        Vec::from_iter(amounts.filter(is_some))
    };
    assert_eq!(allocatable(node), allocatable(promise));
}
