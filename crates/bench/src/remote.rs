//! The loop on a provider that is already running. It only reads, so the cloud may be real.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use scalewright_proto::externalgrpc::{self as pb, instance_status::InstanceState};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use crate::{
    cluster::{Cluster, Group, node},
    compare::{HEADING, Loops},
    figures::print_table,
    process::{CpuClock, peak_memory},
    replay::{Client, replay, request},
    server::scrape,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CLOUD_REQUESTS: &str = "scalewright_cloud_http_requests_total{";

#[derive(clap::Args)]
#[command(next_help_heading = "A running provider")]
pub struct Remote {
    /// Replay the loop against this provider, and nothing else. No call changes anything
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["only", "server"])]
    pub address: Option<String>,
    /// Its process on this machine, for CPU and memory
    #[arg(long, requires = "address")]
    pid: Option<u32>,
    /// Its --metrics-listen, for cloud requests, if it is built on the kit
    #[arg(long, value_name = "HOST:PORT", requires = "address")]
    metrics: Option<String>,
    /// The authority that signed its certificate
    #[arg(long, value_name = "FILE", requires = "address")]
    tls_ca: Option<PathBuf>,
    /// The client certificate
    #[arg(long, value_name = "FILE", requires_all = ["tls_ca", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// The client certificate's key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl Remote {
    pub async fn run(&self, address: &str, sizes: &[usize], rounds: usize) -> Result<()> {
        if let Some(pid) = self.pid {
            let is_readable = CpuClock::start(self.pid).read().is_some();
            ensure!(is_readable, "cannot read process {pid} in /proc");
        }
        let client = self.connect(address).await;
        let mut client = client.with_context(|| format!("cannot connect to {address}"))?;
        let (groups, running) = discover(&mut client).await?;
        ensure!(
            !running.is_empty(),
            "the provider has no running machine to ask about: raise a group above zero first"
        );
        println!(
            "Running machines: {}. Where that is too few, each is asked about repeatedly.",
            running.len()
        );

        let mut rows = Vec::new();
        for &nodes in sizes {
            let cluster = stretch(&groups, &running, nodes);
            replay(&client, &cluster, true).await?;
            let mut loops = Loops::default();
            for _ in 0..rounds {
                self.turn(&client, &cluster, &mut loops).await?;
            }
            rows.push(loops.row(nodes, address));
        }
        print_table(&HEADING, &rows);
        Ok(())
    }

    async fn turn(&self, client: &Client, cluster: &Cluster, loops: &mut Loops) -> Result<()> {
        let requests_before = self.cloud_requests().await?;
        let cpu = CpuClock::start(self.pid);
        let replayed = replay(client, cluster, true).await?;
        loops.calls = replayed.calls.len();
        loops.milliseconds.add(replayed.time().as_secs_f64() * 1e3);
        loops.cpu.add(cpu.micros_per(loops.calls));
        loops.memory.add(self.pid.and_then(peak_memory));
        let requests = self.cloud_requests().await?.zip(requests_before);
        let requests = requests.map(|(after, before)| after - before);
        loops.cloud_requests.add(requests);
        Ok(())
    }

    async fn cloud_requests(&self) -> Result<Option<f64>> {
        let Some(address) = &self.metrics else {
            return Ok(None);
        };
        let page = scrape(address).await?;
        let series = page.lines().filter(|line| line.starts_with(CLOUD_REQUESTS));
        let counts = series.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok());
        Ok(counts.reduce(|sum, count| sum + count))
    }

    async fn connect(&self, address: &str) -> Result<Client> {
        let read = |path: &PathBuf| fs::read(path).with_context(|| path.display().to_string());
        let endpoint = match &self.tls_ca {
            None => Endpoint::from_shared(format!("http://{address}"))?,
            Some(authority) => {
                let authority = Certificate::from_pem(read(authority)?);
                let mut tls = ClientTlsConfig::new().ca_certificate(authority);
                if let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) {
                    tls = tls.identity(Identity::from_pem(read(certificate)?, read(key)?));
                }
                Endpoint::from_shared(format!("https://{address}"))?.tls_config(tls)?
            }
        };
        let endpoint = endpoint.connect_timeout(CONNECT_TIMEOUT);
        Ok(Client::new(endpoint.connect().await?))
    }
}

/// The groups' IDs, and each running machine's ID with the place of its group among them.
async fn discover(client: &mut Client) -> Result<(Vec<String>, Vec<(usize, String)>)> {
    let refreshed = client.refresh(request(pb::RefreshRequest {})).await;
    refreshed.context("Refresh")?;
    let groups = client.node_groups(request(pb::NodeGroupsRequest {})).await;
    let groups = groups.context("NodeGroups")?.into_inner().node_groups;
    let groups = Vec::from_iter(groups.into_iter().map(|group| group.id));
    let mut running = Vec::new();
    for (place, id) in groups.iter().cloned().enumerate() {
        let listed = client.node_group_nodes(request(pb::NodeGroupNodesRequest { id }));
        let listed = listed.await.context("NodeGroupNodes")?.into_inner();
        for instance in listed.instances {
            let state = instance.status.unwrap_or_default().instance_state();
            if let InstanceState::InstanceRunning | InstanceState::Unspecified = state {
                running.push((place, instance.id));
            }
        }
    }
    Ok((groups, running))
}

fn stretch(ids: &[String], running: &[(usize, String)], nodes: usize) -> Cluster {
    let mut groups = Vec::from_iter(ids.iter().map(|id| Group {
        id: id.clone(),
        nodes: Vec::new(),
        is_fixed: false,
    }));
    for (number, (place, id)) in running.iter().cycle().take(nodes).enumerate() {
        let member = node(id, &format!("node-{number}"));
        groups[*place].nodes.push(member);
    }
    Cluster::new(groups)
}
