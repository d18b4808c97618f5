//! A real Cluster Autoscaler, as its own chart runs it beside ours.

use scalewright_e2e::workspace::{autoscalers, paths_in};

use super::VALUES;
use super::real_autoscaler::scale_through_a_renewal;
use crate::chart::cluster::TestCluster;

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS and SCALEWRIGHT_UPSTREAM_CHART: the path of upstream's chart"]
async fn it_works_with_our_values() {
    let programs = autoscalers();
    let charts = paths_in("SCALEWRIGHT_UPSTREAM_CHART", "Cluster Autoscaler's chart");
    for (chart, program) in charts.iter().zip(programs) {
        let cluster = TestCluster::start().await;
        cluster.make_certificates("certs", &[]).await;
        cluster
            .install_simulated(&format!("{VALUES} -f external.yaml"))
            .await;
        let tolerate = "--set tolerations[0].operator=Exists";
        let chart = chart.display();
        cluster
            .helm(&format!(
                "install ca {chart} -f upstream-chart.yaml {tolerate}"
            ))
            .await;
        scale_through_a_renewal(&cluster, "ca-externalgrpc", &program).await;
    }
}
