//! The target moves with each write, once, and a decrease never removes a machine.

use in_memory_provider::{InMemory, SAMPLE_CONFIG};
use scalewright::testing::Autoscaler;

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Outcome {
    let config = SAMPLE_CONFIG.replace("quota: {gpu: 1}", "quota: {small: 4}");
    let autoscaler = Autoscaler::<InMemory>::machines(&config).await?;

    autoscaler.increase("web", 5).await?;
    expect(&autoscaler, 5, "after an increase of 5").await?;
    let instances = autoscaler.settle("web").await?;
    expect(&autoscaler, 5, "with four running and one failed").await?;

    assert!(autoscaler.decrease("web", -5).await.is_err());
    expect(&autoscaler, 5, "after a decrease of 5 is refused").await?;
    autoscaler.decrease("web", -1).await?;
    expect(&autoscaler, 4, "after a decrease of 1").await?;

    autoscaler.delete("web", &instances[..1]).await?;
    expect(&autoscaler, 3, "after a delete").await?;
    autoscaler.delete("web", &instances[..1]).await?;
    expect(&autoscaler, 3, "after the same delete again").await?;

    assert_eq!(autoscaler.settle("web").await?, instances[1..4]);
    Ok(())
}

async fn expect(autoscaler: &Autoscaler<InMemory>, expected: i32, when: &str) -> Outcome {
    let target = autoscaler.target("web").await?;
    println!("target {target} {when}");
    assert_eq!(target, expected);
    Ok(())
}
