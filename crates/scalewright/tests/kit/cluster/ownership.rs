//! A machine belongs to one cluster.

use super::*;
use crate::{
    clouds::Method,
    support::{catch_up, farm},
};

async fn listed<C>(autoscaler: &Autoscaler<C>) -> Vec<String> {
    catch_up(autoscaler).await;
    let instances = autoscaler.instances("web").await.unwrap();
    instances.into_iter().map(|it| it.id).collect()
}

#[tokio::test(start_paused = true)]
async fn a_cluster_of_the_same_name_neither_sees_nor_deletes_our_machines() {
    let home = Cluster::new(UID);
    let ours = farm_in(&home, CONFIG).await;
    let ids = joined(&ours, &home, 2).await;
    assert_eq!(ours.cloud().world().servers[0].marks, marks_with_uid(UID));
    for cluster in [Some(&Cluster::new("uid-copy")), None] {
        let theirs = ours.another_in(cluster).await.unwrap();
        assert_eq!(listed(&theirs).await, [""; 0]);
        assert_refused(delete_unregistered(&theirs, &ids[0]).await, "not in group");
    }
}

#[tokio::test(start_paused = true)]
async fn a_ready_node_makes_a_machine_ours_whatever_its_uid() {
    let cluster = Cluster::new(UID);
    let autoscaler = farm_in(&cluster, CONFIG).await;
    let id = autoscaler.cloud().plant(marks_with_uid("uid-before"));
    cluster.join("moved", &id);
    cluster.set_ready("moved", None);
    assert_eq!(listed(&autoscaler).await, [""; 0]);
    cluster.set_ready("moved", Some(true));
    assert_eq!(listed(&autoscaler).await, [id.as_str()]);
    // It stays ours when it fails, or it could never be removed.
    cluster.set_ready("moved", None);
    assert_eq!(listed(&autoscaler).await, [id.as_str()]);
    delete_as(&autoscaler, &[&id], None).await.unwrap();
    assert_eq!(autoscaler.cloud().live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn machines_of_the_first_release_count_and_only_those_with_a_node_can_go() {
    let cluster = Cluster::new(UID);
    let autoscaler = farm_in(&cluster, &CONFIG.replace("30", "2")).await;
    let cloud = autoscaler.cloud();
    let stored = [
        "scalewright-cluster:demo",
        "scalewright-group:web",
        "scalewright-owner:cluster-autoscaler",
    ];
    let ids = [(); 2].map(|()| cloud.plant(Marks::from_tags(stored)));
    cluster.join("node", &ids[0]);
    assert_eq!(listed(&autoscaler).await, ids);
    assert_refused(autoscaler.increase("web", 1).await, "maxSize");

    assert_refused(
        delete_unregistered(&autoscaler, &ids[1]).await,
        "no Node here",
    );
    assert_eq!(cloud.faults().count(Method::Get), 0);
    delete_as(&autoscaler, &[&ids[0]], None).await.unwrap();
    assert_eq!(listed(&autoscaler).await, ids[1..]);
}

#[tokio::test(start_paused = true)]
async fn a_process_with_no_cluster_writes_and_owns_the_first_release_s_tags() {
    let autoscaler = farm().await;
    let machines = running(&autoscaler, 1).await;
    let marks = autoscaler.cloud().world().servers[0].marks.clone();
    assert_eq!(marks, Farm::marks("demo", "cluster-autoscaler", "web"));
    delete_unregistered(&autoscaler, &machines[0].id)
        .await
        .unwrap();
    assert_eq!(autoscaler.cloud().live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_restored_copy_deletes_only_what_it_launched() {
    let live = Cluster::new(UID);
    let original = farm_in(&live, CONFIG).await;
    let old = joined(&original, &live, 3).await;
    let restored = live.restored_copy();
    let newer = running(&original, 1).await.pop().unwrap().id;

    let copy = original.another_in(Some(&restored)).await.unwrap();
    wait(20).await;
    assert_refused(delete_unregistered(&copy, &newer).await, "restored copy");
    assert_refused(delete_as(&copy, &[&old[0]], None).await, "restored copy");
    let its_own = running(&copy, 1).await.pop().unwrap().id;
    delete_unregistered(&copy, &its_own).await.unwrap();

    // Restored in place, the kubelets come back.
    restored.set_ready("node-0", Some(true));
    restored.set_ready("node-1", Some(true));
    wait(1).await;
    delete_unregistered(&copy, &newer).await.unwrap();
    assert_eq!(copy.cloud().live_ids(), old);
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_never_joined_can_go_after_a_restart() {
    let cluster = Cluster::new(UID);
    cluster.join("control-plane", "");
    let mut autoscaler = farm_in(&cluster, CONFIG).await;
    let id = running(&autoscaler, 1).await.pop().unwrap().id;
    autoscaler.restart().await.unwrap();
    wait(20).await;
    delete_unregistered(&autoscaler, &id).await.unwrap();
    assert_eq!(autoscaler.cloud().live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_cloud_s_own_group_with_no_node_here_loses_no_machine() {
    let home = Cluster::new(UID);
    let ours = pools_in(&home, CONFIG).await;
    let ids = joined(&ours, &home, 2).await;
    let never_joined = running(&ours, 1).await.pop().unwrap().id;
    for (cluster, why) in [
        (Cluster::new("uid-copy"), "no Node here"),
        (home.restored_copy(), "restored copy"),
    ] {
        let theirs = ours.another_in(Some(&cluster)).await.unwrap();
        wait(60).await;
        assert_refused(delete_unregistered(&theirs, &never_joined).await, why);
        assert_eq!(theirs.target("web").await.unwrap(), 3);
    }
    delete_unregistered(&ours, &never_joined).await.unwrap();
    assert_eq!(ours.cloud().world().pool("web").machines, ids);
}

#[tokio::test(start_paused = true)]
async fn a_cloud_s_own_group_that_leaves_the_file_is_frozen() {
    let cluster = Cluster::new(UID);
    let autoscaler = pools_in(&cluster, CONFIG).await;
    let ids = joined(&autoscaler, &cluster, 2).await;
    autoscaler.set_config(&CONFIG[..CONFIG.find("nodeGroups").unwrap()]);
    autoscaler.refresh().await.unwrap();
    autoscaler.cloud().world().forbidden = Some("web".to_owned());
    assert_eq!(listed(&autoscaler).await, ids);
    let groups = autoscaler.groups().await.unwrap();
    let bounds = groups.iter().map(|it| (&*it.id, it.min_size, it.max_size));
    assert_eq!(Vec::from_iter(bounds), [("web", 2, 2)]);
    let refused = delete_as(&autoscaler, &[&ids[0]], None).await;
    assert_refused(refused, "not in the configuration");
}

#[tokio::test(start_paused = true)]
async fn a_node_that_stays_ready_can_go_before_its_next_heartbeat_and_a_silent_one_cannot() {
    let live = Cluster::new(UID);
    let original = farm_in(&live, CONFIG).await;
    let ids = joined(&original, &live, 3).await;
    let quiet = live.restored_copy();
    let autoscaler = original.another_in(Some(&quiet)).await.unwrap();
    quiet.set_ready("node-1", None);
    wait(61).await;
    assert_refused(
        delete_as(&autoscaler, &[&ids[1]], None).await,
        "restored copy",
    );
    delete_as(&autoscaler, &[&ids[0]], None).await.unwrap();
    assert_eq!(autoscaler.cloud().live_ids(), ids[1..]);
}
