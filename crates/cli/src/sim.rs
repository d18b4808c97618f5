//! `scalewright sim`: serves a simulated cloud.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use scalewright_sim::{Cloud, Simulator};
use tokio::net::TcpListener;

const EXAMPLES: &str = r#"Examples:
  scalewright sim digitalocean
  curl -H 'Authorization: Bearer dop_v1_simulator' 127.0.0.1:8091/v2/droplets
  curl -X PUT 127.0.0.1:8091/_sim/switches/lost-reply -d '{"times": 1}'

  scalewright sim gce --listen 127.0.0.1:9000
  curl 127.0.0.1:9000/_sim/switches
  curl 127.0.0.1:9000/_sim/inventory"#;

/// Serve a simulated cloud API, with switches for its faults
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The cloud to simulate
    cloud: CloudName,

    /// Where to listen [default: 127.0.0.1:8091 for digitalocean, 127.0.0.1:8092 for gce]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum CloudName {
    Digitalocean,
    Gce,
}

impl CloudName {
    pub fn with_usual_address(self) -> (Cloud, &'static str) {
        match self {
            Self::Digitalocean => (Cloud::DigitalOcean, "127.0.0.1:8091"),
            Self::Gce => (Cloud::Gce, "127.0.0.1:8092"),
        }
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (cloud, usual_address) = args.cloud.with_usual_address();
    let address = args.listen.as_deref().unwrap_or(usual_address);
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    if !listener.local_addr()?.ip().is_loopback() {
        eprintln!(
            "warning: /_sim/ needs no token, so anyone who reaches {address} controls this simulator"
        );
    }
    let sim = Simulator::serve(cloud, listener)?;

    let machines: Vec<_> = sim
        .inventory()
        .machines
        .into_iter()
        .map(|machine| machine.name)
        .collect();
    let mut lines = vec![
        format!("Simulating {cloud} at {}", sim.api_url()),
        format!("Token: {}", sim.token()),
        format!("Switches: {}/_sim/switches", sim.url()),
    ];
    lines.extend(sim.describe());
    lines.push(format!("Foreign machines: {}", machines.join(", ")));
    // One write, so that a script that reads only the first line does not break the pipe.
    io::stdout().write_all((lines.join("\n") + "\n").as_bytes())?;

    tokio::signal::ctrl_c().await?;
    Ok(ExitCode::SUCCESS)
}
