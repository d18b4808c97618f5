//! What only managed groups do, and the templates of both traits.

use std::{collections::BTreeMap, io::ErrorKind, net::TcpListener};

use gce_provider::{Instances, ManagedGroups};
use scalewright::{
    Change, NodeGroups, Quantity,
    testing::{Autoscaler, InstanceState},
};
use scalewright_sim::{Group, Setting};
use serde_json::json;

use super::{Mode, catch_up, grow, ids, sample_config, sandbox, setup};

const WEB: &str = ManagedGroups::GROUP;

pub async fn served<M>(autoscaler: &Autoscaler<M>) -> Vec<(String, i32)> {
    let groups = autoscaler.groups().await.unwrap().into_iter();
    groups.map(|group| (group.id, group.max_size)).collect()
}

/// A template's labels and capacity, in one map.
pub async fn template<M>(autoscaler: &Autoscaler<M>, group: &str) -> BTreeMap<String, String> {
    let node = autoscaler.template(group).await.unwrap();
    let capacity = node.status.unwrap().capacity.into_iter();
    let capacity = capacity.map(|(name, amount)| (name, amount.string));
    capacity.chain(node.metadata.unwrap().labels).collect()
}

#[tokio::test(start_paused = true)]
async fn groups_that_cannot_be_scaled_do_not_hide_the_others() {
    let (sandbox, autoscaler) = setup::<ManagedGroups>().await;
    let selections = json!({"instanceSelections": {"any": {"machineTypes": ["e2-small"]}}});
    for group in [
        Group::new("demo-flexible").field("instanceFlexibilityPolicy", selections),
        Group::new("demo-scaled").field("status", json!({"autoscaler": "autoscalers/own"})),
        Group::new("demo-canary").field("versions", json!([{}, {}])),
        Group::new("demo-far").zone("us-east1-b"),
        Group::new("demo-new").field("instanceFlexibilityPolicy", json!({})),
    ] {
        sandbox.sim.add_group(group).unwrap();
    }
    sandbox.sim.remove_group("demo-spot").unwrap();
    catch_up(&autoscaler).await;
    let expected = [("demo-gpu", 4), ("demo-new", 30), ("demo-web", 30)];
    assert_eq!(
        served(&autoscaler).await,
        expected.map(|(id, most)| (id.to_owned(), most))
    );
}

pub fn labelled(name: &str, key: &str, cluster: &str) -> Group {
    let config = json!({"properties": {"labels": {key: cluster}}});
    Group::new(name).field("allInstancesConfig", config)
}

/// Whether a provider starts and serves this group, among the usual ones.
async fn serves(group: Group, name: &str, edit: (&str, &str)) -> Result<bool, String> {
    let sandbox = sandbox().await;
    sandbox.sim.add_group(group).unwrap();
    let config = sample_config::<ManagedGroups>(&sandbox).replace(edit.0, edit.1);
    let autoscaler = ManagedGroups::start(&config).await;
    let autoscaler = autoscaler.map_err(|error| error.to_string())?;
    Ok(served(&autoscaler).await.iter().any(|(id, _)| id == name))
}

