//! The lab on a real control plane, which these tests install under target/tools.
//!
//! They also run the workspace's built programs, so start them with
//! `cargo xtask test --only cluster-tests`.

mod clean_up;
mod control_plane;
mod expander;
mod karpenter;
mod kubelets;
mod program;
mod real_autoscaler;
mod scenario;
mod support;
