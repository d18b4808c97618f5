//! What a seed makes the soak do.

use scalewright_e2e::soak::{
    Mode,
    plan::{LeaseEnding, Step, digest, plan},
};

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
            Step::Kill(_) | Step::Standby => assert!(!is_limited),
            _ => {}
        }
    }
}

#[test]
fn only_a_long_plan_waits_for_a_lease_to_expire() {
    for (operations, kills, expected) in [(2000, 4, 0), (100_000, 200, 5)] {
        let steps = plan(Mode::Digitalocean, 1, operations, kills);
        let count = |is: fn(&Step) -> bool| steps.iter().filter(|step| is(step)).count();
        let expiries = count(|step| matches!(step, Step::Kill(LeaseEnding::LeftToExpire)));
        assert_eq!(expiries, expected);
        assert_eq!(count(|step| matches!(step, Step::Partition)), expected);
    }
}

#[test]
fn a_plan_has_the_calls_and_kills_asked_for_and_every_switch() {
    for mode in Mode::ALL {
        let steps = plan(mode, 7, 2000, 6);
        let count = |is: fn(&Step) -> bool| steps.iter().filter(|step| is(step)).count();
        assert_eq!(count(|step| matches!(step, Step::Call(..))), 2000);
        assert_eq!(count(|step| matches!(step, Step::Kill(_))), 6);
        for switch in mode.cloud().switches() {
            let ends = |step: &Step| matches!(step, Step::Off(name) if *name == switch.name);
            assert!(steps.iter().any(ends), "{}", switch.name);
        }
    }
}
