//! The policy's choices, its configuration, and the protocol's rules.

mod choices;
mod contract;
mod program;
mod recorded;
mod settings;
