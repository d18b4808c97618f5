//! All that the seed decides: the order of calls, faults, accidents and kills.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use scalewright_sim::Setting;

use super::{Mode, weather};

/// A call, and its share of a thousand.
const MIX: [(Operation, u32); 17] = [
    (Operation::Refresh, 100),
    (Operation::Groups, 50),
    (Operation::Target, 140),
    (Operation::Nodes, 170),
    (Operation::GroupForNode, 190),
    (Operation::Increase, 30),
    (Operation::Decrease, 10),
    (Operation::DeleteNodes, 50),
    (Operation::DeleteStrangeNode, 5),
    (Operation::Create, 50),
    (Operation::Delete, 70),
    (Operation::DeleteStrangeMachine, 5),
    (Operation::Get, 30),
    (Operation::List, 10),
    (Operation::Catalog, 10),
    (Operation::Validate, 10),
    (Operation::Drift, 70),
];
const CALLS_PER_ACCIDENT: u32 = 1000;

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
    DeleteStrangeNode,
    Create,
    Delete,
    DeleteStrangeMachine,
    Get,
    List,
    Catalog,
    Validate,
    Drift,
}

/// The number in a step seeds its own choices, such as the machine that a call names.
#[derive(Debug)]
pub enum Step {
    Call(Operation, u64),
    /// A machine is destroyed or powered off behind the provider's back.
    Accident(u64),
    On(Setting),
    Off(&'static str),
    Kill,
}

pub fn plan(mode: Mode, seed: u64, operations: usize, kills: usize) -> Vec<Step> {
    let mut rng = Rng::with_seed(seed);
    // Not evenly spaced: some processes die young, and others live to retry.
    let kills: Vec<_> = (0..kills).map(|_| rng.usize(..operations.max(1))).collect();
    let mut steps = weather::forecast(mode.cloud(), &mut rng, operations, &kills);
    steps.extend(kills.iter().map(|at| (*at, Step::Kill)));
    for at in 0..operations {
        if rng.u32(..CALLS_PER_ACCIDENT) == 0 {
            steps.push((at, Step::Accident(rng.u64(..))));
        }
        steps.push((at, Step::Call(operation(&mut rng), rng.u64(..))));
    }
    steps.sort_by_key(|(at, _)| *at);
    steps.into_iter().map(|(_, step)| step).collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_seed_alone_decides_the_plan() {
        let of = |seed| digest(&plan(Mode::Digitalocean, seed, 2000, 5));
        assert_eq!(of(1), of(1));
        assert_ne!(of(1), of(2));
    }

    #[test]
    fn no_process_has_to_start_with_its_rate_limit_used_up() {
        let mut is_limited = false;
        for step in plan(Mode::Digitalocean, 1, 2000, 200) {
            match step {
                Step::On(setting) => is_limited |= format!("{setting:?}").contains("-limit"),
                Step::Off(name) => is_limited &= !name.ends_with("-limit"),
                Step::Kill => assert!(!is_limited),
                _ => {}
            }
        }
    }

    #[test]
    fn a_plan_has_the_calls_and_kills_asked_for_and_every_switch() {
        for mode in Mode::ALL {
            let steps = plan(mode, 7, 2000, 6);
            let count = |is: fn(&Step) -> bool| steps.iter().filter(|step| is(step)).count();
            assert_eq!(count(|step| matches!(step, Step::Call(..))), 2000);
            assert_eq!(count(|step| matches!(step, Step::Kill)), 6);
            for switch in mode.cloud().switches() {
                let ends = |step: &Step| matches!(step, Step::Off(name) if *name == switch.name);
                assert!(steps.iter().any(ends), "{}", switch.name);
            }
        }
    }
}
