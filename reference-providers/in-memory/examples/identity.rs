//! Marks decide whose a machine is, and they are all that a restart needs.

use in_memory_provider::{InMemory, SAMPLE_CONFIG};
use scalewright::{Launch, Machines, NoParameters, testing::Autoscaler};

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut autoscaler = Autoscaler::<InMemory>::machines(SAMPLE_CONFIG).await?;
    autoscaler.increase("web", 1).await?;
    let placeholder = autoscaler.instances("web").await?;
    assert!(placeholder[0].id.starts_with("scalewright://pending/web/"));
    autoscaler.settle("web").await?;

    // The autoscaler may still have the placeholder cached. Its machine is spared.
    autoscaler.delete("web", &placeholder).await?;
    assert_eq!(autoscaler.target("web").await?, 1);

    // Someone makes a machine with a name like ours, but no marks.
    let cloud = autoscaler.cloud();
    let by_hand = Launch::new(
        "demo-web-byhand",
        "small",
        "zone-a",
        NoParameters::default(),
    );
    cloud.create(&by_hand).await?;

    autoscaler.restart().await?;
    let machines = cloud.list().await?;
    let mut groups = Vec::new();
    for machine in &machines {
        assert!(machine.name.starts_with("demo-web-"));
        let group = autoscaler.group_of(&machine.id).await?;
        println!(
            "{} is in {}",
            machine.id,
            group.as_deref().unwrap_or("no group")
        );
        for tag in machine.marks.tags() {
            println!("  {tag}");
        }
        groups.push(group);
    }
    assert_eq!(groups, [Some("web".to_owned()), None]);
    Ok(())
}
