//! Both simulators, tested over HTTP.

mod accounts;
mod client;
mod control;
mod digitalocean;
mod faults;
mod gce;
mod vendor_schemas;
