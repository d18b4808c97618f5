//! Dead Nodes, on a control plane where nothing else removes a Node.

use std::collections::HashMap;

use scalewright_e2e::{Caller, ProviderProcess, Sandbox, sandbox::members, until};
use scalewright_lab::Provider;
use scalewright_sim::{Plant, Setting};
use serde_json::json;

use super::{FLAGS, SEEN_IN, cluster_for};
use crate::support::{api::NODES, control_plane, objects::text};

/// Each round names the account at least once, and the lists do so at most as often.
async fn wait_for_whole_rounds(program: &ProviderProcess) {
    let series = r#"cloud_calls_total{operation="account",result="OK"}"#;
    let before = program.metric(series).await.unwrap_or_default();
    program
        .until_metric(series, |now| now >= before + 8.0)
        .await;
}

#[tokio::test]
async fn a_scaled_down_machine_s_node_is_removed_in_a_lab_that_keeps_nodes() {
    let sandbox = Sandbox::for_program().await;
    let (cluster, api) = cluster_for(&sandbox).await;
    let program = sandbox.start(FLAGS).await;
    let provider = Provider::new(&program.address, None).unwrap();
    let lab = control_plane::lab_in(cluster, provider).await;
    lab.keep_nodes();
    let caller = Caller::to(lab.provider_address());

    caller.increase("web", 2).await.unwrap();
    let machines = caller.until_running("web", 2).await;
    api.until_annotated(2).await;
    // A stored value, whose first part rests on how the compiler spells a type.
    let home = api.list(NODES).await[0]["metadata"]["annotations"][SEEN_IN].clone();
    assert_eq!(
        home,
        "digitalocean_provider/7ea30000-0000-4000-8000-000000000001"
    );
    caller.delete("web", &machines[..1]).await.unwrap();
    caller.until_running("web", 1).await;
    let removed = "dead_nodes_removed_total";
    program.until_metric(removed, |count| count == 1.0).await;
    let left = api.list(NODES).await;
    let left = Vec::from_iter(left.iter().map(|node| text(&node["spec"]["providerID"])));
    assert_eq!(left, machines[1..]);
}

#[tokio::test]
async fn only_proof_from_the_machine_s_own_account_removes_a_node() {
    let sandbox = Sandbox::for_program().await;
    let complaint = sandbox.run("--validate --remove-dead-nodes").await;
    assert!(complaint.unwrap_err().contains("finding the cluster"));
    let (_cluster, api) = cluster_for(&sandbox).await;
    sandbox.run("--validate --remove-dead-nodes").await.unwrap();

    let other_token = sandbox.sim.add_account("other").unwrap();
    let karpenter = Plant::new(1)
        .tag("scalewright-cluster:demo")
        .tag("scalewright-owner:karpenter");
    let plants = [
        ("dead", members(1, "demo", "web")),
        ("dead-but-ready", members(1, "demo", "web")),
        ("disowned", members(1, "demo", "web")),
        ("karpenter", karpenter),
        ("other-account", members(1, "demo", "web").account("other")),
        ("switched-off", members(1, "demo", "web")),
    ];
    let mut ids = HashMap::new();
    for (name, plant) in plants {
        let id = sandbox.sim.plant(plant).unwrap().remove(0);
        let machines = sandbox.sim.inventory().machines;
        let machine = machines
            .iter()
            .find(|it| it.id == id || it.provider_id == id);
        api.add_node(name, &machine.unwrap().provider_id, "Unknown")
            .await;
        ids.insert(name, id);
    }
    api.add_node("other-cloud", "acme://1", "Unknown").await;
    let mut expected = api.node_names().await;
    let program = sandbox.start(FLAGS).await;
    api.until_annotated(4).await;
    program.stop().await;

    // While the provider is down.
    for name in ["dead", "dead-but-ready", "karpenter"] {
        sandbox.sim.destroy(&ids[name]).unwrap();
    }
    sandbox.sim.untag(&ids["disowned"], None).unwrap();
    sandbox.sim.power_off(&ids["switched-off"]).unwrap();
    api.set_ready("dead-but-ready", "True").await;

    // To another account's token, every one of these machines is missing.
    sandbox.write("token", &other_token);
    let program = sandbox.launch(FLAGS).await;
    program
        .until_logged("the configuration's credentials reach")
        .await;
    program.stop().await;
    let lease = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/scalewright-demo-cluster-autoscaler";
    let unpin = json!({"metadata": {"annotations": {"scalewright.dev/account": null}}});
    let unpin = async || api.patch(lease, unpin.clone()).await;
    unpin().await;
    let program = sandbox.start(FLAGS).await;
    wait_for_whole_rounds(&program).await;
    assert_eq!(api.node_names().await, expected);
    program.stop().await;
    unpin().await;

    sandbox.write("token", &sandbox.sim.token());
    let failing_reads = Setting::new("forbidden").route("droplets.get");
    sandbox.set(failing_reads);
    let program = sandbox.start(FLAGS).await;
    program
        .until_logged("could not read a Node's machine")
        .await;
    wait_for_whole_rounds(&program).await;
    assert_eq!(api.node_names().await, expected);

    sandbox.sim.clear_all();
    program.until_logged("removed the Node").await;
    wait_for_whole_rounds(&program).await;
    expected.retain(|name| name != "dead");
    assert_eq!(api.node_names().await, expected);

    api.set_ready("dead-but-ready", "False").await;
    expected.retain(|name| name != "dead-but-ready");
    until("the last removal", async || {
        api.node_names().await == expected
    })
    .await;
}

