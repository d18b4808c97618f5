//! The tutorial's last page.

use scalewright_e2e::{assert_has, workspace};

use crate::chart::{cluster::TestCluster, container::Container, helm};

const VALUES: &str = "-f ../../reference-providers/acme/values.yaml";

#[tokio::test]
async fn its_values_install_a_provider_that_becomes_ready() {
    let objects = helm::render(VALUES).await;
    helm::named(&objects, "StatefulSet", "demo-provider");
    helm::named(&objects, "Deployment", "demo-autoscaler");

    let cluster = TestCluster::start().await;
    cluster.make_certificates("certs", &[]).await;
    let url = cluster.cloud.api_url();
    let simulated = format!("{VALUES} --set provider.config.provider.apiUrl={url}");
    cluster.install(&simulated).await;

    let provider = Container::of(&cluster, "demo-provider", "provider").await;
    let program = workspace::program("acme-provider");
    provider.start(&program, &[]).await;
    provider.until_passes("readiness").await;
    provider.stop();

    // The pod names no program, so it runs the image's.
    let pod = &provider.pod["spec"];
    assert!(pod["containers"][0]["command"].is_null());
    let dockerfile = workspace::read("reference-providers/acme/Dockerfile");
    assert_has(
        &dockerfile,
        r#"ENTRYPOINT ["/usr/local/bin/acme-provider"]"#,
    );
    let user = &pod["securityContext"]["runAsUser"];
    assert_has(&dockerfile, &format!("USER {user}:"));
}

/// The step `guests` finds its tests by this name.
mod guests {
    use std::sync::Arc;

    use scalewright_e2e::{Caller, LIMIT, assert_has, workspace};
    use scalewright_lab::Guests;
    use scalewright_sim::{Cloud, Simulator};
    use tokio::time::timeout;

    use crate::support::{control_plane, programs};

    /// With no `join` block the lab refuses the machine, which shows the match without a boot.
    #[tokio::test]
    #[ignore = "needs the guests' image: run `cargo xtask test --only guests`"]
    async fn the_lab_finds_a_machine_whose_provider_id_has_another_scheme() {
        let image = workspace::installer().guest_image().await.unwrap();
        let cloud = Arc::new(Simulator::start(Cloud::DigitalOcean).await.unwrap());
        let url = cloud.api_url();
        let edits = [("http://127.0.0.1:8091", url.as_str())];
        let (_folder, config) = workspace::copy_sample("acme", "config.yaml", &edits);
        let (mut provider, address) = programs::provider("acme", &config).await;
        provider.line_with("ready").await;
        let lab = control_plane::lab(&address).await;
        lab.boot_guests(Guests::new(image, cloud));

        let caller = Caller::to(lab.provider_address()).keep_refreshing();
        caller.increase("web", 1).await.unwrap();
        let failure = timeout(LIMIT, lab.failed_join()).await.unwrap();
        assert_has(&failure.to_string(), "it has no user data");
    }
}
