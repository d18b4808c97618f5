//! What the kit spends on each node, or each machine that it makes or deletes, as a cluster grows.

use anyhow::Result;

use crate::{
    cluster::Cluster,
    figures::{Samples, print_table, ratio},
    replay::replay,
    server::{Program, Server},
    spare,
};

/// One Refresh is too short to measure alone.
const REFRESHES: usize = 10;

/// Each is the server's CPU time in microseconds, for one node or machine.
#[derive(Default)]
struct Costs {
    reads: Samples,
    refresh: Samples,
    list: Samples,
    increase: Samples,
    delete: Samples,
}

pub async fn run(sizes: [usize; 2], rounds: usize, batch: usize) -> Result<()> {
    let mut subjects = Vec::new();
    for nodes in sizes {
        let cluster = Cluster::of_size(nodes);
        let server = Server::start(&Program::KIT, &cluster).await?;
        round(&server, &cluster, batch, &mut Costs::default()).await?;
        subjects.push((server, cluster, Costs::default()));
    }
    for _ in 0..rounds {
        for (server, cluster, costs) in &mut subjects {
            round(server, cluster, batch, costs).await?;
        }
    }

    let (small, large) = (&subjects[0].2, &subjects[1].2);
    let row = |name: &str, small: &Samples, large: &Samples| {
        let growth = ratio(large.median(), small.median());
        vec![name.into(), small.to_string(), large.to_string(), growth]
    };
    let increase = format!("increase by {batch}, per machine");
    let delete = format!("delete of {batch}, per machine");
    let rows = [
        row("a loop's calls, per node", &small.reads, &large.reads),
        row("Refresh, per node", &small.refresh, &large.refresh),
        row("a list, per node", &small.list, &large.list),
        row(&increase, &small.increase, &large.increase),
        row(&delete, &small.delete, &large.delete),
    ];
    let [small, large] = sizes.map(|nodes| format!("{nodes} nodes"));
    print_table(&["the kit's CPU, µs", &small, &large, "ratio"], &rows);
    Ok(())
}

async fn round(server: &Server, cluster: &Cluster, batch: usize, costs: &mut Costs) -> Result<()> {
    let nodes = cluster.members().count();
    server.rest().await?;

    let cpu = server.cpu_clock();
    replay(&server.client, cluster, true).await?;
    costs.reads.add(cpu.micros_per(nodes));

    let cpu = server.cpu_clock();
    for _ in 0..REFRESHES {
        server.refresh().await?;
    }
    costs.refresh.add(cpu.micros_per(nodes * REFRESHES));

    let cpu = server.cpu_clock();
    list(server).await?;
    costs.list.add(cpu.micros_per(nodes));

    let cpu = server.cpu_clock();
    spare::increase(server, batch).await?;
    spare::wait_for_machines(server, nodes + batch).await?;
    costs.increase.add(cpu.micros_per(batch));

    let made = spare::settled(server, batch).await?;
    let cpu = server.cpu_clock();
    spare::delete(server.client.clone(), made).await?;
    spare::wait_for_machines(server, nodes).await?;
    costs.delete.add(cpu.micros_per(batch));

    // The list that was waiting began before the deletes, so a second makes sure.
    list(server).await?;
    list(server).await?;
    spare::settled(server, 0).await.map(drop)
}

async fn list(server: &Server) -> Result<()> {
    server.cloud.allow_list();
    server.rest().await
}
