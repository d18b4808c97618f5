//! Serves the provider. The kit supplies the command line.

use std::process::ExitCode;

use openstack_provider::OpenStack;
use scalewright::Provider;

fn main() -> ExitCode {
    Provider::machines::<OpenStack>().run()
}
