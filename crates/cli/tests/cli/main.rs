//! The `scalewright` program, run as a user would, with no cluster.

mod certs;
mod check;
mod lab;
mod sim;
