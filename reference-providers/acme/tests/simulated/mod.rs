use std::{env, error::Error, fs};

use acme_provider::Acme;
use scalewright::testing::Autoscaler;
use scalewright_sim::{Cloud, Simulator};

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Starts a simulator, and the provider of `config.yaml` in front of it.
pub async fn start() -> Result<(Simulator, Autoscaler<Acme>)> {
    env::set_current_dir(env!("CARGO_MANIFEST_DIR"))?;
    let config = fs::read_to_string("config.yaml")?;
    let usual = "\n  apiUrl: http://127.0.0.1:8091\n";
    if !config.contains(usual) {
        return Err("config.yaml must name the simulator, since this creates machines".into());
    }
    let cloud = Simulator::start(Cloud::DigitalOcean).await?;
    let config = config.replace(usual, &format!("\n  apiUrl: {}\n", cloud.api_url()));
    Ok((cloud, Autoscaler::machines(&config).await?))
}
