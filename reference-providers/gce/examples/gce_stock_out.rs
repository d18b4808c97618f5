//! A managed group is asked for three machines in a zone that has two.

#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../tests/provider/fake_cloud.rs"]
mod fake_cloud;

use gce_provider::ManagedGroups;
use scalewright::testing::{Autoscaler, InstanceState};

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cloud = fake_cloud::FakeCloud::start().await;
    cloud.project().stock = 2;
    let config = cloud.config(true).to_string();
    let autoscaler = Autoscaler::<ManagedGroups>::node_groups(&config).await?;

    println!("increase by 3");
    autoscaler.increase("web", 3).await?;
    assert_eq!(show(&autoscaler).await?, (3, 2));

    println!("decrease by 2");
    let refusal = autoscaler.decrease("web", -2).await.unwrap_err();
    println!("  refused: {}", refusal.message());

    println!("decrease by 1");
    autoscaler.decrease("web", -1).await?;
    assert_eq!(show(&autoscaler).await?, (2, 2));
    Ok(())
}

/// Prints the group, and returns its target and how many members run.
async fn show(
    autoscaler: &Autoscaler<ManagedGroups>,
) -> Result<(i32, usize), Box<dyn std::error::Error>> {
    let mut members = autoscaler.settle("web").await?;
    let target = autoscaler.target("web").await?;
    println!("  target {target}");
    members.sort_by(|a, b| a.id.cmp(&b.id));
    for (number, member) in members.iter().enumerate() {
        // Names hold part of a random token.
        let state = member.to_string().replace(&member.id, "");
        println!("  member {number}{state}");
    }
    members.retain(|member| member.state == InstanceState::Running);
    Ok((target, members.len()))
}
