//! Our own writes show at once. News from outside waits for Refresh.

// ANCHOR: program
use std::time::Duration;

use in_memory_provider::{InMemory, SAMPLE_CONFIG};
use scalewright::{Machines, testing::Autoscaler};

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Outcome {
    let autoscaler = Autoscaler::<InMemory>::machines(SAMPLE_CONFIG).await?;
    expect(&autoscaler, (0, 20), "at the start").await?;

    autoscaler.increase("web", 3).await?;
    expect(&autoscaler, (3, 20), "after our own increase").await?;
    autoscaler.settle("web").await?;

    let cloud = autoscaler.cloud();
    cloud.delete(&cloud.list().await?[0]).await?;
    autoscaler.set_config(&SAMPLE_CONFIG.replace("maxSize: 20", "maxSize: 10"));
    tokio::time::sleep(Duration::from_secs(60)).await;
    expect(&autoscaler, (3, 20), "a minute after two outside changes").await?;

    autoscaler.refresh().await?;
    expect(&autoscaler, (2, 10), "after Refresh").await
}

async fn expect(autoscaler: &Autoscaler<InMemory>, expected: (i32, i32), when: &str) -> Outcome {
    let groups = autoscaler.groups().await?;
    let web = groups.iter().find(|g| g.id == "web").ok_or("no web")?;
    let target = autoscaler.target("web").await?;
    println!("target {target}, maxSize {} {when}", web.max_size);
    assert_eq!((target, web.max_size), expected);
    Ok(())
}
// ANCHOR_END: program
