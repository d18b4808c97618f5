//! Serves the expander. The kit supplies the command line.

// ANCHOR: main
use std::process::ExitCode;

use expander_provider::Cheapest;

fn main() -> ExitCode {
    scalewright::expander::run::<Cheapest>()
}
// ANCHOR_END: main
