//! All that the seed decides: the order of calls, faults, outside changes and kills.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use scalewright_sim::Setting;

use super::{Mode, fault_schedule};

/// A call, and its share of a thousand.
const MIX: [(Operation, u32); 21] = [
    (Operation::Refresh, 100),
    (Operation::Groups, 50),
    (Operation::Target, 140),
    (Operation::Nodes, 170),
    (Operation::GroupForNode, 190),
    (Operation::Increase, 30),
    (Operation::Decrease, 10),
    (Operation::DeleteNodes, 50),
    (Operation::DeleteForeignNode, 5),
    (Operation::Create, 50),
    (Operation::Delete, 70),
    (Operation::DeleteForeignMachine, 5),
    (Operation::Get, 30),
    (Operation::List, 10),
    (Operation::Catalog, 10),
    (Operation::Validate, 10),
    (Operation::Drift, 50),
    (Operation::IncreaseTooFar, 5),
    (Operation::DeleteInSecondCluster, 5),
    (Operation::CallAsSecondCluster, 5),
    (Operation::CreateWithSwappedSecret, 5),
];
const CALLS_PER_OUTSIDE_CHANGE: u32 = 1000;
/// For a swapped account, and likewise for an API server that is briefly out of reach.
const CALLS_PER_INTERVAL: usize = 2500;
const FEWEST_INTERVALS: usize = 3;
const CALLS_IN_AN_INTERVAL: usize = 120;
const CALLS_WITH_A_STANDBY: usize = 200;
/// Each of these waits out a Lease, so a run with fewer kills has none.
const KILLS_PER_EXPIRY: usize = 40;
const CALLS_IN_A_PARTITION: usize = 400;

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Refresh,
    Groups,
    Target,
    Nodes,
    GroupForNode,
    Increase,
    Decrease,
    DeleteNodes,
    DeleteForeignNode,
    Create,
    Delete,
    DeleteForeignMachine,
    Get,
    List,
    Catalog,
    Validate,
    Drift,
    IncreaseTooFar,
    DeleteInSecondCluster,
    CallAsSecondCluster,
    CreateWithSwappedSecret,
}

/// The number in a step seeds its own choices, such as the machine that a call names.
#[derive(Debug)]
pub enum Step {
    Call(Operation, u64),
    /// A machine is destroyed or powered off behind the provider's back.
    OutsideChange(u64),
    On(Setting),
    Off(&'static str),
    /// Whether the provider's own credentials lead to another account.
    Swap(bool),
    /// Whether the API server is out of the holder's reach, for less than a Lease lasts.
    Cut(bool),
    /// A second process starts. It takes over at the next kill.
    Standby,
    /// The API server is out of the holder's reach until the handover.
    Partition,
    /// The standby has taken the Leases, and the two change places.
    Handover,
    Kill(LeaseEnding),
}

/// What becomes of a killed process's Leases.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LeaseEnding {
    Cleared,
    LeftToExpire,
}

pub fn plan(mode: Mode, seed: u64, operations: usize, kills: usize) -> Vec<Step> {
    let mut rng = Rng::with_seed(seed);
    // Not evenly spaced: some processes die young, and others live to retry.
    let kills: Vec<_> = (0..kills).map(|_| rng.usize(..operations.max(1))).collect();
    let mut steps = fault_schedule::schedule(mode.cloud(), &mut rng, operations, &kills);
    steps.extend(takeovers(&kills));
    steps.extend(intervals(&mut rng, operations, Step::Swap));
    steps.extend(intervals(&mut rng, operations, Step::Cut));
    for at in 0..operations {
        if rng.u32(..CALLS_PER_OUTSIDE_CHANGE) == 0 {
            steps.push((at, Step::OutsideChange(rng.u64(..))));
        }
        steps.push((at, Step::Call(operation(&mut rng), rng.u64(..))));
    }
    steps.sort_by_key(|(at, _)| *at);
    steps.into_iter().map(|(_, step)| step).collect()
}

/// The kills, and the second processes that come before a third of them.
fn takeovers(kills: &[usize]) -> Vec<(usize, Step)> {
    let (mut steps, mut partitions_left) = (Vec::new(), kills.len() / KILLS_PER_EXPIRY);
    for (index, &kill) in kills.iter().enumerate() {
        let others = kills
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != index);
        let earlier = others.map(|(_, at)| *at).filter(|at| *at <= kill).max();
        let life = kill - earlier.unwrap_or_default();
        // A standby would sit out the rate limit that `fault_schedule` imposes before another third.
        if index % 3 == 1 && life > 1 {
            let mut from = kill - CALLS_WITH_A_STANDBY.min(life - 1);
            let is_partitioned = partitions_left > 0 && life > CALLS_IN_A_PARTITION + kill - from;
            if is_partitioned {
                steps.push((from, Step::Handover));
                from -= CALLS_IN_A_PARTITION;
                partitions_left -= 1;
            }
            steps.push((from, Step::Standby));
            steps.extend(is_partitioned.then_some((from, Step::Partition)));
        }
        let ending = match (index + 1) % KILLS_PER_EXPIRY {
            0 => LeaseEnding::LeftToExpire,
            _ => LeaseEnding::Cleared,
        };
        steps.push((kill, Step::Kill(ending)));
    }
    steps
}

/// Turns a fault on and off, once in each equal part of the run.
fn intervals(rng: &mut Rng, operations: usize, turn: fn(bool) -> Step) -> Vec<(usize, Step)> {
    let count = FEWEST_INTERVALS.max(operations / CALLS_PER_INTERVAL);
    let part = operations / count;
    let length = CALLS_IN_AN_INTERVAL.min(part / 2);
    let interval = |index| {
        let from = index * part + rng.usize(..=part - length);
        [(from, turn(true)), (from + length, turn(false))]
    };
    (0..count).flat_map(interval).collect()
}

/// Lets a reader see that two runs had the same plan.
pub fn digest(steps: &[Step]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for step in steps {
        format!("{step:?}").hash(&mut hasher);
    }
    hasher.finish()
}

fn operation(rng: &mut Rng) -> Operation {
    let mut left = rng.u32(..MIX.iter().map(|(_, share)| share).sum::<u32>());
    for (operation, share) in MIX {
        match left.checked_sub(share) {
            Some(rest) => left = rest,
            None => return operation,
        }
    }
    Operation::Refresh
}
