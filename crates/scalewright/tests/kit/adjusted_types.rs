//! Parameters that change what a type provides, and a type whose name cannot be a label.

use scalewright::testing::{Autoscaler, Karpenter, claim};

use crate::clouds::{Farm, Zoned};

const DISK: &str = "ephemeral-storage";

#[tokio::test(start_paused = true)]
async fn each_groups_template_has_its_own_boot_volume() {
    let config = "
cluster: demo
nodeGroups:
  - {id: plain, instanceType: t1, zone: a, maxSize: 1}
  - {id: roomy, instanceType: t1, zone: a, maxSize: 1, provider: {volume: 500}}
";
    let autoscaler = Autoscaler::<Zoned>::machines(config).await.unwrap();
    let disk = async |group| {
        let mut status = autoscaler.template(group).await.unwrap().status.unwrap();
        status.capacity.remove(DISK).map(|amount| amount.string)
    };
    assert_eq!(disk("plain").await, None);
    assert_eq!(disk("roomy").await.as_deref(), Some("500Gi"));
}

#[tokio::test(start_paused = true)]
async fn a_class_is_offered_its_boot_volume_and_its_machines_keep_theirs() {
    // No type's own disk would hold this image.
    let parameters = r#"{"disk": 300, "volume": 500}"#;
    let mut karpenter = Karpenter::<Zoned>::start("cluster: demo", parameters)
        .await
        .unwrap();
    karpenter.validate().await.unwrap();
    assert_eq!(
        karpenter.catalog().await.unwrap()[0].capacity[DISK],
        "500Gi"
    );
    let machine = karpenter
        .create(&claim("big", &[(DISK, "400Gi")]))
        .await
        .unwrap();
    assert_eq!(machine.capacity[DISK], "500Gi");

    karpenter.restart().await.unwrap();
    assert_eq!(karpenter.list().await.unwrap()[0].capacity[DISK], "500Gi");

    karpenter.class.parameters = r#"{"volume": 50}"#.into();
    assert_eq!(karpenter.catalog().await.unwrap()[0].capacity[DISK], "50Gi");
    assert_eq!(
        karpenter.get(&machine).await.unwrap().capacity[DISK],
        "500Gi"
    );
}

#[tokio::test(start_paused = true)]
async fn a_type_whose_name_cannot_be_a_label_is_blamed_itself() {
    let group = "nodeGroups: [{id: web, instanceType: 'SCS-2V:4', zone: a, maxSize: 1}]";
    let autoscaler = Autoscaler::<Farm>::machines(&format!("cluster: demo\n{group}")).await;
    let error = autoscaler.err().unwrap().to_string();
    assert!(
        error.contains("instanceType: `SCS-2V:4` cannot be a label's value"),
        "{error}"
    );
}
