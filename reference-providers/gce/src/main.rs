//! Serves the provider. The kit supplies the command line.

use std::process::ExitCode;

use gce_provider::{Instances, ManagedGroups};
use scalewright::Provider;

// ANCHOR: main
fn main() -> ExitCode {
    Provider::both::<ManagedGroups, Instances>().run()
}
// ANCHOR_END: main
