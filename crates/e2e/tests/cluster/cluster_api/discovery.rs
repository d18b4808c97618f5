//! Which objects are groups.

use std::{fs, future::pending};

use cluster_api_provider::ClusterApi;
use scalewright::{Change, ErrorKind, NodeGroups, Security, proto::externalgrpc as pb};
use scalewright_e2e::until;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tonic::Code;

use super::{
    crds::{CURRENT, INFRASTRUCTURE, NO_POOLS, OLD},
    namespace::*,
};

#[tokio::test]
async fn capi_1_deployments_pools_and_ownerless_sets_are_each_listed_once() {
    on_both_versions(async |capi| {
        let pool = capi.group("MachinePool", "pool", 0, json!({})).await;
        let set = capi.group("MachineSet", "alone", 1, json!({})).await;
        capi.group("MachineDeployment", "off", 0, json!({})).await;
        capi.set_bound("off", "max", "0").await;
        let web = capi.web(1).await;
        assert_eq!(group_ids(&capi.provider().await).await, [web, pool, set]);
    })
    .await;
}

#[tokio::test]
async fn capi_2_bad_bounds_hide_only_their_own_group() {
    on_both_versions(async |capi| {
        let web = capi.web(0).await;
        for (name, bound, value) in [("a", "max", "x"), ("b", "min", "-1"), ("c", "min", "10")] {
            capi.group("MachineDeployment", name, 1, json!({})).await;
            capi.set_bound(name, bound, value).await;
        }
        assert_eq!(group_ids(&capi.provider().await).await, [web]);
    })
    .await;
}

#[tokio::test]
async fn capi_3_every_spec_is_honoured_and_nothing_else_is_touched() {
    on_both_versions(async |capi| {
        let second = Namespace::new(capi.flavour).await;
        capi.reach_into(&second).await;
        let tier = |tier| json!({"metadata": {"labels": {"tier": tier}}});
        let web = capi.group("MachineDeployment", "web", 1, tier("web")).await;
        let mut other = tier("web");
        other["spec"] = json!({"clusterName": "other"});
        let foreign = capi.group("MachineDeployment", "foreign", 1, other).await;
        // Machines do not inherit this label.
        let batch = capi.group("MachineDeployment", "batch", 1, tier("batch")).await;
        capi.add_running_machines().await;
        let unlabelled = second.web(1).await;

        let discover = [
            format!("clusterapi:namespace={},clusterName=demo,tier=web", capi.namespace),
            format!("clusterapi:namespace={},tier=batch", capi.namespace),
            format!("clusterapi:namespace={},tier=batch", second.namespace),
        ];
        let edits = json!({"provider": {"discover": discover}, "nodeGroups": [{"id": foreign, "maxSize": 5}]});
        let provider = capi.provider_with(edits).await;
        let mut expected = [web, batch.clone()];
        expected.sort();
        assert_eq!(group_ids(&provider).await, expected);
        let member = provider.instances(&batch).await.unwrap().remove(0);
        assert_eq!(provider.group_of(&member.id).await.unwrap(), Some(batch));

        for id in [foreign, unlabelled] {
            assert_eq!(provider.increase(&id, 1).await.unwrap_err().code(), Code::NotFound);
            let direct = provider.cloud().grow(&Change::new(&id, 1, 2, Vec::new())).await;
            assert_eq!(direct.unwrap_err().kind(), ErrorKind::NotFound);
        }
        assert_eq!(capi.replicas("MachineDeployment", "foreign").await, 1);
        assert_eq!(second.replicas("MachineDeployment", "web").await, 1);
    })
    .await;
}

fn of_cluster(name: &str) -> Value {
    json!({"metadata": {"labels": {"tier": name}}, "spec": {"clusterName": name}})
}

