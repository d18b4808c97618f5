//! Fake clouds that misbehave on request, and remember what was done to them.

mod bank;
mod farm;
mod fault_schedule;
mod pools;
mod zoned;

pub use bank::Bank;
pub use farm::{Defect, Farm, Server};
pub use fault_schedule::{Fault, FaultSchedule, Method};
pub use pools::Pools;
pub use zoned::{Outage, Zoned};
