//! Each HTTP provider against its simulator, whose inventory is the judge.

mod digitalocean;
mod fuzz_ids;
mod gce;
mod gce_groups;
mod gce_switches;
mod karpenter;
mod karpenter_faults;
mod samples;
mod smallest;
mod soak_judge;
