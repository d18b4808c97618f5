//! Seeded runs of a Karpenter-like caller under random faults and restarts. The cloud is the judge.

use std::collections::BTreeMap;

use tokio::time::timeout;

use super::*;

const RUNS: u64 = 200;
const DEADLINE: Duration = Duration::from_secs(40);

#[derive(Debug)]
enum Stage {
    Launching,
    Running(pb::Machine),
    Deleting(pb::Machine),
    /// The provider has said that the claim has no machine.
    Ended,
}

fn machines_of(farm: &Farm, uid: &str) -> Vec<String> {
    let (mut world, mark) = (farm.world(), format!("scalewright-claim:{uid}"));
    let marked = world.live().filter(|it| it.marks.tags().contains(&mark));
    marked.map(|server| server.id.clone()).collect()
}

async fn advance(
    karpenter: &Karpenter<Farm>,
    uid: &str,
    stage: &Stage,
    may_end: bool,
) -> Option<Stage> {
    match stage {
        Stage::Launching => match karpenter.create(&claim(uid, &[])).await {
            Ok(machine) => Some(Stage::Running(machine)),
            Err(error) => (error.kind() != Kind::Unspecified && may_end).then_some(Stage::Ended),
        },
        Stage::Running(machine) if fastrand::bool() => Some(Stage::Deleting(machine.clone())),
        Stage::Running(machine) => {
            let answer = karpenter.get(machine).await;
            assert!(
                !answer.is_err_and(|error| error.kind() == Kind::NotFound),
                "{uid}"
            );
            None
        }
        Stage::Deleting(machine) => {
            let answer = karpenter.delete(machine).await;
            (answer.err()?.kind() == Kind::NotFound).then_some(Stage::Ended)
        }
        Stage::Ended => None,
    }
}

async fn run() -> usize {
    let mut karpenter = start_lagging().await;
    let farm = karpenter.cloud();
    farm.world().reuse_ids = fastrand::bool();
    {
        let mut faults = farm.faults();
        (faults.stormy, faults.storm) = (true, 0.15);
        faults.delay = Duration::from_secs(6);
    }
    let foreign = farm.plant_ours();
    let mut claims = BTreeMap::from_iter((0..8).map(|n| (format!("c{n}"), Stage::Launching)));
    // A new process whose credentials are refused cannot know what the last one made.
    let mut tried_before_restart = Vec::new();
    let mut tried = Vec::new();
    for _ in 0..80 {
        let uid = format!("c{}", fastrand::usize(..8));
        match fastrand::u8(..12) {
            0 => {
                karpenter.restart().await.unwrap();
                tried_before_restart.clone_from(&tried);
            }
            1 => wait(fastrand::u64(..60)).await,
            2 => {
                let listed = timeout(DEADLINE, karpenter.list()).await;
                for (uid, stage) in &claims {
                    if let (Ok(Ok(listed)), Stage::Running(_)) = (&listed, stage) {
                        assert!(listed.iter().any(|it| it.claim_uid == *uid), "{uid}");
                    }
                }
            }
            _ => {
                tried.push(uid.clone());
                let may_end = !tried_before_restart.contains(&uid);
                let step = advance(&karpenter, &uid, &claims[&uid], may_end);
                if let Ok(Some(next)) = timeout(DEADLINE.mul_f64(fastrand::f64()), step).await {
                    claims.insert(uid, next);
                }
            }
        }
        for (uid, stage) in &claims {
            let live = machines_of(&farm, uid);
            match stage {
                Stage::Running(machine) => assert_eq!(live, [&*machine.provider_id], "{uid}"),
                Stage::Ended => assert_eq!(live, [""; 0], "{uid}"),
                _ => assert!(live.len() <= 1, "{uid} has {live:?}"),
            }
        }
        assert!(farm.live_ids().contains(&foreign));
    }
    let world = farm.world();
    world
        .servers
        .iter()
        .filter(|it| it.deleted_by_provider)
        .count()
}

#[test]
fn no_machine_is_doubled_leaked_or_wrongly_deleted() {
    let mut deleted = 0;
    for seed in 0..RUNS {
        println!("seed {seed}");
        fastrand::seed(seed);
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        deleted += runtime.block_on(run());
    }
    assert!(
        deleted as u64 > RUNS,
        "the runs deleted only {deleted} machines"
    );
}
