//! The checker against a provider whose faults can be switched on one at a time.

mod connection;
mod correct;
mod faults;
mod provider;
mod reports;
mod safety;
mod trouble;
