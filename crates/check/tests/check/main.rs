//! The checker against a provider whose faults can be switched on one at a time.

mod connection;
mod correct;
mod expander;
mod faults;
mod karpenter;
mod provider;
mod reports;
mod safety;
mod trouble;
