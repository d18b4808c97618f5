//! Shared set-up.

use std::time::Duration;

use scalewright::testing::{Autoscaler, Instance, InstanceState};

use crate::clouds::{Farm, Pools, Zoned};

/// With the kit's default pacing: a list each minute, and a `listLag` of 30 s.
pub const CONFIG: &str = "
cluster: demo
instanceTypes:
  - name: small
    resources: {cpu: 2, memory: 4Gi}
    pricePerHour: 0.04
nodeGroups:
  - {id: web, instanceType: small, zone: zone-a, maxSize: 30}
  - {id: batch, instanceType: small, zone: zone-a, maxSize: 30}
";

pub async fn farm() -> Autoscaler<Farm> {
    farm_with(CONFIG).await
}

pub async fn farm_with(config: &str) -> Autoscaler<Farm> {
    Autoscaler::machines(config).await.unwrap()
}

pub async fn pools() -> Autoscaler<Pools> {
    let autoscaler = Autoscaler::node_groups(CONFIG).await.unwrap();
    // Writes wait for `listLag` after a start.
    wait(31).await;
    autoscaler
}

/// Grows `web`, and waits until the machines run and every read shows them.
pub async fn running<C>(autoscaler: &Autoscaler<C>, count: i32) -> Vec<Instance> {
    autoscaler.increase("web", count).await.unwrap();
    wait(120).await;
    let instances = autoscaler.settle("web").await.unwrap();
    assert!(
        instances
            .iter()
            .all(|instance| instance.state == InstanceState::Running),
        "{instances:?}"
    );
    instances
}

pub async fn states<C>(autoscaler: &Autoscaler<C>) -> Vec<InstanceState> {
    autoscaler
        .instances("web")
        .await
        .unwrap()
        .iter()
        .map(|instance| instance.state)
        .collect()
}

pub async fn wait(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// Long enough for any news to be listed, then a Refresh.
pub async fn catch_up<C>(autoscaler: &Autoscaler<C>) {
    wait(200).await;
    autoscaler.refresh().await.unwrap();
}

pub const ZONED: &str = "
cluster: demo
nodeGroups:
  - {id: west, instanceType: t1, zone: a, maxSize: 3}
  - {id: east, instanceType: t2, zone: b, maxSize: 3}
";

/// With two running machines in each group.
pub async fn zoned() -> Autoscaler<Zoned> {
    let autoscaler = Autoscaler::machines(ZONED).await.unwrap();
    for group in ["west", "east"] {
        autoscaler.increase(group, 2).await.unwrap();
    }
    catch_up(&autoscaler).await;
    autoscaler
}
