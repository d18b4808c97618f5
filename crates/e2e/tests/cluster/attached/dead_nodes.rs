//! Dead Nodes, on a control plane where nothing else removes a Node.

use std::collections::HashMap;

use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams},
};
use scalewright::proto::externalgrpc::cloud_provider_client::CloudProviderClient;
use scalewright_lab::{Lab, Provider};
use scalewright_sim::{Plant, Setting};
use serde_json::json;

use crate::{
    FLAGS, cluster_for,
    support::{Caller, Program, Site, marked, until},
};

/// Each round names the account at least once, and the lists do so at most as often.
async fn wait_for_whole_rounds(program: &Program) {
    let series = r#"cloud_calls_total{operation="account",result="OK"}"#;
    let before = program.metric(series).await.unwrap_or_default();
    program
        .until_metric(series, |now| now >= before + 8.0)
        .await;
}

/// Unlike a kill, it leaves the Lease free for the next process.
async fn stop(mut program: Program) {
    program.terminate().await;
    assert!(program.exit().await.success());
}

#[tokio::test]
async fn a_scaled_down_machine_s_node_is_removed_in_a_lab_that_keeps_nodes() {
    let site = Site::new().await;
    let (cluster, nodes) = cluster_for(&site).await;
    let program = site.start(FLAGS).await;
    let provider = Provider::new(&program.address, None).unwrap();
    let lab = Lab::start(cluster, provider, |_| {}).await.unwrap();
    lab.keep_nodes();
    let address = format!("http://{}", lab.provider_address());
    let mut caller = Caller(CloudProviderClient::connect(address).await.unwrap());

    caller.increase("web", 2).await.unwrap();
    let machines = caller.until_running("web", 2).await;
    nodes.until_tied(2).await;
    // A stored value, whose first part rests on how the compiler spells a type.
    let home = nodes.all().await[0].annotations()["scalewright.dev/seen-in"].clone();
    assert_eq!(
        home,
        "digitalocean_provider/7ea30000-0000-4000-8000-000000000001"
    );
    caller.delete("web", &machines[..1]).await.unwrap();
    caller.until_running("web", 1).await;
    let removed = "dead_nodes_removed_total";
    program.until_metric(removed, |count| count == 1.0).await;
    let left = nodes.all().await.into_iter();
    let left = Vec::from_iter(left.filter_map(|node| node.spec?.provider_id));
    assert_eq!(left, machines[1..]);
}

#[tokio::test]
async fn only_proof_from_the_machine_s_own_account_removes_a_node() {
    let site = Site::new().await;
    let complaint = site.run("--validate --remove-dead-nodes").await;
    assert!(complaint.unwrap_err().contains("finding the cluster"));
    let (cluster, nodes) = cluster_for(&site).await;
    site.run("--validate --remove-dead-nodes").await.unwrap();

    let other_token = site.sim.add_account("other").unwrap();
    let karpenter = Plant::new(1)
        .tag("scalewright-cluster:demo")
        .tag("scalewright-owner:karpenter");
    let plants = [
        ("dead", marked(1)),
        ("dead-but-ready", marked(1)),
        ("disowned", marked(1)),
        ("karpenter", karpenter),
        ("other-account", marked(1).account("other")),
        ("switched-off", marked(1)),
    ];
    let mut ids = HashMap::new();
    for (name, plant) in plants {
        let id = site.sim.plant(plant).unwrap().remove(0);
        let machines = site.sim.inventory().machines;
        let machine = machines
            .iter()
            .find(|it| it.id == id || it.provider_id == id);
        nodes.add(name, &machine.unwrap().provider_id).await;
        ids.insert(name, id);
    }
    nodes.add("other-cloud", "acme://1").await;
    let mut expected = nodes.names().await;
    let program = site.start(FLAGS).await;
    nodes.until_tied(4).await;
    stop(program).await;

    // While the provider is down.
    for name in ["dead", "dead-but-ready", "karpenter"] {
        site.sim.destroy(&ids[name]).unwrap();
    }
    site.sim.untag(&ids["disowned"], None).unwrap();
    site.sim.power_off(&ids["switched-off"]).unwrap();
    nodes.set_ready("dead-but-ready", "True").await;

    // To another account's token, every one of these machines is missing.
    site.write("token", &other_token);
    let program = site.launch(FLAGS).await;
    program
        .until_logged("the configuration's credentials reach")
        .await;
    stop(program).await;
    let leases = Api::<Lease>::namespaced(cluster.client(), "kube-system");
    let unpin = json!({"metadata": {"annotations": {"scalewright.dev/account": null}}});
    let unpin = async || {
        let (name, patch) = ("scalewright-demo-cluster-autoscaler", Patch::Merge(&unpin));
        leases
            .patch(name, &PatchParams::default(), &patch)
            .await
            .unwrap();
    };
    unpin().await;
    let program = site.start(FLAGS).await;
    wait_for_whole_rounds(&program).await;
    assert_eq!(nodes.names().await, expected);
    stop(program).await;
    unpin().await;

    site.write("token", &site.sim.token());
    let failing_reads = Setting::new("forbidden").route("droplets.get");
    site.sim.set(failing_reads).unwrap();
    let program = site.start(FLAGS).await;
    program
        .until_logged("could not read a Node's machine")
        .await;
    wait_for_whole_rounds(&program).await;
    assert_eq!(nodes.names().await, expected);

    site.sim.clear_all();
    program.until_logged("removed the Node").await;
    wait_for_whole_rounds(&program).await;
    expected.retain(|name| name != "dead");
    assert_eq!(nodes.names().await, expected);

    nodes.set_ready("dead-but-ready", "False").await;
    expected.retain(|name| name != "dead-but-ready");
    until("the last removal", async || nodes.names().await == expected).await;
}

