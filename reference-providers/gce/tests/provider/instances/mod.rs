//! Single instances.

mod faults;
mod launches;
mod settings;

use std::error::Error;

use gce_provider::Instances;
use scalewright::{
    Provider,
    testing::{Autoscaler, Launches},
};
use scalewright_check::{KarpenterCheck, Target};
use serde_json::{Value, json};

use crate::{FakeCloud, contract::serve_and};

async fn single_instances(cloud: &FakeCloud) -> Autoscaler<Instances> {
    let config = cloud.config(false).to_string();
    Autoscaler::machines(&config).await.unwrap()
}

fn for_both_autoscalers(cloud: &FakeCloud) -> Value {
    let mut config = cloud.config(false);
    // As in the sample configuration: the catalog does not know the template's disk.
    let disk = json!({"name": "e2-standard-2", "resources": {"ephemeral-storage": "94Gi"}});
    config["instanceTypes"] = json!([disk]);
    config["nativeGroups"] = json!(false);
    config["karpenter"] = json!({"enabled": true});
    config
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

#[tokio::test]
async fn single_instances_keep_the_contract() -> Result<(), Box<dyn Error>> {
    let cloud = FakeCloud::start().await;
    let provider = Provider::machines::<Instances>();
    serve_and(
        provider,
        for_both_autoscalers(&cloud),
        scalewright_check::verify,
    )
    .await
}

#[tokio::test]
async fn single_instances_keep_karpenters_contract() -> Result<(), Box<dyn Error>> {
    let class = |key| format!("{{template: global/instanceTemplates/node, userDataKey: {key}}}");
    let cloud = FakeCloud::start().await;
    let provider = Provider::machines::<Instances>();
    serve_and(provider, for_both_autoscalers(&cloud), async |address| {
        KarpenterCheck::new(Target::new(address).deadline(KarpenterCheck::USUAL_DEADLINE))
            .parameters(class("user-data").parse()?)
            .changed_parameters(class("other-data").parse()?)
            .credential("token", "fake-token")
            .verify()
            .await
    })
    .await
}
