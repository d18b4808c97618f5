//! Each HTTP provider against its simulator, whose inventory is the judge.

mod digitalocean;
mod gce;
mod gce_groups;
mod gce_switches;
mod samples;
