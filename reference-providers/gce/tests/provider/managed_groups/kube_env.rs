//! What a template's `kube-env` says about a group's next Node.

use scalewright::{NodeGroup, NodeGroups, Quantity, Taint, TaintEffect};
use serde_json::json;

use super::managed_groups;
use crate::FakeCloud;

async fn group_with(kube_env: &str) -> NodeGroup {
    let cloud = FakeCloud::start().await;
    let item = json!({"key": "kube-env", "value": kube_env});
    cloud.project().template["metadata"]["items"] = json!([item]);
    let provider = managed_groups(&cloud).await.cloud();
    provider.get("web").await.unwrap().unwrap()
}

fn overhead(group: &NodeGroup, resource: &str) -> Quantity {
    let sold = group.instance_type.as_ref().unwrap();
    sold.overhead.get(resource).unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_present_form_wins_and_the_older_one_fills_in() {
    let older = "NODE_LABELS: pool=db,tier=\nNODE_TAINTS: db=only:NoSchedule,new:NoExecute\n\
                 KUBELET_TEST_ARGS: --v=2 --kube-reserved=cpu=70m,memory=1Gi\nENABLE_X: true\n";
    let present = "NODE_LABELS: pool=stale\nAUTOSCALER_ENV_VARS: >-\n  \
                   kube_reserved=cpu=70m,memory=1Gi;node_labels=pool=db,tier=;\n  \
                   node_taints='db=only:NoSchedule,new=:NoExecute'\n";
    let mixed = format!("{older}AUTOSCALER_ENV_VARS: os_distribution=cos");
    for kube_env in [older, present, &mixed] {
        let group = group_with(kube_env).await;
        assert_eq!(json!(group.labels), json!({"pool": "db", "tier": ""}));
        let taints = [
            Taint::new("db", "only", TaintEffect::NoSchedule),
            Taint::new("new", "", TaintEffect::NoExecute),
        ];
        assert_eq!(group.taints, taints);
        assert_eq!(overhead(&group, "cpu"), Quantity::milli(70));
        assert_eq!(overhead(&group, "memory"), Quantity::mebibytes(1124));
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_reservation_the_kubelet_still_has_room() {
    for kube_env in ["", "NODE_LABELS: a=b", "NODE_LABELS:"] {
        let group = group_with(kube_env).await;
        assert_eq!(overhead(&group, "cpu"), Quantity::milli(100));
        assert_eq!(overhead(&group, "memory"), Quantity::mebibytes(515));
    }
}

#[tokio::test(start_paused = true)]
async fn eviction_thresholds_count_as_overhead() {
    let thresholds = "evictionHard=memory.available=1Gi,nodefs.available=50%";
    let group = group_with(&format!("AUTOSCALER_ENV_VARS: {thresholds}")).await;
    assert_eq!(overhead(&group, "memory"), Quantity::gibibytes(1));
    let half = Quantity::bytes(101_136_648_372 / 2);
    assert_eq!(overhead(&group, "ephemeral-storage"), half);
}

#[tokio::test(start_paused = true)]
async fn a_node_is_promised_neither_linux_nor_a_disk_that_it_lacks() {
    let group =
        group_with("AUTOSCALER_ENV_VARS: os=windows;BLOCK_EPH_STORAGE_BOOT_DISK=true").await;
    assert_eq!(group.labels["kubernetes.io/os"], "windows");
    let resources = group.instance_type.unwrap().resources;
    assert_eq!(resources.get("ephemeral-storage"), None);
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_read_promises_no_node() {
    for kube_env in [
        "[",
        "NODE_LABELS: pool",
        "NODE_TAINTS: db=only",
        "AUTOSCALER_ENV_VARS: kube_reserved=memory=1GB",
        "AUTOSCALER_ENV_VARS: evictionHard=nodefs.available=101%",
    ] {
        assert_eq!(group_with(kube_env).await.instance_type, None, "{kube_env}");
    }
}
