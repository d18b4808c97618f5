//! Which `join` block a group or a class gets, and what its template sees of them.

use scalewright_proto::karpenter::error::Kind;

use super::*;
use crate::testing::{Karpenter, claim};

const TEMPLATE: &str = "#!/bin/sh\nother {{ instance_type }} {{ parameters.release }}";

/// With the block `other` under `joins`. Returns that block too.
fn with_joins() -> (Setup, String) {
    let mut setup = Setup::new("kubeadm");
    let block = format!(
        "{{method: custom, templateFile: {:?}}}",
        setup.write("other.j2", TEMPLATE)
    );
    setup.config += &format!("joins: {{other: {block}}}\n");
    (setup, block)
}

#[tokio::test(start_paused = true)]
async fn a_group_names_a_block_or_has_its_own() {
    let (setup, block) = with_joins();
    let setup = setup
        .edit(
            "id: train,",
            "id: train, join: other, provider: {release: 1.10},",
        )
        .edit(
            "id: plain,",
            &format!("id: plain, join: {block}, provider: {{release: a b}},"),
        );
    let autoscaler = setup.start().await;
    for (group, end) in [
        ("train", "other huge 1.10"),
        ("plain", "other bare a\\ b"),
        ("web", "done\n"),
    ] {
        let (made, _) = launch(&autoscaler, group).await;
        assert!(made.script().ends_with(end), "{}", made.script());
    }
    let refusal = setup.edit("join: other", "join: otter").refusal().await;
    assert!(
        refusal.contains("nodeGroups[1].join: `joins` has no such name; did you mean `other`?"),
        "{refusal}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_class_can_only_name_a_block_and_drifts_when_it_names_another() {
    let (setup, block) = with_joins();
    let mut karpenter = Karpenter::<Cloud>::start(&setup.config, "{join: other, release: $(a)}")
        .await
        .unwrap();
    let machine = karpenter.create(&claim("one", &[])).await.unwrap();
    let made = karpenter.cloud().made.lock()[0].clone();
    assert!(made.script().ends_with(r" \$\(a\)"), "{}", made.script());
    assert_eq!(
        made.launch.parameters,
        serde_json::json!({"release": "$(a)"})
    );

    karpenter.class.parameters = "{release: $(a)}".to_owned();
    assert!(karpenter.drift(&machine).await.unwrap().is_some());
    for join in ["otter", &block] {
        karpenter.class.parameters = format!("{{join: {join}}}");
        let error = karpenter.validate().await.unwrap_err();
        assert_eq!(error.kind(), Kind::ClassNotReady);
        assert!(error.message.starts_with("parameters.join: "), "{error:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn without_joins_a_parameter_of_that_name_is_the_provider_s() {
    let setup = Setup::new("kubeadm");
    let karpenter = Karpenter::<Cloud>::start(&setup.config, "join: mine")
        .await
        .unwrap();
    karpenter.create(&claim("one", &[])).await.unwrap();
    assert_eq!(
        karpenter.cloud().made.lock()[0].launch.parameters["join"],
        "mine"
    );
}
