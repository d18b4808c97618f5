//! Plays Cluster Autoscaler while a cluster grows, meets a quota, falls back and shrinks.

// ANCHOR: program
use in_memory_provider::InMemory;
use scalewright::testing::{Autoscaler, InstanceState};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<()> {
    let autoscaler = Autoscaler::machines(include_str!("watch.yaml")).await?;

    println!("Three pods are pending. Grow the cheaper group.");
    autoscaler.increase("cheap", 3).await?;
    assert_eq!(show(&autoscaler).await?, [3, 0]);

    println!("The cloud has answered.");
    let mut failed = autoscaler.settle("cheap").await?;
    failed.retain(|instance| instance.state == InstanceState::Failed);
    assert_eq!(show(&autoscaler).await?, [3, 0]);
    assert_eq!(failed[0].error_code, "QUOTA_EXCEEDED");

    println!("Delete the failure, and ask the other group.");
    autoscaler.delete("cheap", &failed).await?;
    autoscaler.increase("dear", 1).await?;
    autoscaler.settle("dear").await?;
    assert_eq!(show(&autoscaler).await?, [2, 1]);

    println!("The pods are gone. Delete each node by its ID.");
    for group in ["cheap", "dear"] {
        let unneeded = autoscaler.instances(group).await?;
        autoscaler.delete(group, &unneeded).await?;
        assert_eq!(autoscaler.settle(group).await?, []);
    }
    assert_eq!(show(&autoscaler).await?, [0, 0]);
    Ok(())
}

/// Prints both groups as the autoscaler sees them, and returns their targets.
async fn show(autoscaler: &Autoscaler<InMemory>) -> Result<Vec<i32>> {
    let mut targets = Vec::new();
    for group in ["cheap", "dear"] {
        let target = autoscaler.target(group).await?;
        println!("  {group}: target {target}");
        for instance in autoscaler.instances(group).await? {
            println!("    {instance}");
        }
        targets.push(target);
    }
    Ok(targets)
}
// ANCHOR_END: program
