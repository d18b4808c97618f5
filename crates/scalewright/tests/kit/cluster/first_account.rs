//! The account that is pinned is the first that the provider listed, even before it had the Lease.

use scalewright::testing::{Autoscaler, Cluster};
use tempfile::NamedTempFile;

use crate::{
    clouds::{Bank, Farm},
    support::*,
};

#[tokio::test(start_paused = true)]
async fn credentials_that_change_between_the_lease_and_the_next_list_are_refused() {
    let (cluster, config) = (Cluster::new("uid"), CONFIG.replace("demo", "late-lease"));
    // It names no account, so it leaves a Lease with no pin.
    let killed = Autoscaler::<Farm>::machines_in(&config, Some(&cluster)).await;
    drop(killed.unwrap());

    let token = NamedTempFile::new().unwrap();
    std::fs::write(&token, "ours-1").unwrap();
    let access = format!(
        "provider: {{named: true}}\ncredentials: {{token: {{file: {}}}}}",
        token.path().display()
    );
    let config = config.replace("maxSize: 30", "maxSize: 30, provider: {image: a}") + &access;
    let autoscaler = Autoscaler::<Bank>::machines_in(&config, Some(&cluster)).await;
    let autoscaler = autoscaler.unwrap();
    wait(20).await;
    std::fs::write(&token, "theirs-1").unwrap();
    wait(100).await;

    let pins = cluster.lease_annotations("scalewright-late-lease-cluster-autoscaler");
    assert_eq!(pins["scalewright.dev/account"], "ours");
    autoscaler.increase("web", 1).await.unwrap_err();
}
