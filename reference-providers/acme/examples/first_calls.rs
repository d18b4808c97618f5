use acme_provider::api::Client;
use scalewright::{Credential, Secret};
use scalewright_sim::{Cloud, Simulator};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cloud = Simulator::start(Cloud::DigitalOcean).await?;
    let token = Credential::fixed(Secret::new(cloud.token()));
    let client = Client::new(&cloud.api_url(), token)?;

    for size in client.sizes().await?.iter().take(3) {
        println!("{}: {} CPU, {} MiB", size.slug, size.vcpus, size.memory);
    }
    println!("droplet 7 exists: {}", client.droplet(7).await?.is_some());

    cloud.rotate_token()?;
    if let Err(error) = client.droplet(7).await {
        println!("with a revoked token: {:?}: {error}", error.kind());
    }
    Ok(())
}
