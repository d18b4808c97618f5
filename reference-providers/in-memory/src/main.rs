//! Serves the provider. The kit supplies the command line.

use std::process::ExitCode;

use in_memory_provider::InMemory;
use scalewright::Provider;

fn main() -> ExitCode {
    Provider::machines::<InMemory>().run()
}
