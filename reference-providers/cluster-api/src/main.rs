//! Serves the provider. The kit supplies the command line.

use std::process::ExitCode;

use cluster_api_provider::ClusterApi;
use scalewright::Provider;

fn main() -> ExitCode {
    Provider::node_groups::<ClusterApi>().run()
}
