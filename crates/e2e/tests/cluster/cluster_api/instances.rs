//! Machines as instances, and Nodes as members.

use scalewright::{proto::externalgrpc as pb, testing::InstanceState::*};
use serde_json::json;

use super::{
    crds::{CURRENT, OLD},
    namespace::*,
};
use crate::support::control_plane;

#[tokio::test]
async fn capi_6_each_machine_is_one_instance_in_its_state() {
    // Only v1beta1 has the phase `Failed`.
    let capi = Namespace::new(OLD).await;
    let web = capi.group("MachineDeployment", "web", 8, json!({})).await;
    capi.add_pending_machines().await;
    for machine in ["web-01", "web-03", "web-04", "web-07", "web-08"] {
        capi.join(machine).await;
    }
    for machine in ["web-01", "web-02", "web-03", "web-08"] {
        capi.patch(
            "Machine",
            machine,
            json!({"status": {"failureMessage": "no quota"}}),
        )
        .await;
    }
    capi.patch("Machine", "web-03", json!({"status": {"phase": "Failed"}}))
        .await;
    capi.patch(
        "Machine",
        "web-06",
        json!({"spec": {"providerID": "test://early"}}),
    )
    .await;
    capi.patch(
        "Machine",
        "web-07",
        json!({"spec": {"providerID": "Azure:///A/b"}}),
    )
    .await;
    capi.delete("Machine", "web-01").await;
    capi.delete("Machine", "web-04").await;

    let mut instances = capi.provider().await.instances(&web).await.unwrap();
    // The two that are being deleted will be replaced.
    assert_eq!(
        instances
            .extract_if(.., |instance| instance.is_placeholder())
            .count(),
        2
    );
    let id = |state, number| format!("{state}-machine-{}_web-0{number}", capi.namespace);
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
async fn a_failure_is_read_where_each_version_keeps_it() {
    on_both_versions(async |capi| {
        let web = capi.group("MachineDeployment", "web", 4, json!({})).await;
        capi.add_pending_machines().await;
        capi.join("web-04").await;
        let failures = [
            json!({"failureMessage": "no such image"}),
            json!({"failureReason": "CreateError"}),
            json!({"failureReason": "InsufficientResources", "failureMessage": "no hosts"}),
            json!({"failureMessage": "it may pass"}),
        ];
        for (number, mut status) in (1..).zip(failures) {
            if capi.flavour == CURRENT {
                status = json!({"deprecated": {"v1beta1": status}});
            }
            let machine = format!("web-0{number}");
            capi.patch("Machine", &machine, json!({"status": status}))
                .await;
        }
        let instances = capi.provider().await.instances(&web).await.unwrap();
        let found = instances
            .iter()
            .map(|it| (it.state, it.error_class, &*it.error_message));
        let expected = [
            (Failed, 99, "no such image"),
            (Failed, 99, "CreateError"),
            (Failed, 1, "InsufficientResources: no hosts"),
            (Running, 0, ""),
        ];
        assert_eq!(Vec::from_iter(found), expected);
    })
    .await;
}

#[tokio::test]
async fn capi_6_a_machine_with_no_provider_id_takes_its_nodes_or_is_left_alone() {
    let capi = Namespace::new(CURRENT).await;
    let web = capi.web(1).await;
    let joined =
        json!({"spec": {"providerID": null}, "status": {"nodeRef": {"name": capi.namespace}}});
    capi.patch("Machine", "web-01", joined).await;
    let (metadata, spec) = (
        json!({"name": capi.namespace}),
        json!({"providerID": "test://from-node"}),
    );
    capi.create(json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec}))
        .await;

    assert_eq!(capi.provider().await.instances(&web).await.unwrap(), []);
    let workload = json!({"provider": {"workload": {"kubeconfig": control_plane::shared().await}}});
    let provider = capi.provider_with(workload).await;
    provider
        .delete(&web, &[instance(&provider, &web, "test://from-node").await])
        .await
        .unwrap();
    assert_eq!(capi.marked().await, ["web-01"]);
}

#[tokio::test]
async fn capi_7_an_id_leads_to_its_group_after_the_machine_has_moved_on() {
    on_both_versions(async |capi| {
        let web = capi.group("MachineDeployment", "web", 1, json!({})).await;
        capi.add_pending_machines().await;
        let provider = capi.provider().await;
        let pending = instance(&provider, &web, "web-01").await;
        let is_in = async |state| instance(&provider, &web, "web-01").await.state == state;

        capi.join("web-01").await;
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
        assert_eq!(capi.replicas("MachineDeployment", "web").await, 1);

        capi.delete("Machine", "web-01").await;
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
    on_both_versions(async |capi| {
        let web = capi.web(3).await;
        let east = capi.group("MachineDeployment", "east", 1, json!({})).await;
        capi.add_running_machines().await;
        capi.patch("Machine", "east-04", json!({"spec": {"providerID": "test://zone-b/web-01"}})).await;
        let control_plane = json!([{"apiVersion": "controlplane.example.com/v1", "kind": "ControlPlane", "name": "web", "uid": "1"}]);
        for (machine, owners) in [("web-02", json!(null)), ("web-03", control_plane)] {
            capi.patch("Machine", machine, json!({"metadata": {"ownerReferences": owners}})).await;
        }
        let provider = capi.provider().await;
        assert_eq!(provider.group_of("test://zone-a/web-01").await.unwrap(), Some(web));
        assert_eq!(provider.group_of("test://zone-b/web-01").await.unwrap(), Some(east));
        for foreign in ["test://zone-a/web-02", "test://zone-a/web-03", "test://zone-c/web-01", "web-01", ""] {
            assert_eq!(provider.group_of(foreign).await.unwrap(), None, "{foreign}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_node_with_no_provider_id_is_found_and_deleted_by_its_annotations() {
    on_both_versions(async |capi| {
        let web = capi.web(2).await;
        let provider = capi.provider().await;
        let annotations = [
            (capi.key("machine"), "web-02".to_owned()),
            (capi.key("cluster-namespace"), capi.namespace.clone()),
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
        assert_eq!(capi.marked().await, ["web-02"]);
        assert_eq!(capi.replicas("MachineDeployment", "web").await, 1);
    })
    .await;
}
