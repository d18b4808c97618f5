//! Real Karpenter, in the real bridge, over the reference providers.
//!
//! Karpenter spends most of its time waiting, so each test tells several stories side by side on
//! one control plane. A story has its own pool, and pods that select it.

mod digitalocean;
mod faults;
mod gce;
mod in_memory;
mod line;
mod objects;
mod world;
