//! The tags that claims leave behind.

use digitalocean_provider::DigitalOcean;
use scalewright::{
    Machines,
    testing::{Cluster, Karpenter, claim},
};
use scalewright_e2e::Sandbox;
use scalewright_sim::{Plant, Setting};
use serde_json::json;

use super::requests;
use crate::{
    karpenter::{delete, setup, start},
    seconds,
};

/// A sweep comes every 15 lists, and so every 30 seconds here.
async fn quick_setup() -> (Sandbox, Karpenter<DigitalOcean>) {
    let (mut sandbox, _) = setup::<DigitalOcean>().await;
    sandbox.config["listInterval"] = json!("2s");
    let karpenter = start(&sandbox).await;
    (sandbox, karpenter)
}

/// Lists now and then, as the bridge does.
async fn wait_for_sweeps(karpenter: &Karpenter<DigitalOcean>) {
    for _ in 0..12 {
        karpenter.list().await.unwrap();
        seconds(10).await;
    }
}

fn tags_with(sandbox: &Sandbox, word: &str) -> Vec<String> {
    let tags = sandbox.sim.inventory().tags.into_iter();
    tags.filter(|tag| tag.contains(word)).collect()
}

/// Returns the droplet's ID.
fn plant_with(sandbox: &Sandbox, tags: &[String]) -> String {
    let plant = tags.iter().fold(Plant::new(1), |plant, tag| plant.tag(tag));
    sandbox.sim.plant(plant).unwrap().remove(0)
}

#[tokio::test(start_paused = true)]
async fn tags_go_whoever_deleted_the_droplet_and_even_if_the_provider_was_down() {
    let (sandbox, karpenter) = quick_setup().await;
    let launch = async |name| karpenter.create(&claim(name, &[])).await.unwrap();
    delete(&sandbox, &karpenter, &launch("gone-by-karpenter").await).await;
    let by_hand = launch("gone-by-hand").await;
    launch("kept").await;
    drop(karpenter);
    sandbox.sim.destroy(&by_hand.provider_id).unwrap();
    assert_eq!(tags_with(&sandbox, "gone-by-hand").len(), 2);
    let mut others = sandbox.sim.inventory().tags;
    others.retain(|tag| !tag.contains("gone-"));

    wait_for_sweeps(&start(&sandbox).await).await;
    let inventory = sandbox.sim.inventory();
    assert_eq!(inventory.tags, others);
    assert!(inventory.machines.iter().all(|it| it.writes == 0));
}

#[tokio::test(start_paused = true)]
async fn the_launch_tag_is_a_stored_format_and_another_clusters_is_left_alone() {
    let (sandbox, karpenter) = quick_setup().await;
    let uid = &karpenter.class.cluster_uid;
    let machine = karpenter.create(&claim("new", &[])).await.unwrap();
    let name = karpenter.cloud().get(&machine.provider_id).await;
    let name = name.unwrap().unwrap().name;
    let written = format!("scalewright-launch_demo_{uid}_new_{name}");
    assert_eq!(tags_with(&sandbox, "scalewright-launch"), [written]);

    for (cluster, claim) in [("demo", "ours"), ("other", "theirs")] {
        let tags = [
            format!("scalewright-claim:{claim}"),
            format!("scalewright-launch_{cluster}_{uid}_{claim}_node-1"),
        ];
        sandbox.sim.destroy(&plant_with(&sandbox, &tags)).unwrap();
    }
    wait_for_sweeps(&karpenter).await;
    let count = |claim| tags_with(&sandbox, claim).len();
    assert_eq!([count("ours"), count("theirs")], [0, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_of_the_same_name_keeps_its_tags() {
    let (sandbox, karpenter) = quick_setup().await;
    let tags = [
        "scalewright-claim:theirs".to_owned(),
        "scalewright-launch_demo_another-uid_theirs_node-1".to_owned(),
    ];
    sandbox.sim.destroy(&plant_with(&sandbox, &tags)).unwrap();
    drop(karpenter);

    let (config, cluster) = (sandbox.config.to_string(), Cluster::new("our-uid"));
    let karpenter = Karpenter::start_in(&config, "{image: '42'}", Some(&cluster));
    wait_for_sweeps(&karpenter.await.unwrap()).await;
    assert!(requests(&sandbox, "tags.list") > 2);
    assert_eq!(tags_with(&sandbox, "theirs"), tags);
}

#[tokio::test(start_paused = true)]
async fn a_droplet_with_no_launch_tag_is_still_its_claims() {
    let (sandbox, karpenter) = quick_setup().await;
    let machine = karpenter.create(&claim("old", &[])).await.unwrap();
    let launch_tag = &tags_with(&sandbox, "scalewright-launch")[0];
    let id = &machine.provider_id;
    sandbox.sim.untag(id, Some(launch_tag)).unwrap();
    drop(karpenter);

    let karpenter = start(&sandbox).await;
    wait_for_sweeps(&karpenter).await;
    assert_eq!(requests(&sandbox, "tags.delete"), 0);
    assert_eq!(karpenter.get(&machine).await.unwrap().claim_uid, "old");
    delete(&sandbox, &karpenter, &machine).await;
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_comes_into_use_after_the_sweeps_list_is_not_deleted() {
    let (sandbox, karpenter) = quick_setup().await;
    let machine = karpenter.create(&claim("again", &[])).await.unwrap();
    let cloud = karpenter.cloud();
    drop(karpenter);
    sandbox.sim.destroy(&machine.provider_id).unwrap();
    let leftover = cloud.leftovers().await.unwrap().remove(0);

    plant_with(&sandbox, &tags_with(&sandbox, "again"));
    cloud.delete_leftover(&leftover).await.unwrap_err();
    assert_eq!(requests(&sandbox, "tags.delete"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_may_not_delete_tags_still_scales_and_a_later_one_cleans_up() {
    let (sandbox, karpenter) = quick_setup().await;
    sandbox.set(Setting::new("missing-scope").value("tag:delete"));
    let machine = karpenter.create(&claim("gone", &[])).await.unwrap();
    delete(&sandbox, &karpenter, &machine).await;
    wait_for_sweeps(&karpenter).await;
    assert!(requests(&sandbox, "tags.delete") > 0);
    karpenter.create(&claim("next", &[])).await.unwrap();

    sandbox.sim.clear_all();
    wait_for_sweeps(&karpenter).await;
    assert_eq!(tags_with(&sandbox, "gone"), [""; 0]);
}
