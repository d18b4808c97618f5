//! The chart on a real control plane.
//!
//! No container runs. `container` starts each program as its pod describes it, and `kubelets`
//! tells the cluster what a kubelet would.

mod autoscaler;
mod cert_manager;
pub mod cluster;
mod configuration;
pub mod container;
mod files;
pub mod helm;
mod karpenter;
pub mod kubelets;
mod one_writer;
mod options;
mod permissions;
mod upgrades;
mod values;
mod workload;
