//! Serves the provider. The kit supplies the command line.

use std::process::ExitCode;

use digitalocean_provider::DigitalOcean;
use scalewright::Provider;

fn main() -> ExitCode {
    Provider::machines::<DigitalOcean>().run()
}
