//! go-karpenter in the lab, which also tests the lab's `--native`.

use std::fs;
use std::process::Command;
use std::time::Duration;

use scalewright_e2e::process::run;
use scalewright_e2e::{LIMIT, assert_has, workspace};
use scalewright_lab::{NativeLab, Workload};
use serde_json::{Value, json};

use super::{file, program};
use crate::support::api::{CLAIMS, KubeApi};
use crate::support::objects::{condition, holds, label, name, text};
use crate::support::procfs::{is_loopback, listeners, processes_in};
use crate::support::{control_plane, programs};

const CLASS: &str = "/apis/go-karpenter.example.com/v1/nodeclasses/default";

/// Runs the provider as its ServiceAccount, and with the leader election that a pod would have.
const AS_SERVICE_ACCOUNT: &str = r#"
account=system:serviceaccount:karpenter:go-karpenter-provider
sed "s/\"token\":/\"as\": \"$account\", &/" "$KUBECONFIG" > limited
grep -q "$account" limited || exit 1
KUBECONFIG=limited exec "$(dirname "$0")/provider" "$@" \
    --disable-leader-election=false --leader-election-namespace=karpenter"#;

async fn crds() -> String {
    let mut print = Command::new(program("go-karpenter"));
    print.arg("--print-crds");
    run(print).await.unwrap()
}

fn sample(name: &str) -> String {
    fs::read_to_string(file("go-karpenter/deploy").join(name)).unwrap()
}

#[tokio::test]
async fn it_grows_and_shrinks_with_only_its_own_rbac_permissions() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("crds.yaml"), crds().await).unwrap();
    std::os::unix::fs::symlink(program("go-karpenter"), folder.join("provider")).unwrap();

    let mut lab = Command::new(workspace::program("scalewright"));
    lab.env("SCALEWRIGHT_CACHE", workspace::lab_cache());
    lab.env("PATH", "").current_dir(folder);
    lab.args(["lab", "--scenario=grow-and-shrink", "--logs=."]);
    lab.arg("--karpenter");
    lab.arg(programs::script(folder, "limited", AS_SERVICE_ACCOUNT));
    lab.args(["--native", "crds.yaml"]);
    lab.args(["rbac.yaml", "example.yaml"].map(|name| file("go-karpenter/deploy").join(name)));
    let outcome = run(lab).await;

    let log = fs::read_to_string(folder.join("karpenter.log")).unwrap_or_default();
    let output = outcome.unwrap_or_else(|error| panic!("{error}\n{log}"));
    assert_eq!(output.matches("launched: small, spot, zone-a").count(), 3);
    assert_has(&output, "grow-and-shrink passed.\nNo NodeClaim is left.");
    for unwanted in ["forbidden", "DATA RACE", "token-for-shop"] {
        assert!(!log.contains(unwanted), "{unwanted} is in:\n{log}");
    }
}

#[tokio::test]
async fn a_class_is_judged_and_its_node_drifts_and_the_clean_up_passes_a_blocked_drain() {
    let lab = NativeLab::start(control_plane::start().await, |entry| println!("{entry}"));
    let api = KubeApi(lab.cluster().client());
    let manifests = [crds().await, sample("rbac.yaml"), sample("example.yaml")];
    let manifests = manifests.map(|text| Workload::parse(&text).unwrap());
    let provider = program("go-karpenter");
    let without_pool = lab.start_karpenter(&provider, &manifests[..2], &[]).await;
    assert_has(&without_pool.unwrap_err().to_string(), "no NodePool");
    let started = lab.start_karpenter(&provider, &manifests, &[]).await;
    started.unwrap();

    let ports = listeners(&processes_in(lab.cluster().folder()));
    assert!(ports.iter().all(|port| is_loopback(port)), "{ports:?}");
    let trial = "/apis/apps/v1/namespaces/karpenter/deployments?dryRun=All&fieldValidation=Strict";
    let deployment = serde_saphyr::from_str(&sample("deployment.yaml")).unwrap();
    api.post(trial, deployment).await;
    let moved = api.call("PATCH", CLASS, json!({"spec": {"project": "blog"}}));
    assert_has(&moved.await.unwrap_err().to_string(), "cannot change");

    let set_image = |image| api.patch(CLASS, json!({"spec": {"settings": {"image": image}}}));
    set_image("typo").await;
    let is_refused = || async { condition(&api.get(CLASS).await, "Ready")["status"] == "False" };
    lab.wait_until("a refusal", LIMIT, is_refused)
        .await
        .unwrap();
    let explained = lab.wait_until("nothing", Duration::ZERO, || async { false });
    assert_has(
        &explained.await.unwrap_err().to_string(),
        "NodeClass default is not Ready: Unusable: the NodeClass cannot be used: there is no image",
    );

    set_image("linux-1").await;
    let pods = "/api/v1/namespaces/default/pods";
    api.post(pods, pod_that_blocks_a_drain()).await;
    let claim = claim_that_is("Initialized", &lab, &api).await;
    let family = label(&claim, "go-karpenter.example.com/family");
    assert_eq!(family, "gpu");
    assert_eq!(claim["status"]["allocatable"]["example.com/fpga"], "2");
    assert!(!holds(&claim, "Drifted"), "{claim:#}");

    set_image("linux-2").await;
    let drifted = claim_that_is("Drifted", &lab, &api).await;
    assert_eq!(name(&drifted), name(&claim));
    let reason = text(&condition(&drifted, "Drifted")["reason"]);
    assert_eq!(reason, "NodeClassDrifted");

    lab.clean_up().await;
    assert_eq!(lab.stop().await.leftovers.unwrap(), [""; 0]);
}

fn pod_that_blocks_a_drain() -> Value {
    json!({
        "metadata": {"name": "fpga", "annotations": {"karpenter.sh/do-not-disrupt": "true"}},
        "spec": {
            "nodeSelector": {"go-karpenter.example.com/family": "gpu"},
            "containers": [{"name": "main", "image": "main", "resources": {"limits": {"example.com/fpga": 2}}}],
        },
    })
}

async fn claim_that_is(state: &str, lab: &NativeLab, api: &KubeApi) -> Value {
    let find = || async {
        let mut claims = api.list(CLAIMS).await.into_iter();
        claims.find(|claim| holds(claim, state))
    };
    let exists = || async { find().await.is_some() };
    lab.wait_until(state, LIMIT, exists).await.unwrap();
    find().await.unwrap()
}
