//! The kit's reads while its cloud answers nothing, against the same reads while all is well.

use anyhow::{Result, ensure};

use crate::{
    cluster::Cluster,
    figures::{Samples, print_table, ratio},
    replay::{Loop, replay},
    server::{Program, Server, wait_for},
    spare,
};

/// The kit's default `maxConcurrency`. This many creates hang, and as many deletes.
const WRITES: usize = 8;
const HELD: usize = 2 * WRITES + 1;

/// Each loop's percentiles, in microseconds.
#[derive(Default)]
struct Latency {
    median: Samples,
    tail: Samples,
}

impl Latency {
    fn add(&mut self, replayed: &Loop) {
        let mut calls = Samples::default();
        for call in &replayed.calls {
            calls.add(call.as_secs_f64() * 1e6);
        }
        self.median.add(calls.median());
        self.tail.add(calls.percentile(99));
    }

    fn row(&self, cloud: &str, idle: &Self) -> Vec<String> {
        let (median, tail) = (self.median.to_string(), self.tail.to_string());
        let growth = ratio(self.tail.median(), idle.tail.median());
        vec![cloud.to_owned(), median, tail, growth]
    }
}

pub async fn run(nodes: usize, rounds: usize) -> Result<()> {
    let cluster = Cluster::of_size(nodes);
    let kit = Program::Kit {
        ration_lists: false,
        is_attached: false,
    };
    let server = Server::start(&kit, &cluster).await?;
    let (mut idle, mut hung) = (Latency::default(), Latency::default());
    replay(&server.client, &cluster, true).await?;
    for _ in 0..rounds {
        spare::increase(&server, WRITES).await?;
        let old = spare::settled(&server, WRITES).await?;
        idle.add(&replay(&server.client, &cluster, true).await?);

        server.cloud.hang(true);
        spare::increase(&server, WRITES).await?;
        let delete = tokio::spawn(spare::delete(server.client.clone(), old));
        let all_hang = || server.cloud.requests_held() >= HELD;
        wait_for("the list and the writes to hang", all_hang).await?;
        let answered = server.cloud.requests_answered();
        hung.add(&replay(&server.client, &cluster, true).await?);
        let is_silent = server.cloud.requests_answered() == answered;
        ensure!(is_silent, "the cloud answered while it was to hang");

        server.cloud.hang(false);
        delete.await??;
        let new = spare::settled(&server, WRITES).await?;
        spare::delete(server.client.clone(), new).await?;
        spare::settled(&server, 0).await?;
    }
    let subject = format!("the kit's reads, {nodes} nodes");
    let hanging = format!("{HELD} cloud requests hang");
    print_table(
        &[&subject, "median µs", "99th percentile µs", "ratio"],
        &[
            idle.row("the cloud answers", &idle),
            hung.row(&hanging, &idle),
        ],
    );
    Ok(())
}
