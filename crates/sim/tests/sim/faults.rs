//! The switches that mean the same on both clouds.

use std::time::Duration;

use scalewright_sim::{Actor, Cloud, Setting, State};
use tokio::time::timeout;

use crate::client::{CLOUDS, Client};

#[tokio::test(start_paused = true)]
async fn a_fault_strikes_as_often_as_asked_and_commits_only_when_it_says_so() {
    for cloud in CLOUDS {
        let throttled = if cloud == Cloud::Gce { 403 } else { 429 };
        for (switch, status, commits) in [
            ("lost-reply", 0, true),
            ("error-after-commit", 500, true),
            ("throttle", throttled, false),
            ("server-error", 500, false),
            ("html-error", 502, false),
            ("outage", 503, false),
            ("revoked-token", 401, false),
            ("forbidden", 403, false),
        ] {
            let sim = Client::start(cloud).await;
            sim.set(Setting::new(switch).times(2)).unwrap();
            assert_eq!(
                [sim.create("a").await.status, sim.create("b").await.status],
                [status; 2],
                "{switch}"
            );
            assert_eq!(
                sim.inventory().created,
                if commits { 2 } else { 0 },
                "{switch}"
            );
            assert_eq!(sim.counters().by_status[&status], 2);
            assert!(
                (200..300).contains(&sim.create("c").await.status),
                "{switch}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_fault_can_be_confined_to_a_route() {
    for cloud in CLOUDS {
        let sim = Client::start(cloud).await;
        sim.set(Setting::new("server-error").route("create"))
            .unwrap();
        assert_eq!(
            [sim.list().await.status, sim.create("a").await.status],
            [200, 500]
        );
        sim.set(Setting::new("lost-reply")).unwrap();
        assert_eq!(sim.list().await.status, 200);
        sim.set(Setting::new("lost-reply").route("list")).unwrap();
        assert_eq!(sim.list().await.status, 0);
        sim.on("outage", "hang-up");
        assert_eq!(sim.create("a").await.status, 0);
        assert_eq!(sim.inventory().created, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_create_happens_though_the_caller_gives_up() {
    for cloud in CLOUDS {
        let sim = Client::start(cloud).await;
        sim.on("slow", 300);
        assert!(
            timeout(Duration::from_secs(30), sim.create("a"))
                .await
                .is_err()
        );
        assert_eq!(sim.inventory().created, 1);
        assert_eq!(sim.list().await.status, 200);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_delete_keeps_the_machine_and_the_inventory_names_the_deleter() {
    for cloud in CLOUDS {
        let sim = Client::start(cloud).await;
        sim.set(Setting::new("failed-delete").times(1)).unwrap();
        assert_eq!(sim.delete(&sim.path_of("database")).await.status, 500);
        sim.pass(60);
        assert!(sim.list().await.names().contains(&"database"));
        sim.delete(&sim.path_of("database")).await;
        sim.pass(60);
        let gone = &sim.inventory().deleted[0];
        assert_eq!(
            (gone.name.as_str(), gone.deleted_by, gone.writes),
            ("database", Some(Actor::Api), 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_stale_list_and_a_stale_get_hide_a_machine_for_their_own_periods() {
    for cloud in CLOUDS {
        let sim = Client::start(cloud).await;
        sim.on("stale-get", 100);
        sim.on("stale-list", 200);
        sim.create("a").await;
        for (status, listed) in [(404, false), (200, false), (200, true)] {
            assert_eq!(sim.get(&sim.path_of("a")).await.status, status);
            assert_eq!(sim.list().await.names().contains(&"a"), listed);
            sim.pass(100);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_never_boots_stays_starting() {
    for cloud in CLOUDS {
        let sim = Client::start(cloud).await;
        sim.set(Setting::new("never-boots").times(1)).unwrap();
        sim.create("a").await;
        sim.create("b").await;
        sim.pass(86_400);
        let states: Vec<_> = sim
            .inventory()
            .launched()
            .map(|machine| machine.state)
            .collect();
        assert_eq!(states, [State::Starting, State::Running]);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_named_page_fails() {
    for cloud in CLOUDS {
        let sim = Client::start(cloud).await;
        sim.on("page-size", 2);
        sim.on("failed-page", 2);
        let first = sim.list().await;
        assert_eq!(first.names().len(), 2);
        let second = match first.body["nextPageToken"].as_str() {
            Some(token) => format!("instances?pageToken={}", crate::client::escape(token)),
            None => "/v2/droplets?page=2".into(),
        };
        assert_eq!(sim.get(&second).await.status, 500);
        sim.clear_all();
        assert_eq!(sim.get(&second).await.status, 200);
    }
}

#[tokio::test(start_paused = true)]
async fn the_inventory_has_times_and_the_counters_say_what_struck() {
    for cloud in CLOUDS {
        let sim = Client::start(cloud).await;
        sim.set(Setting::new("server-error").times(2)).unwrap();
        let start = sim.now();
        for _ in 0..3 {
            sim.create("a").await;
        }
        assert_eq!(sim.counters().by_switch, [("server-error", 2)].into());
        let made = sim.now();
        sim.pass(100);
        sim.delete(&sim.path_of("a")).await;
        let deleted = sim.now();
        sim.pass(100);

        let machine = &sim.inventory().deleted[0];
        assert!((start..=made).contains(&machine.ordered_at), "{cloud}");
        let deleted_at = machine.deleted_at.unwrap();
        assert!((made + 99.0..=deleted).contains(&deleted_at), "{cloud}");
    }
}
