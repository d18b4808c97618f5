//! What watching a cluster's Nodes adds to the kit's memory.

use anyhow::Result;

use crate::{
    cluster::Cluster,
    figures::{Samples, number, print_table},
    process::peak_memory,
    replay::replay,
    server::{Program, Server},
};

/// Enough for the kit to have held a new list beside the old, and to have looked for dead Nodes.
const LOOPS: usize = 3;

pub async fn run(sizes: [usize; 2], starts: usize) -> Result<()> {
    let (mut rows, mut added) = (Vec::new(), Vec::new());
    for nodes in sizes {
        let cluster = Cluster::of_size(nodes);
        let alone = peaks(&Program::KIT, &cluster, starts).await?;
        let attached = peaks(&Program::ATTACHED_KIT, &cluster, starts).await?;
        let medians = attached.median().zip(alone.median());
        added.push(medians.map(|(attached, alone)| attached - alone));
        let figures = [alone.to_string(), attached.to_string()];
        rows.push([nodes.to_string()].into_iter().chain(figures).collect());
    }
    print_table(
        &["nodes", "peak MiB, no cluster", "peak MiB, attached"],
        &rows,
    );
    let further_nodes = sizes[1] as f64 - sizes[0] as f64;
    let growth = added[1].zip(added[0]).filter(|_| further_nodes > 0.0);
    let each = growth.map(|(large, small)| (large - small) * 1024.0 / further_nodes);
    println!(
        "\nWatching adds {} KiB for each further node.",
        number(each)
    );
    Ok(())
}

async fn peaks(program: &Program, cluster: &Cluster, starts: usize) -> Result<Samples> {
    let mut peaks = Samples::default();
    for _ in 0..starts {
        let server = Server::start(program, cluster).await?;
        for _ in 0..LOOPS {
            server.cloud.allow_list();
            server.rest().await?;
            replay(&server.client, cluster, true).await?;
        }
        peaks.add(peak_memory(server.pid()));
    }
    Ok(peaks)
}
