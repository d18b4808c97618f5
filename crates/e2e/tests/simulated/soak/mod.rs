//! The parts of the soak that need no control plane.

mod judge;
mod plan;
