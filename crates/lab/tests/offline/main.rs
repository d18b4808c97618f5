//! What can be tested with no control plane and no network.

mod connection;
mod input;
mod karpenter;
mod refusal;
mod registry;
mod timeline;

/// The whole message of the error that a call must fail with.
#[track_caller]
fn message<T>(outcome: anyhow::Result<T>) -> String {
    format!("{:#}", outcome.err().expect("it succeeded"))
}

#[track_caller]
fn assert_fails<T>(outcome: anyhow::Result<T>, expected: &str) {
    let message = message(outcome);
    assert!(message.contains(expected), "no {expected:?} in: {message}");
}
