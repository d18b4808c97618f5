//! Lost replies, restarts, outages and late failures, with the simulator's inventory as the judge.
//!
//! One claim that has not launched holds up all of Karpenter, so these scenarios take turns.

use scalewright_e2e::{Process, assert_has, sandbox::members};
use scalewright_proto::karpenter::provider_client::ProviderClient;
use scalewright_proto::karpenter::{Claim, Class, CreateRequest, Machine};
use scalewright_sim::{Cloud, Setting, Simulator};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::bridge::*;
use super::digitalocean::{droplet, ubuntu};
use super::objects::*;
use super::proxy::{Fault, FaultyProxy};
use crate::support::programs;

struct Fixture {
    karpenter: Karpenter,
    cloud: Simulator,
    proxy: FaultyProxy,
    config: NamedTempFile,
    provider: Option<Process>,
}

#[tokio::test]
async fn karp_bridge_1_and_3_lost_replies_restarts_orphans_and_outages() {
    let cloud = Simulator::start(Cloud::DigitalOcean).await.unwrap();
    let config = config("digitalocean", "config.yaml", Some(&cloud));
    let (provider, address) = programs::provider("digitalocean", config.path()).await;
    let proxy = FaultyProxy::to(&address);
    let karpenter = Karpenter::start(&proxy.address, &ubuntu()).await;
    let mut fixture = Fixture {
        karpenter,
        cloud,
        proxy,
        config,
        provider: Some(provider),
    };
    let foreign = fixture.add_foreign_machines().await;

    let launching = fixture.lose_every_reply_to_a_launch().await;
    let orphan = fixture
        .an_orphan_goes_and_a_launching_machine_stays(&launching)
        .await;
    let claim = fixture.restarts_make_no_second_machine(&launching).await;
    fixture.silence_never_reads_as_not_found(&claim).await;

    // The other cluster's machine, the orphan and the claim's machine.
    let inventory = fixture.cloud.inventory();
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
    fixture.a_late_failure_is_reported_with_its_cause().await;
    let (_, leftovers) = fixture.karpenter.finish(&[&fixture.cloud.token()]).await;
    assert_eq!(leftovers, [""; 0]);
}

/// A claim of no pool, which nothing replaces.
fn lone_claim(name: &str) -> Value {
    json!({
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodeClaim",
        "metadata": {"name": name},
        "spec": {"nodeClassRef": class_ref("lab"), "requirements": []},
    })
}

impl Fixture {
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
        let url = format!("http://{}", self.proxy.address);
        let mut provider = ProviderClient::connect(url).await.unwrap();
        let reply = provider.create(request).await.unwrap().into_inner();
        assert_eq!(reply.error, None);

