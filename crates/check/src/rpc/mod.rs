//! Calls to any of the services, and the ways in which they fail.

mod client;
mod exchange;
mod failure;
mod silence;

pub(crate) use client::{Client, Method, Service, with_advice};
pub(crate) use failure::{Failure, Kind};
pub(crate) use silence::Silence;