#[tokio::test]
async fn without_the_account_s_name_only_what_this_process_saw_is_removed() {
    let site = Site::new().await;
    let (_cluster, nodes) = cluster_for(&site).await;
    let no_scope = Setting::new("forbidden").route("account.get");
    site.sim.set(no_scope).unwrap();
    site.sim.plant(marked(2)).unwrap();
    let program = site.start(FLAGS).await;
    let machines = program.caller().until_running("web", 2).await;
    nodes.add("first", &machines[0]).await;
    nodes.add("second", &machines[1]).await;
    wait_for_whole_rounds(&program).await;
    nodes.until_tied(0).await;

    site.sim.destroy(&machines[0]).unwrap();
    program.caller().until_running("web", 1).await;
    program.until_logged("removed the Node").await;
    stop(program).await;

    site.sim.destroy(&machines[1]).unwrap();
    wait_for_whole_rounds(&site.start(FLAGS).await).await;
    assert_eq!(nodes.names().await, ["second"]);
}

#[tokio::test]
async fn the_proof_survives_a_new_name_for_the_crate_and_a_new_name_for_the_cluster_shows() {
    let mut site = Site::new().await;
    let (_cluster, nodes) = cluster_for(&site).await;
    site.sim.plant(marked(2)).unwrap();
    let program = site.start(&format!("{FLAGS} --keep-dead-nodes")).await;
    let machines = program.caller().until_running("web", 2).await;
    let seen_in = "old_crate_name/7ea30000-0000-4000-8000-000000000001";
    let patch =
        Patch::Merge(json!({"metadata": {"annotations": {"scalewright.dev/seen-in": seen_in}}}));
    for (name, id) in [
        ("alive", &*machines[0]),
        ("dead", &machines[1]),
        ("other-cloud", "acme://1"),
    ] {
        nodes.add(name, id).await;
        nodes
            .0
            .patch(name, &PatchParams::default(), &patch)
            .await
            .unwrap();
    }
    site.sim.destroy(&machines[1]).unwrap();
    program.caller().until_running("web", 1).await;
    wait_for_whole_rounds(&program).await;
    assert_eq!(nodes.names().await, ["alive", "dead", "other-cloud"]);
    stop(program).await;

    let program = site.start(FLAGS).await;
    program.until_logged("removed the Node").await;
    wait_for_whole_rounds(&program).await;
    assert_eq!(nodes.names().await, ["alive", "other-cloud"]);
    stop(program).await;

    site.config["cluster"] = json!("renamed");
    site.save();
    let strays = r#"stray_machines{reason="cluster_renamed",group="demo/web"}"#;
    site.start(FLAGS)
        .await
        .until_metric(strays, |count| count == 1.0)
        .await;
}
