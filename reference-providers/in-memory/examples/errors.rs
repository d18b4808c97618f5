//! A failure reaches the autoscaler on a call or on an instance.

// ANCHOR: program
use in_memory_provider::{InMemory, SAMPLE_CONFIG};
use scalewright::{ErrorKind, testing::Autoscaler};

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The group `train` may have four machines, but the cloud's quota is one.
    let autoscaler = Autoscaler::<InMemory>::machines(SAMPLE_CONFIG).await?;

    // What the kit can see by itself fails the call, and changes nothing.
    let status = autoscaler.increase("train", 5).await.unwrap_err();
    println!("call: {:?}: {}", status.code(), status.message());
    assert_eq!(status.code() as i32, ErrorKind::Refused.grpc_status());
    assert_eq!(autoscaler.target("train").await?, 0);

    // What the cloud says later arrives on an instance.
    autoscaler.increase("train", 2).await?;
    let instances = autoscaler.settle("train").await?;
    for instance in &instances {
        println!("instance: {instance}");
    }
    assert_eq!(instances[1].error_code, "QUOTA_EXCEEDED");
    assert_eq!(instances[1].error_class, 1);

    // The autoscaler deletes the failed instance, and keeps the good one.
    autoscaler.delete("train", &instances[1..]).await?;
    assert_eq!(autoscaler.instances("train").await?, instances[..1]);
    Ok(())
}
// ANCHOR_END: program