        self.cloud.plant(members(1, "demo", "web")).unwrap();
        let member = self.cloud.inventory().machines.pop().unwrap();
        [reply.machine.unwrap().provider_id, member.provider_id]
    }

    /// First the cloud's reply to the provider, and then each of the provider's to the bridge.
    async fn lose_every_reply_to_a_launch(&self) -> Machine {
        let once = Setting::new("lost-reply").route("create").times(1);
        self.cloud.set(once).unwrap();
        self.proxy.set(Fault::LoseCreateReplies);
        let pod = deployment("lost", "lost", json!({"cpu": "500m"}));
        self.karpenter.apply([pool("lost", "lab", &[]), pod]).await;
        let machine = self.next_lost_reply(|_| true).await;
        assert!(!self.cloud.is_on("lost-reply"));
        machine
    }

    /// KARP-BRIDGE-3. The orphan is the younger, so the pass that takes it has seen the other.
    async fn an_orphan_goes_and_a_launching_machine_stays(&self, launching: &Machine) -> Machine {
        self.karpenter.apply([lone_claim("abandoned")]).await;
        let orphan = self
            .next_lost_reply(|each| each.claim_uid != launching.claim_uid)
            .await;
        assert!(self.exists(&orphan));

        self.karpenter.delete(CLAIMS, "abandoned").await;
        let collected = async || (!self.exists(&orphan)).then_some(());
        self.karpenter
            .until("the orphan to be collected", collected)
            .await;
        assert!(self.exists(launching));
        orphan
    }

    async fn restarts_make_no_second_machine(&mut self, launching: &Machine) -> Value {
        // A new bridge knows nothing of the first try, and has no backoff to sit out.
        self.karpenter.restart_bridge().await;
        assert_eq!(
            self.next_lost_reply(|_| true).await.provider_id,
            launching.provider_id
        );

        self.stop_provider();
        self.proxy.set(Fault::None);
        self.start_provider().await;
        let claim = self.karpenter.claim_under("lost").await;
        assert_eq!(provider_id(&claim), launching.provider_id);
        self.karpenter.assert_node_matches(&claim).await;
        claim
    }

    /// KARP-BRIDGE-1. A second Delete shows that the first one ended, and was not believed.
    async fn silence_never_reads_as_not_found(&mut self, claim: &Value) {
        self.karpenter.delete(DEPLOYMENTS, "lost").await;
        let is_idle = async || {
            self.karpenter
                .list("/api/v1/pods")
                .await
                .is_empty()
                .then_some(())
        };
        self.karpenter.until("the pod to go", is_idle).await;

        self.proxy.set(Fault::Hang);
        self.karpenter.delete(CLAIMS, name(claim)).await;
        self.assert_held_after_two_deletes(claim).await;
        self.proxy.set(Fault::SayNotFound);
        self.assert_held_after_two_deletes(claim).await;
        self.stop_provider();
        self.proxy.set(Fault::None);
        self.assert_held_after_two_deletes(claim).await;

        self.start_provider().await;
        self.karpenter.until_removed(claim).await;
        assert!(droplet(&self.cloud, claim).is_none());
    }

    /// Karpenter alone would wait for the Node for longer than this test does.
    async fn a_late_failure_is_reported_with_its_cause(&self) {
        self.cloud.set(Setting::new("create-errors")).unwrap();
        self.karpenter.apply([lone_claim("doomed")]).await;
        let reported = async || {
            let mut events = self.karpenter.list(EVENTS).await.into_iter();
            events.find(|event| event["reason"] == "MachineFailed")
        };
        let event = self.karpenter.until("the failure's Event", reported).await;
        assert_eq!(event["involvedObject"]["name"], "doomed");
        assert_has(text(&event["message"]), "create action errored");
        assert_has(&self.karpenter.log(), "create action errored");
        self.karpenter.until_gone(CLAIMS, "doomed").await;
    }

    async fn assert_held_after_two_deletes(&self, claim: &Value) {
        let before = self.proxy.deletes();
        let repeated = async || (self.proxy.deletes() >= before + 2).then_some(());
        self.karpenter
            .until("Delete to be repeated", repeated)
            .await;
        let node = claim["status"]["nodeName"].as_str().unwrap();
        assert!(self.karpenter.find(NODES, node).await.is_some());
        assert!(self.karpenter.find(CLAIMS, name(claim)).await.is_some());
        assert!(droplet(&self.cloud, claim).is_some());
    }

    async fn next_lost_reply(&self, wanted: impl Fn(&Machine) -> bool) -> Machine {
        let before = self.proxy.lost().len();
        let next = async || self.proxy.lost().into_iter().skip(before).find(&wanted);
        self.karpenter.until("a lost reply", next).await
    }

    fn exists(&self, machine: &Machine) -> bool {
        let all = self.cloud.inventory().machines;
        all.iter()
            .any(|each| each.provider_id == machine.provider_id)
    }

    fn stop_provider(&mut self) {
        self.proxy.disconnect();
        self.provider = None;
    }

    async fn start_provider(&mut self) {
        let (provider, address) = programs::provider("digitalocean", self.config.path()).await;
        self.proxy.connect(&address);
        self.provider = Some(provider);
    }
}
