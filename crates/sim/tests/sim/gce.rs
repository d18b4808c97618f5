//! What Compute Engine does.

use scalewright_sim::{Actor, Cloud, Group, Plant, Setting};
use serde_json::{Value, json};

use crate::client::{Client, Reply, escape};

const WEB: &str = "instanceGroupManagers/demo-web";
const PROJECT: &str = "/compute/v1/projects/demo";

async fn start() -> Client {
    Client::start(Cloud::Gce).await
}

impl Client {
    async fn add(&self, names: &[&str]) -> Reply {
        let instances: Vec<_> = names.iter().map(|name| json!({ "name": name })).collect();
        self.post(
            &format!("{WEB}/createInstances"),
            json!({ "instances": instances }),
        )
        .await
    }

    async fn remove(&self, url: &str, skip: bool) -> Reply {
        self.post(
            &format!("{WEB}/deleteInstances"),
            json!({ "instances": [url], "skipInstancesOnValidationError": skip }),
        )
        .await
    }

    async fn members(&self) -> Value {
        self.post(&format!("{WEB}/listManagedInstances"), Value::Null)
            .await
            .body["managedInstances"]
            .take()
    }

    async fn wait(&self, started: &Reply) -> Reply {
        self.post(
            &format!("operations/{}/wait", started.body["name"].as_str().unwrap()),
            Value::Null,
        )
        .await
    }
}

#[tokio::test(start_paused = true)]
async fn tokens_expire_versions_are_dates_and_a_post_needs_a_length() {
    let sim = start().await;
    let metadata = "/computeMetadata/v1/instance/service-accounts/default/token";
    assert_eq!(sim.raw("GET", metadata, "", "").await.status, 403);
    let form = "grant_type=urn:ietf:params:oauth:grant-type:jwt-bearer&assertion=a.b.c";
    sim.on("token-lifetime", 100);
    let issued = [
        sim.raw("GET", metadata, "Metadata-Flavor: Google\r\n", "")
            .await,
        sim.raw(
            "POST",
            "/token",
            &format!("Content-Length: {}\r\n", form.len()),
            form,
        )
        .await,
    ];
    for status in [200, 401] {
        for reply in &issued {
            let header = format!(
                "Authorization: Bearer {}\r\n",
                reply.body["access_token"].as_str().unwrap()
            );
            assert_eq!(sim.raw("GET", WEB, &header, "").await.status, status);
        }
        sim.pass(100);
    }
    let header = format!("Authorization: Bearer {}\r\n", sim.token());
    for (version, status) in [("2026-11-01", 200), ("latest", 400)] {
        assert_eq!(
            sim.get(&format!("{WEB}?$apiVersion={version}"))
                .await
                .status,
            status
        );
        assert_eq!(
            sim.raw(
                "GET",
                WEB,
                &format!("{header}X-Goog-Api-Version: {version}\r\n"),
                ""
            )
            .await
            .status,
            status
        );
    }
    let path = format!("{WEB}/listManagedInstances");
    for (required, status) in [(false, 200), (true, 411)] {
        sim.on("length-required", required);
        assert_eq!(sim.raw("POST", &path, &header, "").await.status, status);
        assert_eq!(sim.post(&path, Value::Null).await.status, 200);
    }
}

#[tokio::test(start_paused = true)]
async fn ids_are_strings_and_empty_lists_are_left_out() {
    let sim = start().await;
    let instance = sim.get("instances/other-node").await.body;
    assert!(instance["id"].as_str().unwrap().parse::<u64>().unwrap() > 1 << 53);
    assert!(
        instance["creationTimestamp"]
            .as_str()
            .unwrap()
            .ends_with("-07:00")
    );
    assert!(
        instance["selfLink"]
            .as_str()
            .unwrap()
            .starts_with("https://www.googleapis.com/compute/v1/")
    );
    assert_eq!(sim.members().await, Value::Null);
    for switch in ["empty-lists", "other-link-host", "unknown-fields"] {
        sim.on(switch, true);
    }
    assert_eq!(sim.members().await, json!([]));
    let instance = sim.get("instances/other-node").await.body;
    assert!(
        instance["selfLink"]
            .as_str()
            .unwrap()
            .starts_with("https://compute.googleapis.com/compute/v1/")
    );
    assert!(instance["addedLater"].is_object());
    assert_eq!(instance["labels"], json!({ "cluster": "other" }));
}

