//! The Karpenter suite, against a provider whose faults can be switched on one at a time.

mod correct;
mod faults;
mod provider;
mod safety;

use std::time::Duration;

use provider::{PARAMETERS, Provider, SOLD_OUT_ZONE, TOKEN};
use scalewright_check::{KarpenterCheck, Mutation, Target};

fn read_only(provider: &Provider) -> KarpenterCheck {
    KarpenterCheck::new(Target::new(&provider.address))
        .parameters(PARAMETERS.parse().unwrap())
        .credential("token", format!("{TOKEN}\n"))
}

/// This cloud counts calls, not time, so the wait matters only where it must run out.
fn mutation() -> Mutation {
    Mutation::new().wait(Duration::from_secs(3))
}

fn thorough(provider: &Provider) -> KarpenterCheck {
    read_only(provider)
        .changed_parameters("{image: debian}".parse().unwrap())
        .sold_out(SOLD_OUT_ZONE)
        .mutate(mutation())
        .strict(true)
}
