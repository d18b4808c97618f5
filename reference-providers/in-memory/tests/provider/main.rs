//! The provider against the kit's behaviour suite and the checker.

mod behaviour;
mod contract;