#[tokio::test(start_paused = true)]
async fn operations_start_unfinished_fail_inside_a_200_and_expire() {
    let sim = start().await;
    sim.on("operation-time", 200);
    sim.on("failed-operation", true);
    let started = sim.add(&["a"]).await;
    assert_eq!(started.body["status"], "PENDING");
    sim.set(Setting::new("early-wait").times(1)).unwrap();
    assert_eq!(sim.wait(&started).await.body["status"], "RUNNING");
    assert_eq!(
        sim.wait(&started).await.body["status"],
        "RUNNING",
        "a wait ends after two minutes"
    );
    let done = sim.wait(&started).await;
    assert_eq!(
        (done.status, &done.body["error"]["errors"][0]["code"]),
        (200, &json!("INTERNAL_ERROR"))
    );
    assert_eq!(sim.inventory().targets["demo-web"], 0);
    sim.pass(3600);
    assert_eq!(sim.wait(&started).await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn a_known_request_id_is_replayed_without_acting() {
    let sim = start().await;
    let insert = async |id: &str| {
        sim.insert(&format!("&requestId={id}"), json!({ "name": "a" }))
            .await
    };
    assert_eq!(
        insert("00000000-0000-0000-0000-000000000000").await.status,
        400
    );
    assert_eq!(insert("first-try").await.status, 400);
    let id = "3f2b8c1e-5d4a-4b6f-9c7e-1a2b3c4d5e6f";
    sim.set(Setting::new("lost-reply").times(1)).unwrap();
    assert_eq!(insert(id).await.status, 0);
    assert_eq!(insert(id).await.body["clientOperationId"], id);
    assert_eq!(
        (
            sim.inventory().created,
            sim.get("operations").await.names().len()
        ),
        (1, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn group_operations_finish_before_the_members_change() {
    let sim = start().await;
    for switch in ["operation-time", "boot-time", "delete-time"] {
        sim.on(switch, 100);
    }
    let started = sim.add(&["a"]).await;
    let member = &sim.members().await[0];
    assert!(
        member["currentAction"] == "CREATING"
            && member["id"].is_null()
            && member["instanceStatus"].is_null()
    );
    assert_eq!(sim.wait(&started).await.body["status"], "DONE");
    assert_eq!(sim.members().await[0]["currentAction"], "CREATING");
    sim.pass(200);
    assert_eq!(sim.members().await[0]["instanceStatus"], "RUNNING");

    sim.wait(&sim.remove("zones/us-central1-a/instances/a", false).await)
        .await;
    assert_eq!(sim.get(WEB).await.body["targetSize"], 0);
    assert_eq!(sim.members().await[0]["currentAction"], "DELETING");
    sim.pass(100);
    assert_eq!(sim.members().await, Value::Null);
}

#[tokio::test(start_paused = true)]
async fn a_member_without_stock_or_quota_keeps_creating_and_recovers() {
    let sim = start().await;
    sim.on("quota", sim.inventory().machines.len() + 1);
    sim.add(&["a", "b"]).await;
    for (switch, value, code) in [
        ("paginated", json!(false), "QUOTA_EXCEEDED"),
        (
            "sold-out",
            json!("e2-standard-2@us-central1-a"),
            "ZONE_RESOURCE_POOL_EXHAUSTED",
        ),
        (
            "launch-error",
            json!("IP_SPACE_EXHAUSTED"),
            "IP_SPACE_EXHAUSTED",
        ),
    ] {
        sim.on(switch, value);
        sim.pass(86_400);
        let members = sim.members().await;
        assert_eq!(
            [&members[0]["currentAction"], &members[1]["currentAction"]],
            ["NONE", "CREATING"]
        );
        assert_eq!(
            members[1]["lastAttempt"]["errors"]["errors"][0]["code"],
            code
        );
        assert_eq!(sim.get(WEB).await.body["targetSize"], 2);
        sim.clear_all();
    }
    assert_eq!(
        sim.get(&format!("{WEB}/listErrors")).await.body["items"][0]["error"]["code"],
        "QUOTA_EXCEEDED"
    );
    sim.pass(10);
    let member = &sim.members().await[1];
    assert!(member["currentAction"] == "NONE" && member["lastAttempt"].is_null());
}

#[tokio::test(start_paused = true)]
async fn an_insert_fails_late_and_a_name_in_use_is_a_409() {
    let sim = start().await;
    assert_eq!(sim.create("database").await.status, 409);
    sim.on("sold-out", "*");
    sim.on("boot-time", 100);
    for (visible, status) in [(false, 404), (true, 200)] {
        sim.on("failed-insert-visible", visible);
        let started = sim.create("a").await;
        assert_eq!(sim.get("instances/a").await.status, status);
        assert_eq!(
            sim.wait(&started).await.body["error"]["errors"][0]["code"],
            "ZONE_RESOURCE_POOL_EXHAUSTED"
        );
        assert_eq!(sim.get("instances/a").await.status, 404);
    }
    assert_eq!(sim.inventory().created, 0);
}

#[tokio::test(start_paused = true)]
async fn a_resize_takes_a_running_member_and_deletes_are_validated() {
    let sim = start().await;
    sim.plant(Plant::new(1).name("busy").group("demo-web"))
        .unwrap();
    sim.on("never-boots", true);
    sim.add(&["idle"]).await;
    sim.post(&format!("{WEB}/resize?size=1"), Value::Null).await;
    sim.pass(10);
    assert_eq!(sim.inventory().deleted[0].name, "busy");
    for (url, skip, status) in [
        ("zones/us-central1-a/instances/database", false, 400),
        ("zones/us-central1-a/instances/database", true, 200),
        ("zones/us-central1-b/instances/idle", true, 400),
        ("instances/idle", true, 400),
    ] {
        assert_eq!(sim.remove(url, skip).await.status, status, "{url}");
    }
    sim.pass(10);
    assert_eq!(sim.inventory().deleted.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_group_replaces_a_member_that_is_deleted_directly_or_preempted() {
    for renames in [false, true] {
        let sim = start().await;
        sim.on("repair-renames", renames);
        sim.plant(Plant::new(2).name("m").group("demo-spot"))
            .unwrap();
        sim.delete("instances/m-1").await;
        sim.preempt("m-2").unwrap();
        sim.pass(10);
        let inventory = sim.inventory();
        let repairs = inventory
            .machines
            .iter()
            .filter(|machine| machine.created_by == Actor::Cloud);
        assert_eq!(
            repairs
                .map(|machine| machine.name.starts_with("m-"))
                .collect::<Vec<_>>(),
            [!renames; 2]
        );
        assert_eq!(
            (inventory.targets["demo-spot"], inventory.deleted.len()),
            (2, 2)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn pages_may_be_short_or_empty_and_a_zone_unreachable() {
    let sim = start().await;
    sim.plant(Plant::new(3).name("m").group("demo-web"))
        .unwrap();
    sim.on("page-size", 2);
    sim.on("empty-pages", true);
    for (paginated, expected) in [(false, vec![3]), (true, vec![0, 2, 0, 1])] {
        sim.on("paginated", paginated);
        let (mut sizes, mut token) = (Vec::new(), Some(String::new()));
        while let Some(next) = token {
            let page = sim
                .post(
                    &format!("{WEB}/listManagedInstances?pageToken={next}"),
                    Value::Null,
                )
                .await;
            sizes.push(page.names().len());
            token = page.body["nextPageToken"].as_str().map(escape);
        }
        assert_eq!(sizes, expected);
    }
    for query in [
        "pageToken=2",
        "maxResults=501",
        "filter=name=a&orderBy=name",
    ] {
        assert_eq!(
            sim.get(&format!("instances?{query}")).await.status,
            400,
            "{query}"
        );
    }
    sim.on("zone-down", "us-central1-a");
    assert_eq!(
        sim.get(&format!("{PROJECT}/aggregated/instances"))
            .await
            .body["unreachables"],
        json!(["zones/us-central1-a"])
    );
    assert_eq!(sim.list().await.status, 503);
}

#[tokio::test(start_paused = true)]
async fn filters_take_labels_or_a_pattern_but_not_both() {
    let sim = start().await;
    sim.plant(
        Plant::new(1)
            .name("a")
            .label("k", "v")
            .label("owner-id", "x"),
    )
    .unwrap();
    sim.plant(Plant::new(1).name("ab").label("k", "v")).unwrap();
    let list = async |filter: &str| {
        sim.get(&format!("instances?filter={}", escape(filter)))
            .await
    };
    for (filter, names) in [
        (r#"labels.k = "v""#, &["a", "ab"][..]),
        (r#"labels.k = "v" AND labels.owner-id = "x""#, &["a"]),
        (r#"(labels.k=v) (labels.owner-id != "x")"#, &["ab"]),
        ("name = a OR name = database", &["a", "database"]),
        ("labels.owner-id:*", &["a"]),
        ("name eq a", &["a"]),
        ("name eq (a|d).+", &["ab", "database"]),
        (r#"(name eq "a.*") (name ne a)"#, &["ab"]),
    ] {
        assert_eq!(list(filter).await.names(), names, "{filter}");
    }
    for filter in [
        "(name eq a) (labels.k = v)",
        "name eq [",
        "name =",
        "(name = a",
        "name = a)",
        "name = a AND",
        &"(".repeat(999),
    ] {
        assert_eq!(list(filter).await.status, 400, "{filter}");
    }
}

#[tokio::test(start_paused = true)]
async fn throttles_with_a_403_until_the_next_minute() {
    let sim = start().await;
    let now = sim.get("/_sim/clock").await.body["unix"].as_f64().unwrap();
    sim.pass(60 - now as u64 % 60);
    sim.on("minute-limit", 1);
    assert_eq!(sim.list().await.status, 200);
    let limited = sim.list().await;
    assert_eq!(
        (limited.status, limited.headers.get("retry-after")),
        (403, None)
    );
    assert_eq!(
        limited.body["error"]["errors"][0]["reason"],
        "rateLimitExceeded"
    );
    sim.pass(60);
    assert_eq!(sim.list().await.status, 200);
    sim.clear_all();
    sim.on("forbidden", true);
    assert_eq!(
        sim.list().await.body["error"]["errors"][0]["reason"],
        "forbidden"
    );
    sim.clear_all();
    sim.on("not-ready", true);
    assert_eq!(
        [sim.list().await.status, sim.add(&["a"]).await.status],
        [200, 400]
    );
}

#[tokio::test(start_paused = true)]
async fn a_body_replaces_a_templates_lists_and_labels() {
    let sim = start().await;
    let items = json!([{ "key": "user-data", "value": "mine" }]);
    let body = json!({ "name": "a", "labels": { "k": "v" }, "metadata": { "items": items }, "scheduling": { "automaticRestart": false } });
    sim.insert("", body).await;
    let instance = sim.get("instances/a").await.body;
    assert_eq!(
        (&instance["labels"], &instance["metadata"]["items"]),
        (&json!({ "k": "v" }), &items)
    );
    assert_eq!(instance["scheduling"]["provisioningModel"], "STANDARD");
    for body in [
        json!({ "name": "B" }),
        json!({ "name": "b", "machineType": "e2-medium" }),
        json!({ "name": "b", "labels": { "a/b": "" } }),
    ] {
        assert_eq!(sim.insert("", body).await.status, 400);
    }
    for (path, status) in [
        ("global/instanceTemplates/demo-web", 200),
        ("global/instanceTemplates/demo-spot", 404),
        ("regions/us-central1/instanceTemplates/demo-spot", 200),
        ("zones/us-central1-a/machineTypes/t2a-standard-2", 200),
        ("zones/us-east1-b/machineTypes/t2a-standard-2", 404),
    ] {
        assert_eq!(
            sim.get(&format!("{PROJECT}/{path}")).await.status,
            status,
            "{path}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn stopped_instances_stay_listed_and_others_change_the_groups() {
    let sim = start().await;
    sim.power_off("database").unwrap();
    assert_eq!(sim.list().await.body["items"][0]["status"], "TERMINATED");
    let before = sim.get(WEB).await.body;
    sim.change_template("demo-web", json!({ "machineType": "e2-standard-8" }))
        .unwrap();
    sim.resize("demo-web", 1).unwrap();
    sim.pass(10);
    assert_ne!(
        sim.get(WEB).await.body["instanceTemplate"],
        before["instanceTemplate"]
    );
    assert_eq!(
        sim.inventory().machines.last().unwrap().machine_type,
        "e2-standard-8"
    );
    sim.add_group(Group::new("demo-new")).unwrap();
    sim.remove_group("demo-gpu").unwrap();
    assert_eq!(
        sim.get("instanceGroupManagers").await.names(),
        ["demo-new", "demo-spot", "demo-web", "other-batch"]
    );
    assert_eq!(
        (
            sim.counters().total,
            sim.counters().by_route["instanceGroupManagers.get"]
        ),
        (4, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_queued_member_is_deleted_only_by_name() {
    let sim = start().await;
    sim.on("queued-members", true);
    sim.on("sold-out", "*");
    sim.wait(&sim.add(&["a"]).await).await;
    assert_eq!(sim.members().await[0].get("instance"), None);

    let url = "zones/us-central1-a/instances/a";
    let mixed = json!({ "instances": [url, "a"] });
    let mixed = sim.post(&format!("{WEB}/deleteInstances"), mixed).await;
    assert_eq!(mixed.status, 400);
    for (entry, target) in [(url, 1), ("a", 0)] {
        assert_eq!(sim.remove(entry, true).await.status, 200);
        assert_eq!(sim.inventory().targets["demo-web"], target, "{entry}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_spent_quota_fails_only_the_launches_that_need_it() {
    let sim = start().await;
    let cases = [
        ("CPUS", "e2-small", Some("in region us-central1.")),
        ("CPUS@us-east1", "e2-small", None),
        ("CPUS_ALL_REGIONS", "e2-small", Some("globally.")),
        ("N2_CPUS", "e2-small", None),
        ("N2_CPUS", "n2-standard-2", Some("in region us-central1.")),
        ("PREEMPTIBLE_CPUS", "e2-small", None),
        ("GPUS_ALL_REGIONS", "e2-small", None),
        ("GPUS_ALL_REGIONS", "g2-standard-4", Some("globally.")),
        ("NVIDIA_A100_GPUS", "g2-standard-4", None),
        (
            "NVIDIA_A100_GPUS",
            "a2-highgpu-1g",
            Some("in region us-central1."),
        ),
    ];
    for (number, (quota, name, place)) in cases.into_iter().enumerate() {
        sim.on("spent-quota", quota);
        let link = format!("zones/us-central1-a/machineTypes/{name}");
        let body = json!({ "name": format!("a{number}"), "machineType": link });
        let done = sim.wait(&sim.insert("", body).await).await.body;
        let expected = place.map(|place| format!("Quota '{quota}' exceeded. Limit: 0.0 {place}"));
        let said = done["error"]["errors"][0]["message"].as_str();
        assert_eq!(said, expected.as_deref(), "{quota} {name}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_image_needs_its_architecture_and_room() {
    let sim = start().await;
    for (path, architecture) in [
        (
            "cos-cloud/global/images/family/cos-arm64-stable",
            json!("ARM64"),
        ),
        ("demo/global/images/large-v1", json!("X86_64")),
        ("demo/global/images/family/cos-stable", Value::Null),
    ] {
        let image = sim.get(&format!("/compute/v1/projects/{path}")).await;
        assert_eq!(image.body["architecture"], architecture, "{path}");
    }
    let source = json!({ "sourceImage": "global/images/family/large", "diskSizeGb": "100" });
    for (field, value, complaint) in [
        (
            "machineType",
            json!("zones/us-central1-a/machineTypes/t2a-standard-2"),
            "not compatible",
        ),
        (
            "disks",
            json!([{ "boot": true, "initializeParams": source }]),
            "(200 GB)",
        ),
    ] {
        let reply = sim.insert("", json!({ "name": "a", field: value })).await;
        let message = reply.body["error"]["message"].as_str().unwrap();
        assert!(
            reply.status == 400 && message.contains(complaint),
            "{reply:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_zone_that_hangs_does_nothing_and_holds_up_no_other() {
    let sim = start().await;
    sim.on("zone-hangs", "us-central1-a");
    let minute = std::time::Duration::from_secs(60);
    assert!(tokio::time::timeout(minute, sim.create("a")).await.is_err());
    assert_eq!(sim.inventory().created, 0);
    let elsewhere = sim
        .get(&format!("{PROJECT}/zones/us-central1-b/instances"))
        .await;
    assert_eq!(elsewhere.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_list_of_templates_holds_those_of_its_own_place() {
    let sim = start().await;
    let list = async |place| {
        sim.get(&format!("{PROJECT}/{place}/instanceTemplates"))
            .await
    };
    assert_eq!(list("regions/us-central1").await.names(), ["demo-spot"]);
    let global = list("global").await;
    assert_eq!(
        global.names(),
        [
            "demo-arm",
            "demo-gpu",
            "demo-node",
            "demo-web",
            "other-batch"
        ]
    );
    let one = sim
        .get(&format!("{PROJECT}/global/instanceTemplates/demo-arm"))
        .await;
    assert_eq!(global.body["items"][0], one.body);
}
