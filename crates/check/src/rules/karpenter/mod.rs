//! Rules for a provider behind the Karpenter bridge.

mod cluster;
mod create;
mod machines;
mod types;

pub use self::{cluster::*, create::*, machines::*, types::*};
