//! The provider against a fake API server on loopback.

mod contract;
mod fake_cloud;
mod faults;
mod settings;