#[tokio::test]
async fn only_one_clusters_groups_are_served_whatever_the_spec_reaches() {
    let capi = Namespace::new(CURRENT).await;
    let (mut blue, mut green) = (Vec::new(), Vec::new());
    for kind in ["MachineDeployment", "MachinePool", "MachineSet"] {
        blue.push(capi.group(kind, "blue", 0, of_cluster("blue")).await);
        green.push(capi.group(kind, "green", 0, of_cluster("green")).await);
    }
    let cluster = json!({"apiVersion": capi.api_version(), "kind": "Cluster", "metadata": {"name": "new"}, "spec": {"paused": false}});
    capi.create(cluster).await;
    let edits = |cluster: &str, terms: &str| {
        let spec = format!("clusterapi:namespace={},{terms}", capi.namespace);
        json!({"cluster": cluster, "provider": {"discover": [spec]}})
    };

    for (cluster, terms, expected) in [
        ("blue", "", &blue[..]),
        ("blue", "tier=green", &[]),
        ("blue", "clusterName=green", &green),
        ("shop", "tier=green", &green),
        ("new", "", &[]),
    ] {
        let provider = capi.provider_with(edits(cluster, terms)).await;
        assert_eq!(group_ids(&provider).await, expected, "{cluster} {terms}");
        for id in blue
            .iter()
            .chain(&green)
            .filter(|id| !expected.contains(id))
        {
            let direct = provider
                .cloud()
                .grow(&Change::new(id, 1, 1, Vec::new()))
                .await;
            assert_eq!(direct.unwrap_err().kind(), ErrorKind::NotFound);
        }
    }
    let refusal = refusal(&capi, edits("shop", "")).await;
    assert!(refusal.contains("name yours in every spec"), "{refusal}");
}

#[tokio::test]
async fn a_neighbour_is_never_taken_up_later_and_a_namesake_is_an_error() {
    let (capi, second) = (Namespace::new(CURRENT).await, Namespace::new(CURRENT).await);
    capi.reach_into(&second).await;
    let web = capi.web(0).await;
    let specs = [&capi, &second].map(|one| format!("clusterapi:namespace={}", one.namespace));
    let edits = |cluster| json!({"cluster": cluster, "provider": {"discover": specs}});
    let providers = [
        capi.provider_with(edits("demo")).await,
        capi.provider_with(edits("shop")).await,
    ];
    second.web(0).await;
    let refusal = refusal(&capi, edits("demo")).await;
    assert!(refusal.contains(",clusterName=demo`"), "{refusal}");
    for provider in &providers {
        assert_eq!(group_ids(provider).await, std::slice::from_ref(&web));
    }

    for set in capi.list("MachineSet").await {
        capi.delete("MachineSet", name(&set)).await;
    }
    capi.delete("MachineDeployment", "web").await;
    for provider in &providers {
        shows(provider, "no group", async || {
            group_ids(provider).await.is_empty()
        })
        .await;
    }
}

async fn refusal(capi: &Namespace, edits: Value) -> String {
    let mut config = capi.config();
    merge(&mut config, edits);
    let started = Provider::start(&config.to_string()).await;
    started.err().expect("it started").to_string()
}

#[tokio::test]
async fn capi_4_a_paused_group_is_hidden_and_a_paused_cluster_refuses_writes() {
    on_both_versions(async |capi| {
        let web = capi.web(1).await;
        let provider = capi.provider().await;
        let node = instance(&provider, &web, "web-01").await;
        let paused = |value: Option<&str>| json!({"cluster.x-k8s.io/paused": value});

        capi.annotate("MachineDeployment", "web", paused(Some(""))).await;
        shows(&provider, "no group", async || group_ids(&provider).await.is_empty()).await;
        assert_eq!(provider.group_of(&node.id).await.unwrap(), None);
        capi.annotate("MachineDeployment", "web", paused(None)).await;
        shows(&provider, "the group", async || group_ids(&provider).await.len() == 1).await;

        let (metadata, spec) = (json!({"name": "demo"}), json!({"paused": true}));
        let cluster = json!({"apiVersion": capi.api_version(), "kind": "Cluster", "metadata": metadata, "spec": spec});
        capi.create(cluster).await;
        for refusal in [provider.increase(&web, 1).await, provider.delete(&web, &[node]).await] {
            assert!(refusal.unwrap_err().message().contains("its Cluster is paused"));
        }
        let min = async || provider.groups().await.unwrap()[0].min_size;
        shows(&provider, "a raised minimum", async || min().await == 1).await;
        capi.patch("Cluster", "demo", json!({"spec": {"paused": false}})).await;
        provider.increase(&web, 1).await.unwrap();
        assert_eq!(capi.replicas("MachineDeployment", "web").await, 2);
    })
    .await;
}

