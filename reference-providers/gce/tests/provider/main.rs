//! The provider against a fake cloud on loopback. No test here can buy a machine.

mod contract;
mod errors;
mod fake_cloud;
mod managed_groups;
mod settings;
mod single_instances;

use fake_cloud::FakeCloud;
use gce_provider::{Instances, ManagedGroups};
use scalewright::testing::{Autoscaler, Launches};

async fn managed_groups(cloud: &FakeCloud) -> Autoscaler<ManagedGroups> {
    let config = cloud.config(true).to_string();
    Autoscaler::node_groups(&config).await.unwrap()
}

async fn single_instances(cloud: &FakeCloud) -> Autoscaler<Instances> {
    let config = cloud.config(false).to_string();
    Autoscaler::machines(&config).await.unwrap()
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

#[tokio::test(start_paused = true)]
async fn single_instances_behave() {
    for (stock, launches) in [(100, Launches::Run), (0, Launches::RunOut)] {
        let cloud = FakeCloud::start().await;
        cloud.project().stock = stock;
        let mut autoscaler = single_instances(&cloud).await;
        autoscaler.check_behaviour("web", launches).await.unwrap();
        assert!(cloud.project().instances.is_empty());
    }
}
