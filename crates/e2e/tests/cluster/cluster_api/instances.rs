//! Machines as instances, and Nodes as members.

use scalewright::{proto::externalgrpc as pb, testing::InstanceState::*};
use serde_json::json;

use crate::{
    plane::{self, CURRENT, OLD},
    world::*,
};

#[tokio::test]
async fn capi_6_each_machine_is_one_instance_in_its_state() {
    // Only v1beta1 has a failure message.
    let world = World::new(OLD).await;
    let web = world.group("MachineDeployment", "web", 8, json!({})).await;
    world.make_and_delete_machines().await;
    for machine in ["web-01", "web-03", "web-04", "web-07", "web-08"] {
        world.join(machine).await;
    }
    for machine in ["web-01", "web-02", "web-03", "web-08"] {
        world
            .patch(
                "Machine",
                machine,
                json!({"status": {"failureMessage": "no quota"}}),
            )
            .await;
    }
    world
        .patch("Machine", "web-03", json!({"status": {"phase": "Failed"}}))
        .await;
    world
        .patch(
            "Machine",
            "web-06",
            json!({"spec": {"providerID": "test://early"}}),
        )
        .await;
    world
        .patch(
            "Machine",
            "web-07",
            json!({"spec": {"providerID": "Azure:///A/b"}}),
        )
        .await;
    world.delete_machine("web-01").await;
    world.delete_machine("web-04").await;

    let mut instances = world.provider().await.instances(&web).await.unwrap();
    // The two that are being deleted will be replaced.
    assert_eq!(
        instances
            .extract_if(.., |instance| instance.is_placeholder())
            .count(),
        2
    );
    let id = |state, number| format!("{state}-machine-{}_web-0{number}", world.namespace);
    let expected = [
        (id("failed", 1), Deleting),
        (id("failed", 2), Failed),
        (id("failed", 3), Running),
        (id("deleting", 4), Deleting),
        (id("pending", 5), Creating),
        (id("pending", 6), Creating),
        ("Azure:///A/b".to_owned(), Running),
        ("test://zone-a/web-08".to_owned(), Running),
    ];
    let found = instances
        .iter()
        .map(|instance| (instance.id.clone(), instance.state));
    assert_eq!(found.collect::<Vec<_>>(), expected);
    assert_eq!(instances[1].error_message, "no quota");
}

#[tokio::test]
async fn capi_6_a_machine_with_no_provider_id_takes_its_nodes_or_is_left_alone() {
    let world = World::new(CURRENT).await;
    let web = world.web(1).await;
    let joined =
        json!({"spec": {"providerID": null}, "status": {"nodeRef": {"name": world.namespace}}});
    world.patch("Machine", "web-01", joined).await;
    let (metadata, spec) = (
        json!({"name": world.namespace}),
        json!({"providerID": "test://from-node"}),
    );
    world
        .create(json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec}))
        .await;

    assert_eq!(world.provider().await.instances(&web).await.unwrap(), []);
    let workload = json!({"provider": {"workload": {"kubeconfig": plane::kubeconfig().await}}});
    let provider = world.provider_with(workload).await;
    provider
        .delete(&web, &[instance(&provider, &web, "test://from-node").await])
        .await
        .unwrap();
    assert_eq!(world.marked().await, ["web-01"]);
}

#[tokio::test]
async fn capi_7_an_id_leads_to_its_group_after_the_machine_has_moved_on() {
    on_both_versions(async |world| {
        let web = world.group("MachineDeployment", "web", 1, json!({})).await;
        world.make_and_delete_machines().await;
        let provider = world.provider().await;
        let pending = instance(&provider, &web, "web-01").await;
        let is_in = async |state| instance(&provider, &web, "web-01").await.state == state;

        world.join("web-01").await;
        shows(&provider, "a running Machine", async || {
            is_in(Running).await
        })
        .await;
        let running = instance(&provider, &web, "web-01").await;
        // Nobody has drained it.
        provider
            .delete(&web, std::slice::from_ref(&pending))
            .await
            .unwrap();
        assert_eq!(world.replicas("MachineDeployment", "web").await, 1);

        world.delete_machine("web-01").await;
        shows(&provider, "a deleting Machine", async || {
            is_in(Deleting).await
        })
        .await;
        for listed in [pending, running, instance(&provider, &web, "web-01").await] {
            assert_eq!(provider.group_of(&listed.id).await.unwrap().unwrap(), web);
        }
    })
    .await;
}

#[tokio::test]
async fn capi_8_strangers_have_no_group_and_equal_tails_are_told_apart() {
    on_both_versions(async |world| {
        let web = world.web(3).await;
        let east = world.group("MachineDeployment", "east", 1, json!({})).await;
        world.reconcile().await;
        world.patch("Machine", "east-04", json!({"spec": {"providerID": "test://zone-b/web-01"}})).await;
        let control_plane = json!([{"apiVersion": "controlplane.example.com/v1", "kind": "ControlPlane", "name": "web", "uid": "1"}]);
        for (machine, owners) in [("web-02", json!(null)), ("web-03", control_plane)] {
            world.patch("Machine", machine, json!({"metadata": {"ownerReferences": owners}})).await;
        }
        let provider = world.provider().await;
        assert_eq!(provider.group_of("test://zone-a/web-01").await.unwrap(), Some(web));
        assert_eq!(provider.group_of("test://zone-b/web-01").await.unwrap(), Some(east));
        for stranger in ["test://zone-a/web-02", "test://zone-a/web-03", "test://zone-c/web-01", "web-01", ""] {
            assert_eq!(provider.group_of(stranger).await.unwrap(), None, "{stranger}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_node_with_no_provider_id_is_found_and_deleted_by_its_annotations() {
    on_both_versions(async |world| {
        let web = world.web(2).await;
        let provider = world.provider().await;
        let annotations = [
            (world.key("machine"), "web-02".to_owned()),
            (world.key("cluster-namespace"), world.namespace.clone()),
        ];
        let node = pb::ExternalGrpcNode {
            annotations: annotations.into(),
            ..Default::default()
        };
        let request = pb::NodeGroupForNodeRequest {
            node: Some(node.clone()),
        };
        let answer = provider.grpc().node_group_for_node(request).await.unwrap();
        assert_eq!(answer.into_inner().node_group.unwrap().id, web);

        let request = pb::NodeGroupDeleteNodesRequest {
            id: web,
            nodes: vec![node],
        };
        provider
            .grpc()
            .node_group_delete_nodes(patient(request))
            .await
            .unwrap();
        world.reconcile().await;
        assert_eq!(world.machine_names().await, ["web-01"]);
    })
    .await;
}
