//! The tests that need a real control plane, which they install under target/tools.
//!
//! They also run the workspace's built programs and the bridge, so start them with
//! `cargo xtask test --only cluster-tests`.

mod attached;
mod chart;
mod chart_in_guest;
mod cluster_api;
mod doctor;
mod go;
mod guests;
mod karpenter;
mod lab;
mod openstack;
mod support;
mod tutorial;
