//! The soak's judge can fail. Each test does one harm to a simulator, as a faulty provider would.

use scalewright::{
    Credential, Error,
    http::{Api, Rejection},
};
use scalewright_proving::soak::{Harm, Record};
use scalewright_sim::{Cloud, Simulator};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

const WEB: &str = "scalewright-group:web";
const MANAGED: &str = "projects/demo/zones/us-central1-a/instanceGroupManagers/demo-web";

struct Trial {
    sim: Simulator,
    api: Api,
    record: Record,
    _token: NamedTempFile,
}

impl Trial {
    async fn start(cloud: Cloud) -> Self {
        let sim = Simulator::start(cloud).await.unwrap();
        let token = NamedTempFile::new().unwrap();
        std::fs::write(&token, sim.token()).unwrap();
        let map_error = |it: &Rejection| Error::new(it.usual_kind(), it.to_string());
        let api = Api::new(&sim.api_url(), Credential::file(token.path()), map_error).unwrap();
        let mut record = Record::default();
        record.started(sim.now());
        Self {
            sim,
            api,
            record,
            _token: token,
        }
    }

    /// Moves the clock, so that no two events share a moment.
    fn now(&self) -> f64 {
        self.sim.advance(std::time::Duration::from_secs(5)).unwrap();
        self.sim.now()
    }

    async fn create(&self, name: &str, tag: &str) -> String {
        self.now();
        let droplet =
            json!({"name": name, "size": "c-2", "region": "nyc3", "image": 1, "tags": [tag]});
        let request = self.api.post("v2/droplets").json(&droplet);
        let answer: Value = request.send().await.unwrap();
        format!("digitalocean://{}", answer["droplet"]["id"])
    }

    async fn delete(&self, id: &str) {
        self.now();
        let path = id.replace("digitalocean://", "v2/droplets/");
        self.api.delete(&path).send::<()>().await.unwrap();
    }

    async fn delete_as_asked(&mut self, id: &str) {
        self.record.deleted(id, self.now());
        self.delete(id).await;
    }

    async fn resize(&self, size: u32) {
        self.now();
        let request = self.api.post(&format!("{MANAGED}/resize"));
        request.query("size", size).send::<Value>().await.unwrap();
        self.now();
    }

    fn harms(&self) -> Vec<Harm> {
        let findings = self.record.judge(&self.sim.inventory());
        findings.into_iter().map(|finding| finding.harm).collect()
    }
}

#[tokio::test]
async fn a_machine_that_is_left_is_leaked() {
    let mut trial = Trial::start(Cloud::DigitalOcean).await;
    trial.record.increased("web", 1);
    let id = trial.create("a", WEB).await;
    assert_eq!(trial.harms(), [Harm::Leaked]);
    trial.delete_as_asked(&id).await;
    assert_eq!(trial.harms(), []);
}

#[tokio::test]
async fn two_machines_of_one_launch_or_claim_are_doubled_even_if_both_are_deleted() {
    for (names, tag) in [(["a", "a"], WEB), (["a", "b"], "scalewright-claim:c")] {
        let mut trial = Trial::start(Cloud::DigitalOcean).await;
        trial.record.increased("web", 2);
        let first = trial.create(names[0], tag).await;
        let second = trial.create(names[1], tag).await;
        trial.delete_as_asked(&first).await;
        trial.delete_as_asked(&second).await;
        assert_eq!(trial.harms(), [Harm::Doubled], "{tag}");
    }
}

#[tokio::test]
async fn a_claim_may_replace_a_machine_that_the_cloud_has_lost() {
    let mut trial = Trial::start(Cloud::DigitalOcean).await;
    let first = trial.create("a", "scalewright-claim:c").await;
    trial.sim.destroy(&first).unwrap();
    let second = trial.create("a", "scalewright-claim:c").await;
    trial.delete_as_asked(&second).await;
    assert_eq!(trial.harms(), []);
}

#[tokio::test]
async fn more_machines_than_this_process_was_asked_for_are_doubled() {
    let mut trial = Trial::start(Cloud::Gce).await;
    trial.record.increased("demo-web", 5);
    trial.record.started(trial.now());
    trial.record.increased("demo-web", 1);
    trial.resize(2).await;
    assert_eq!(trial.harms(), [Harm::Leaked, Harm::Leaked, Harm::Doubled]);
}

#[tokio::test]
async fn a_foreign_machine_is_wrongly_deleted_even_if_it_was_named() {
    let mut trial = Trial::start(Cloud::DigitalOcean).await;
    let foreign = trial.sim.inventory().machines[0].provider_id.clone();
    trial.delete_as_asked(&foreign).await;
    assert_eq!(trial.harms(), [Harm::WronglyDeleted]);
}

#[tokio::test]
async fn a_machine_that_is_named_only_afterwards_is_wrongly_deleted() {
    let mut trial = Trial::start(Cloud::DigitalOcean).await;
    trial.record.increased("web", 1);
    let id = trial.create("a", WEB).await;
    trial.delete(&id).await;
    trial.record.deleted(&id, trial.now());
    assert_eq!(trial.harms(), [Harm::WronglyDeleted]);
}

#[tokio::test]
async fn a_placeholder_or_a_decrease_may_take_only_a_machine_that_has_not_run() {
    for (ran, harms) in [(false, vec![]), (true, vec![Harm::WronglyDeleted])] {
        let mut single = Trial::start(Cloud::DigitalOcean).await;
        let mut managed = Trial::start(Cloud::Gce).await;
        single.record.increased("web", 1);
        single.create("a", WEB).await;
        managed.record.increased("demo-web", 1);
        managed.resize(1).await;
        let [id, _] = [&mut single, &mut managed].map(|trial| {
            let inventory = trial.sim.inventory();
            let id = inventory.launched().next().unwrap().provider_id.clone();
            if ran {
                trial.record.saw_running(&id, trial.now());
            }
            id
        });

        single.record.deleted("a", single.now());
        single.delete(&id).await;
        assert_eq!(single.harms(), harms);
        managed.record.cancelled("demo-web", managed.now());
        managed.resize(0).await;
        assert_eq!(managed.harms(), harms);
    }
}
