//! Fake clouds that misbehave on request, and remember what was done to them.

mod bank;
mod farm;
mod pools;
mod weather;

pub use bank::Bank;
pub use farm::{Defect, Farm, Server};
pub use pools::Pools;
pub use weather::{Fault, Method, Weather};
