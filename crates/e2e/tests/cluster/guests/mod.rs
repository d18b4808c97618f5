//! The join script on real kubelets, in guests that QEMU emulates.
//!
//! A guest needs a core to itself, so the tests that boot one are ignored, and
//! `cargo xtask test --only guests` runs them one at a time.

mod autoscaler;
mod karpenter;
mod program;
pub mod rig;
