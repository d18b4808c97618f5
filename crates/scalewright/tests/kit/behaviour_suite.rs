//! The behaviour suite passes sound providers, and fails each kind of unsound one.

use std::time::Duration;

use scalewright::testing::{Launches, check_account};

use crate::{
    clouds::{Defect, Farm},
    support::*,
};

#[tokio::test(start_paused = true)]
async fn a_sound_provider_passes_whatever_its_cloud_does_with_launches() {
    let mut autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    autoscaler
        .check_behaviour("web", Launches::Run)
        .await
        .unwrap();
    cloud.world().boot_time = Duration::from_secs(1 << 20);
    autoscaler
        .check_behaviour("web", Launches::NeverBoot)
        .await
        .unwrap();
    cloud.world().sold_out_zones = vec!["zone-a".into()];
    autoscaler
        .check_behaviour("web", Launches::RunOut)
        .await
        .unwrap();
    autoscaler
        .check_behaviour("web", Launches::Fail)
        .await
        .unwrap();
    assert_eq!(cloud.live_ids(), [""; 0]);

    pools()
        .await
        .check_behaviour("web", Launches::Run)
        .await
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn each_defect_is_caught_at_the_step_that_it_breaks() {
    let cases = [
        (
            Defect::ForgetsMarks,
            "an increase must end in running machines",
        ),
        (
            Defect::PicksItsOwnName,
            "a machine must keep its launch's name",
        ),
        (
            Defect::ListSpellsIdsDifferently,
            "a launch must give one machine",
        ),
        (Defect::CreatesTwice, "a launch must give one machine"),
        (Defect::GetFindsNothing, "a deleted machine must be gone"),
        (Defect::DeleteDoesNothing, "only the named machine may go"),
        (Defect::DeletesTheNewest, "only the named machine may go"),
        (
            Defect::StockOutIsJustAnError,
            "a stock-out must be reported",
        ),
    ];
    for (defect, step) in cases {
        let mut autoscaler = farm().await;
        let sold_out = defect == Defect::StockOutIsJustAnError;
        autoscaler.cloud().world().defect = Some(defect);
        autoscaler.cloud().world().boot_time = Duration::from_secs(10);
        autoscaler.cloud().world().sold_out_zones =
            Vec::from_iter(sold_out.then(|| "zone-a".to_owned()));
        let launches = if sold_out {
            Launches::RunOut
        } else {
            Launches::Run
        };
        let violation = autoscaler
            .check_behaviour("web", launches)
            .await
            .unwrap_err()
            .to_string();
        assert!(violation.starts_with(step), "{defect:?}: {violation}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_grow_that_acts_twice_is_caught() {
    let mut autoscaler = pools().await;
    autoscaler.cloud().world().ignores_tokens = true;
    let violation = autoscaler
        .check_behaviour("web", Launches::Run)
        .await
        .unwrap_err()
        .to_string();
    assert!(
        violation.starts_with("a change that is sent twice must act once"),
        "{violation}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_group_with_machines_is_refused_untouched() {
    let mut autoscaler = farm().await;
    running(&autoscaler, 1).await;
    let violation = autoscaler
        .check_behaviour("web", Launches::Run)
        .await
        .unwrap_err()
        .to_string();
    assert!(
        violation.starts_with("the group must start empty"),
        "{violation}"
    );
    assert_eq!(autoscaler.cloud().live_ids(), ["farm://1"]);
}

#[tokio::test(start_paused = true)]
async fn the_suite_for_an_account_reads_a_file_and_cleans_up_after_a_failure() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, CONFIG).unwrap();
    check_account::<Farm>(&file, "web").await.unwrap();

    // Its machines never stop booting, and it would say so if any of them were left.
    std::fs::write(&file, format!("{CONFIG}provider: {{neverBoots: true}}")).unwrap();
    let error = check_account::<Farm>(&file, "web").await.unwrap_err();
    assert!(
        error
            .message()
            .starts_with("the behaviour suite failed: an increase"),
        "{error}"
    );
}
