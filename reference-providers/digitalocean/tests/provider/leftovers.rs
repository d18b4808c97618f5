//! The tags that a claim's droplet leaves behind. Delete this file with `src/leftovers.rs`.

use std::time::Duration;

use digitalocean_provider::DigitalOcean;
use scalewright::testing::{Karpenter, claim};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::FakeCloud;

#[tokio::test(start_paused = true)]
async fn a_claims_tags_go_once_its_droplet_has() {
    let fake = FakeCloud::start().await;
    let mut config: Value = serde_json::from_str(&fake.config).unwrap();
    config["karpenter"] = json!({"enabled": true});
    config["listInterval"] = json!("2s");
    config["listLag"] = json!("2s");
    let config = config.to_string();
    let karpenter = Karpenter::<DigitalOcean>::start(&config, "{image: '42'}");
    let karpenter = karpenter.await.unwrap();
    for name in ["gone", "kept"] {
        karpenter.create(&claim(name, &[])).await.unwrap();
    }
    let count = |name| (fake.cloud().tags.iter().filter(|tag| tag.contains(name))).count();
    assert_eq!([count("gone"), count("kept")], [2, 2]);

    fake.cloud().droplets.remove(&1);
    for _ in 0..11 {
        sleep(Duration::from_secs(10)).await;
        karpenter.list().await.unwrap();
    }
    assert_eq!([count("gone"), count("kept")], [0, 2]);
}
