//! A fault stops only its own part, under Cluster Autoscaler.

use scalewright::{
    proto::externalgrpc::NodeGroup,
    testing::{Autoscaler, InstanceState},
};

use crate::{
    clouds::{Outage, Zoned},
    support::*,
};

async fn group<C>(autoscaler: &Autoscaler<C>, id: &str) -> NodeGroup {
    let groups = autoscaler.groups().await.unwrap();
    groups.into_iter().find(|group| group.id == id).unwrap()
}

async fn bounds<C>(autoscaler: &Autoscaler<C>, id: &str) -> (i32, i32) {
    let group = group(autoscaler, id).await;
    (group.min_size, group.max_size)
}

#[tokio::test(start_paused = true)]
async fn a_zone_that_is_down_keeps_its_machines_and_the_other_goes_on() {
    for outage in [Outage::Errors, Outage::Silence] {
        let autoscaler = zoned().await;
        let (cloud, before) = (
            autoscaler.cloud(),
            autoscaler.instances("west").await.unwrap(),
        );
        cloud.world().outages.insert("a", outage);
        wait(3600).await;
        autoscaler.refresh().await.unwrap();

        assert_eq!(autoscaler.instances("west").await.unwrap(), before);
        let west = group(&autoscaler, "west").await;
        assert_eq!((west.min_size, west.max_size), (2, 2));
        assert!(
            west.debug
                .contains("it cannot grow: the zone a cannot be read"),
            "{west:?}"
        );
        autoscaler.increase("west", 1).await.unwrap_err();
        autoscaler.delete("west", &before[..1]).await.unwrap_err();

        autoscaler.increase("east", 1).await.unwrap();
        catch_up(&autoscaler).await;
        assert_eq!(cloud.count_in("b"), 3);
        assert_eq!(
            group(&autoscaler, "west").await,
            west,
            "a request ID is no news"
        );

        cloud.world().outages.clear();
        catch_up(&autoscaler).await;
        assert_eq!(bounds(&autoscaler, "west").await, (0, 3));
    }
}

#[tokio::test(start_paused = true)]
async fn refresh_fails_when_every_zone_is_down() {
    let autoscaler = zoned().await;
    let all = ["a", "b", "c"].map(|zone| (zone, Outage::Errors));
    autoscaler.cloud().world().outages.extend(all);
    wait(400).await;
    assert!(
        autoscaler
            .refresh()
            .await
            .unwrap_err()
            .message()
            .contains("power cut")
    );
}

#[tokio::test(start_paused = true)]
async fn after_a_start_in_an_outage_one_false_list_does_not_pass_the_maximum() {
    let mut autoscaler = zoned().await;
    let cloud = autoscaler.cloud();
    cloud.world().outages.insert("a", Outage::Errors);
    autoscaler.restart().await.unwrap();
    autoscaler.increase("east", 1).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(cloud.count_in("b"), 3);
    assert_eq!(bounds(&autoscaler, "west").await, (0, 0));

    cloud.world().outages.clear();
    // The catalog is read again before the machines are.
    cloud.world().false_reads.insert("a", 1);
    for _ in 0..300 {
        wait(1).await;
        autoscaler.refresh().await.unwrap();
        let _refused_at_times = autoscaler.increase("west", 3).await;
    }
    assert!(cloud.count_in("a") <= 3, "{}", cloud.count_in("a"));
    assert_eq!(bounds(&autoscaler, "west").await, (0, 3));
}

#[tokio::test(start_paused = true)]
async fn a_create_that_an_outage_leaves_in_doubt_fails_and_is_never_sent_again() {
    let autoscaler = zoned().await;
    let cloud = autoscaler.cloud();
    cloud.world().fails_during_create = true;
    autoscaler.increase("west", 1).await.unwrap();
    catch_up(&autoscaler).await;
    let failed = autoscaler.instances("west").await.unwrap().pop().unwrap();
    assert_eq!(failed.state, InstanceState::Failed);

    autoscaler.delete("west", &[failed]).await.unwrap();
    cloud.world().outages.clear();
    catch_up(&autoscaler).await;
    assert_eq!((cloud.count_in("a"), cloud.world().tries.len()), (3, 5));
    assert_eq!(autoscaler.target("west").await.unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_retired_type_stops_only_the_growth_of_its_group() {
    let mut autoscaler = zoned().await;
    let cloud = autoscaler.cloud();
    cloud.world().sizes.retain(|size| *size != 1);
    autoscaler.restart().await.unwrap();
    catch_up(&autoscaler).await;

    assert_eq!(bounds(&autoscaler, "west").await, (0, 2));
    let refusal = autoscaler.increase("west", 1).await.unwrap_err();
    assert!(
        refusal.message().contains("unknown instance type `t1`"),
        "{refusal}"
    );
    let machines = autoscaler.instances("west").await.unwrap();
    autoscaler.delete("west", &machines).await.unwrap();

    autoscaler.set_config(&ZONED.replace("b, maxSize: 3", "b, maxSize: 4"));
    autoscaler.refresh().await.unwrap();
    autoscaler.increase("east", 2).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!((cloud.count_in("a"), cloud.count_in("b")), (0, 4));

    cloud.world().sizes.push(1);
    wait(1800).await;
    catch_up(&autoscaler).await;
    assert_eq!(bounds(&autoscaler, "west").await, (0, 3));
}

#[tokio::test(start_paused = true)]
async fn a_retired_type_is_named_as_the_cause_even_if_the_file_corrects_it() {
    let mut autoscaler = zoned().await;
    autoscaler.set_config(&format!(
        "{ZONED}instanceTypes: [{{name: t1, overhead: {{memory: 1Gi}}}}]"
    ));
    autoscaler.cloud().world().sizes.retain(|size| *size != 1);
    autoscaler.restart().await.unwrap();
    assert!(
        group(&autoscaler, "west")
            .await
            .debug
            .contains("the cloud has no type `t1`")
    );
}

#[tokio::test(start_paused = true)]
async fn a_provider_starts_unless_it_could_do_nothing() {
    let wrong = ZONED.replace(": t", ": x");
    let error = Autoscaler::<Zoned>::machines(&wrong).await.err().unwrap();
    assert!(
        error.message().contains("nodeGroups[0].instanceType"),
        "{error}"
    );

    let mut autoscaler = zoned().await;
    autoscaler.set_config(&wrong);
    autoscaler.restart().await.unwrap();
    assert_eq!(autoscaler.target("west").await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_native_group_that_cannot_be_read_is_held_and_the_others_go_on() {
    let autoscaler = pools().await;
    running(&autoscaler, 2).await;
    autoscaler.cloud().world().forbidden = Some("web".to_owned());
    wait(600).await;
    autoscaler.refresh().await.unwrap();
    assert_eq!(bounds(&autoscaler, "web").await, (2, 2));
    assert!(
        group(&autoscaler, "web")
            .await
            .debug
            .contains("not your pool")
    );
    autoscaler.increase("batch", 1).await.unwrap();
    assert_eq!(autoscaler.cloud().world().pool("batch").target, 1);

    autoscaler.cloud().world().forbidden = None;
    catch_up(&autoscaler).await;
    assert_eq!(bounds(&autoscaler, "web").await, (0, 30));
}
