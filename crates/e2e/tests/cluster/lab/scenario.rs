//! `grow-and-shrink`, with the test as the autoscaler.

use std::time::Duration;

use scalewright_e2e::{Caller, LIMIT, assert_has};
use scalewright_lab::timeline::{Event, PodState};
use scalewright_lab::{Lab, Workload};

use crate::support::{
    control_plane::{self, wait_in},
    programs,
};

const VERDICT: &str = "
apiVersion: v1
kind: Pod
metadata: {name: huge}
spec: {containers: [{name: main, image: example.com/huge, resources: {requests: {cpu: 900}}}]}
---
apiVersion: v1
kind: Event
metadata: {name: verdict}
involvedObject: {kind: Pod, namespace: default, name: huge}
source: {component: cluster-autoscaler}
type: Normal
reason: NotTriggerScaleUp
message: 1 Insufficient cpu
";

async fn until_pods(lab: &Lab, wanted: PodState, count: usize) {
    let seen = || {
        let entries = lab.timeline().entries.into_iter();
        entries
            .filter(|entry| matches!(entry.event, Event::Pod { state, .. } if state == wanted))
            .count()
    };
    wait_in(lab, "the pods", async || seen() == count).await;
}

#[tokio::test]
async fn it_passes_only_when_machines_have_come_and_gone() {
    let lab = control_plane::lab(&programs::bare().await).await;
    let caller = Caller::to(lab.provider_address()).keep_refreshing();
    let mut scenario = Box::pin(lab.grow_and_shrink(None, LIMIT));
    let all_but_the_delete = async {
        until_pods(&lab, PodState::Pending, 3).await;
        caller.increase("web", 3).await.unwrap();
        until_pods(&lab, PodState::Gone, 3).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    };
    tokio::select! {
        outcome = &mut scenario => panic!("it ended while there were machines: {outcome:?}"),
        () = all_but_the_delete => caller.delete_all("web").await,
    }
    scenario.await.unwrap();
    let timeline = lab.timeline().to_json().unwrap();
    assert_has(&timeline, "3 pods of 1140m CPU, sized for group web");
    assert_has(&timeline, "3 pods running on 3 Nodes");
}

#[tokio::test]
async fn a_stall_is_explained_and_a_strangers_machine_stops_the_lab() {
    let address = programs::bare().await;
    let lab = control_plane::lab(&address).await;
    let workload = Workload::parse(VERDICT).unwrap();
    workload.apply(lab.cluster()).await.unwrap();
    until_pods(&lab, PodState::Pending, 1).await;
    let error = lab
        .grow_and_shrink(Some(&workload), Duration::from_secs(1))
        .await
        .unwrap_err()
        .to_string();
    assert_has(&error, "gave up waiting for every pod to run");
    assert_has(
        &error,
        "the autoscaler says of default/huge: 1 Insufficient cpu",
    );
    assert_has(&error, "no group's template has room for default/huge");
    assert_has(&error, "web has 1900m cpu, not 900");

    Caller::to(&address).increase("web", 1).await.unwrap();
    let error = lab
        .wait_until("the lab to stop", LIMIT, || async { false })
        .await
        .unwrap_err()
        .to_string();
    assert_has(&error, "but the lab never grew it");
    lab.clean_up().await;
    assert_eq!(lab.stop().await.leftovers.unwrap().len(), 1);
}
