//! The harness of the end-to-end tests, and of the soak.
//!
//! `tests/simulated` needs only the simulators, and `tests/cluster` needs a real control plane. The
//! tests live here, and not beside the providers, so that a copied provider needs no simulator of a
//! cloud that its author does not use.

#![allow(missing_docs, reason = "only this package's own targets use it")]

pub mod certificates;
pub mod nodes;
pub mod process;
pub mod sandbox;
pub mod soak;
pub mod workspace;

mod caller;
mod provider;
mod wait;

pub use self::{
    caller::Caller,
    process::Process,
    provider::ProviderProcess,
    sandbox::Sandbox,
    wait::{LIMIT, eventually, poll, until},
};

#[track_caller]
pub fn assert_has(text: &str, expected: &str) {
    assert!(text.contains(expected), "no {expected:?} in:\n{text}");
}