#[tokio::test]
async fn without_the_account_s_name_only_what_this_process_saw_is_removed() {
    let sandbox = Sandbox::for_program().await;
    let (_cluster, api) = cluster_for(&sandbox).await;
    let no_scope = Setting::new("forbidden").route("account.get");
    sandbox.set(no_scope);
    sandbox.sim.plant(members(2, "demo", "web")).unwrap();
    let program = sandbox.start(FLAGS).await;
    let machines = program.caller().until_running("web", 2).await;
    api.add_node("first", &machines[0], "Unknown").await;
    api.add_node("second", &machines[1], "Unknown").await;
    wait_for_whole_rounds(&program).await;
    api.until_annotated(0).await;

    sandbox.sim.destroy(&machines[0]).unwrap();
    program.caller().until_running("web", 1).await;
    program.until_logged("removed the Node").await;
    program.stop().await;

    sandbox.sim.destroy(&machines[1]).unwrap();
    wait_for_whole_rounds(&sandbox.start(FLAGS).await).await;
    assert_eq!(api.node_names().await, ["second"]);
}

#[tokio::test]
async fn the_proof_survives_a_new_name_for_the_crate_and_a_new_name_for_the_cluster_shows() {
    let mut sandbox = Sandbox::for_program().await;
    let (_cluster, api) = cluster_for(&sandbox).await;
    sandbox.sim.plant(members(2, "demo", "web")).unwrap();
    let program = sandbox.start(&format!("{FLAGS} --keep-dead-nodes")).await;
    let machines = program.caller().until_running("web", 2).await;
    let seen_in = "old_crate_name/7ea30000-0000-4000-8000-000000000001";
    let patch = json!({"metadata": {"annotations": {SEEN_IN: seen_in}}});
    for (name, id) in [
        ("alive", &*machines[0]),
        ("dead", &machines[1]),
        ("other-cloud", "acme://1"),
    ] {
        api.add_node(name, id, "Unknown").await;
        api.patch(&format!("{NODES}/{name}"), patch.clone()).await;
    }
    sandbox.sim.destroy(&machines[1]).unwrap();
    program.caller().until_running("web", 1).await;
    wait_for_whole_rounds(&program).await;
    assert_eq!(api.node_names().await, ["alive", "dead", "other-cloud"]);
    program.stop().await;

    let program = sandbox.start(FLAGS).await;
    program.until_logged("removed the Node").await;
    wait_for_whole_rounds(&program).await;
    assert_eq!(api.node_names().await, ["alive", "other-cloud"]);
    program.stop().await;

    sandbox.config["cluster"] = json!("renamed");
    sandbox.save();
    let strays = r#"stray_machines{reason="cluster_renamed",group="demo/web"}"#;
    sandbox
        .start(FLAGS)
        .await
        .until_metric(strays, |count| count == 1.0)
        .await;
}
