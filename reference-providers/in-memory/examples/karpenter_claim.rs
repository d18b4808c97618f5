//! One claim, from Create to "not found", as the Karpenter bridge would take it.

// ANCHOR: program
use in_memory_provider::{InMemory, KARPENTER_CONFIG};
use scalewright::testing::{Karpenter, claim};

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut karpenter = Karpenter::<InMemory>::start(KARPENTER_CONFIG, "{}").await?;

    let claim = claim("web-x7k2p", &[("cpu", "3"), ("memory", "2Gi")]);
    let machine = karpenter.create(&claim).await?;
    println!("providerID: {}", machine.provider_id);
    for (key, value) in &machine.labels {
        println!("label: {key}={value}");
    }
    println!("allocatable: {:?}", machine.allocatable);

    // The reply was lost, and the provider has restarted. The claim still has one machine.
    karpenter.restart().await?;
    let again = karpenter.create(&claim).await?;
    assert_eq!(again.provider_id, machine.provider_id);
    assert_eq!(karpenter.list().await?.len(), 1);

    // Success means "still there". Only the error lets Karpenter forget the machine.
    karpenter.delete(&machine).await?;
    let gone = karpenter.delete(&machine).await.unwrap_err();
    println!("second delete: {gone}");
    Ok(())
}
// ANCHOR_END: program
