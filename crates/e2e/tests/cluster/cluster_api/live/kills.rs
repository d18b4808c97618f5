//! The provider's program is killed between the writes of one removal.

use std::{fs, slice::from_ref, sync::atomic::Ordering};

use scalewright::proto::externalgrpc::RefreshRequest;
use scalewright_e2e::{Caller, until};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::Live;
use crate::cluster_api::namespace::{ACCOUNT, instance};
use crate::support::{api::KubeApi, programs};

const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

#[derive(Clone, Copy)]
enum Write {
    Decrement,
    Deletion,
}

#[tokio::test]
async fn a_kill_between_any_two_writes_and_a_repeat_remove_only_the_named_machine() {
    let run = async |write, replicas_at_the_kill| {
        let capi = Live::new().await;
        let (web, mut machines) = capi.web(3).await;
        let name = machines.remove(1);
        let chosen = instance(&capi.provider().await, &web, &name).await;
        kill_before(write, &capi, &web, &name).await;
        let replicas = capi.replicas("MachineDeployment", "web").await;
        assert_eq!(replicas, replicas_at_the_kill);
        assert_eq!(capi.marked().await, [name]);

        let next = capi.provider().await;
        next.delete(&web, &[chosen]).await.unwrap();
        assert_eq!(capi.settle(2).await, machines);
        assert_eq!(capi.replicas("MachineDeployment", "web").await, 2);
        assert_eq!(capi.made.load(Ordering::Relaxed), 3);
    };
    tokio::join!(run(Write::Decrement, 3), run(Write::Deletion, 2));
}

/// An admission webhook that never answers holds the write, and rejects it after the kill.
async fn kill_before(write: Write, capi: &Live, group: &str, machine: &str) {
    let (operation, resource, method, name) = match write {
        Write::Decrement => ("UPDATE", "machinedeployments", "PATCH", "web"),
        Write::Deletion => ("DELETE", "machines", "DELETE", machine),
    };
    let account = KubeApi::connect(&capi.folder.path().join("management.kubeconfig")).await;
    let (version, namespace) = (capi.api_version(), &capi.namespace);
    let trial = format!("/apis/{version}/namespaces/{namespace}/{resource}/{name}?dryRun=All");
    let is_blocked = async || {
        let body = (method == "PATCH").then(|| json!({}));
        let answer = account.call(method, &trial, body.into()).await;
        answer.is_err_and(|error| error.to_string().contains("failed calling webhook"))
    };

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hook = webhook(namespace, operation, resource, &listener);
    capi.api.post(WEBHOOKS, hook).await;
    tokio::select! {
        () = until("the webhook", &is_blocked) => {}
        () = async { while listener.accept().await.is_ok() {} } => panic!("the webhook has stopped"),
    }

    let config = capi.folder.path().join("config.yaml");
    fs::write(&config, capi.config().to_string()).unwrap();
    let (program, address) = programs::provider("cluster-api", &config).await;
    let caller = Caller::to(address);
    let serves = async || caller.grpc().refresh(RefreshRequest {}).await.is_ok();
    until("the first list", serves).await;
    let (id, held) = (capi.provider_id(machine), listener.accept());
    let call = caller.delete(group, from_ref(&id));
    // The kit answers after half the call's deadline, and goes on with the work.
    let held = tokio::select! {
        held = held => held,
        answer = call => {
            answer.unwrap();
            listener.accept().await
        }
    };
    drop(program);
    drop((held.unwrap(), listener));

    capi.api.delete(WEBHOOKS, namespace).await;
    until("the webhook to go", async || !is_blocked().await).await;
}

fn webhook(namespace: &str, operation: &str, resource: &str, listener: &TcpListener) -> Value {
    let is_provider =
        format!("request.userInfo.username == 'system:serviceaccount:{namespace}:{ACCOUNT}'");
    json!({
        "metadata": {"name": namespace},
        "webhooks": [{
            "name": "hold.example.com",
            "clientConfig": {"url": format!("https://{}", listener.local_addr().unwrap())},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": [resource]}],
            "matchConditions": [{"name": "provider", "expression": is_provider}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }],
    })
}