#[tokio::test(start_paused = true)]
async fn a_prefix_does_not_hand_over_a_group_that_is_labelled_as_another_clusters() {
    for (name, key, cluster, expected) in [
        ("demo-2-web", "scalewright-cluster", "demo", true),
        ("demo-2-web", "goog-k8s-cluster-name", "demo-2", false),
        ("demo-db", "scalewright-cluster", "shop", false),
        ("demo-big-arm", "team", "shop", true),
        ("demo-2", "team", "shop", true),
    ] {
        let served = serves(labelled(name, key, cluster), name, ("", "")).await;
        assert_eq!(served, Ok(expected), "{name}");
    }
    // Its template has the label `cluster: other`, and the prefix reaches nothing else.
    let batch = || Group::new("demo-batch").template("other-batch");
    let only_that = ("namePrefix: demo-", "namePrefix: demo-b");
    assert_eq!(serves(batch(), "demo-batch", only_that).await, Ok(true));
    assert!(serves(batch(), "demo-batch", ("", "")).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_doubtful_name_stops_the_start_and_the_error_says_what_settles_it() {
    for name in ["demo-2-web", "demo-test-web", "demo2-web"] {
        let with = async |from, to: &str| serves(Group::new(name), name, (from, to)).await;
        let prefix = "namePrefix: demo-";
        let refusal = with(prefix, "namePrefix: demo").await.unwrap_err();
        let except = format!("except: [{name}]");
        assert!(refusal.contains(&except), "{refusal}");
        assert_eq!(
            with(prefix, &format!("namePrefix: demo, {except}")).await,
            Ok(false)
        );
        assert_eq!(with("id: demo-gpu", &format!("id: {name}")).await, Ok(true));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_comes_later_is_left_alone_and_stops_nothing() {
    let (sandbox, autoscaler) = setup::<ManagedGroups>().await;
    let before = served(&autoscaler).await;
    sandbox.sim.add_group(Group::new("demo-2-web")).unwrap();
    sandbox.sim.remove_group("demo-spot").unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(
        served(&autoscaler).await,
        [before[0].clone(), before[2].clone()]
    );
    assert_eq!(autoscaler.cloud().get("demo-2-web").await, Ok(None));
}

#[tokio::test(start_paused = true)]
async fn a_group_is_scaled_in_its_own_zone() {
    let (sandbox, autoscaler) = setup::<ManagedGroups>().await;
    let name = format!("demo-{}", "x".repeat(53));
    sandbox
        .sim
        .add_group(Group::new(&name).zone("us-east1-b"))
        .unwrap();
    let config = sample_config::<ManagedGroups>(&sandbox);
    autoscaler.set_config(&config.replace("[us-central1-a]", "[us-central1-a, us-east1-b]"));
    autoscaler.refresh().await.unwrap();
    catch_up(&autoscaler).await;

    autoscaler.increase(&name, 1).await.unwrap();
    let made = autoscaler.settle(&name).await.unwrap();
    assert!(made[0].id.starts_with("gce://demo/us-east1-b/demo-x"));
    assert_eq!(ids(&made), sandbox.launched());
    assert_eq!(
        template(&autoscaler, &name).await["topology.kubernetes.io/region"],
        "us-east1"
    );
}

#[tokio::test(start_paused = true)]
async fn an_outside_resize_is_added_to_and_never_overwritten() {
    let (sandbox, autoscaler) = setup::<ManagedGroups>().await;
    sandbox.sim.resize(WEB, 4).unwrap();
    assert_eq!(autoscaler.target(WEB).await.unwrap(), 0);
    autoscaler.increase(WEB, 1).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(sandbox.sim.inventory().targets[WEB], 5);
    assert_eq!(autoscaler.target(WEB).await.unwrap(), 5);

    sandbox.sim.resize(WEB, 2).unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(autoscaler.instances(WEB).await.unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_preempted_member_that_cannot_come_back_is_not_a_failed_launch() {
    let (sandbox, autoscaler) = setup::<ManagedGroups>().await;
    autoscaler.increase("demo-spot", 1).await.unwrap();
    let made = autoscaler.settle("demo-spot").await.unwrap();
    sandbox.set(Setting::new("sold-out"));
    sandbox.sim.preempt(&made[0].id).unwrap();
    catch_up(&autoscaler).await;
    let listed = autoscaler.instances("demo-spot").await.unwrap();
    assert_eq!(
        (&listed[0].id, listed[0].state),
        (&made[0].id, InstanceState::Creating)
    );
    assert!(autoscaler.decrease("demo-spot", -1).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_repair_under_a_new_name_replaces_the_member() {
    let (sandbox, autoscaler) = setup::<ManagedGroups>().await;
    let made = grow(&autoscaler, 1).await;
    sandbox.set(Setting::new("repair-renames"));
    sandbox.sim.destroy(&made[0].id).unwrap();
    catch_up(&autoscaler).await;
    let listed = autoscaler.instances(WEB).await.unwrap();
    assert_eq!(listed.len(), 1);
    assert_ne!(listed[0].id, made[0].id);
}

#[tokio::test(start_paused = true)]
async fn a_template_is_read_once_and_a_new_one_shows() {
    let (sandbox, autoscaler) = setup::<ManagedGroups>().await;
    let memory = template(&autoscaler, WEB).await["memory"].parse::<Quantity>();
    assert_eq!(memory.unwrap(), Quantity::bytes((8 << 30) - 241_524_801));
    let gpu = template(&autoscaler, "demo-gpu").await;
    assert_eq!(
        [&gpu["nvidia.com/gpu"], &gpu["scalewright.dev/gpu"]],
        ["1", "nvidia-tesla-t4"]
    );
    assert_eq!(
        template(&autoscaler, "demo-spot").await["scalewright.dev/capacity-type"],
        "spot"
    );

    sandbox.sim.reset_counters();
    let repeated = json!([{"acceleratorType": "nvidia-l4", "acceleratorCount": 2}]);
    for (change, key, value) in [
        (
            json!({"machineType": "t2a-standard-4"}),
            "kubernetes.io/arch",
            "arm64",
        ),
        (
            json!({"machineType": "g2-standard-24"}),
            "nvidia.com/gpu",
            "2",
        ),
        (
            json!({"guestAccelerators": repeated}),
            "nvidia.com/gpu",
            "2",
        ),
    ] {
        sandbox.sim.change_template(WEB, change).unwrap();
        catch_up(&autoscaler).await;
        assert_eq!(template(&autoscaler, WEB).await[key], value);
    }
    assert_eq!(sandbox.sim.counters().by_route["instanceTemplates.get"], 3);
}

#[tokio::test(start_paused = true)]
async fn single_instances_get_their_groups_type() {
    let (sandbox, _) = setup::<Instances>().await;
    let config = sample_config::<Instances>(&sandbox).replace("e2-standard-2", "n2-custom-6-8192");
    let config = config.replace(
        "  project:",
        "  customTypes: [n2-custom-6-8192]\n  project:",
    );
    let autoscaler = Instances::start(&config).await.unwrap();
    for (group, key, value) in [
        ("web", "cpu", "6"),
        ("spot", "kubernetes.io/arch", "arm64"),
        ("gpu", "scalewright.dev/gpu", "nvidia-l4"),
    ] {
        let template = template(&autoscaler, group).await;
        assert_eq!(template[key], value);
        autoscaler.increase(group, 1).await.unwrap();
        autoscaler.settle(group).await.unwrap();
        let made = sandbox.sim.inventory().machines.pop().unwrap();
        assert_eq!(
            made.machine_type,
            template["node.kubernetes.io/instance-type"]
        );
        assert_eq!(made.labels["team"], "platform");
        assert_eq!(sandbox.sim.preempt(&made.id).is_ok(), group == "spot");
    }
    assert_eq!(
        sandbox.launched().len(),
        2,
        "a preempted machine is deleted"
    );
}

#[tokio::test(start_paused = true)]
async fn a_link_to_another_host_gets_no_request() {
    let (sandbox, groups) = setup::<ManagedGroups>().await;
    let other_host = TcpListener::bind("127.0.0.1:0").unwrap();
    other_host.set_nonblocking(true).unwrap();
    let path = "global/instanceTemplates/demo-node";
    let link = format!(
        "http://{}/compute/v1/projects/demo/{path}",
        other_host.local_addr().unwrap()
    );

    let linked = Group::new("demo-linked").field("versions", json!([{"instanceTemplate": link}]));
    sandbox.sim.add_group(linked).unwrap();
    catch_up(&groups).await;
    let template = template(&groups, "demo-linked").await;
    assert_eq!(template["node.kubernetes.io/instance-type"], "e2-medium");

    let config = sample_config::<Instances>(&sandbox).replace(path, &link);
    let made = grow(&Instances::start(&config).await.unwrap(), 1).await;
    assert_eq!(ids(&made), sandbox.launched());
    assert_eq!(
        other_host.accept().unwrap_err().kind(),
        ErrorKind::WouldBlock
    );
}

#[tokio::test(start_paused = true)]
async fn a_group_with_numbered_names_grows() {
    for base in ["web-###", "web-#[7]"] {
        let (sandbox, autoscaler) = setup::<ManagedGroups>().await;
        let group = Group::new("demo-numbered").field("baseInstanceName", base);
        sandbox.sim.add_group(group).unwrap();
        catch_up(&autoscaler).await;
        autoscaler.increase("demo-numbered", 1).await.unwrap();
        let made = autoscaler.settle("demo-numbered").await.unwrap();
        assert!(made[0].id.starts_with("gce://demo/us-central1-a/web-"));
        assert_eq!(ids(&made), sandbox.launched());
    }
}

#[tokio::test(start_paused = true)]
async fn one_change_removes_a_queued_member_and_a_running_one() {
    let (sandbox, autoscaler) = setup::<ManagedGroups>().await;
    grow(&autoscaler, 1).await;
    sandbox.set(Setting::new("queued-members"));
    sandbox.set(Setting::new("sold-out"));
    let both = ids(&grow(&autoscaler, 1).await);
    let change = Change::new(WEB, 2, 0, both);
    autoscaler.cloud().remove(&change).await.unwrap();
    assert_eq!(sandbox.sim.inventory().targets[WEB], 0);
}

#[tokio::test(start_paused = true)]
async fn a_groups_own_kube_env_replaces_its_templates() {
    let (sandbox, autoscaler) = setup::<ManagedGroups>().await;
    let overrides = json!({"properties": {"metadata": {"kube-env": "NODE_LABELS: pool=own"}}});
    let group = Group::new("demo-own").field("allInstancesConfig", overrides);
    sandbox.sim.add_group(group).unwrap();
    let item = json!({"key": "kube-env", "value": "NODE_LABELS: pool=usual"});
    for name in [WEB, "demo-own"] {
        let change = json!({"metadata": {"items": [item]}});
        sandbox.sim.change_template(name, change).unwrap();
    }
    catch_up(&autoscaler).await;
    assert_eq!(template(&autoscaler, WEB).await["pool"], "usual");
    assert_eq!(template(&autoscaler, "demo-own").await["pool"], "own");
}
