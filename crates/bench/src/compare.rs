//! The loop on several servers, which take turns so that all meet the same machine.

use anyhow::{Context, Result};

use crate::{
    cluster::Cluster,
    figures::{Samples, number, print_table},
    process::peak_memory,
    replay::replay,
    server::{Program, Server},
};

pub const HEADING: [&str; 7] = [
    "nodes",
    "server",
    "calls",
    "loop ms",
    "CPU µs/call",
    "peak MiB",
    "cloud requests",
];

/// One server's loops at one size.
#[derive(Default)]
pub struct Loops {
    pub calls: usize,
    pub milliseconds: Samples,
    pub cpu: Samples,
    pub memory: Samples,
    pub cloud_requests: Samples,
}

impl Loops {
    pub fn row(&self, nodes: usize, server: &str) -> Vec<String> {
        let cloud_requests = self.cloud_requests.median();
        vec![
            nodes.to_string(),
            server.to_owned(),
            self.calls.to_string(),
            self.milliseconds.to_string(),
            self.cpu.to_string(),
            self.memory.to_string(),
            cloud_requests.map_or(number(None), |count| count.to_string()),
        ]
    }
}

pub async fn run(sizes: &[usize], rounds: usize, starts: usize, others: &[Program]) -> Result<()> {
    let programs = [&[Program::Floor, Program::KIT], others].concat();
    let (mut rows, mut ratios) = (Vec::new(), Vec::new());
    for &nodes in sizes {
        let cluster = Cluster::of_size(nodes);
        let mut results = Vec::from_iter(programs.iter().map(|_| Loops::default()));
        for _ in 0..starts {
            take_turns(&programs, &cluster, rounds, &mut results).await?;
        }
        let kit = &results[1];
        for (program, loops) in programs.iter().zip(&results) {
            rows.push(loops.row(nodes, program.name()));
            if *program != Program::KIT {
                ratios.push(vec![
                    nodes.to_string(),
                    format!("kit/{}", program.name()),
                    kit.milliseconds.over(&loops.milliseconds).to_string(),
                    kit.cpu.over(&loops.cpu).to_string(),
                    kit.memory.over(&loops.memory).to_string(),
                ]);
            }
        }
    }
    print_table(&HEADING, &rows);
    print_table(&["nodes", "ratio", "loop", "CPU", "memory"], &ratios);
    Ok(())
}

async fn take_turns(
    programs: &[Program],
    cluster: &Cluster,
    rounds: usize,
    results: &mut [Loops],
) -> Result<()> {
    let mut servers = Vec::new();
    for (program, loops) in programs.iter().zip(results) {
        let server = Server::start(program, cluster).await?;
        // A first loop warms it up, and does not count.
        turn(&server, cluster, &mut Loops::default()).await?;
        servers.push((server, loops));
    }
    for round in 0..rounds {
        for place in 0..programs.len() {
            let (server, loops) = &mut servers[(round + place) % programs.len()];
            turn(server, cluster, loops).await?;
        }
    }
    for (server, loops) in servers {
        loops.memory.add(peak_memory(server.pid()));
    }
    Ok(())
}

/// One loop, with the one list and the one scrape that go with it.
async fn turn(server: &Server, cluster: &Cluster, loops: &mut Loops) -> Result<()> {
    server.rest().await?;
    let (cpu, requests) = (server.cpu_clock(), server.cloud.requests_answered());
    server.cloud.allow_list();
    let replayed = replay(&server.client, cluster, server.program != Program::Floor).await;
    let replayed = replayed.with_context(|| server.program.name().to_owned())?;
    server.scrape().await?;
    server.rest().await?;

    loops.calls = replayed.calls.len();
    loops.milliseconds.add(replayed.time().as_secs_f64() * 1e3);
    loops.cpu.add(cpu.micros_per(loops.calls));
    let requests = server.cloud.requests_answered() - requests;
    loops.cloud_requests.add(requests as f64);
    Ok(())
}
