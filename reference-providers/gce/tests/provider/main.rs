//! The provider against a fake cloud on loopback. No test here can buy a machine.

mod contract;
mod errors;
mod fake_cloud;
mod instances;
mod managed_groups;
mod settings;

use fake_cloud::FakeCloud;
