//! Large clusters, within the cloud's allowance. The benchmark has the figures for larger ones.

use scalewright::Machines;
use scalewright_e2e::sandbox::members;
use scalewright_sim::Setting;
use serde_json::json;

use super::{GPU_SIZE, group, requests, sandbox_with_default_pacing, start};
use crate::seconds;

#[tokio::test(start_paused = true)]
async fn a_thousand_idle_nodes_use_under_a_fifth_of_the_hourly_allowance() {
    let mut sandbox = sandbox_with_default_pacing().await;
    let ids: Vec<_> = (0..10).map(|number| format!("pool-{number}")).collect();
    let mut groups = Vec::new();
    for id in &ids {
        let size = if *id == ids[0] {
            GPU_SIZE
        } else {
            "s-2vcpu-4gb"
        };
        groups.push(group(id, size, "tor1"));
        let machines = members(100, "demo", id).machine_type(size).zone("tor1");
        sandbox.sim.plant(machines).unwrap();
    }
    sandbox.config["nodeGroups"] = groups.into();
    let autoscaler = start(&sandbox).await;

    for _ in 0..360 {
        seconds(10).await;
        autoscaler.refresh().await.unwrap();
        for id in &ids {
            assert_eq!(autoscaler.target(id).await.unwrap(), 100);
        }
    }
    let counters = sandbox.sim.counters();
    println!(
        "{} requests in the hour: {:?}",
        counters.total, counters.by_route
    );
    assert!(counters.total < 5000 / 5);
}

#[tokio::test(start_paused = true)]
async fn steady_launches_leave_room_in_the_allowance_and_never_wait() {
    // Small pages and a small allowance stand in for thousands of droplets.
    let mut sandbox = sandbox_with_default_pacing().await;
    sandbox.config["provider"]["requestsPerHour"] = json!(1000);
    sandbox.set(Setting::new("page-size").value(40));
    sandbox.sim.plant(members(100, "demo", "web")).unwrap();
    let autoscaler = start(&sandbox).await;

    for launches in 1..=60 {
        autoscaler.refresh().await.unwrap();
        autoscaler.increase("web", 1).await.unwrap();
        seconds(1).await;
        assert_eq!(requests(&sandbox, "droplets.create"), launches);
        seconds(59).await;
    }
    let counters = sandbox.sim.counters();
    assert!(counters.total < 1000 * 6 / 10, "{counters:?}");
}

#[tokio::test(start_paused = true)]
async fn a_list_misses_nothing_while_droplets_come_and_go() {
    let sandbox = sandbox_with_default_pacing().await;
    let planted = sandbox.sim.plant(members(700, "demo", "web")).unwrap();
    let (leaving, staying) = planted.split_at(100);
    let autoscaler = start(&sandbox).await;
    let cloud = autoscaler.cloud();
    autoscaler.shut_down().await;
    sandbox.set(Setting::new("slow").value(2));

    // Equal numbers, so that no page's total gives the shift away.
    let churn = async {
        for id in leaving {
            seconds(1).await;
            sandbox.sim.destroy(id).unwrap();
            sandbox.sim.plant(members(1, "demo", "web")).unwrap();
        }
    };
    let listed = tokio::select! {
        listed = cloud.list() => listed.unwrap(),
        () = churn => panic!("the list never ends"),
    };
    assert!(sandbox.sim.inventory().deleted.len() > 4);
    for id in staying {
        assert!(listed.iter().any(|it| it.id.ends_with(id)), "{id}");
    }
}
