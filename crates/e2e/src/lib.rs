//! Runs the reference providers against the simulators.
//!
//! The tests live here, and not beside the providers, so that a copied provider needs no simulator
//! of a cloud that its author does not use.

pub mod soak;
