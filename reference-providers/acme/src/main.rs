use std::process::ExitCode;

use acme_provider::Acme;
use scalewright::Provider;

fn main() -> ExitCode {
    Provider::machines::<Acme>().run()
}
