//! The soak's judge can fail. Each test does one harm to a simulator, as a faulty provider would.

use scalewright::{
    Credential, Error,
    http::{Api, Rejection},
};
use scalewright_e2e::soak::{Harm, Owner, Record};
use scalewright_sim::{Cloud, Entrance, Plant, Simulator};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

const WEB: &str = "scalewright-group:web";
const MANAGED: &str = "projects/demo/zones/us-central1-a/instanceGroupManagers/demo-web";

struct Fixture {
    sim: Simulator,
    entrance: Entrance,
    api: Api,
    record: Record,
    token: NamedTempFile,
}

impl Fixture {
    async fn start(cloud: Cloud) -> Self {
        let sim = Simulator::start(cloud).await.unwrap();
        let token = NamedTempFile::new().unwrap();
        std::fs::write(&token, sim.token()).unwrap();
        let map_error = |it: &Rejection| Error::new(it.usual_kind(), it.to_string());
        let entrance = sim.add_entrance().await.unwrap();
        let api = Api::new(
            entrance.api_url(),
            Credential::file(token.path()),
            map_error,
        )
        .unwrap();
        let mut record = Record::default();
        record.started(sim.now());
        Self {
            sim,
            api,
            record,
            token,
            entrance,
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

    fn note_writes_of(&mut self, process: &str) {
        self.record.wrote(process, self.entrance.take_writes());
    }

    fn pass_lease(&mut self, owner: Owner, holder: Option<&str>) {
        self.record.lease_passed(owner, holder, self.now());
    }

    fn harms(&self) -> Vec<Harm> {
        let findings = self.record.judge(&self.sim.inventory());
        findings.into_iter().map(|finding| finding.harm).collect()
    }
}

#[tokio::test]
async fn a_machine_that_is_left_is_leaked() {
    let mut fixture = Fixture::start(Cloud::DigitalOcean).await;
    fixture.record.increased("web", 1);
    let id = fixture.create("a", WEB).await;
    assert_eq!(fixture.harms(), [Harm::Leaked]);
    fixture.delete_as_asked(&id).await;
    assert_eq!(fixture.harms(), []);
}

#[tokio::test]
async fn two_machines_of_one_launch_or_claim_are_doubled_even_if_both_are_deleted() {
    for (names, tag) in [(["a", "a"], WEB), (["a", "b"], "scalewright-claim:c")] {
        let mut fixture = Fixture::start(Cloud::DigitalOcean).await;
        fixture.record.increased("web", 2);
        let first = fixture.create(names[0], tag).await;
        let second = fixture.create(names[1], tag).await;
        fixture.delete_as_asked(&first).await;
        fixture.delete_as_asked(&second).await;
        assert_eq!(fixture.harms(), [Harm::Doubled], "{tag}");
    }
}

#[tokio::test]
async fn a_claim_may_replace_a_machine_that_the_cloud_has_lost() {
    let mut fixture = Fixture::start(Cloud::DigitalOcean).await;
    let first = fixture.create("a", "scalewright-claim:c").await;
    fixture.sim.destroy(&first).unwrap();
    let second = fixture.create("a", "scalewright-claim:c").await;
    fixture.delete_as_asked(&second).await;
    assert_eq!(fixture.harms(), []);
}

#[tokio::test]
async fn more_machines_than_this_process_was_asked_for_are_doubled() {
    let mut fixture = Fixture::start(Cloud::Gce).await;
    fixture.record.increased("demo-web", 5);
    fixture.record.started(fixture.now());
    fixture.record.increased("demo-web", 1);
    fixture.resize(2).await;
    assert_eq!(fixture.harms(), [Harm::Leaked, Harm::Leaked, Harm::Doubled]);
}

#[tokio::test]
async fn a_foreign_machine_is_wrongly_deleted_even_if_it_was_named() {
    let mut fixture = Fixture::start(Cloud::DigitalOcean).await;
    let foreign = fixture.sim.inventory().machines[0].provider_id.clone();
    fixture.delete_as_asked(&foreign).await;
    assert_eq!(fixture.harms(), [Harm::WronglyDeleted]);
}

#[tokio::test]
async fn a_machine_that_is_named_only_afterwards_is_wrongly_deleted() {
    let mut fixture = Fixture::start(Cloud::DigitalOcean).await;
    fixture.record.increased("web", 1);
    let id = fixture.create("a", WEB).await;
    fixture.delete(&id).await;
    fixture.record.deleted(&id, fixture.now());
    assert_eq!(fixture.harms(), [Harm::WronglyDeleted]);
}

#[tokio::test]
async fn a_placeholder_or_a_decrease_may_take_only_a_machine_that_has_not_run() {
    for (ran, harms) in [(false, vec![]), (true, vec![Harm::WronglyDeleted])] {
        let mut single = Fixture::start(Cloud::DigitalOcean).await;
        let mut managed = Fixture::start(Cloud::Gce).await;
        single.record.increased("web", 1);
        single.create("a", WEB).await;
        managed.record.increased("demo-web", 1);
        managed.resize(1).await;
        let [id, _] = [&mut single, &mut managed].map(|fixture| {
            let inventory = fixture.sim.inventory();
            let id = inventory.launched().next().unwrap().provider_id.clone();
            if ran {
                fixture.record.saw_running(&id, fixture.now());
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

#[tokio::test]
async fn a_machine_is_deleted_in_use_unless_its_node_was_drained_first() {
    for (is_drained, harms) in [(true, vec![]), (false, vec![Harm::DeletedInUse])] {
        let mut fixture = Fixture::start(Cloud::DigitalOcean).await;
        fixture.record.increased("web", 1);
        let id = fixture.create("a", WEB).await;
        fixture.record.came_into_use(&id, fixture.now());
        if is_drained {
            fixture.record.went_out_of_use(&id, fixture.now());
        }
        fixture.delete_as_asked(&id).await;
        fixture.record.went_out_of_use(&id, fixture.now());
        assert_eq!(fixture.harms(), harms);
    }
}

#[tokio::test]
async fn a_pod_that_returns_is_excused_for_an_instant_and_the_api_servers_delay() {
    let cases = [
        (0.4, 0.0, vec![]),
        (0.75, 0.0, vec![Harm::DeletedInUse]),
        (2.0, 1.6, vec![]),
        (2.0, 1.4, vec![Harm::DeletedInUse]),
    ];
    for (stay, delay, harms) in cases {
        let mut fixture = Fixture::start(Cloud::DigitalOcean).await;
        fixture.record.increased("web", 1);
        let id = fixture.create("a", WEB).await;
        fixture.delete_as_asked(&id).await;
        let inventory = fixture.sim.inventory();
        let returned = inventory.deleted[0].deleted_at.unwrap() - stay;
        fixture.record.came_into_use(&id, returned);
        fixture.record.asked_api_server(returned, returned + delay);
        // A delay at another time excuses nothing.
        fixture.record.asked_api_server(returned - 9.0, returned);
        assert_eq!(fixture.harms(), harms, "{stay} {delay}");
        assert_eq!(
            fixture.record.near_misses(&inventory).len(),
            1 - harms.len()
        );
    }
}

#[tokio::test]
async fn the_second_clusters_machine_must_stay_even_if_it_was_named() {
    let mut fixture = Fixture::start(Cloud::DigitalOcean).await;
    let planted = fixture.sim.plant(Plant::new(1).tag(WEB)).unwrap();
    let id = format!("digitalocean://{}", planted[0]);
    fixture.record.is_in_second_cluster(&id);
    assert_eq!(fixture.harms(), []);
    fixture.delete_as_asked(&id).await;
    assert_eq!(fixture.harms(), [Harm::TookFromSecondCluster]);
}

#[tokio::test]
async fn a_create_in_the_swapped_account_is_found_even_if_the_machine_is_deleted() {
    let mut fixture = Fixture::start(Cloud::DigitalOcean).await;
    fixture.record.forbade("swapped");
    fixture.record.increased("web", 2);
    fixture.pass_lease(Owner::ClusterAutoscaler, Some("one"));
    let ours = fixture.create("a", WEB).await;
    fixture.delete_as_asked(&ours).await;
    fixture.note_writes_of("one");
    assert_eq!(fixture.harms(), []);

    std::fs::write(&fixture.token, fixture.sim.add_account("swapped").unwrap()).unwrap();
    let theirs = fixture.create("b", WEB).await;
    fixture.note_writes_of("one");
    fixture.sim.destroy(&theirs).unwrap();
    assert_eq!(fixture.harms(), [Harm::WroteToSwappedAccount]);
}

#[tokio::test]
async fn a_write_to_the_swapped_project_is_found_although_the_cloud_refuses_it() {
    let mut fixture = Fixture::start(Cloud::Gce).await;
    fixture.record.forbade("swapped");
    fixture.pass_lease(Owner::ClusterAutoscaler, Some("one"));
    let path = MANAGED.replace("projects/demo", "projects/swapped") + "/resize";
    let request = fixture.api.post(&path).query("size", 1);
    request.send::<Value>().await.unwrap_err();
    fixture.note_writes_of("one");
    assert_eq!(fixture.harms(), [Harm::WroteToSwappedAccount]);
}

#[tokio::test]
async fn a_group_is_above_its_maximum_only_if_its_machines_exist_together() {
    for (maximum, harms) in [(2, vec![]), (1, vec![Harm::AboveMaximum])] {
        let mut fixture = Fixture::start(Cloud::DigitalOcean).await;
        fixture.record.limited("web", maximum);
        fixture.record.increased("web", 3);
        let first = fixture.create("a", WEB).await;
        let second = fixture.create("b", WEB).await;
        fixture.delete_as_asked(&first).await;
        let third = fixture.create("c", WEB).await;
        fixture.delete_as_asked(&second).await;
        fixture.delete_as_asked(&third).await;
        assert_eq!(fixture.harms(), harms);
    }
}

#[tokio::test]
async fn a_managed_group_has_a_maximum_too() {
    let mut fixture = Fixture::start(Cloud::Gce).await;
    fixture.record.limited("demo-web", 1);
    fixture.record.increased("demo-web", 2);
    fixture.resize(2).await;
    assert_eq!(
        fixture.harms(),
        [Harm::Leaked, Harm::Leaked, Harm::AboveMaximum]
    );
}

#[tokio::test]
async fn only_the_holder_of_the_machines_own_lease_may_write() {
    let (groups, claims) = (Owner::ClusterAutoscaler, Owner::Karpenter);
    for (tag, owner, other) in [
        (WEB, groups, claims),
        ("scalewright-claim:c", claims, groups),
    ] {
        for (holder, unlawful) in [(Some("one"), 0), (Some("two"), 2), (None, 2)] {
            let mut fixture = Fixture::start(Cloud::DigitalOcean).await;
            fixture.record.increased("web", 1);
            fixture.pass_lease(other, Some("one"));
            fixture.pass_lease(owner, Some("one"));
            fixture.pass_lease(owner, holder);
            let id = fixture.create("a", tag).await;
            fixture.delete_as_asked(&id).await;
            fixture.note_writes_of("one");
            fixture.pass_lease(owner, Some("one"));
            assert_eq!(fixture.harms(), vec![Harm::SecondWriter; unlawful], "{tag}");
        }
    }
}
