//! What a list of many managed groups costs, and that its short cuts change no answer.

use gce_provider::ManagedGroups;
use scalewright::{NodeGroups, State};
use scalewright_e2e::Sandbox;
use scalewright_sim::{Group, Plant, Setting};
use serde_json::json;

use super::{Mode, sample_config, sandbox};

/// Each has one member, and a template of its own.
async fn with_groups(count: usize) -> Sandbox {
    let sandbox = sandbox().await;
    for name in (0..count).map(|number| format!("demo-{number}")) {
        sandbox.sim.add_group(Group::new(&name)).unwrap();
        sandbox.sim.change_template(&name, json!({})).unwrap();
        sandbox.sim.plant(Plant::new(1).group(name)).unwrap();
    }
    sandbox
}

#[tokio::test(start_paused = true)]
async fn a_thousand_groups_are_read_in_a_few_requests() {
    let sandbox = with_groups(1000).await;
    let config = sample_config::<ManagedGroups>(&sandbox);
    let autoscaler = ManagedGroups::start(&config).await.unwrap();
    let counters = sandbox.sim.counters();
    assert!(counters.total < 40, "{counters:?}");
    assert_eq!(autoscaler.groups().await.unwrap().len(), 1003);
    assert_eq!(autoscaler.instances("demo-999").await.unwrap().len(), 1);
    autoscaler.template("demo-999").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_list_says_of_each_group_what_the_group_itself_does() {
    for forbidden in [None, Some("instances.list"), Some("instanceTemplates.list")] {
        let sandbox = with_groups(30).await;
        let sim = &sandbox.sim;
        let stopped = sim.plant(Plant::new(1).group("demo-0")).unwrap();
        sim.power_off(&stopped[0]).unwrap();
        // The cloud's count and its list of VMs disagree.
        sim.add_group(Group::new("demo-odd").field("targetSize", 1))
            .unwrap();
        sim.plant(Plant::new(2).group("demo-odd")).unwrap();
        sandbox.set(Setting::new("delete-time").value(3600));
        sim.resize("demo-1", 0).unwrap();
        if let Some(route) = forbidden {
            sandbox.set(Setting::new("forbidden").route(route));
        }

        let config = sample_config::<ManagedGroups>(&sandbox);
        let provider = ManagedGroups::start(&config).await.unwrap().cloud();
        let listed = provider.list(&[]).await.unwrap();
        assert_eq!(listed.len(), 34);
        assert_eq!(listed[1].members[0].state, State::Deleting);
        for group in listed {
            assert!(group.instance_type.is_some(), "{}", group.id);
            assert_eq!(provider.get(&group.id).await, Ok(Some(group)));
        }
    }
}
