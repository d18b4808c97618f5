mod simulated;

use scalewright::testing::Launches;
use scalewright_sim::Setting;
use simulated::Result;

#[tokio::test(start_paused = true)]
async fn lost_replies_make_no_extra_droplet() -> Result {
    let (cloud, mut autoscaler) = simulated::start().await?;
    cloud.set(Setting::new("lost-reply"))?;
    cloud.set(Setting::new("stale-list").value(3))?;

    autoscaler.check_behaviour("web", Launches::Run).await?;

    // The suite asks for three machines, and deletes them all.
    assert_eq!(cloud.inventory().created, 3);
    assert_eq!(cloud.inventory().launched().count(), 0);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn running_out_is_reported() -> Result {
    for switch in ["sold-out", "quota"] {
        let (cloud, mut autoscaler) = simulated::start().await?;
        cloud.set(Setting::new(switch))?;
        autoscaler.check_behaviour("web", Launches::RunOut).await?;
    }
    Ok(())
}
