//! The provider on the book's first page does what that page says.

use scalewright::testing::{Autoscaler, Karpenter, claim};

#[expect(dead_code, reason = "its `main` is not called")]
#[path = "../../../../reference-providers/acme/examples/smallest.rs"]
mod example;

const CONFIG: &str = "
cluster: demo
instanceTypes: [{name: small, resources: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi}}]
nodeGroups: [{id: web, instanceType: small, zone: zone-a, maxSize: 5}]
";

#[tokio::test(start_paused = true)]
async fn it_serves_both_autoscalers() {
    let autoscaler = Autoscaler::<example::Acme>::machines(CONFIG).await.unwrap();
    autoscaler.increase("web", 2).await.unwrap();
    let instances = autoscaler.settle("web").await.unwrap();
    assert_eq!(instances.len(), 2);
    autoscaler.delete("web", &instances).await.unwrap();
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);

    let karpenter = Karpenter::<example::Acme>::start(CONFIG, "").await.unwrap();
    let machine = karpenter.create(&claim("a", &[])).await.unwrap();
    assert_eq!(karpenter.list().await.unwrap().len(), 1);
    karpenter.delete(&machine).await.unwrap();
    assert_eq!(karpenter.list().await.unwrap(), []);
}
