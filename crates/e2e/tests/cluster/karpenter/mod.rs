//! Real Karpenter, in the real bridge, over the reference providers.
//!
//! Karpenter spends most of its time waiting, so each test runs several scenarios side by side on
//! one control plane. A scenario has its own pool, and pods that select it.

mod bridge;
mod digitalocean;
mod faults;
mod gce;
mod in_memory;
pub mod objects;
mod previous_release;
mod proxy;
mod regression;
mod zones;
