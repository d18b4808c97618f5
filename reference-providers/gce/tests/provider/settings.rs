//! The sample for the real cloud, which no test connects with.

use gce_provider::Settings;
use scalewright::{
    Change, Context, Error, ErrorKind, NodeGroup, NodeGroups, Result, testing::Autoscaler,
};

/// Has the provider's settings and none of its code, so it can read a file for the real cloud.
struct Unconnected(Settings);

impl NodeGroups for Unconnected {
    type Settings = Settings;

    async fn connect(settings: Settings, _: &Context) -> Result<Self> {
        Ok(Self(settings))
    }

    async fn list(&self, named: &[String]) -> Result<Vec<NodeGroup>> {
        Ok(named
            .iter()
            .map(|id| NodeGroup::new(id, 0, Vec::new()))
            .collect())
    }

    async fn get(&self, _: &str) -> Result<Option<NodeGroup>> {
        Ok(None)
    }

    async fn grow(&self, _: &Change) -> Result<()> {
        Err(Error::new(ErrorKind::Refused, "there is no cloud"))
    }

    async fn remove(&self, change: &Change) -> Result<()> {
        self.grow(change).await
    }

    async fn cancel(&self, change: &Change) -> Result<()> {
        self.grow(change).await
    }
}

#[tokio::test]
async fn the_live_configuration_parses() {
    let config = include_str!("../../config.live.yaml");
    let autoscaler = Autoscaler::<Unconnected>::node_groups(config)
        .await
        .unwrap();
    assert!(autoscaler.cloud().0.api_url.starts_with("https://"));
}
