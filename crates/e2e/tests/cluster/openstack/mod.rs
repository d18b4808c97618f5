//! The OpenStack provider against real Keystone, Nova, Neutron, Glance and Cinder.
//!
//! They share one local OpenStack, in which each test has a project of its own. Its packages are
//! Debian 12's, so the tests are ignored, and `cargo xtask test --only openstack` runs them.

mod checks;
mod cloud;
mod faults;
mod karpenter;
mod launches;
mod project;
mod real_autoscaler;
mod real_kubelet;
mod samples;
mod sign_in;