#[tokio::test]
async fn capi_5_every_version_and_group_scales_from_zero_with_or_without_pools() {
    for flavour in [CURRENT, OLD, NO_POOLS] {
        let capi = Namespace::new(flavour).await;
        capi.recipe(
            INFRASTRUCTURE,
            "web",
            json!({"capacity": {"cpu": "8", "memory": "8Gi"}}),
        )
        .await;
        let web = capi.unsized_group("web", 0, json!({})).await;
        let provider = capi
            .provider_with(json!({"provider": {"apiVersion": flavour.version}}))
            .await;
        provider.increase(&web, 2).await.unwrap();
        capi.add_running_machines().await;
        assert_eq!(provider.settle(&web).await.unwrap().len(), 2);
    }
}

#[tokio::test]
async fn an_entry_serves_a_group_that_has_no_annotations() {
    let capi = Namespace::new(CURRENT).await;
    let bare = json!({"metadata": {"annotations": null}});
    let web = capi.group("MachineDeployment", "web", 0, bare).await;
    let edits = json!({
        "instanceTypes": [{"name": "small", "resources": {"cpu": 2, "memory": "4Gi"}}],
        "nodeGroups": [{"id": web, "maxSize": 20, "instanceType": "small"}],
    });
    let provider = capi.provider_with(edits).await;
    provider.template(&web).await.unwrap();
    provider.increase(&web, 20).await.unwrap();
    assert_eq!(capi.replicas("MachineDeployment", "web").await, 20);
}

#[tokio::test]
async fn capi_21_calls_fail_until_every_store_is_full() {
    let capi = Namespace::new(CURRENT).await;
    let web = capi.web(1).await;
    // A server that takes connections and hangs up.
    let broken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let kubeconfig = capi.folder.path().join("management.kubeconfig");
    let working = fs::read_to_string(&kubeconfig).unwrap();
    let mut edited: serde_json::Value = serde_json::from_str(&working).unwrap();
    edited["clusters"][0]["cluster"]["server"] =
        json!(format!("https://{}", broken.local_addr().unwrap()));
    fs::write(&kubeconfig, edited.to_string()).unwrap();
    tokio::spawn(async move { while broken.accept().await.is_ok() {} });

    let file = capi.folder.path().join("config.yaml");
    fs::write(&file, capi.config().to_string()).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let server = scalewright::Provider::node_groups::<ClusterApi>().serve(
        &file,
        listener,
        Security::insecure(),
        pending(),
    );
    let test = async {
        let client = pb::cloud_provider_client::CloudProviderClient::connect(address)
            .await
            .unwrap();
        let groups = async || client.clone().node_groups(pb::NodeGroupsRequest {}).await;
        until("the cause", async || {
            let failure = groups().await.unwrap_err();
            assert_eq!(failure.code(), Code::Unavailable);
            failure.message().contains("asking the API server")
        })
        .await;
        fs::write(&kubeconfig, working).unwrap();
        until("an answer", async || groups().await.is_ok()).await;
        assert_eq!(groups().await.unwrap().into_inner().node_groups[0].id, web);
    };
    tokio::select! {
        ended = server => panic!("the provider stopped: {ended:?}"),
        () = test => {}
    }

    capi.forbid("list", "machines").await;
    let refused = Provider::start(&capi.config().to_string()).await;
    assert!(refused.is_err_and(|error| error.message().contains("watching Machines")));
}
