//! Lost replies, restarts and outages, with the simulator's inventory as the judge.
//!
//! One claim that has not launched holds up all of Karpenter, so these stories take turns.

use scalewright_proto::karpenter::provider_client::ProviderClient;
use scalewright_proto::karpenter::{Claim, Class, CreateRequest, Machine};
use scalewright_sim::{Cloud, Plant, Setting, Simulator};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::digitalocean::{droplet, ubuntu};
use super::line::{Fault, Line};
use super::objects::*;
use super::world::*;
use crate::support::*;

struct Stage {
    world: World,
    cloud: Simulator,
    line: Line,
    config: NamedTempFile,
    provider: Option<Running>,
}

#[tokio::test]
async fn karp_bridge_1_and_3_lost_replies_restarts_orphans_and_outages() {
    let cloud = Simulator::start(Cloud::DigitalOcean).await.unwrap();
    let config = config("digitalocean", "config.yaml", Some(&cloud));
    let (provider, address) = Running::provider("digitalocean", config.path()).await;
    let line = Line::to(&address);
    let world = World::start(&line.address, &ubuntu()).await;
    let mut stage = Stage {
        world,
        cloud,
        line,
        config,
        provider: Some(provider),
    };
    let foreign = stage.add_foreign_machines().await;

    let launching = stage.lose_every_reply_to_a_launch().await;
    let orphan = stage
        .an_orphan_goes_and_a_launching_machine_stays(&launching)
        .await;
    let claim = stage.restarts_make_no_second_machine(&launching).await;
    stage.silence_never_reads_as_not_found(&claim).await;

    // The other cluster's machine, the orphan and the claim's machine.
    let inventory = stage.cloud.inventory();
    assert_eq!(inventory.created, 3, "{inventory:#?}");
    let deleted: Vec<_> = inventory
        .deleted
        .iter()
        .map(|each| &each.provider_id)
        .collect();
    assert_eq!(deleted, [&launching.provider_id, &orphan.provider_id]);
    for id in foreign {
        let machine = inventory
            .machines
            .iter()
            .find(|each| each.provider_id == id);
        assert_eq!(machine.unwrap().writes, 0);
    }
    let (_, leftovers) = stage.world.finish(&[&stage.cloud.token()]).await;
    assert_eq!(leftovers, [""; 0]);
}

impl Stage {
    /// One from Karpenter in another cluster of the same name, and one from Cluster Autoscaler.
    async fn add_foreign_machines(&self) -> [String; 2] {
        let request = CreateRequest {
            class: Some(Class {
                cluster_uid: "another-cluster".to_owned(),
                name: "lab".to_owned(),
                parameters: ubuntu().to_string(),
                credentials: None,
            }),
            claim: Some(Claim {
                uid: "another-claim".to_owned(),
                name: "elsewhere".to_owned(),
                ..Default::default()
            }),
        };
        let url = format!("http://{}", self.line.address);
        let mut provider = ProviderClient::connect(url).await.unwrap();
        let reply = provider.create(request).await.unwrap().into_inner();
        assert_eq!(reply.error, None);

        let member = Plant::new(1)
            .tag("scalewright-cluster:demo")
            .tag("scalewright-owner:cluster-autoscaler")
            .tag("scalewright-group:web");
        self.cloud.plant(member).unwrap();
        let member = self.cloud.inventory().machines.pop().unwrap();
        [reply.machine.unwrap().provider_id, member.provider_id]
    }

    /// First the cloud's reply to the provider, and then each of the provider's to the bridge.
    async fn lose_every_reply_to_a_launch(&self) -> Machine {
        let once = Setting::new("lost-reply").route("create").times(1);
        self.cloud.set(once).unwrap();
        self.line.set(Fault::LoseCreateReplies);
        let pod = deployment("lost", "lost", json!({"cpu": "500m"}));
        self.world.apply([pool("lost", "lab", &[]), pod]).await;
        let machine = self.next_lost_reply(|_| true).await;
        assert!(!self.cloud.is_on("lost-reply"));
        machine
    }

    /// KARP-BRIDGE-3. The orphan is the younger, so the pass that takes it has seen the other.
    async fn an_orphan_goes_and_a_launching_machine_stays(&self, launching: &Machine) -> Machine {
        let claim = json!({
            "apiVersion": "karpenter.sh/v1",
            "kind": "NodeClaim",
            "metadata": {"name": "abandoned"},
            "spec": {"nodeClassRef": class_ref("lab"), "requirements": []},
        });
        self.world.apply([claim]).await;
        let orphan = self
            .next_lost_reply(|each| each.claim_uid != launching.claim_uid)
            .await;
        assert!(self.exists(&orphan));

        self.world.delete(CLAIMS, "abandoned").await;
        let collected = async || (!self.exists(&orphan)).then_some(());
        self.world
            .until("the orphan to be collected", collected)
            .await;
        assert!(self.exists(launching));
        orphan
    }

    async fn restarts_make_no_second_machine(&mut self, launching: &Machine) -> Value {
        // A new bridge knows nothing of the first try, and has no backoff to sit out.
        self.world.restart_bridge().await;
        assert_eq!(
            self.next_lost_reply(|_| true).await.provider_id,
            launching.provider_id
        );

        self.stop_provider();
        self.line.set(Fault::None);
        self.start_provider().await;
        let claim = self.world.claim_under("lost").await;
        assert_eq!(provider_id(&claim), launching.provider_id);
        self.world.assert_node_matches(&claim).await;
        claim
    }

    /// KARP-BRIDGE-1. A second Delete shows that the first one ended, and was not believed.
    async fn silence_never_reads_as_not_found(&mut self, claim: &Value) {
        self.world.delete(DEPLOYMENTS, "lost").await;
        let is_idle = async || {
            self.world
                .list("/api/v1/pods")
                .await
                .is_empty()
                .then_some(())
        };
        self.world.until("the pod to go", is_idle).await;

        self.line.set(Fault::Hang);
        self.world.delete(CLAIMS, name(claim)).await;
        self.assert_held_after_two_deletes(claim).await;
        self.line.set(Fault::SayNotFound);
        self.assert_held_after_two_deletes(claim).await;
        self.stop_provider();
        self.line.set(Fault::None);
        self.assert_held_after_two_deletes(claim).await;

        self.start_provider().await;
        self.world.until_removed(claim).await;
        assert!(droplet(&self.cloud, claim).is_none());
    }

    async fn assert_held_after_two_deletes(&self, claim: &Value) {
        let before = self.line.deletes();
        let repeated = async || (self.line.deletes() >= before + 2).then_some(());
        self.world.until("Delete to be repeated", repeated).await;
        let node = claim["status"]["nodeName"].as_str().unwrap();
        assert!(self.world.get(NODES, node).await.is_some());
        assert!(self.world.get(CLAIMS, name(claim)).await.is_some());
        assert!(droplet(&self.cloud, claim).is_some());
    }

    async fn next_lost_reply(&self, wanted: impl Fn(&Machine) -> bool) -> Machine {
        let before = self.line.lost().len();
        let next = async || self.line.lost().into_iter().skip(before).find(&wanted);
        self.world.until("a lost reply", next).await
    }

    fn exists(&self, machine: &Machine) -> bool {
        let all = self.cloud.inventory().machines;
        all.iter()
            .any(|each| each.provider_id == machine.provider_id)
    }

    fn stop_provider(&mut self) {
        self.line.disconnect();
        self.provider = None;
    }

    async fn start_provider(&mut self) {
        let (provider, address) = Running::provider("digitalocean", self.config.path()).await;
        self.line.connect(&address);
        self.provider = Some(provider);
    }
}
