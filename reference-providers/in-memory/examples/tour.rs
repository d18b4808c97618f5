//! Plays Cluster Autoscaler for a scale-up, a scale-down and a refusal.

use in_memory_provider::{InMemory, SAMPLE_CONFIG};
use scalewright::testing::Autoscaler;

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let autoscaler = Autoscaler::<InMemory>::machines(SAMPLE_CONFIG).await?;

    println!("1. Which groups are there?");
    for group in autoscaler.groups().await? {
        let (id, min, max) = (group.id, group.min_size, group.max_size);
        println!("   {id}: {min} to {max} machines");
    }

    println!("2. What would a new `web` node have room for?");
    let status = autoscaler.template("web").await?.status.unwrap_or_default();
    for (resource, amount) in &status.allocatable {
        println!("   {resource}: {}", amount.string);
    }
    assert_eq!(status.allocatable["cpu"].string, "1900m");

    println!("3. Add two.");
    autoscaler.increase("web", 2).await?;
    let target = autoscaler.target("web").await?;
    println!("   the target is {target} at once");
    assert_eq!(target, 2);

    println!("4. Have they come?");
    let instances = autoscaler.settle("web").await?;
    for instance in &instances {
        println!("   {instance}");
    }

    println!("5. Remove {}.", instances[0].id);
    autoscaler.delete("web", &instances[..1]).await?;
    let left = autoscaler.settle("web").await?;
    println!("   left: {}", left[0]);
    assert_eq!(left, instances[1..]);

    println!("6. Add two to `train`, although the quota is one.");
    autoscaler.increase("train", 2).await?;
    let instances = autoscaler.settle("train").await?;
    for instance in &instances {
        println!("   {instance}");
    }
    assert_eq!(instances[1].error_code, "QUOTA_EXCEEDED");
    Ok(())
}
