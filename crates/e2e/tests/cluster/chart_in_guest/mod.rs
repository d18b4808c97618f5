//! The chart's pods in real containers, on a guest's kubelet, with a real cert-manager.
//!
//! The tests are ignored, and `cargo xtask test --only chart-in-guest` runs them one at a time.

mod autoscaler;
mod cert_manager;
mod images;
mod karpenter;
mod release;
mod services;
