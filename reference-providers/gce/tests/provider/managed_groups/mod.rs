//! Managed instance groups.

mod faults;
mod groups;
mod kube_env;
mod sign_in;

use std::error::Error;

use gce_provider::ManagedGroups;
use scalewright::{
    Provider,
    testing::{Autoscaler, Launches},
};

use crate::{FakeCloud, contract::serve_and};

async fn managed_groups(cloud: &FakeCloud) -> Autoscaler<ManagedGroups> {
    let config = cloud.config(true).to_string();
    Autoscaler::node_groups(&config).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn managed_groups_behave() {
    for (stock, launches) in [(100, Launches::Run), (0, Launches::RunOut)] {
        let cloud = FakeCloud::start().await;
        cloud.project().stock = stock;
        let mut autoscaler = managed_groups(&cloud).await;
        autoscaler.check_behaviour("web", launches).await.unwrap();
        assert!(cloud.project().members.is_empty());
    }
}

#[tokio::test]
async fn managed_groups_keep_the_contract() -> Result<(), Box<dyn Error>> {
    let cloud = FakeCloud::start().await;
    let provider = Provider::node_groups::<ManagedGroups>();
    serve_and(provider, cloud.config(true), scalewright_check::verify).await
}
